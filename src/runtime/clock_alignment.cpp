#include "runtime/clock_alignment.hpp"

#include "collective/start.hpp"
#include "parley/future.hpp"

namespace parley::detail::trace {
namespace {

// The quickest of them counts, since it waited least on either way.
constexpr int round_trips_per_host = 32;

/// Blocking messages, where no window of the world has its tag.
class time_line {
 public:
  time_line(lane& home, messaging& engine) : home_(home), engine_(engine) {}

  void send(int peer, const clock_sample& told) const {
    finish([&] { return engine_.send(key_of(peer), encode(told)); });
  }

  [[nodiscard]] clock_sample receive(int peer) const {
    clock_sample heard{};
    finish([&] {
      return engine_.receive(key_of(peer), std::as_writable_bytes(std::span{&heard, 1}));
    });
    return heard;
  }

 private:
  static match_key key_of(int peer) noexcept {
    return {static_cast<std::uint32_t>(traffic::window), peer, retirement_tag};
  }

  template <class Start>
  void finish(Start start) const {
    future_base started;
    {
      const lane::guard held(home_);
      started = {start(), hold::borrowing};
    }
    if (operation* const running = started.pending())
      home_.wait(*running, lane::user_code::held_back);
    started.consume();
  }

  lane& home_;
  messaging& engine_;
};

std::int64_t own_time() noexcept { return duration(clock::now().time_since_epoch()).count(); }

clock_sample ask_the_time(const time_line& line, int parent) {
  clock_sample best{.round_trips = INT64_MAX};
  for (int trip = 0; trip < round_trips_per_host; ++trip) {
    const std::int64_t asked = own_time();
    line.send(parent, {});
    const clock_sample theirs = line.receive(parent);
    const std::int64_t took = own_time() - asked;
    const std::int64_t middle = asked + took / 2;
    if (took + theirs.round_trips >= best.round_trips) continue;
    best = {middle, theirs.time + theirs.ahead - middle, took + theirs.round_trips};
  }
  return best;
}

}  // namespace

clock_sample compare_clocks(lane& home, messaging& engine, const job& ranks) try {
  std::vector<int> leaders;  // hosts are numbered in the order of their first ranks
  for (int rank = 0; rank < ranks.size; ++rank) {
    if (ranks.host_of[static_cast<std::size_t>(rank)] == std::ssize(leaders))
      leaders.push_back(rank);
  }
  const auto host = static_cast<std::size_t>(ranks.host_of[static_cast<std::size_t>(ranks.rank)]);
  if (leaders[host] != ranks.rank) return {};

  const time_line line(home, engine);
  const clock_sample own =
      host == 0 ? clock_sample{.time = own_time()} : ask_the_time(line, leaders[(host - 1) / 2]);
  for (std::size_t child = 2 * host + 1; child < std::min(2 * host + 3, leaders.size()); ++child) {
    for (int trip = 0; trip < round_trips_per_host; ++trip) {
      static_cast<void>(line.receive(leaders[child]));
      line.send(leaders[child], {own_time(), own.ahead, own.round_trips});
    }
  }
  return own;
} catch (const error&) {
  return {};
}

}  // namespace parley::detail::trace
