#include "device/steps.hpp"

#include <algorithm>
#include <bit>

#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

// The first chunk and the last overlap nothing, but each costs microseconds.
constexpr std::size_t chunks_in_a_transfer = 8;
constexpr std::size_t shortest_chunk = std::size_t{256} << 10U;
constexpr int chunks_at_once = 8;

class step_follower final : public observer, public pooled {
 public:
  explicit step_follower(step_callback done) : done_(std::move(done)) {}

  void on_complete(operation& step) noexcept override {
    const std::unique_ptr<step_follower> self(this);
    step_outcome outcome(step.failure);
    try {
      if (step.exception) std::rethrow_exception(step.exception);
    } catch (...) {
      outcome.cause = step_outcome::caught().cause;
    }
    delete &step;
    done_(outcome);
  }

 private:
  step_callback done_;
};

struct chunk_series : std::enable_shared_from_this<chunk_series> {
  void advance() {
    if (std::exchange(is_starting, true)) return;
    while (position < size && running < chunks_at_once && !outcome.has_failed()) {
      const std::size_t bytes = std::min(chunk, size - position);
      ++running;
      start(std::exchange(position, position + bytes), bytes,
            [self = shared_from_this()](const step_outcome& ended) {
              --self->running;
              if (!self->outcome.has_failed()) self->outcome = ended;
              self->advance();
            });
    }
    is_starting = false;
    if (running == 0) std::exchange(done, nullptr)(outcome);
  }

  std::size_t size = 0;
  std::size_t chunk = 0;
  chunk_step start;
  step_callback done;
  std::size_t position = 0;
  int running = 0;
  bool is_starting = false;
  step_outcome outcome;
};

}  // namespace

step_outcome step_outcome::caught() {
  try {
    throw;
  } catch (const error& failed) {
    // The code's own text follows the cause, and is added again when that is thrown.
    const std::string text = failed.what();
    const std::size_t end = text.rfind(": " + failed.code().message());
    return {static_cast<errc>(failed.code().value()),
            end != std::string::npos ? text.substr(0, end) : std::string{}};
  } catch (const std::bad_alloc&) {
    return {errc::out_of_memory, "a transfer with a GPU needs host memory"};
  } catch (const std::exception& failed) {
    return {errc::device_failed, failed.what()};
  }
}

error step_outcome::as_error() const { return error_for(code, cause); }

errc step_outcome::explain(operation& ended) const {
  if (!cause.empty()) ended.exception = std::make_exception_ptr(as_error());
  return code;
}

step_callback completing(operation& pending) {
  return [&pending](const step_outcome& outcome) {
    pending.home->complete(pending, outcome.explain(pending));
  };
}

void follow_step(operation* step, step_callback done) {
  if (step == nullptr) return done({});
  auto* const follower = new step_follower(std::move(done));
  step->done() ? follower->on_complete(*step) : void(step->follower = follower);
}

void run_in_chunks(std::size_t size, std::size_t longest, chunk_step start, step_callback done) {
  const auto series = std::make_shared<chunk_series>();
  series->size = size;
  series->chunk =
      std::min(std::max(std::bit_floor(size / chunks_in_a_transfer), shortest_chunk), longest);
  series->start = std::move(start);
  series->done = std::move(done);
  series->advance();
}

void review_timer::set(duration delay) try {
  if (!alarm_) alarm_ = home_.timers().set(clock::now() + delay, *this);
} catch (const std::system_error&) {
  // The process has no descriptor left for a timer. The next transfer tries again.
}

void review_timer::stop() noexcept {
  if (alarm_) home_.timers().remove(*std::exchange(alarm_, std::nullopt));
}

void review_timer::on_alarm(errc cause) noexcept {
  alarm_.reset();
  if (cause == errc{}) review_();
}

}  // namespace parley::detail
