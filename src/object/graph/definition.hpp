#pragma once

#include <atomic>
#include <memory>
#include <shared_mutex>
#include <string>

#include "object/graph/records.hpp"
#include "parley/detail/graph_core.hpp"
#include "parley/function.hpp"

namespace parley::detail {

/// One type of task on this rank. It is a remote function, which gathers the inputs, runs the body
/// and keeps the result.
class task_definition : public std::enable_shared_from_this<task_definition> {
 public:
  task_definition(std::weak_ptr<graph_state> its_graph, const std::string& name,
                  std::uint64_t its_types, bool may_repeat, std::unique_ptr<task_body> body)
      : graph(std::move(its_graph)),
        title("task '" + name + "'"),
        types(its_types),
        is_repeatable(may_repeat),
        body_(std::move(body)) {}

  void open(const group& members, placement where);

  /// Waits for the bodies that other threads are running.
  void close() noexcept;

  const std::weak_ptr<graph_state> graph;
  const std::string title;
  const std::uint64_t types;
  const bool is_repeatable;
  function<task_report(task_order, std::string)> remote_run;

  /// For a hang report: the tasks of this rank's that wait for their inputs.
  std::atomic<std::uint64_t> waiting{0};

 private:
  task<task_report> execute(int owner, task_order order, std::string arguments);

  std::shared_mutex running_;        // shared by those who start a body
  std::shared_ptr<task_body> body_;  // null once closed; a suspended one keeps it
};

}  // namespace parley::detail
