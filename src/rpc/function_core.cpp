// The public side of remote functions.
#include "parley/detail/function_core.hpp"

#include <fmt/format.h>

#include <thread>

#include "reactor/named_operation.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/refusals.hpp"
#include "rpc/endpoint.hpp"
#include "rpc/service.hpp"

namespace parley {
namespace detail {
namespace {

constexpr std::chrono::seconds patience_for_assignment{2};

[[noreturn, gnu::cold, gnu::noinline]] void throw_no_such_rank(int rank, int size) {
  throw no_such_rank(rank, size);
}

[[noreturn, gnu::cold, gnu::noinline]] void throw_closed() { throw error(errc::closed); }

void check_target(const rpc::slot& function, int rank, const encoded& arguments) {
  const int size = function.owner.members().size;
  if (rank < 0 || rank >= size) throw_no_such_rank(rank, size);
  function.owner.require_within_limit(function, "arguments", arguments);
}

void require_open(const rpc::endpoint& owner) {
  if (owner.is_stopped()) throw_closed();
}

// Beside the application, a function may have started just before it is assigned to its object.
[[gnu::cold, gnu::noinline]] rpc::slot& await_assignment(rpc::slot* const& assigned) {
  if (this_code.function != nullptr && this_code.where.host() != nullptr) {
    for (const auto end = clock::now() + patience_for_assignment; clock::now() < end;) {
      if (rpc::slot* const function = __atomic_load_n(&assigned, __ATOMIC_ACQUIRE))
        return *function;
      std::this_thread::sleep_for(std::chrono::microseconds{100});
    }
  }
  throw error(errc::no_state, "the function is empty");
}

}  // namespace

function_core::function_core(const std::string& name, std::shared_ptr<function_body> body,
                             placement where) {
  group_state& members = group_state::of(body->home);
  const lane::guard held(*members.home);
  if (members.home->is_closed()) throw error(errc::closed);
  rpc::endpoint& owner = rpc::function_service::endpoint_of(members);
  rpc::slot& function = owner.slot_named(name);
  // Before it can run on another thread, and use this object to post.
  state_ = {owner.members().tuning.check ? 0 : static_cast<unsigned>(members.size),
            &members.home->gate(), owner.sending().runs(), &function};
  rpc::register_function(function, std::move(body), where);
}

// The old function may use this object for as long as it runs.
function_core& function_core::operator=(function_core&& other) noexcept {
  if (this == &other) return *this;
  const handles taken = std::exchange(other.state_, {});
  if (state_.function != nullptr) rpc::unregister(*state_.function);
  state_.gate = taken.gate;
  state_.runs = taken.runs;
  std::atomic_ref(state_.function).store(taken.function, std::memory_order_release);
  std::atomic_ref(state_.ranks).store(taken.ranks, std::memory_order_release);
  return *this;
}

function_core::~function_core() {
  if (state_.function != nullptr) rpc::unregister(*state_.function);
}

rpc::slot& function_core::registered() const {
  rpc::slot* const function = __atomic_load_n(&state_.function, __ATOMIC_ACQUIRE);
  return function != nullptr ? *function : await_assignment(state_.function);
}

std::string function_core::name() const { return valid() ? state_.function->name : std::string{}; }

void function_core::post(int rank, const encoded& arguments) const {
  rpc::slot& function = registered();
  check_target(function, rank, arguments);
  rpc::endpoint& owner = function.owner;
  lane& home = owner.home();
  const bool may_wait = this_code.may_serve();
  std::optional<named_operation> credit;
  bool has_sent = false;
  {
    const lane::guard held(home);
    require_open(owner);
    if (owner.loss_at(rank) != errc{}) return;
    rpc::batch_sender& out = owner.sending();
    has_sent = out.post(rank, function, arguments);
    if (may_wait && out.is_held_back(rank)) {
      const wait_cause cause{
          .what = "post", .peer = owner.members().job_rank(rank), .function = function.name};
      out.await_credit(rank, credit.emplace(home, cause));
    }
  }
  if (credit) {
    home.wait(*credit, lane::user_code::runs);
  } else if (may_wait && owner.members().tuning.check) [[unlikely]] {
    home.waiting().progress(
        lane::user_code::runs);  // what a long loop would meet, a short one does too
  } else if (has_sent) {
    home.waiting()
        .poll_briefly();  // takes in credit, and shows the progress actor that it is not needed
  }
  if (!may_wait) owner.sending().require_room(function);
}

// One function, down to messaging; what a lone call does not need is `noinline`.
[[gnu::flatten]] operation* function_core::call(int rank, const encoded& arguments,
                                                result_factory result) const try {
  rpc::slot& function = registered();
  check_target(function, rank, arguments);
  rpc::endpoint& owner = function.owner;
  owner.sending().require_room(function);
  const lane::guard held(owner.home());
  require_open(owner);
  if (const errc cause = owner.loss_at(rank); cause != errc{}) return refuse_for(cause);
  // The request travels while its future is made. No reply is read before the lane is free.
  const bool has_left =
      owner.sending().try_call_alone(rank, function, arguments, owner.pending().next_token());
  rpc::pending_call& started = owner.pending().open(rank, function, *this, result);
  if (!has_left) owner.sending().call(rank, function, arguments, started);
  return &started;
} catch (const error& refused) {
  return refuse(refused);
}

std::string signature_of(const std::type_info& type, std::size_t total_size) {
  return fmt::format("{} {}", type.name(), total_size);
}

void throw_bad_result(const std::string& function, const decoding_failure& cause) {
  throw error(errc::size_mismatch,
              fmt::format("the result of {} is {}", title_of(function), cause.what()));
}

}  // namespace detail

future<void> group::quiesce() const {
  const detail::lane::guard held(*state_->home);
  if (state_->home->is_closed()) return {detail::refuse_closed(), detail::hold::owning};
  return {detail::rpc::function_service::endpoint_of(*state_).quiescing().start(state_),
          detail::hold::owning};
}

}  // namespace parley
