#include "collective/shared_queue.hpp"

#include <sched.h>

#include <bit>

#include "collective/collective.hpp"
#include "collective/shared_steps.hpp"

namespace parley::detail {
namespace {

// For a rank that polls and never sleeps. Most waits are over sooner.
constexpr int slow_polls_before_a_watch = 16;

// A busy poll lasts a few microseconds, or on a shared CPU a few turns. The last rank to come there
// polls for as long as the ranks of another CPU need for their turns.
constexpr int looks_per_poll = 16;
constexpr int polls_with_a_cpu = 64;
constexpr int polls_as_the_last = 256;
constexpr int polls_per_yield = 256;
constexpr int polls_on_a_shared_cpu = 8 * polls_per_yield;

// See `shared_area::ask_for_wake_up`.
constexpr duration first_sleep = std::chrono::milliseconds{1};

/// It has the same turn, and another hash than the messages of that.
constexpr int watch_tag_for(int tag) noexcept {
  return ((tag - 1) ^ (1 << call_log::number_bits)) + 1;
}

}  // namespace

shared_place::shared_place(shared_queue& queue, collective_base& owner, int tag) noexcept
    : queue_(&queue), owner_(owner), tag_(tag) {
  if (queue.is_empty()) queue.service_.add_busy(queue);
  queue.places_.append<&shared_place::in_queue_>(*this);
}

void shared_place::leave() noexcept {
  shared_queue* const queue = std::exchange(queue_, nullptr);
  if (queue == nullptr) return;
  queue->places_.erase<&shared_place::in_queue_>(*this);
  if (queue->is_empty()) queue->service_.remove_busy(*queue);
}

// The service.

void shared_collectives::add_busy(shared_queue& queue) noexcept {
  busy_.push_back(&queue);
  wants_poll = true;
}

void shared_collectives::remove_busy(shared_queue& queue) noexcept {
  if (busy_.back() != &queue) *std::ranges::find(busy_, &queue) = busy_.back();
  busy_.pop_back();
  wants_poll = !busy_.empty();
}

void shared_collectives::make_room_for_queue() {
  busy_.reserve(std::bit_ceil(queues_ + 1));
  if (!is_polled_ && !context_.is_stopped()) {
    context_.home->add(*this);
    is_polled_ = true;
  }
  ++queues_;
}

int shared_collectives::poll() {
  int work = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): a collective that ends may change the list
  for (std::size_t index = 0; index < busy_.size(); ++index) work += busy_[index]->poll();
  return work;
}

void shared_collectives::slow_poll() {
  for (shared_queue* each : busy_) {
    if (each->slow_polls_ < slow_polls_before_a_watch) {
      ++each->slow_polls_;
    } else {
      each->post_watch();
    }
  }
}

duration shared_collectives::arm() {
  is_armed_ = true;
  bool must_look_again = false;
  for (shared_queue* each : busy_) must_look_again |= each->arm();
  return must_look_again ? first_sleep : no_limit;
}

void shared_collectives::disarm() {
  is_armed_ = false;
  for (shared_queue* each : busy_) each->disarm();
}

void shared_collectives::list_unmatched_turns(std::vector<match_key>& keys) const {
  for (const shared_queue* each : busy_) each->list_turns(keys);
}

void shared_collectives::stop() {
  if (std::exchange(is_polled_, false)) context_.home->remove(*this);
  // A queue that ends its last wait may end its group, and so itself.
  for (group_state* each : context_.groups()) {
    if (const auto& queue = collective_group::of(*each).shared) queue->close();
  }
}

// A queue.

shared_queue::shared_queue(collective_group& members)
    : members_(members),
      service_(members.context->get<shared_collectives>()),
      has_whole_host_(
          std::ranges::count(
              members.ranks().host_of,
              members.ranks().host_of[static_cast<std::size_t>(members.ranks().rank)]) ==
          members.size) {
  service_.make_room_for_queue();
}

errc shared_queue::obstacle() const noexcept {
  return closed_for_ != errc{} ? closed_for_ : members_.loss;
}

bool shared_queue::advance(shared_round& round) noexcept {
  if (const errc cause = obstacle(); cause != errc{}) [[unlikely]] {
    round.failure = cause;
    await(nobody);
    return true;
  }
  const bool has_ended = area->advance(round);
  end_attempt(has_ended);
  return has_ended;
}

