#include "reactor/lane_set.hpp"

#include <algorithm>

namespace parley::detail {
namespace {

// A lane that its own thread has not polled for this long gets a visit.
constexpr duration visiting_interval = std::chrono::microseconds{100};

}  // namespace

lane_set::lane_set(lane& first) : lanes_{&first} {}
lane_set::~lane_set() = default;

lane* lane_set::add() {
  const std::scoped_lock lock(growing_);
  const std::size_t number = all().size();
  if (number == capacity) return nullptr;
  lane& first = *lanes_[0];
  lane& added =
      *owned_.emplace_back(std::make_unique<lane>(first.plane(), *this, static_cast<int>(number)));
  if (number == 1) {
    const lane::guard held(first);
    first.continuations().share_turns();
  }
  added.continuations().share_turns();
  lanes_[number] = &added;
  size_.store(number + 1, std::memory_order_release);
  first.polling().mail().ring();  // a sleeper may have to begin its visits
  return &added;
}

bool lane_set::deliver_all() {
  bool has_delivered = false;
  for (lane* each : all()) {
    const lane::guard held(*each);
    has_delivered |= each->polling().mail().deliver();
  }
  return has_delivered;
}

void lane_set::set_background(bool is_running) {
  has_background_.store(is_running, std::memory_order_relaxed);
  if (!needs_visits()) return;
  for (lane* each : all()) each->polling().mail().ring();
}

int lane_set::help_others(const lane& own, lane::user_code continuations) {
  int work = needs_visits() ? visit_others(own) : 0;
  if (continuations == lane::user_code::held_back) return work;
  for (lane* other : all()) {
    if (other != &own && other->continuations().is_due()) work += other->continuations().run();
  }
  return work;
}

// Two threads that race here only make a visit too many or too few.
int lane_set::visit_others(const lane& own) {
  const auto now = clock::now();
  if (now < next_visit_.load(std::memory_order_relaxed)) return 0;
  int work = 0;
  for (lane* other : all()) {
    const std::uint64_t polls = other->polling().application_polls();
    if (other == &own ||
        polls_at_last_look_[static_cast<std::size_t>(other->number())].exchange(polls) != polls)
      continue;
    const lane::guard held(*other, lane::guard::in_background{});
    if (held && !other->waiting().has_sleeper()) work += other->polling().poll_thoroughly();
  }
  next_visit_.store(work > 0 ? now : now + visiting_interval, std::memory_order_relaxed);
  return work;
}

void lane_set::end_turn(const lane& held) noexcept {
  is_turn_taken_ = false;
  if (has_user_code()) announce_user_code(held);
}

// A sleeper counts itself and then looks here; whoever makes code due then looks at the counts.
// With a fence between the two steps on each side, one of them sees the other.
bool lane_set::has_user_code() const noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return !is_turn_taken_ &&
         std::ranges::any_of(all(), [](lane* each) { return each->continuations().is_due(); });
}

bool lane_set::has_been_serving() noexcept {
  bool has_any = false;
  for (lane* each : all()) {
    has_any |= each->continuations().has_served() ||
               sleepers_[static_cast<std::size_t>(each->number())] > 0;
  }
  return has_any;
}

void lane_set::announce_user_code(const lane& held) noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (lane* other : all()) {
    const auto number = static_cast<std::size_t>(other->number());
    if (other != &held && sleepers_[number] > 0) other->polling().mail().ring();
  }
}

}  // namespace parley::detail
