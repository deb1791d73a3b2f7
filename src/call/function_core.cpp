// The public side of remote functions.
#include "parley/detail/function_core.hpp"

#include <fmt/core.h>

#include <thread>

#include "call/exchange.hpp"
#include "call/service.hpp"
#include "core/absence.hpp"
#include "core/refusals.hpp"

namespace parley {
namespace detail {
namespace {

constexpr std::chrono::seconds patience_for_assignment{2};

void check_target(const calls::slot& function, int rank, const encoded& arguments) {
  const int size = function.owner.members().size;
  if (rank < 0 || rank >= size) throw no_such_rank(rank, size);
  function.owner.require_within_limit(function, "arguments", arguments);
}

void require_open(const calls::exchange& owner) {
  if (owner.is_stopped()) throw error(errc::closed);
}

}  // namespace

function_core::function_core(const std::string& name, std::shared_ptr<function_body> body,
                             placement where) {
  group_state& members = group_state::of(body->home);
  const lane::guard held(*members.home);
  if (members.home->is_closed()) throw error(errc::closed);
  calls::exchange& owner = members.family->calls->exchange_of(members);
  calls::slot& function = owner.slot_named(name);
  // Before it can run on another thread, and use this object to post.
  state_ = {members.tuning.check ? 0 : static_cast<unsigned>(members.size), &members.home->gate(),
            owner.sending().runs(), &function};
  calls::register_function(function, std::move(body), where);
}

// The old function may use this object for as long as it runs.
function_core& function_core::operator=(function_core&& other) noexcept {
  if (this == &other) return *this;
  const handles taken = std::exchange(other.state_, {});
  if (state_.function != nullptr) calls::unregister(*state_.function);
  state_.gate = taken.gate;
  state_.runs = taken.runs;
  std::atomic_ref(state_.function).store(taken.function, std::memory_order_release);
  std::atomic_ref(state_.ranks).store(taken.ranks, std::memory_order_release);
  return *this;
}

function_core::~function_core() {
  if (state_.function != nullptr) calls::unregister(*state_.function);
}

calls::slot& function_core::registered() const {
  const auto current = [this] { return __atomic_load_n(&state_.function, __ATOMIC_ACQUIRE); };
  if (calls::slot* const function = current()) [[likely]] {
    return *function;
  }
  // Beside the application, a function may have started just before it is assigned to this.
  if (this_code.function != nullptr && this_code.where.host() != nullptr) {
    for (const auto end = clock::now() + patience_for_assignment; clock::now() < end;) {
      if (calls::slot* const function = current()) return *function;
      std::this_thread::sleep_for(std::chrono::microseconds{100});
    }
  }
  throw error(errc::no_state, "the function is empty");
}

std::string function_core::name() const { return valid() ? state_.function->name : std::string{}; }

void function_core::post(int rank, const encoded& arguments) const {
  calls::slot& function = registered();
  check_target(function, rank, arguments);
  calls::exchange& owner = function.owner;
  lane& home = owner.home();
  const bool may_wait = this_code.may_serve();
  std::optional<operation> credit;
  bool has_sent = false;
  {
    const lane::guard held(home);
    require_open(owner);
    if (owner.is_lost(rank)) return;
    calls::outflow& out = owner.sending();
    has_sent = out.post(rank, function, arguments);
    if (may_wait && out.is_held_back(rank)) out.await_credit(rank, credit.emplace(&home));
  }
  if (credit) {
    home.wait(*credit, lane::user_code::runs);
  } else if (may_wait && owner.members().tuning.check) [[unlikely]] {
    home.progress(lane::user_code::runs);  // what a long loop would meet, a short one does too
  } else if (has_sent) {
    home.poll_briefly();  // takes in credit, and shows the progress actor that it is not needed
  }
  if (!may_wait) owner.sending().require_room(function);
}

operation* function_core::call(int rank, const encoded& arguments,
                               std::unique_ptr<attachment> result) const try {
  calls::slot& function = registered();
  check_target(function, rank, arguments);
  calls::exchange& owner = function.owner;
  owner.sending().require_room(function);
  const lane::guard held(owner.home());
  require_open(owner);
  if (owner.is_lost(rank)) return refuse_for(loss_of(owner.members().job_rank(rank)));
  calls::pending_call& started = owner.pending().open(rank, function, std::move(result));
  owner.sending().call(rank, function, arguments, started);
  return &started;
} catch (const error& refused) {
  return refuse(refused);
}

std::string signature_of(const std::type_info& type, std::size_t total_size) {
  return fmt::format("{} {}", type.name(), total_size);
}

void throw_bad_result(const std::string& function, const decoding_failure& cause) {
  throw error(errc::size_mismatch,
              fmt::format("the result of function '{}' is {}", function, cause.what()));
}

}  // namespace detail

future<void> group::quiesce() const {
  const detail::lane::guard held(*state_->home);
  if (state_->home->is_closed()) return {detail::refuse_closed(), detail::hold::owning};
  return {state_->family->calls->exchange_of(*state_).settling().start(state_),
          detail::hold::owning};
}

}  // namespace parley