bool shared_queue::busy_poll(int& spent) {
  if (trace::is_on()) return false;  // which shows only the waits of the lane
  lane& home = *members_.home;
  const wait_policy manner = home.waiting().policy();
  if (manner.spin > duration::zero()) return spin(spent, polls_with_a_cpu);
  if (manner.yield == duration::zero()) return false;
  while (spent < polls_on_a_shared_cpu && home.gate().is_unwanted()) {
    // Where ranks take turns on a CPU, the last of them to come has nobody to make way for.
    if (area->is_last_on(::sched_getcpu()) && has_whole_host_ &&
        spin(spent, spent + polls_as_the_last)) {
      return true;
    }
    ::sched_yield();
    spent += polls_per_yield;
    home.polling().count_application_poll();
    if (area->may_advance()) return true;
    // The awaited rank may first need something else of this one.
    if (home.polling().poll_by_the_clock() != 0) break;
  }
  return false;
}

bool shared_queue::spin(int& spent, int limit) {
  poller& sources = members_.home->polling();
  sources.count_application_poll();
  if (sources.is_armed()) sources.expire();
  while (++spent <= limit) {
    for (int looks = 0; looks < looks_per_poll; ++looks) {
      if (area->may_advance()) return true;
    }
    if (sources.poll_briefly() != 0) break;
  }
  return false;
}

// Any message wakes a rank.
void shared_queue::wake(std::uint64_t sleepers) noexcept {
  for (; sleepers != 0; sleepers &= sleepers - 1) {
    const int rank = std::countr_zero(sleepers);
    if (rank >= members_.size) return;
    members_.engine->send_active(members_.job_rank(rank), active_channel::collective, {});
  }
}

// A watch that has failed counts only after one more look, since its rank may have posted first.
int shared_queue::poll() noexcept {
  shared_place& place = *places_.first;
  if (!place.is_waiting_) return 0;
  const int before = awaited_;
  if (place.round_ != nullptr && !advance(*place.round_)) {
    // An armed lane must not sleep before it has asked another rank to wake it.
    if (watch_failure_ == errc{}) return service_.is_armed_ && awaited_ != before ? 1 : 0;
    area->give_up_on(awaited_, watch_failure_);
    await(nobody);
    return 1;
  }
  place.is_waiting_ = false;
  place.owner_.end_shared_wait(place.round_, closed_for_);  // which may delete this
  return 1;
}

void shared_queue::end_long_wait() noexcept {
  disarm();
  if (watch_ != nullptr && !watch_->cancel()) {
    members_.home->continuations().adopt(*std::exchange(watch_, nullptr));
  }
}

bool shared_queue::arm() noexcept {
  if (awaited_ == nobody) return false;
  post_watch();
  wants_wake_up_ = true;
  return area->ask_for_wake_up(awaited_);
}

void shared_queue::disarm() noexcept {
  if (std::exchange(wants_wake_up_, false)) area->withdraw_wake_up(awaited_);
}

void shared_queue::post_watch() noexcept try {
  if (awaited_ == nobody || watch_ != nullptr || watch_failure_ != errc{}) return;
  watch_ = members_.engine->receive(
      members_.key_from(awaited_, traffic::collective, watch_tag_for(places_.first->tag_)),
      writable_bytes{});
  if (watch_->done()) return on_complete(*watch_);
  watch_->follower = this;
} catch (const std::bad_alloc&) {
  // The next slow poll tries again.
}

// Only a rank whose calls differ can have matched it. The next watch finds that out.
void shared_queue::on_complete(operation& watch) noexcept {
  watch_ = nullptr;
  if (watch.failure == errc::closed) closed_for_ = errc::closed;
  if (watch.failure != errc::truncated) watch_failure_ = watch.failure;
  delete &watch;
}

const char* shared_queue::purpose() const noexcept {
  return is_empty() ? nullptr : static_cast<const observer&>(first()).purpose();
}

void shared_queue::list_turns(std::vector<match_key>& keys) const {
  for (const shared_place* each = places_.first; each != nullptr; each = each->in_queue_.next) {
    for (const int tag : {each->tag_, watch_tag_for(each->tag_)}) {
      keys.push_back(members_.key_from(0, traffic::collective, tag));
    }
  }
}

void shared_queue::close() noexcept {
  closed_for_ = errc::closed;
  await(nobody);
  ++members_.holders;
  for (shared_place* next = places_.first; next != nullptr;) {
    shared_place& place = *std::exchange(next, next->in_queue_.next);
    if (std::exchange(place.is_waiting_, false)) place.owner_.end_shared_wait(nullptr, closed_for_);
  }
  members_.release();
}

}  // namespace parley::detail
