#include "object/graph/definition.hpp"

#include <fmt/format.h>

#include "object/graph/graph.hpp"
#include "reactor/outcome.hpp"

namespace parley::detail {
namespace {

task_failure failure_of_body(const std::string& title, int rank, const std::exception_ptr& cause) {
  task_failure found{errc::function_threw, rank,
                     fmt::format("{} on rank {} threw: {}", title, rank, text_of(cause))};
  try {
    std::rethrow_exception(cause);
  } catch (const error& failed) {
    const task_failure inner = failure_from(failed, rank);
    return {inner.code, inner.rank,
            fmt::format("{} on rank {} threw: {}", title, rank, inner.text)};
  } catch (...) {
    return found;
  }
}

}  // namespace

void task_definition::open(const group& members, placement where) {
  remote_run = {members, title,
                [this](caller from, task_order order, std::string arguments) {
                  return execute(from.rank, std::move(order), std::move(arguments));
                },
                where};
}

void task_definition::close() noexcept {
  remote_run = {};
  std::shared_ptr<task_body> ended;
  std::unique_lock lock(running_, std::defer_lock);
  if (this_code.function == nullptr || *this_code.function != title) lock.lock();
  ended.swap(body_);
}

task<task_report> task_definition::execute(int owner, task_order order, std::string arguments) {
  const std::shared_ptr<task_definition> kept = shared_from_this();
  const std::shared_ptr<graph_state> whole(graph);
  const std::string* const registered_name = this_code.function;
  task_report report;
  if (order.types != types) {
    report.failure = task_failure{
        errc::signature_mismatch, whole->rank,
        fmt::format("{} has other types on rank {} than on rank {}", title, whole->rank, owner)};
    co_return report;
  }

  std::vector<shared_cell> inputs(order.inputs.size());
  std::vector<std::pair<std::size_t, future<fetched_value>>> coming;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    inputs[index] = whole->values.find(order.inputs[index].name);
    if (!inputs[index]) coming.emplace_back(index, whole->values.obtain(order.inputs[index]));
  }
  // It waits for all, so that no copy arrives after its owner has freed it.
  bool has_all = true;
  for (auto& [index, each] : coming) future_access::base(each).excuse_failure();
  for (auto& next : coming) {
    fetched_value got = co_await next.second;
    if (!got.cell && std::exchange(has_all, false)) report = std::move(got.problem);
    inputs[next.first] = std::move(got.cell);
  }
  if (!has_all) co_return report;

  std::shared_ptr<task_body> body;
  task<shared_cell> running;
  try {
    {
      const std::shared_lock lock(running_);
      body = body_;
      if (!body) throw error(errc::closed, "its graph has ended");
      const std::string* const outer = std::exchange(this_code.function, registered_name);
      const trace::scope traced(trace::kind::task, title);
      running = body->run(bytes_of(std::as_const(arguments)), inputs);
      this_code.function = outer;
    }
    shared_cell value = co_await running;
    report.result = {{owner, order.number}, whole->rank, value->size};
    whole->values.put(report.result.name, std::move(value));
  } catch (...) {
    report.failure = failure_of_body(title, whole->rank, std::current_exception());
  }
  co_return report;
}

}  // namespace parley::detail
