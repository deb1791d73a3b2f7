#include "collective/collective.hpp"

#include <fmt/format.h>

#include "collective/start.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {

/// A step that runs the user's operation where a continuation would run.
class collective::user_fold final : public continuation {
 public:
  user_fold(const collective& run, bytes_view left, bytes_view right, writable_bytes out)
      : continuation(future_base(nullptr, hold::owning)),
        combine_(run.call_.combine),
        left_(left.data()),
        right_(right.data()),
        out_(out) {
    home = run.home;
  }

 private:
  future_base invoke(future_base /*source*/) override {
    combine_.fold(combine_.state.get(), left_, right_, out_.data(), out_.size());
    return {};
  }

  const reduction& combine_;
  const std::byte* left_;
  const std::byte* right_;
  writable_bytes out_;
};

void routine::promise_type::unhandled_exception() noexcept {
  threw = true;
  try {
    throw;
  } catch (const std::bad_alloc&) {
    run->run_out_of_memory();
  } catch (...) {
    // Only a component's algorithm gets here. The other ranks would wait for its steps.
    collective_group& members = run->members();
    const std::string cause =
        fmt::format("the component's algorithm for {} threw on rank {}: {}",
                    name_of(run->call().kind), members.rank, text_of(std::current_exception()));
    run->fail(errc::collective_mismatch, cause);
    members.comparison->declare_mismatch(members, cause);
  }
}

void collective::run_out_of_memory() noexcept {
  fail(errc::out_of_memory, "a collective needs room for what it passes on");
}

void collective_base::fail(errc code, const std::string& cause) noexcept {
  if (steps_.has_failed()) return;
  steps_.fail(code);
  exception = std::make_exception_ptr(error_for(code, cause));
}

void collective_base::note_wrong_size() noexcept {
  bytes_due_ = 0;
  const std::string usual = "the call of another rank has failed, and its error says why";
  fail(errc::collective_mismatch,
       is_outside ? fmt::format("the collective component's algorithm for {} got a message of "
                                "another size than its receive; or {}",
                                purpose(), usual)
                  : usual);
}

void collective_base::note_failure(operation& step) noexcept {
  if (step.failure == errc::truncated) return note_wrong_size();
  if (step.failure == errc::closed) members_.context->is_ending = true;
  if (steps_.fail(step.failure) && !exception) exception = std::move(step.exception);
}

void collective_base::note_failed_round(const shared_round* ended, errc cause,
                                        collective_kind kind) noexcept {
  if (cause == errc{}) cause = ended->failure;
  if (cause == errc::closed) {
    members_.context->is_ending = true;
  } else if (const int peer = ended->odd_peer; peer >= 0) {
    declare_odd_part(kind, peer, ended->odd_size, ended->share_of(ended->out[peer].size()));
  }
  if (cause == errc::collective_mismatch) return note_wrong_size();
  steps_.fail(cause);
}

void collective_base::declare_odd_part(collective_kind kind, int sender, std::size_t given,
                                       std::size_t expected) noexcept {
  members_.comparison->declare_mismatch(
      members_, fmt::format("rank {} called {} with {} bytes for rank {}, which expects {}", sender,
                            name_of(kind), given, members_.rank, expected));
}

void collective_base::explain_failure(bool may_be_mismatch) noexcept {
  members_.calls_at_last_failure = members_.calls.count();
  if (steps_.failure() == errc::collective_mismatch && may_be_mismatch) {
    if (auto named = members_.comparison->report_mismatch(members_)) exception = named;
  }

  const call_log::series* const own =
      turn_ && !exception ? call_log::find(members_.calls.history(), *turn_) : nullptr;
  if (own == nullptr || own->called.has(call_signature::is_checked)) return;
  for (const int rank : members_.members->job_ranks()) {
    if (steps_.failure() != departure_of(rank)) continue;
    exception = std::make_exception_ptr(
        error(errc::rank_left,
              fmt::format("rank {} called {}, and rank {} has ended its runtime without calling it",
                          members_.ranks().rank, to_text(own->called), rank)));
  }
}

operation* collective::enter(std::uint64_t number, bool is_held) {
  has_pairwise_sizes =
      (call_.input.is_list || call_.output.is_list) &&
      (call_.kind == collective_kind::gather || call_.kind == collective_kind::scatter ||
       call_.kind == collective_kind::alltoall) &&
      !members_.tuning.check;
  operation* const entry = is_held ? members_.turns.hold(number, *home) : nullptr;
  if (!is_held) members_.turns.enter(number);
  turn_ = number;
  return entry;
}

void collective::enter_aside() noexcept {
  is_aside_ = true;
  ++(is_fence() ? members_.fences_running : members_.quiesce_waves);
  if (is_fence()) {
    fence_number_ = members_.fences_begun++;
    members_.note_call(call_spans::first_fence + fence_number_,
                       call_signature::of_kind(collective_kind::fence));
  }
  if (members_.next_checkpoint == 0) members_.comparison->watch(members_);
}

