#include "check/pair_test.hpp"

#include <algorithm>
#include <random>
#include <span>

namespace parley::tool {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t smallest_message = 8;
constexpr std::size_t largest_message = std::size_t{4} << 20U;
constexpr std::size_t most_repeats = 2000;

}  // namespace

pair_test::pair_test(group world, int peer, deadline limit, std::chrono::duration<double> patience)
    : world_(std::move(world)),
      limit_(limit),
      stage_(patience / 25),
      result_{.rank = world_.rank(), .peer = peer},
      in_(largest_message) {}

link_result pair_test::run() {
  result_.is_whole = result_.rank < result_.peer ? lead() : follow();
  return result_;
}

bool pair_test::await(const auto& pending) const {
  return pending.wait_for(std::max<steady_clock::duration>(limit_ - steady_clock::now(), {}));
}

// An empty message ends the test.
bool pair_test::follow() {
  for (;;) {
    receiving_ = world_.receive(result_.peer, in_);
    if (!await(receiving_)) return false;
    const std::size_t bytes = receiving_.get().bytes;
    if (bytes == 0) return true;
    sending_ = world_.send(result_.peer, std::span{in_}.first(bytes));
    if (!await(sending_)) return false;
    sending_.get();
    result_.largest_passed = std::max(result_.largest_passed, bytes);
  }
}

bool pair_test::lead() {
  out_.resize(largest_message);
  std::ranges::generate(out_, std::minstd_rand(static_cast<unsigned>(result_.peer)));
  // The first message also connects, so its time says nothing.
  for (std::size_t bytes = smallest_message; bytes <= largest_message; bytes *= 2) {
    const std::optional<double> taken = round_trip(bytes);
    if (!taken) return false;
    result_.largest_passed = bytes;
    if (bytes > (std::size_t{128} << 10U) && *taken > stage_.count()) break;
  }
  const std::optional<double> brief = usual_round_trip(smallest_message);
  const std::optional<double> full = brief ? usual_round_trip(result_.largest_passed) : brief;
  if (!full) return false;
  result_.seconds_one_way = *brief / 2;
  result_.bytes_per_second = 2 * static_cast<double>(result_.largest_passed) / *full;
  sending_ = world_.send(result_.peer, std::span{out_}.first(0));
  return await(sending_);
}

std::optional<double> pair_test::round_trip(std::size_t bytes) {
  const std::span sent = std::span{out_}.first(bytes);
  std::fill_n(in_.begin(), bytes, 0);
  const auto start = steady_clock::now();
  receiving_ = world_.receive(result_.peer, in_);
  sending_ = world_.send(result_.peer, sent);
  if (!await(receiving_) || !await(sending_)) return std::nullopt;
  const std::chrono::duration<double> taken = steady_clock::now() - start;
  sending_.get();
  result_.is_garbled |= !std::ranges::equal(sent, std::span{in_}.first(receiving_.get().bytes));
  return taken.count();
}

// The lower quartile, since other work on a host only ever adds time.
std::optional<double> pair_test::usual_round_trip(std::size_t bytes) {
  std::vector<double> times;
  const auto end = steady_clock::now() + stage_;
  while (times.size() < 2 || (times.size() < most_repeats && steady_clock::now() < end)) {
    const std::optional<double> taken = round_trip(bytes);
    if (!taken) return std::nullopt;
    times.push_back(*taken);
  }
  std::ranges::sort(times);
  return times[times.size() / 4];
}

}  // namespace parley::tool
