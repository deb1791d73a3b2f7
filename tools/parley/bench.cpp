// `parley bench`: starts ranks of this program, of which rank 0 prints the result.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <stdexcept>

#include "commands.hpp"
#include "harness/catalogue.hpp"
#include "parley/component/descriptor.hpp"
#include "rank_options.hpp"
#include "ranks/parley_communicator.hpp"
#include "report/bench_result.hpp"
#include "report/text.hpp"

namespace parley::tool {

namespace {

using bench::parley_communicator;
using runner = bench::benchmark_runner<parley_communicator>;

bench::bench_result measure(runtime& job, const bench_request& request,
                            const std::vector<bench::order>& orders) {
  const std::string& name = request.name;
  parley_communicator other(job);
  runner benchmarks(other);
  bench::session* const pair = benchmarks.pair();
  // A rank's standard error is a pipe to the launcher, which passes on only whole lines.
  const detail::descriptor terminal{
      other.rank() == 0 ? ::open(request.terminal.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC) : -1};
  bench::progress_line progress(terminal.get());
  std::vector<bench::series> measured;
  for (const bench::order& asked : orders) {
    const std::string activity = fmt::format("{}, {}", name, bench::size_text(asked.bytes));
    progress.show(activity, 0);
    if (pair != nullptr) pair->on_sample = [&](double part) { progress.show(activity, part); };
    for (bench::series& each : benchmarks.run(name, asked)) measured.push_back(std::move(each));
  }
  for (const bench::series& each : measured) {
    if (request.prints_series && other.rank() == 0) write_series(std::cout, each);
  }
  bench::bench_result result = bench::evaluate(
      name, measured,
      pair != nullptr ? pair->notes()
                      : std::vector{fmt::format("There are {} ranks.", other.size())});
  for (std::string& note : benchmarks.take_notes()) result.notes.push_back(std::move(note));
  const path taken = job.path_to((other.rank() + 1) % other.size());
  result.path = fmt::format("{} over {}{}{}", taken.component, taken.transport,
                            taken.device.empty() ? "" : " on ", taken.device);
  return result;
}

std::string wrong_size(const std::string& name, int ranks) {
  return fmt::format("this benchmark needs 2 ranks{}, but the job has {}",
                     runner::default_bytes(name, 3) ? " or more" : "", ranks);
}

int be_rank(const bench_request& request, const std::vector<bench::order>& orders) {
  runtime job(options_of(request.settings));
  const group world = job.world();
  if (request.has_ranks && has_other_size(world, request.ranks)) return usage_status;
  if (!runner::default_bytes(request.name, world.size())) {
    if (world.rank() == 0)
      fmt::print(stderr, "parley: error: {}\n", wrong_size(request.name, world.size()));
    return 1;
  }
  try {
    const bench::bench_result result = measure(job, request, orders);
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
  const auto add = [&](const auto& benchmarks) {
    for (const auto& each : benchmarks) names.emplace_back(each.name);
  };
  add(bench::catalogue<parley_communicator>);
  add(bench::thread_catalogue<parley_communicator>);
  add(bench::group_catalogue<parley_communicator>);
  add(bench::overlap_catalogue<parley_communicator>);
  add(parley_communicator::own_benchmarks());
  return names;
}

bool takes_threads(const std::string& benchmark) {
  return std::ranges::any_of(bench::thread_catalogue<parley_communicator>,
                             [&](const auto& each) { return each.name == benchmark; });
}

void check_benchmark_ranks(const std::string& benchmark, int ranks) {
  if (!runner::default_bytes(benchmark, ranks))
    throw std::invalid_argument(wrong_size(benchmark, ranks));
}

int bench(const bench_request& request) {
  check_benchmark_ranks(request.name, request.ranks);
  if (request.threads != 1 && !takes_threads(request.name)) {
    throw std::invalid_argument("--threads is only for thread-rate and self-rate");
  }
  const auto usual_size = runner::default_bytes(request.name, request.ranks);
  const std::string sizes = request.size.value_or(std::to_string(*usual_size));
  const bench::computation_time computation = bench::computation_time_from_environment();
  std::vector<bench::order> orders;
  for (const std::size_t bytes : bench::parse_sizes(sizes)) {
    orders.push_back({bytes, request.duration, request.threads, computation});
  }
  if (started_by_launcher(request.has_ranks)) return be_rank(request, orders);

  std::vector<std::string> words{"/proc/self/exe",
                                 "bench",
                                 request.name,
                                 "--size=" + sizes,
                                 fmt::format("--seconds={}", request.duration.count()),
                                 fmt::format("--threads={}", request.threads)};
  if (request.prints_series) words.emplace_back("--series");
  if (request.json) words.emplace_back("--json");
  if (std::array<char, 256> path{}; ::ttyname_r(STDERR_FILENO, path.data(), path.size()) == 0) {
    words.push_back(fmt::format("--terminal={}", path.data()));
  }
  run_request ranks{
      .programs = {{words, request.ranks}}, .settings = request.settings, .uses_allocation = false};
  // Its one busy rank takes all cores.
  if (request.name == "self-rate") ranks.binding.to = cpu_unit::none;
  return run(ranks);
}

}  // namespace parley::tool
