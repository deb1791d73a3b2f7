#include "object/quiet_point.hpp"

#include <fmt/format.h>

#include <list>

#include "parley/detail/keys.hpp"
#include "parley/timer.hpp"
#include "parley/values.hpp"
#include "parley/when.hpp"
#include "reactor/named_operation.hpp"
#include "reactor/outcome.hpp"
#include "task/background.hpp"

namespace parley::detail {
namespace {

// A method is stuck if nothing has run during two of these.
constexpr std::chrono::milliseconds time_between_looks{500};

}  // namespace

/// Completes the operation as it ends, also if the runtime discards the coroutine.
class quiet_point::outcome {
 public:
  explicit outcome(std::shared_ptr<lane> home) : home_(std::move(home)) {
    made->needs_user_code = true;
  }
  outcome(const outcome&) = delete;
  outcome& operator=(const outcome&) = delete;

  ~outcome() {
    const lane::guard held(*home_);
    made->attached = std::move(value);
    made->exception = std::move(cause);
    home_->complete(*made, failure);
  }

 private:
  std::shared_ptr<lane> home_;

 public:
  operation* const made =
      new named_operation(*home_, {"balance or checkpoint"});  ///< Its future owns it.
  errc failure = errc::closed;
  std::exception_ptr cause;
  result value;
};

operation* quiet_point::start(const group& members, std::vector<std::shared_ptr<saved_part>> parts,
                              std::string purpose, errc failure, procedure work) try {
  std::unique_ptr<quiet_point> self(
      new quiet_point(members, std::move(parts), std::move(purpose), failure));
  auto told = std::make_unique<outcome>(group_state::of(members).home);
  operation* const made = told->made;
  const promise_base::running outside_any_task(nullptr);
  task<> running = see_through(std::move(self), std::move(told), std::move(work));
  future_access::base(running).excuse_failure();
  return made;
} catch (const error& refused) {
  return refuse(refused);
}

quiet_point::quiet_point(const group& members, std::vector<std::shared_ptr<saved_part>> all,
                         std::string purpose, errc failure)
    : parts(std::move(all)),
      members_(members),
      functions_(open_endpoint_of(members)),
      objects_(object_service::of(members)),
      purpose_(std::move(purpose)),
      failure_(failure) {
  if (this_code.scope == &functions_.tasks()) {
    throw error(errc::would_block,
                purpose_ + " inside a method, function or task would wait for itself");
  }
  std::set<const keyed_core*> seen;
  for (const auto& each : parts) {
    const keyed_core* const keyed = each->as_keyed();
    if (keyed == nullptr) continue;
    if (group_state::of(keyed->members).id != functions_.id())
      throw error(errc::invalid_argument, fmt::format("{} was given {}, which is of another group",
                                                      purpose_, keyed->title));
    if (!seen.insert(keyed).second)
      throw error(errc::invalid_argument,
                  fmt::format("{} was given {} twice", purpose_, keyed->title));
    if (keyed_core::walk::is_under_way(*keyed))
      throw error(errc::would_block, fmt::format("{} would wait for this thread's walk of {}",
                                                 purpose_, keyed->title));
  }
  if (!objects_.begin_quiet(functions_.id())) {
    throw error(
        errc::object_busy,
        purpose_ + " began before the group's last balance, checkpoint or restore had ended");
  }
  mark(true);
  quiet_ = members.quiesce();
  coming_side_ = members.duplicate();
}

quiet_point::~quiet_point() {
  future_access::base(quiet_).excuse_failure();
  future_access::base(coming_side_).excuse_failure();
  for (const auto& each : parts) each->end_staging(false);
  mark(false);
  objects_.end_quiet(functions_.id());
}

void quiet_point::mark(bool is_quiet) const noexcept {
  for (const auto& each : parts) {
    keyed_core* const keyed = each->as_keyed();
    if (keyed == nullptr) continue;
    keyed->is_quiet_.store(is_quiet, std::memory_order_relaxed);
    is_quiet ? ++keyed->attention_ : --keyed->attention_;
  }
}

task<> quiet_point::see_through(std::unique_ptr<quiet_point> self, std::unique_ptr<outcome> told,
                                procedure work) {
  // If the runtime discards the frame, this goes before the parameters.
  const std::unique_ptr<quiet_point> point = std::move(self);
  try {
    co_await point->reach();
    co_await point->require_same_parts();
    told->value = co_await work(*point);
    told->failure = {};
  } catch (...) {
    told->cause = std::current_exception();
    told->failure = thrown;
  }
}

// How many methods are suspended, whether any thread is busy, and a count that all work raises.
std::array<std::uint64_t, 3> quiet_point::activity_here(std::uint64_t suspended) const {
  const lane::guard held(functions_.home());
  const bool is_busy =
      is_function_awaiting_a_timer() || !functions_.receiving().is_idle() ||
      functions_.sharing().has_busy_store() ||
      group_state::of(members_).context->get<background_service>().has_running_code();
  return {suspended, is_busy ? 1U : 0U, functions_.batches_run() + objects_.executors.steps()};
}

task<> quiet_point::reach() {
  side_ = co_await coming_side_;
  std::array<std::uint64_t, 3> before{};
  for (int unchanged = 0;;) {
    auto first = co_await when_any(std::move(quiet_), after(time_between_looks));
    quiet_ = std::move(std::get<0>(first.futures));
    future_access::base(quiet_).set_loser(false);
    const bool has_ended = future_access::base(quiet_).settled();
    const std::vector<std::string> suspended =
        has_ended ? std::vector<std::string>() : objects_.executors.suspended(functions_.id());
    const auto [own, is_busy, count] = activity_here(suspended.size());
    const std::array<std::uint64_t, 4> here{has_ended ? 1U : 0U, own, is_busy, count};
    const std::array<std::uint64_t, 4> all = co_await side_->allreduce(here, op::sum);
    if (all[0] != 0) break;
    const std::array<std::uint64_t, 3> now{all[1], all[2], all[3]};
    unchanged = std::exchange(before, now) == now && all[1] != 0 && all[2] == 0 ? unchanged + 1 : 0;
    if (unchanged < 2) continue;
    if (!suspended.empty())
      error_ = suspended.front() + " is suspended, and nothing runs that could resume it";
    const errc usual = std::exchange(failure_, errc::object_busy);
    co_await agree();
    failure_ = usual;
  }
  auto ended = co_await when_any(std::move(quiet_));
  quiet_ = std::move(std::get<0>(ended.futures));
  const operation* const state = future_access::base(quiet_).state();
  if (state != nullptr && state->failure != errc{}) quiet_.get();
}

task<> quiet_point::require_same_parts() {
  std::uint64_t mark = hash_of(purpose_);
  for (const auto& each : parts) {
    mark = mix_hash(mark, hash_of(each->type()));
    if (const keyed_core* const keyed = each->as_keyed())
      mark = mix_hash(mark, hash_of(keyed->title));
  }
  const std::array<std::uint64_t, 2> own{mark, ~mark};
  const std::array<std::uint64_t, 2> largest = co_await side_->allreduce(own, op::max);
  if (largest[0] != ~largest[1]) {
    throw error(errc::collective_mismatch, "the ranks disagree about " + purpose_ +
                                               ", or about the names or types of its parts");
  }
}

void quiet_point::attempt(const std::function<void()>& step) {
  if (error_) return;
  try {
    std::list<keyed_core::walk> alone;
    const std::unique_ptr<std::list<keyed_core::walk>, decltype([](auto* walks) {
                            while (!walks->empty()) walks->pop_back();
                          })>
        in_reverse(&alone);
    for (const auto& each : parts) {
      if (const keyed_core* const keyed = each->as_keyed()) alone.emplace_back(*keyed);
    }
    step();
  } catch (...) {
    error_ = text_of(std::current_exception());
  }
}

task<> quiet_point::agree() {
  const int own = error_ ? side_->rank() : side_->size();
  const int first = co_await side_->allreduce(own, op::min);
  if (first == side_->size()) co_return;
  std::string text = error_.value_or("");
  co_await side_->broadcast(first, text);
  throw error(failure_, fmt::format("{} failed on rank {}: {}", purpose_, first, text));
}

}  // namespace parley::detail
