#include "collective/collective.hpp"

#include <fmt/core.h>

#include "collective/start.hpp"
#include "core/absence.hpp"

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
  run->run_out_of_memory();
}

void collective::run_out_of_memory() noexcept {
  fail(errc::out_of_memory, "a collective needs room for what it passes on");
}

void collective::fail(errc code, const std::string& cause) noexcept {
  if (outcome_ != errc{}) return;
  outcome_ = code;
  exception = std::make_exception_ptr(error_for(code, cause));
}

std::exception_ptr wrong_size_error() {
  return std::make_exception_ptr(error(
      errc::collective_mismatch, "the call of another rank has failed, and its error says why"));
}

std::exception_ptr departure_error(const group_state& members, std::uint64_t number, errc code) {
  const call_log::series* const own = call_log::find(members.calls.history(), number);
  if (own == nullptr || own->called.has(call_signature::is_checked)) return nullptr;
  for (const int rank : members.members->job_ranks()) {
    if (code != departure_of(rank)) continue;
    return std::make_exception_ptr(
        error(errc::rank_left,
              fmt::format("rank {} called {}, and rank {} has ended its runtime without calling it",
                          members.ranks().rank, to_text(own->called), rank)));
  }
  return nullptr;
}

void collective::note_wrong_size() noexcept {
  bytes_due_ = 0;
  if (outcome_ != errc{}) return;
  outcome_ = errc::collective_mismatch;
  exception = wrong_size_error();
}

void collective::note_failure(operation& step) noexcept {
  if (step.failure == errc::truncated) return note_wrong_size();
  if (step.failure == errc::closed) {
    members_.family->is_ending = true;
    outcome_ = errc::closed;
  } else if (outcome_ == errc{}) {
    outcome_ = step.failure;
    exception = std::move(step.exception);
  }
}

operation* collective::enter(std::uint64_t number, bool is_held) {
  has_pairwise_sizes_ =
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
  if (is_fence()) ++members_.fences_begun;
  if (members_.next_checkpoint == 0) members_.family->comparison.watch(members_);
}

// With a list, these collectives send each part straight to its owner.
void collective::compare_part(const envelope& sent) noexcept {
  const int sender = members_.rank_of(sent.source);
  const std::size_t expected = call_.kind == collective_kind::scatter
                                   ? call_.output.whole.size()
                                   : output_parts::of(call_.output, members_.size)[sender].size();
  if (sent.bytes == expected) return;
  members_.family->comparison.declare_mismatch(
      members_, fmt::format("rank {} called {} with {} bytes for rank {}, which expects {}", sender,
                            name_of(call_.kind), sent.bytes, members_.rank, expected));
}

void collective::retire(operation& step) noexcept {
  // Only a receive that has matched has a tag, and that of a turn is never zero.
  if (has_pairwise_sizes_ && step.received.tag.value == tag_ && outcome_ == errc{} &&
      (step.failure == errc{} || step.failure == errc::truncated)) {
    compare_part(step.received);
  }
  bytes_due_ -= step.received.bytes;
  if (step.failure != errc{}) note_failure(step);
  if (&step == user_fold_) user_fold_ = nullptr;
  delete &step;
}

void collective::on_complete(operation& step) noexcept {
  retire(step);
  if (--pending_ > 0) return;
  if (waiting_ && outcome_ != errc::closed) {
    ++pending_;
    std::exchange(waiting_, {}).resume();
    if (--pending_ > 0) return;
  }
  finish();
}

void collective::explain_failure() noexcept {
  if (traffic_ == traffic::collective && tag_ == retirement_tag) return;  // no program sees it
  members_.calls_at_last_failure = members_.calls.count();
  if (turn_ && !exception) exception = departure_error(members_, *turn_, outcome_);
  if (outcome_ != errc::collective_mismatch || traffic_ == traffic::subgroup_reply) return;
  if (auto named = members_.family->comparison.report_mismatch(members_)) exception = named;
}

void collective::finish() noexcept {
  body_ = {};
  scratch_.clear();
  has_ended_ = true;
  if (outcome_ != errc{}) [[unlikely]] {
    explain_failure();
  }
  if (is_aside_) {
    --(is_fence() ? members_.fences_running : members_.quiesce_waves);
    // A fence that has met another rank's close has no counterpart there.
    if (is_fence() && outcome_ == errc::collective_mismatch) --members_.fences_begun;
  }
  if (turn_) {
    const bool has_heard_all =
        call_.kind == collective_kind::barrier || call_.kind == collective_kind::allreduce ||
        call_.kind == collective_kind::allgather || call_.kind == collective_kind::alltoall;
    if (has_heard_all && outcome_ == errc{}) members_.calls.confirm(*turn_);
    members_.turns.leave(*turn_, members_.calls, outcome_);
  }
  members_.release();
  is_abandoned_ ? end_pause() : home->complete(*this, outcome_);
}

writable_bytes collective::allocate(std::size_t bytes) {
  return {scratch_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get(), bytes};
}

void collective::start_user_fold(bytes_view left, bytes_view right, writable_bytes out) {
  user_fold_ = new user_fold(*this, left, right, out);
  track(user_fold_);
  if (!is_abandoned_) return home->continuations().push(*user_fold_);
  is_fold_withheld_ = true;
  end_pause();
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