// With a list, these collectives send each part straight to its owner.
void collective::compare_part(const envelope& sent) noexcept {
  const int sender = members_.rank_of(sent.source);
  const std::size_t expected = call_.kind == collective_kind::scatter
                                   ? call_.output.whole.size()
                                   : output_parts::of(call_.output, members_.size)[sender].size();
  if (sent.bytes != expected) declare_odd_part(call_.kind, sender, sent.bytes, expected);
}

void collective::end_step(operation& step) noexcept {
  // Only a receive that has matched has a tag, and that of a turn is never zero.
  if (has_pairwise_sizes && step.received.tag.value == tag_ && !steps_.has_failed() &&
      (step.failure == errc{} || step.failure == errc::truncated)) {
    compare_part(step.received);
  }
  if (&step == user_fold_) user_fold_ = nullptr;
  retire(step);
}

void collective::on_complete(operation& step) noexcept {
  end_step(step);
  resume_if_settled();
}

void collective::end_shared_wait(const shared_round* ended, errc cause) noexcept {
  take_outcome(ended, cause, call_.kind);
  resume_if_settled();
}

void collective::resume_if_settled() noexcept {
  if (!steps_.end_one()) return;
  if (waiting_ && steps_.failure() != errc::closed) {
    steps_.add();
    std::exchange(waiting_, {}).resume();
    if (!steps_.end_one()) return;
  }
  finish();
}

void collective::finish() noexcept {
  body_ = {};
  scratch_.clear();
  devices_.reset();
  has_ended_ = true;
  // No program sees the collective that ends a group.
  if (steps_.has_failed() && !(traffic_ == traffic::collective && tag_ == retirement_tag))
      [[unlikely]] {
    explain_failure(traffic_ != traffic::subgroup_reply);
  }
  if (is_aside_) {
    --(is_fence() ? members_.fences_running : members_.quiesce_waves);
    if (is_fence()) members_.spans.end(call_spans::first_fence + fence_number_);
    // A fence that has met another rank's close has no counterpart there.
    if (is_fence() && steps_.failure() == errc::collective_mismatch) --members_.fences_begun;
  }
  leave_turn(hears_all(call_.kind) && !hears_nobody);
  members_.release();
  is_abandoned_ ? end_pause() : home->complete(*this, steps_.failure());
}

device_steps& collective::use_devices() {
  if (!devices_) devices_ = std::make_unique<device_steps>(*this);
  return *devices_;
}

writable_bytes collective::allocate(std::size_t bytes) {
  return {scratch_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get(), bytes};
}

void collective::start_user_fold(bytes_view left, bytes_view right, writable_bytes out) {
  if (call_.is_blocking) {
    steps_.add();
    due_fold_ = {left.data(), right.data(), out};
    if (awaited) home->waiting().wake_sleepers();
    // Nobody but `drive` looks at this operation, and it acquires the operands with this.
    return finished.store(true, std::memory_order_release);
  }
  user_fold_ = new user_fold(*this, left, right, out);
  track(user_fold_);
  if (!is_abandoned_) return home->continuations().push(*user_fold_);
  is_fold_withheld_ = true;
  end_pause();
}

void collective::drive() {
  for (;;) {
    if (!done()) home->wait(*this, lane::user_code::runs);
    if (!due_fold_) return;
    std::exception_ptr caught;
    try {
      const code_frame inside({.what = this});
      const auto [left, right, out] = *due_fold_;
      call_.combine.fold(call_.combine.state.get(), left, right, out.data(), out.size());
    } catch (...) {
      caught = std::current_exception();
    }
    const lane::guard held(*home);
    due_fold_.reset();
    finished.store(false, std::memory_order_relaxed);
    if (caught && steps_.fail(thrown)) exception = caught;
    if (members_.context->is_stopped()) steps_.fail(errc::closed);
    resume_if_settled();
  }
}

// A future that is dropped waits without running user code, which this needs in order to end. So
// the operation completes now, and its destructor does the waiting.
bool collective::abandon() noexcept {
  if (!call_.combine.is_user_code) return true;
  is_abandoned_ = true;
  is_fold_withheld_ = user_fold_ != nullptr && home->continuations().erase(*user_fold_);
  home->complete(*this, errc::cancelled);
  return true;
}

void collective::end_pause() noexcept {
  if (pause_ != nullptr) home->complete(*std::exchange(pause_, nullptr));
}

// Runs without the lane.
void collective::see_through() noexcept {
  for (;;) {
    future_base pause;  // dropping it waits
    continuation* due = nullptr;
    {
      const lane::guard held(*home);
      if (has_ended_) return;
      if (std::exchange(is_fold_withheld_, false)) {
        due = user_fold_;
      } else {
        // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): its buffers are still in use
        pause_ = new operation(home);
        pause = {pause_, hold::borrowing};
      }
    }
    if (due != nullptr) due->run();
  }
}

}  // namespace parley::detail
