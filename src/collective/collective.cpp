#include "collective/collective.hpp"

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
  return std::make_exception_ptr(
      error(errc::collective_mismatch,
            "a message had the wrong size, so the calls differ or another rank's has failed "
            "(--set check=true compares the calls)"));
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

void collective::retire(operation& step) noexcept {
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

void collective::finish() noexcept {
  body_ = {};
  scratch_.clear();
  has_ended_ = true;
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
