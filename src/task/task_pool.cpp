#include "parley/task_pool.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/fork.hpp"
#include "reactor/end_job.hpp"
#include "reactor/outcome.hpp"
#include "rpc/service.hpp"
#include "task/worker_pool.hpp"

namespace parley {
namespace detail {
namespace {

constexpr int most_threads = 4096;

rpc::endpoint& exchange_for(group_state& members) {
  const lane::guard held(*members.home);
  if (members.home->is_closed()) throw error(errc::closed);
  return rpc::function_service::endpoint_of(members);
}

int threads_for(const job& ranks, int wanted) {
  if (wanted < 0 || wanted > most_threads) {
    throw error(errc::invalid_argument,
                fmt::format("a pool has at most {} threads, not {}", most_threads, wanted));
  }
  return wanted != 0 ? wanted : std::max(static_cast<int>(ranks.cpus_per_rank), 1);
}

}  // namespace

void fail_spawned_task(const std::exception_ptr& cause) noexcept {
  if (activity* const scope = activity_hold::current();
      scope != nullptr && code_of(cause) == errc::rank_lost) {
    return scope->note_lost_work();
  }
  lane* const home = lane::main();
  if (home == nullptr) std::terminate();
  end_job(*home, {.code = "task.failed",
                  .reason = "a spawned task failed: " + text_of(cause),
                  .remedy = "to handle such a failure, use run rather than spawn"});
}

}  // namespace detail

task_pool::task_pool(const group& members, const pool_options& chosen) : members_(members) {
  detail::group_state& state = detail::group_state::of(members);
  detail::rpc::endpoint& functions = detail::exchange_for(state);
  scope_ = &functions.tasks();
  workers_ = std::make_unique<detail::worker_pool>(
      state.home, detail::threads_for(state.ranks(), chosen.threads), *scope_,
      &functions.sharing());
  host_ = &workers_->as_executor();
}

task_pool::~task_pool() {
  // A forked child has none of the threads.
  if (detail::group_state::of(members_).context->owner != ::getpid()) {
    [[maybe_unused]] static const detail::worker_pool* volatile left_alone = nullptr;
    left_alone = workers_.release();
    return;
  }
  workers_->finish();  // its last tasks may still use this object
}

int task_pool::threads() const noexcept { return workers_->threads(); }

void task_pool::push(detail::runnable& task, priority level) const {
  if (detail::is_forked_child) detail::refuse_forked_child();
  workers_->push(task, level);
}

void task_pool::spawn_encoded(int rank, const detail::function_core& work,
                              const detail::encoded& all) const {
  if (detail::is_forked_child) detail::refuse_forked_child();
  detail::rpc::slot& function = work.registered();
  if (function.where.host() != host_ || &function.owner.tasks() != scope_) {
    throw error(errc::invalid_argument,
                fmt::format("function '{}' is not placed on this pool, or is of another group",
                            function.name));
  }
  if (rank != any_rank) return work.post(rank, all);
  function.owner.require_within_limit(function, "arguments", all);
  workers_->push(detail::rpc::movable_task::make(function, members_.rank(), all.bytes));
}

placement on(const task_pool& pool, priority level) noexcept { return {pool.host_, level}; }

}  // namespace parley
