// Running a registered function, and what becomes of its outcome.
#include "rpc/slot.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "base/trace/recorder.hpp"
#include "reactor/outcome.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail {
namespace rpc {
namespace {

/// Takes over a function that destroys itself, until it returns.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::shared_ptr<function_body>* heir =
    nullptr;

std::pair<errc, std::string> describe_failure(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const refused_request& refused) {
    return {refused.code, refused.what()};
  } catch (const decoding_failure& failed) {
    return {errc::size_mismatch, fmt::format("got arguments that are {}", failed.what())};
  } catch (...) {
    const bool is_loss = code_of(cause) == errc::rank_lost;
    return {is_loss ? errc::rank_lost : errc::function_threw, "threw: " + text_of(cause)};
  }
}

void run_body(const binding& bound, invocation& given,
              std::shared_ptr<function_body>& inherited) noexcept {
  this_code.scope = &bound.function->owner.tasks();
  this_code.function = &bound.function->name;
  heir = &inherited;
  try {
    const trace::scope traced(trace::kind::function, bound.function->name);
    bound.body->run(given);
  } catch (...) {
    given.arguments = {};
    given.reply.fail(std::current_exception());
  }
  this_code.function = nullptr;
}

}  // namespace

// Sequentially consistent with `unregister`: either this sees the new generation, or that sees the
// thread inside.
bool binding::invoke(invocation& given) const noexcept {
  std::shared_ptr<function_body> inherited;
  function->threads_inside.fetch_add(1);
  const bool can_run = is_current();
  if (can_run) run_body(*this, given, inherited);
  function->threads_inside.fetch_sub(1, std::memory_order_release);
  return can_run;
}

// `unregister` acquires the flag, and with it what the function has done.
void binding::run_entered(invocation& given) const noexcept {
  std::shared_ptr<function_body> inherited;
  run_body(*this, given, inherited);
  function->has_application_inside.store(false, std::memory_order_release);
}

void register_function(slot& function, std::shared_ptr<function_body> body, placement where) {
  if (function.body) {
    throw error(errc::duplicate_function,
                fmt::format("{} is registered twice in one group", title_of(function.name)));
  }
  endpoint& owner = function.owner;
  owner.sending().end_runs_of(function);
  function.signature = function.intern(body->signature);
  function.stride = body->stride;
  function.body = std::move(body);
  function.where = where;
  function.history.begin(owner.collectives());
  function.spans_rounds = function.was_unwound = false;
  function.generation.fetch_add(1, std::memory_order_relaxed);
  owner.admitting().on_registered(function);
}

void unregister(slot& function) noexcept {
  if (function.owner.members().context->owner != ::getpid()) return;  // a forked child
  std::shared_ptr<function_body> ended;
  {
    const lane::guard held(function.owner.home());
    function.history.end(function.owner.collectives());
    function.was_unwound = std::uncaught_exceptions() > 0;
    function.overdue += std::exchange(function.queued, 0);
    function.generation.fetch_add(1);
    function.body->has_ended.store(true, std::memory_order_relaxed);
  }
  const bool is_inside = this_code.function == &function.name;
  while (function.threads_inside.load() + (function.has_application_inside.load() ? 1 : 0) >
         (is_inside ? 1 : 0)) {
    std::this_thread::sleep_for(std::chrono::microseconds{20});
  }
  {
    const lane::guard held(function.owner.home());
    ended = std::move(function.body);
  }
  if (is_inside) *heir = std::move(ended);
}

}  // namespace rpc

void responder::defer() noexcept {
  is_deferred = is_last = true;
  if (token == 0) return;
  const lane::guard held(function->owner.home());
  function->owner.note_deferred(*this);
}

[[gnu::flatten]] void responder::succeed(const encoded& result) const {
  rpc::endpoint& owner = function->owner;
  owner.require_within_limit(*function, "result", result);
  const lane::guard held(owner.home());
  if (owner.may_answer(*this) && !owner.sending().try_reply_alone(*this, result)) {
    owner.sending().reply(*this, result);
  }
}

[[gnu::noinline]] void responder::fail(const std::exception_ptr& cause) const noexcept {
  rpc::endpoint& owner = function->owner;
  const auto [code, text] = rpc::describe_failure(cause);
  if (token == 0) {
    if (code != errc::rank_lost) owner.fail_post(*this, code, text);
    return owner.tasks().note_lost_work();
  }
  const lane::guard held(owner.home());
  if (owner.may_answer(*this)) owner.refuse(*this, code, text);
}

}  // namespace parley::detail
