#include "core/lane_set.hpp"

#include <algorithm>

#include "core/event.hpp"
#include "core/fork.hpp"

namespace parley::detail {
namespace {

// A lane that its own thread has not polled for this long gets a visit.
constexpr duration visiting_interval = std::chrono::microseconds{100};

}  // namespace

/// What a lane needs only beside others.
class lane_set::annex final : private descriptor_handler {
 public:
  explicit annex(lane& home, std::unique_ptr<lane> owned = nullptr)
      : owned_(std::move(owned)), home_(home) {
    const lane::guard held(home_);
    home_.descriptors().watch(bell_.get(), *this);
    home_.continuations().share_turns();
  }

  void ring() const noexcept { raise_event(bell_); }

  void post(std::function<void()> action) {
    const std::scoped_lock lock(mutex_);
    if (inbox_.empty()) ring();
    inbox_.push_back(std::move(action));
  }

  /// With the lane held. Says whether there was anything.
  bool deliver() {
    std::unique_lock lock(mutex_);
    clear_event(bell_);
    const std::vector<std::function<void()>> due = std::exchange(inbox_, {});
    lock.unlock();
    for (const auto& action : due) action();
    return !due.empty();
  }

  std::atomic<std::uint64_t> polls_at_last_look{0};

 private:
  void on_ready(std::uint32_t /*epoll_events*/) override {
    deliver();
    home_.wake_sleepers();
  }

  std::unique_ptr<lane> owned_;
  lane& home_;
  descriptor bell_ = make_event();
  std::mutex mutex_;
  std::vector<std::function<void()>> inbox_;
};

lane_set::lane_set(lane& first) : lanes_{&first} {}
lane_set::~lane_set() = default;

lane_set::annex& lane_set::annex_of(const lane& member) const noexcept {
  return *annexes_[static_cast<std::size_t>(member.number())];
}

lane* lane_set::add() {
  const std::scoped_lock lock(growing_);
  const std::size_t number = all().size();
  if (number == capacity) return nullptr;
  lane& first = *lanes_[0];
  if (!annexes_[0]) annexes_[0] = std::make_unique<annex>(first);
  auto made = std::make_unique<lane>(first.plane(), *this, static_cast<int>(number));
  lane& added = *made;
  annexes_[number] = std::make_unique<annex>(added, std::move(made));
  lanes_[number] = &added;
  size_.store(number + 1, std::memory_order_release);
  annex_of(first).ring();  // a sleeper may have to begin its visits
  return &added;
}

void lane_set::post(lane& target, std::function<void()> action) noexcept {
  if (!is_forked_child) annex_of(target).post(std::move(action));
}

bool lane_set::deliver_all() {
  if (!has_several()) return false;
  bool has_delivered = false;
  for (lane* each : all()) {
    const lane::guard held(*each);
    has_delivered |= annex_of(*each).deliver();
  }
  return has_delivered;
}

void lane_set::set_background(bool is_running) {
  has_background_.store(is_running, std::memory_order_relaxed);
  if (!needs_visits()) return;
  for (const lane* each : all()) annex_of(*each).ring();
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
    const std::uint64_t polls = other->application_polls();
    if (other == &own || annex_of(*other).polls_at_last_look.exchange(polls) != polls) continue;
    const lane::guard held(*other, lane::guard::in_background{});
    if (held && !other->has_sleeper()) work += other->poll_thoroughly();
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
    has_any |= each->has_served() || sleepers_[static_cast<std::size_t>(each->number())] > 0;
  }
  return has_any;
}

void lane_set::announce_user_code(const lane& held) noexcept {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (const lane* other : all()) {
    const auto number = static_cast<std::size_t>(other->number());
    if (other != &held && sleepers_[number] > 0) annex_of(*other).ring();
  }
}

}  // namespace parley::detail
