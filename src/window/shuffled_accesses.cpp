#include "window/shuffled_accesses.hpp"

#include <atomic>
#include <thread>
#include <vector>

#include "base/shuffle.hpp"
#include "window/perform.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t most_held_accesses = 256;
constexpr std::size_t most_held_access_bytes = std::size_t{16} << 20U;

}  // namespace

struct shuffled_accesses::held_access {
  int rank;
  access wanted;  // refers to the two below
  std::vector<std::byte> data;
  std::shared_ptr<const layout> target_shape;
};

bool shuffled_accesses::try_hold(int rank, const access& wanted, bool is_on_host) {
  const bool only_writes =
      (wanted.kind == access_kind::put || wanted.kind == access_kind::combine) &&
      !wanted.has_result();
  if (!only_writes || !is_on_host || wanted.bytes > most_held_access_bytes) {
    if (!is_atomic(wanted.kind)) return false;
    release_if([&](clock::time_point, const held_access& each) {
      return each.rank == rank && is_atomic(each.wanted.kind);
    });
    return false;
  }
  if (held_.size() == most_held_accesses || held_bytes_ + wanted.bytes > most_held_access_bytes)
    release(any_rank);

  const auto kept = std::make_shared<held_access>(held_access{
      rank, wanted, std::vector<std::byte>(wanted.bytes),
      wanted.target_shape != nullptr ? wanted.target_shape->shared_from_this() : nullptr});
  const_buffer_view(wanted.source, wanted.bytes, wanted.source_shape).pack(0, kept->data);
  kept->wanted.source = kept->data.data();
  kept->wanted.source_shape = nullptr;

  clock::time_point due = clock::now() + shuffle::delay(shuffle::point::access, {id_, count_++});
  if (is_atomic(wanted.kind)) due = last_atomic_[rank] = std::max(due, last_atomic_[rank]);
  held_bytes_ += wanted.bytes;
  last_due_ = std::max(due, last_due_.load());
  if (const auto placed = held_.emplace(due, kept); placed == held_.begin()) set_alarm();
  return true;
}

void shuffled_accesses::release(int rank) {
  release_if([&](clock::time_point, const held_access& each) {
    return rank == any_rank || each.rank == rank;
  });
}

void shuffled_accesses::await_due() const { std::this_thread::sleep_until(last_due_.load()); }

void shuffled_accesses::stop() noexcept {
  held_.clear();
  if (alarm_) home_.timers().remove(*std::exchange(alarm_, std::nullopt));
}

void shuffled_accesses::on_alarm(errc cause) noexcept {
  alarm_.reset();
  if (cause != errc{}) return;
  release_if(
      [now = clock::now()](clock::time_point due, const held_access&) { return due <= now; });
  set_alarm();
}

void shuffled_accesses::set_alarm() {
  if (alarm_) home_.timers().remove(*std::exchange(alarm_, std::nullopt));
  if (!held_.empty()) alarm_ = home_.timers().set(held_.begin()->first, *this);
}

// The next flush reports a failure, as it does for any put.
void shuffled_accesses::release_if(
    const std::function<bool(clock::time_point, const held_access&)>& is_due) {
  std::vector<std::shared_ptr<held_access>> released;
  std::erase_if(held_, [&](const auto& each) {
    if (!is_due(each.first, *each.second)) return false;
    held_bytes_ -= released.emplace_back(each.second)->wanted.bytes;
    return true;
  });
  for (std::shared_ptr<held_access>& each : released) {
    std::unique_ptr<operation> started(start_(each->rank, each->wanted));
    if (!started || started->done()) continue;
    started->attached =
        std::make_unique<stored_value<std::shared_ptr<held_access>>>(std::move(each));
    home_.continuations().adopt(*started.release());
  }
  // The flush has already ordered this thread's stores, before these.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace parley::detail
