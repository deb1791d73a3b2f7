// `parley bench`: starts two ranks of this program, of which rank 0 prints the result.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "commands.hpp"
#include "core/descriptor.hpp"
#include "harness/catalogue.hpp"
#include "rank_options.hpp"
#include "ranks/parley_communicator.hpp"
#include "report/bench_result.hpp"
#include "report/text.hpp"

namespace parley::tool {

namespace {

using bench::parley_communicator;
using benchmark = bench::benchmark<parley_communicator>;

bench::bench_result measure(runtime& job, const benchmark& chosen,
                            const std::vector<bench::order>& orders,
                            const std::string& terminal_path) {
  parley_communicator other(job);
  bench::session pair(other);
  // A rank's standard error is a pipe to the launcher, which passes on only whole lines.
  const detail::descriptor terminal{
      other.rank() == 0 ? ::open(terminal_path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC) : -1};
  bench::progress_line progress(terminal.get());
  std::vector<bench::series> measured;
  for (const bench::order& asked : orders) {
    const std::string activity = fmt::format("{}, {}", chosen.name, bench::size_text(asked.bytes));
    pair.on_sample = [&](double part) { progress.show(activity, part); };
    for (bench::series& each : chosen.run(other, pair, asked)) measured.push_back(std::move(each));
  }
  bench::bench_result result = bench::evaluate(std::string{chosen.name}, measured, pair.notes());
  const path taken = job.path_to(1 - other.rank());
  result.path = fmt::format("{} over {}{}{}", taken.component, taken.transport,
                            taken.device.empty() ? "" : " on ", taken.device);
  return result;
}

int be_rank(const bench_request& request, const benchmark& chosen,
            const std::vector<bench::order>& orders) {
  runtime job(options_of(request.settings));
  const group world = job.world();
  if (world.size() != 2) {
    if (world.rank() == 0) {
      fmt::print(stderr, "parley: error: a benchmark needs 2 ranks, but this job has {}\n",
                 world.size());
    }
    return 1;
  }
  try {
    const bench::bench_result result = measure(job, chosen, orders, request.terminal);
    if (world.rank() == 0) fmt::print("{}", request.json ? as_json(result) : as_text(result));
  } catch (const std::exception& failure) {
    fmt::print(stderr, "parley: error: rank {}: {}\n", world.rank(), failure.what());
    job.abort(1);
  }
  return 0;
}

}  // namespace

std::vector<std::string> benchmark_names() {
  std::vector<std::string> names;
  for (const benchmark& each : bench::catalogue<parley_communicator>) names.emplace_back(each.name);
  return names;
}

int bench(const bench_request& request) {
  const benchmark* const chosen = bench::find_benchmark<parley_communicator>(request.name);
  if (chosen == nullptr) throw std::invalid_argument("there is no benchmark " + request.name);
  const std::string sizes = request.size.value_or(std::to_string(chosen->default_bytes));
  std::vector<bench::order> orders;
  for (const std::size_t bytes : bench::parse_sizes(sizes)) {
    orders.push_back({bytes, request.duration});
  }
  if (started_by_launcher()) return be_rank(request, *chosen, orders);

  run_request ranks{.ranks = 2,
                    .program = {"/proc/self/exe", "bench", request.name, "--size=" + sizes,
                                fmt::format("--seconds={}", request.duration.count())},
                    .settings = request.settings};
  if (request.json) ranks.program.emplace_back("--json");
  if (std::array<char, 256> path{}; ::ttyname_r(STDERR_FILENO, path.data(), path.size()) == 0) {
    ranks.program.push_back(fmt::format("--terminal={}", path.data()));
  }
  return run(ranks);
}

}  // namespace parley::tool
