#pragma once

#include <chrono>
#include <optional>
#include <random>
#include <thread>

#include "job/job.hpp"

// Whole programs that follow from a seed. Each is a tree of loops and groups, with episodes as its
// leaves. An episode uses one part of the interface, and checks it against a model.
namespace parley::test::generated {

class dice {
 public:
  explicit dice(word seed) : engine_(seed) {}

  word next() { return engine_(); }
  int below(int limit) { return static_cast<int>(next() % static_cast<word>(limit)); }
  bool one_in(int count) { return below(count) == 0; }

  /// Mostly next to nothing, since races need the two sides close together.
  std::chrono::microseconds time() {
    return std::chrono::microseconds(below(one_in(8) ? 2000 : one_in(2) ? 100 : 1));
  }

 private:
  std::mt19937_64 engine_;
};

struct episode {
  episode(group members, word shape, word serial)
      : ranks(std::move(members)),
        common(shape),
        own(shape + serial * 1000 + static_cast<word>(ranks.rank())),
        number(serial) {}

  [[nodiscard]] int next() const { return (ranks.rank() + 1) % ranks.size(); }
  [[nodiscard]] int previous() const { return (ranks.rank() + ranks.size() - 1) % ranks.size(); }

  /// Computes, or waits in Parley, for a while.
  void dawdle();

  /// Any, and it makes `pool` for one on that.
  placement any_placement(std::optional<task_pool>& pool);

  group ranks;
  dice common;  ///< The same on all ranks, and in each round of a loop.
  dice own;
  word number;  ///< Differs between the episodes of a program.
};

void post_and_call(episode& here);
void call_between_barriers(episode& here);
void receive_impatiently(episode& here);
void lock_impatiently(episode& here);
void notify_impatient_ranks(episode& here);

/// Gives up on `started` in some way, unless it is quick. Returns it, ready, if that has failed,
/// and else nothing. Only a future that runs no user code may lose a `when_any` unseen.
template <class T>
std::optional<future<T>> get_or_give_up(future<T> started, dice& choices, bool runs_user_code) {
  const auto unless = [](errc code, future<T> ended) -> std::optional<future<T>> {
    promise<T> copy;
    try {
      if constexpr (std::is_void_v<T>) {
        ended.get();
        copy.set_value();
      } else {
        copy.set_value(ended.get());
      }
    } catch (const error& failed) {
      if (failed.code() != code) throw;
      return std::nullopt;
    }
    return copy.get_future();
  };
  switch (choices.below(runs_user_code ? 3 : 4)) {
    case 0: return unless(errc::timed_out, started.within(choices.time()));
    case 1: return unless(errc::timed_out, started.within(choices.time()).within(choices.time()));
    case 2:
      static_cast<void>(started.wait_for(choices.time()));
      if (started.cancel()) return unless(errc::cancelled, std::move(started));
      return unless({}, std::move(started));
    default:
      auto first = when_any(after(choices.time()), std::move(started)).get();
      if (first.index == 1) return unless({}, std::move(std::get<1>(first.futures)));
      std::this_thread::sleep_for(choices.time());
      return std::nullopt;
  }
}

}  // namespace parley::test::generated
