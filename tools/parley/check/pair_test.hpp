#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <parley/group.hpp>
#include <parley/verdict.hpp>
#include <vector>

namespace parley::tool {

using deadline = std::chrono::steady_clock::time_point;

/// What one end has seen of a link. The lower end leads, and alone has the figures.
struct link_result {
  template <class Archive>
  void serialize(Archive& archive) {
    archive(rank, peer, is_whole, is_garbled, largest_passed, seconds_one_way, bytes_per_second,
            way.transport, way.device, way.link, way.gigabits_per_second, idle_rail);
  }

  int rank = 0;
  int peer = 0;
  bool is_whole = false;  ///< The test came to its end.
  bool is_garbled = false;
  std::size_t largest_passed = 0;  ///< Bytes that went there and back.
  double seconds_one_way = 0;
  double bytes_per_second = 0;
  path way = {};
  std::string idle_rail = {};  ///< A device that should have had a part, and had none in the end.
};

/// Sends messages of rising sizes to one peer, which returns them. Unless its result `is_whole`,
/// a transfer may be stuck, and it must not be destroyed.
class pair_test {
 public:
  /// The pair may take `patience`, and must be done by `limit`.
  pair_test(group world, int peer, deadline limit, std::chrono::duration<double> patience);

  /// Both ends call it.
  link_result run();

 private:
  bool lead();
  bool follow();

  /// The seconds that it has taken.
  std::optional<double> round_trip(std::size_t bytes);
  std::optional<double> usual_round_trip(std::size_t bytes);
  bool await(const auto& pending) const;

  group world_;
  deadline limit_;
  std::chrono::duration<double> stage_;  // for the repeats of one size
  link_result result_;
  std::vector<unsigned char> out_;
  std::vector<unsigned char> in_;
  future<void> sending_;
  future<envelope> receiving_;
};

}  // namespace parley::tool
