#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "harness/bare_ring.hpp"
#include "harness/clock.hpp"
#include "harness/communicator.hpp"
#include "harness/series.hpp"

namespace parley::bench {

/// A workload that repeats a short step. Both ranks run each part.
struct timed_loop {
  std::function<void(std::uint64_t seed)> prepare = [](std::uint64_t) {};
  std::function<void(std::size_t steps)> run;  ///< On rank 0, returns when both ranks are done.
  std::function<void(std::uint64_t seed)> check = [](std::uint64_t) {};
  std::function<double(seconds step)> figure;
};

/// Takes samples on two ranks, which make the same calls. Rank 0 keeps time and gets the results.
class session {
 public:
  /// Borrows `other`.
  template <communicator Communicator>
  explicit session(Communicator& other)
      : rank_(other.rank()),
        send_([&other](outgoing data) { other.send(data); }),
        receive_([&other](incoming data) { other.receive(data); }),
        progress_([&other] { other.progress(); }) {
    survey();
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] bool has_core_each() const { return has_core_each_; }

  /// Null if the ranks cannot share memory.
  [[nodiscard]] bare_ring* ring() const { return ring_.get(); }

  /// Gives `mine` to the other rank, and returns what that gave.
  template <class Value>
  Value trade(const Value& mine) {
    Value theirs{};
    trade_bytes(std::as_bytes(std::span{&mine, 1}), std::as_writable_bytes(std::span{&theirs, 1}));
    return theirs;
  }

  /// Returns rank 0's value.
  template <class Value>
  Value agree(const Value& mine) {
    const Value theirs = trade(mine);
    return rank_ == 0 ? mine : theirs;
  }

  /// Returns when neither rank waits for the other's library any more, so that both may sleep.
  void meet();

  /// Samples `loop` for about `duration`, a few milliseconds at a time. Where it can, it brackets
  /// each sample with bare exchanges.
  std::vector<sample> time(const timed_loop& loop, seconds duration);

  /// Calls `trial` at least once, and for about `duration`. Its samples are not bracketed.
  std::vector<sample> repeat(const std::function<double(std::uint64_t seed)>& trial,
                             seconds duration);

  /// Records, once, something that the reader of the results must know.
  void note(const std::string& text);
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  /// Called before each sample with the part of the duration that has passed.
  std::function<void(double part)> on_sample = [](double) {};

 private:
  void survey();
  void trade_bytes(outgoing mine, incoming theirs);
  std::size_t calibrate(const timed_loop& loop);
  double bracket();

  int rank_;
  std::function<void(outgoing)> send_;
  std::function<void(incoming)> receive_;
  std::function<void()> progress_;
  std::unique_ptr<bare_ring> ring_;
  bool has_core_each_ = false;
  std::uint64_t seed_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace parley::bench
