#include "collective/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/archive.hpp"
#include "base/threads.hpp"
#include "collective/start.hpp"
#include "reactor/end_job.hpp"

namespace parley::detail {

struct call_comparison::note {
  enum class subject : std::uint8_t { claim, history, mismatch, acknowledgement };
  enum class ending : std::uint8_t { none, dropped_group, ended_runtime };

  subject what;
  std::uint64_t group = 0;
  std::uint64_t number = 0;  ///< The turn of a claim; with a history, the count of all calls.
  std::uint64_t hash = 0;
  std::uint64_t first_held = 0;
  ending end = ending::none;
  std::vector<call_log::series> history = {};
  std::string difference = {};
  std::optional<blocked_call> blocked = {};
};

template <>
inline constexpr auto fields_of<call_signature> =
    std::tuple{&call_signature::size, &call_signature::root, &call_signature::variant,
               &call_signature::element_size, &call_signature::kind_and_flags};

template <>
inline constexpr auto fields_of<call_log::series> =
    std::tuple{&call_log::series::first, &call_log::series::hash, &call_log::series::called};

template <>
inline constexpr auto fields_of<call_comparison::blocked_call> = std::tuple{
    &call_comparison::blocked_call::called, &call_comparison::blocked_call::fences_begun};

template <>
inline constexpr auto fields_of<call_comparison::note> =
    std::tuple{&call_comparison::note::what,       &call_comparison::note::group,
               &call_comparison::note::number,     &call_comparison::note::hash,
               &call_comparison::note::first_held, &call_comparison::note::end,
               &call_comparison::note::history,    &call_comparison::note::difference,
               &call_comparison::note::blocked};

namespace {

// A collective is stalled if its group has begun none between two reviews. They grow rarer while
// nothing but waiting goes on.
constexpr duration shortest_review_interval = std::chrono::milliseconds{200};
constexpr duration longest_review_interval = 16 * shortest_review_interval;

std::string name_of_turn(const collective_group& members, std::uint64_t number) {
  return fmt::format(
      "collective number {} of {}", number + 1,
      members.is_world() ? "the world" : fmt::format("a group of {} ranks", members.size));
}

const collective_base* collective_behind(const operation& step) {
  const auto* const queue = dynamic_cast<const shared_queue*>(step.follower);
  return queue != nullptr ? &queue->first() : dynamic_cast<const collective_base*>(step.follower);
}

/// What two ranks of the group did at a turn.
std::string contrast(const collective_group& members, std::uint64_t number,
                     std::pair<int, std::string> one, std::pair<int, std::string> other) {
  if (other.first < one.first) std::swap(one, other);
  return fmt::format("rank {} {}, and rank {} {}{}, at {}", one.first, one.second, other.first,
                     other.second,
                     one.second == other.second ? " but other sizes of the parts" : "",
                     name_of_turn(members, number));
}

std::string deed_in(std::span<const call_log::series> history, std::uint64_t number) {
  const call_log::series* const found = call_log::find(history, number);
  return found != nullptr ? "called " + to_text(found->called) : "called another collective";
}

/// The first turn below `limit` for which both histories have a call, and not the same.
std::optional<std::uint64_t> first_difference(std::span<const call_log::series> one,
                                              std::span<const call_log::series> other,
                                              std::uint64_t limit) {
  std::optional<std::uint64_t> first;
  for (const auto& history : {one, other}) {
    for (const call_log::series& each : history) {
      if (each.first >= first.value_or(limit)) break;
      const call_log::series* const left = call_log::find(one, each.first);
      const call_log::series* const right = call_log::find(other, each.first);
      if (left != nullptr && right != nullptr && !(left->called == right->called)) {
        first = each.first;
      }
    }
  }
  return first;
}

}  // namespace

call_comparison::call_comparison(lane_context& context) : context_(context) {
  context_.engine->on_active(active_channel::collective, [this](int source, bytes_view payload) {
    on_message(source, payload);
  });
}

collective_group* call_comparison::find(std::uint64_t id) const {
  return static_cast<collective_group*>(context_.find_group(id));
}

// Noticing a stall.

void call_comparison::checkpoint(collective_group& members) {
  if (members.calls.count() % turn_window::block_size == 0) members.turns.end_block(members.calls);
  watch(members);
}

void call_comparison::watch(collective_group& members) {
  members.next_checkpoint = members.calls.count() | (turn_window::block_size - 1);
  if (members.size == 1) return;
  watched_.try_emplace(members.id, progress_seen{.count = UINT64_MAX, .claimed = {}});
  if (!alarm_ || interval_ != shortest_review_interval) set_alarm(shortest_review_interval);
  answer_claims(members);
}

void call_comparison::set_alarm(duration interval) noexcept try {
  alarms& timers = context_.home->timers();
  if (alarm_) timers.remove(*std::exchange(alarm_, std::nullopt));
  interval_ = interval;
  alarm_ = timers.set(clock::now() + interval, *this);
} catch (const std::system_error&) {
  // The process has no descriptor left for a timer. The next checkpoint tries again.
}

void call_comparison::on_alarm(errc cause) noexcept {
  alarm_.reset();
  if (cause == errc{} && !has_ended_ && !context_.is_stopped()) review();
}

void call_comparison::review() {
  std::set<const collective_group*> stalled;
  bool has_moved = false;
  for (auto next = watched_.begin(); next != watched_.end();) {
    auto& [id, known] = *next;
    collective_group* const members = find(id);
    if (members != nullptr && members->calls.count() != known.count) {
      known = {.count = members->calls.count(), .claimed = {}};
      has_moved = true;
    } else if (members == nullptr || (members->turns.is_idle() && members->quiesce_waves == 0 &&
                                      members->fences_running == 0)) {
      if (members != nullptr) members->next_checkpoint = 0;
      next = watched_.erase(next);
      continue;
    } else {
      stalled.insert(members);
    }
    ++next;
  }
  if (watched_.empty()) return;
  set_alarm(has_moved ? shortest_review_interval
                      : std::min(2 * interval_, longest_review_interval));
  if (!stalled.empty()) review_steps(stalled);
}

void call_comparison::review_steps(const std::set<const collective_group*>& stalled) {
  std::vector<std::pair<const operation*, match_key>> steps;
  for (const receive_operation* each : context_.engine->matching().waiting()) {
    steps.emplace_back(each, each->key);
  }
  for (const open_transfer& each : context_.engine->open_transfers()) {
    if (each.unmatched) steps.emplace_back(each.owner, *each.unmatched);
  }
  // One claim for each peer will do. If that turn agrees it ends, and a later review takes the
  // next.
  std::map<std::tuple<const collective_group*, int, bool>, std::uint64_t> oldest;
  std::set<std::uint64_t> in_awaited_fence;
  for (const auto& [step, key] : steps) {
    const collective_base* const run = collective_behind(*step);
    if (run == nullptr || !stalled.contains(&run->members())) continue;
    const bool is_awaited = run->awaited;
    const auto* const general = dynamic_cast<const collective*>(run);
    if (has_turn(traffic_in(key.context), key.tag)) {
      const collective_group& members = run->members();
      const std::uint64_t number =
          call_log::number_of(key.tag, members.turns.first_held(members.calls));
      std::uint64_t& known =
          oldest.try_emplace({&members, key.peer, is_awaited}, number).first->second;
      known = std::min(known, number);
    } else if (is_awaited && general != nullptr && general->is_fence()) {
      in_awaited_fence.insert(run->members().id);
    }
  }
  for (const auto& [wait, number] : oldest) {
    const auto [members, peer, is_awaited] = wait;
    if (watched_.at(members->id).claimed.emplace(peer, number, is_awaited).second) {
      send_claim(*members, peer, number, is_awaited);
    }
  }
  for (const std::uint64_t id : in_awaited_fence) {
    if (collective_group* const members = find(id)) review_awaited_fence(*members);
  }
}

// Fences have no turns, since threads may call them beside the group's collectives. So a fence and
// a collective are known to differ only if each blocks its rank's only thread. The peer has begun
// all fences that have ended here, and so it is the running one that it lacks.
void call_comparison::review_awaited_fence(collective_group& members) {
  if (members.fences_running != 1) return;
  for (auto [next, last] = claims_.equal_range(members.id); next != last; ++next) {
    const claim& theirs = next->second;
    if (!theirs.blocked || theirs.blocked->fences_begun + 1 != members.fences_begun) continue;
    if (!has_one_application_thread()) return;
    return declare_mismatch(
        members,
        contrast(members, theirs.number, {members.rank, "called a window's fence or close"},
                 {members.rank_of(theirs.peer), "called " + to_text(theirs.blocked->called)}));
  }
}

void call_comparison::list_pending(pending_work& found) const {
  for (group_state* each : context_.groups()) {
    const collective_group& members = collective_group::of(*each);
    found.collectives += static_cast<std::size_t>(members.turns.running() + members.fences_running);
  }
}

void call_comparison::claim_all_calls(collective_group& members) {
  if (members.calls.count() == 0 || members.size == 1) return;
  send_claim(members, members.job_rank((members.rank + 1) % members.size),
             members.calls.count() - 1);
}

void call_comparison::send_claim(const collective_group& members, int peer, std::uint64_t number,
                                 bool is_awaited) {
  const call_log::series* const known = call_log::find(members.calls.history(), number);
  if (known == nullptr || members.loss != errc{}) return;
  note said{
      .what = note::subject::claim, .group = members.id, .number = number, .hash = known->hash};
  if (is_awaited && members.has_had_windows && has_one_application_thread()) {
    said.blocked = {known->called, members.fences_begun};
  }
  send(peer, said);
}

void call_comparison::send(int peer, const note& said) {
  if (said.what != note::subject::acknowledgement) unacknowledged_.insert(peer);
  const std::string bytes = pack(said);
  context_.engine->send_active(peer, active_channel::collective, std::as_bytes(std::span{bytes}));
}

// Comparing.

// The acknowledgement travels behind the answers, and leaves only if the job goes on. An empty
// message is the wake-up of a `shared_queue`.
void call_comparison::on_message(int source, bytes_view payload) try {
  if (context_.is_stopped() || payload.empty()) return;
  const auto said = unpack<note>(as_text(payload));
  collective_group* const members = find(said.group);
  switch (said.what) {
    case note::subject::claim:
      claims_.emplace(said.group, claim{source, said.number, said.hash, said.blocked});
      if (members != nullptr) answer_claims(*members);
      break;
    case note::subject::history:
      if (members != nullptr && members->loss == errc{}) compare(*members, source, said);
      break;
    case note::subject::mismatch:
      if (members != nullptr) {
        declare_mismatch(*members, said.difference);
      } else {
        mismatches_.try_emplace(said.group, mismatch{said.difference});
        end_job_if_unreported();
      }
      break;
    default:
      if (const auto found = unacknowledged_.find(source); found != unacknowledged_.end()) {
        unacknowledged_.erase(found);
      }
      return end_wait_if_answered();
  }
  send(source, {.what = note::subject::acknowledgement});
} catch (const failure& garbled) {
  context_.home->plane().lost("messaging", source, garbled.cause);
}

void call_comparison::answer_claims(collective_group& members) {
  const call_log& log = members.calls;
  const note::ending end = members.is_retiring ? note::ending::dropped_group
                           : has_ended_        ? note::ending::ended_runtime
                                               : note::ending::none;
  std::set<int> differing;
  for (auto [next, last] = claims_.equal_range(members.id); next != last;) {
    const claim theirs = next->second;
    if (theirs.number >= log.count() && end == note::ending::none) {
      members.next_checkpoint = std::min(members.next_checkpoint, theirs.number);
      ++next;
      continue;
    }
    next = claims_.erase(next);
    const call_log::series* const own =
        theirs.number < log.count() ? call_log::find(log.history(), theirs.number) : nullptr;
    if (own == nullptr || own->hash != theirs.hash) differing.insert(theirs.peer);
  }
  if (members.loss != errc{}) return;
  for (const int peer : differing) {
    send(peer, {.what = note::subject::history,
                .group = members.id,
                .number = log.count(),
                .first_held = members.turns.first_held(log),
                .end = end,
                .history = log.history()});
  }
}

void call_comparison::compare(collective_group& members, int peer, const note& theirs) {
  const std::vector<call_log::series>& own = members.calls.history();
  const auto declare_at = [&](std::uint64_t number, std::string their_deed) {
    declare_mismatch(members, contrast(members, number, {members.rank, deed_in(own, number)},
                                       {members.rank_of(peer), std::move(their_deed)}));
  };
  const std::uint64_t common = std::min(members.calls.count(), theirs.number);
  if (const auto number = first_difference(own, theirs.history, common)) {
    return declare_at(*number, deed_in(theirs.history, *number));
  }
  const call_log::series* const own_last = common > 0 ? call_log::find(own, common - 1) : nullptr;
  const call_log::series* const their_last =
      common > 0 ? call_log::find(theirs.history, common - 1) : nullptr;
  if ((own_last != nullptr && their_last != nullptr && own_last->hash != their_last->hash) ||
      waits_in_vain(members, peer, theirs)) {
    return declare_mismatch(
        members, fmt::format("ranks {} and {} called different collectives, long before {}",
                             members.rank, members.rank_of(peer),
                             name_of_turn(members, std::max(common, theirs.number) - 1)));
  }
  if (common == members.calls.count()) return;
  if (theirs.end == note::ending::dropped_group) {
    return declare_at(common, "dropped the group without calling it");
  }
  // A collective that waits for a rank that has left fails with `rank_left`, which says as much.
  if (theirs.end == note::ending::ended_runtime && (has_ended_ || members.is_retiring) &&
      members.calls_at_last_failure <= common) {
    declare_at(common, "ended its runtime without calling it");
  }
}

// For a peer so far ahead that it has forgotten the turn. Its note has come behind all messages of
// the collectives that it has ended.
bool call_comparison::waits_in_vain(const collective_group& members, int peer,
                                    const note& theirs) const {
  const match_key wanted = members.key_from(members.rank_of(peer), traffic::collective, 0);
  const std::uint64_t limit = members.turns.first_held(members.calls);
  return std::ranges::any_of(context_.engine->matching().waiting(), [&](const auto* each) {
    return each->key.context == wanted.context && each->key.peer == peer &&
           has_turn(traffic::collective, each->key.tag) &&
           call_log::number_of(each->key.tag, limit) + (1U << call_log::number_bits) <
               theirs.first_held;
  });
}

// Failing.

// The later calls of ranks that have once differed cannot be paired with confidence. So the group
// is treated as one that has lost a rank, whose collectives all fail without waiting.
void call_comparison::declare_mismatch(collective_group& members, const std::string& difference) {
  if (members.loss != errc{}) return;
  mismatches_.try_emplace(members.id, mismatch{difference});
  end_job_if_unreported();
  const team all = whole_team(members, nullptr);
  for (int distance = 1; distance < all.size; distance *= 2) {
    send(members.job_rank(all.after(all.rank, distance)),
         {.what = note::subject::mismatch, .group = members.id, .difference = difference});
  }
  members.loss = errc::collective_mismatch;
  members.lease.forfeit();
  const std::uint32_t first = members.user_context;  // a ban may end the group
  for (const traffic kind : {traffic::collective, traffic::window}) {
    context_.engine->matching().impose(first + static_cast<std::uint32_t>(kind), matcher::ban::all,
                                       errc::collective_mismatch);
  }
}

void call_comparison::on_group_made(group_state& made) {
  const auto found = mismatches_.find(made.id);
  if (found != mismatches_.end())
    declare_mismatch(collective_group::of(made), found->second.difference);
}

std::exception_ptr call_comparison::report_mismatch(const collective_group& members) {
  const auto found = mismatches_.find(members.id);
  if (found == mismatches_.end()) return nullptr;
  found->second.is_reported = true;
  return std::make_exception_ptr(error(errc::collective_mismatch, found->second.difference));
}

void call_comparison::end_job_if_unreported() const {
  for (const auto& [group, each] : mismatches_) {
    if (!has_ended_ || each.is_reported) continue;
    end_job(*context_.home,
            {.code = "collective.mismatch",
             .reason = "the ranks disagree about a collective: " + each.difference,
             .remedy = "Call the same collectives in the same order on all ranks of a group."});
  }
}

// Ending.

void call_comparison::end_wait_if_answered() {
  const auto is_lost = [this](int peer) { return context_.lost.contains(peer); };
  if (all_acknowledged_ == nullptr || !std::ranges::all_of(unacknowledged_, is_lost)) return;
  context_.home->complete(*std::exchange(all_acknowledged_, nullptr));
}

future_base call_comparison::finish() {
  has_ended_ = true;
  end_job_if_unreported();
  for (group_state* each : context_.groups()) {
    answer_claims(collective_group::of(*each));
    claim_all_calls(collective_group::of(*each));
  }
  all_acknowledged_ = new operation(context_.home.get());
  future_base acknowledged(all_acknowledged_, hold::borrowing);
  end_wait_if_answered();
  return acknowledged;
}

}  // namespace parley::detail
