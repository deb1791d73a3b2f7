#include "messaging/flow_control.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "messaging/matcher.hpp"
#include "reactor/end_job.hpp"
#include "reactor/lane_set.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

// Reviews grow rarer while they lend nothing.
constexpr duration shortest_interval = 1ms;
constexpr duration longest_interval = 64ms;

// A rank that only passes through Parley, or loses its CPU there, is seen in fewer.
constexpr int reviews_before_a_loan = 3;

// A rank that receives others' messages is probably on its way to this sender's.
constexpr duration patience_while_busy = 500ms;

// So is one that has come back to them before: each relapse doubles the time, up to this.
constexpr duration longest_patience = 2s;

constexpr duration patience_at_the_limit = 3s;

}  // namespace

parameter<byte_count> declare_credit(std::size_t minimum) {
  return {
      .name = "credit",
      .default_value = {std::size_t{1} << 20U},
      .help = "How much of one sender's unmatched messages a rank stores before that sender waits.",
      .minimum = byte_count{minimum},
      .maximum = byte_count{std::size_t{1} << 30U}};
}

parameter<byte_count> declare_credit_limit() {
  return {.name = "credit_limit",
          .default_value = {std::size_t{1} << 30U},
          .help =
              "How far all senders' credit may grow while a rank waits for something else; "
              "beyond it the job fails."};
}

std::size_t flow_control::released_by(int peer) const noexcept {
  const account& state = accounts_[static_cast<std::size_t>(peer)];
  return state.returned + state.owed;
}

void flow_control::note_stall(int peer) {
  borrower& sender = borrowers_[peer];
  if (is_stopped_ || std::exchange(sender.is_stalled, true)) return;
  sender.released = released_by(peer);
  sender.reviews_in_wait = 0;
  sender.time_in_wait = sender.time_in_vain = {};
  if (!alarm_) static_cast<void>(has_application_polled());
  if (!alarm_ || interval_ != shortest_interval) set_alarm(shortest_interval);
}

// What is on loan is kept back.
void flow_control::return_credit(int peer) {
  account& state = accounts_[static_cast<std::size_t>(peer)];
  const std::size_t amount = std::exchange(state.owed, 0);
  state.returned += amount;
  if (is_stopped_) return;
  const auto found = borrowers_.find(peer);
  const std::size_t loan = found != borrowers_.end() ? std::exchange(found->second.loan, 0) : 0;
  grant(peer, static_cast<std::int64_t>(amount) - static_cast<std::int64_t>(loan));
}

// The messages that wait at the sender are paid for first, so that they come many at a time and
// ahead of their receives.
void flow_control::grant(int peer, std::int64_t amount) {
  matcher_.fetch_stalled(peer, amount);
  while (amount != 0) {
    const std::int64_t part = std::clamp<std::int64_t>(amount, INT32_MIN, INT32_MAX);
    owner_.adjust_credit(peer, static_cast<std::int32_t>(part));
    amount -= part;
  }
}

void flow_control::stop() noexcept {
  is_stopped_ = true;
  if (alarm_) lane_.timers().remove(*std::exchange(alarm_, std::nullopt));
}

void flow_control::set_alarm(duration interval) noexcept try {
  if (alarm_) lane_.timers().remove(*std::exchange(alarm_, std::nullopt));
  interval_ = interval;
  alarm_ = lane_.timers().set(clock::now() + interval, *this);
} catch (const std::system_error&) {
  // The process has no descriptor left for a timer. The next stall tries again.
  for (auto& [peer, sender] : borrowers_) sender.is_stalled = false;
}

// A thread that sleeps in a wait polls when it is woken. On this lane the alarm does that.
bool flow_control::has_application_polled() {
  std::uint64_t polls = 0;
  for (lane* each : lane_.siblings().all()) {
    polls += each->polling().application_polls();
    if (each != &lane_) each->polling().mail().ring();
  }
  return std::exchange(polls_, polls) != polls;
}

bool flow_control::is_relapse(const borrower& sender) noexcept {
  const std::size_t since = sender.released - sender.released_at_step;
  return since != 0 && since < sender.last_step / 2;
}

bool flow_control::is_stuck(const borrower& sender) noexcept {
  const int relapses = is_relapse(sender) ? std::min(sender.relapses + 1, 16) : 0;
  const duration patience =
      std::min(reviews_before_a_loan * shortest_interval * (1 << 2 * relapses), longest_patience);
  return sender.reviews_in_wait >= reviews_before_a_loan &&
         (sender.time_in_vain >= patience ||
          sender.time_in_wait >= std::max(patience, patience_while_busy));
}

void flow_control::on_alarm(errc cause) noexcept {
  alarm_.reset();
  if (cause != errc{}) return;
  const bool is_waiting = has_application_polled();
  const bool is_busy = std::exchange(matches_, matcher_.matches()) != matcher_.matches();
  std::size_t room = terms_.limit - std::min(terms_.limit, matcher_.bytes_held());
  std::map<int, std::size_t> steps;
  bool is_any_stalled = false;
  for (auto& [peer, sender] : borrowers_) {
    sender.is_stalled = matcher_.is_stalled(peer);
    if (!sender.is_stalled) continue;
    is_any_stalled = true;
    const std::size_t released = released_by(peer);
    if (std::exchange(sender.released, released) != released) {
      sender.reviews_in_wait = 0;
      sender.time_in_wait = sender.time_in_vain = {};
    } else if (is_waiting) {
      ++sender.reviews_in_wait;
      sender.time_in_wait += interval_;
      sender.time_in_vain = is_busy ? duration{} : sender.time_in_vain + interval_;
      if (!is_stuck(sender)) continue;
      const std::size_t step = enlarge_loan(peer, sender, room);
      if (step != 0) steps.emplace(peer, step);
      room -= std::min(room, step);
    }
  }
  if (is_any_stalled) {
    set_alarm(steps.empty() ? std::min(2 * interval_, longest_interval) : shortest_interval);
  }
  for (const auto& [peer, step] : steps) {
    grant(peer, static_cast<std::int64_t>(step));
    borrowers_[peer].is_stalled = matcher_.is_stalled(peer);
  }
}

// Returns by how much.
std::size_t flow_control::enlarge_loan(int peer, borrower& sender, std::size_t room) {
  if (room == 0) {
    if (sender.time_in_vain < patience_at_the_limit) return 0;
    end_job(lane_,
            {.code = "messaging.credit_limit",
             .reason = fmt::format("this rank holds {} bytes of messages that it has not received, "
                                   "and waits for something else while rank {} sends more",
                                   matcher_.bytes_held(), peer),
             .remedy = "Receive them sooner, or raise " + terms_.parameter + "."});
  }
  if (sender.released != sender.released_at_step) {
    sender.relapses = is_relapse(sender) ? sender.relapses + 1 : 0;
  }
  const std::size_t step = std::min(std::max(sender.loan, terms_.window), room);
  sender.loan += step;
  sender.last_step = step;
  sender.released_at_step = sender.released;
  sender.reviews_in_wait = 0;
  sender.time_in_wait = sender.time_in_vain = {};
  return step;
}

}  // namespace parley::detail
