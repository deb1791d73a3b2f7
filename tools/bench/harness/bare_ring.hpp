#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace parley::bench {

/// A ring of cache lines for each direction between two processes, with no library in the way.
/// The time of an exchange tells where the two run: on one core, under one cache, or further apart.
class bare_ring {
 public:
  /// Maps the shared memory `name`, which rank 0 creates first. Returns null if it cannot.
  static std::unique_ptr<bare_ring> open(const std::string& name, int rank);
  static void unlink(const std::string& name);

  bare_ring(const bare_ring&) = delete;
  bare_ring& operator=(const bare_ring&) = delete;
  ~bare_ring();

  /// Waits for the other rank, and calls `meanwhile` until it comes.
  void meet(const std::function<void()>& meanwhile);

  /// Both ranks call it.
  void round_trips(std::size_t count);

  /// Times about 1,000 exchanges, and gives one way in nanoseconds. Both ranks call it.
  double placement_ns();

 private:
  struct lines;

  bare_ring(lines* shared, int rank) : shared_(shared), rank_(rank) {}

  template <class Idle>
  void round_trip(Idle idle);

  lines* shared_;
  int rank_;
  std::uint64_t trips_ = 0;
};

}  // namespace parley::bench
