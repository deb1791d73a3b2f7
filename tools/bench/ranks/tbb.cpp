// The workload `tasks` on oneTBB.
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "harness/task_workloads.hpp"
#include "ranks/module.hpp"

namespace parley::bench {

extern "C" module_workload empty_tbb_tasks;

void empty_tbb_tasks(const group& /*world*/, session& pair, const order& asked,
                     std::vector<series>& results) {
  tbb::task_arena one_thread(1);
  const auto run_in_arena = [](std::size_t steps) {
    std::size_t runs = 0;
    tbb::task_group tasks;
    for (std::size_t step = 0; step < steps; ++step) {
      for (std::size_t each = 0; each < empty_tasks_per_step; ++each)
        tasks.run([&runs] { ++runs; });
      tasks.wait();
    }
    if (runs != steps * empty_tasks_per_step) throw std::runtime_error("a task did not run");
  };
  const auto run = [&](std::size_t steps) {
    if (pair.rank() == 0) one_thread.execute([&] { run_in_arena(steps); });
  };
  results = {{"tbb-tasks", "ns", 0,
              pair.time({.run = run, .figure = time_of_empty_task}, asked.duration)}};
}

}  // namespace parley::bench
