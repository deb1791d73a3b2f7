#pragma once

#include <iostream>
#include <span>
#include <stdexcept>
#include <string>

#include "harness/catalogue.hpp"
#include "harness/turns.hpp"

namespace parley::bench {

/// The body of the programs that `tools/bench/compare` starts. Their arguments are
/// `SECONDS BENCHMARK[@BYTES[xTHREADS]]...`, and rank 0 prints the samples. With no arguments they
/// send one message each way and end, which is how the start of a job is timed. See also `turns`.
template <communicator Communicator>
void serve(Communicator& other, std::span<char*> arguments) {
  if (arguments.empty()) {
    messages greeting(1, 8);
    if (other.rank() == 0) other.send(greeting[0]);
    other.receive(greeting[0]);
    if (other.rank() == 1) other.send(greeting[0]);
    return;
  }
  const turns paced(arguments);
  const seconds duration{std::stod(arguments[0])};
  const computation_time computation = computation_time_from_environment();
  benchmark_runner<Communicator> benchmarks(other);
  for (const std::string request : arguments.subspan(1)) {
    if (!paced.wait(benchmarks.pair())) continue;
    const std::size_t mark = request.find('@');
    const std::string name = request.substr(0, mark);
    const std::size_t bytes = mark != std::string::npos
                                  ? std::stoul(request.substr(mark + 1))
                                  : benchmarks.default_bytes(name).value_or(0);
    const std::size_t times = request.find('x', mark);
    const int threads = times != std::string::npos ? std::stoi(request.substr(times + 1)) : 1;
    for (series& result : benchmarks.run(name, {bytes, duration, threads, computation})) {
      if (result.name == name) result.name = request;
      if (other.rank() == 0) write_series(std::cout, result);
    }
    for (const std::string& note : benchmarks.take_notes()) {
      if (other.rank() == 0) std::cerr << note << '\n';
    }
  }
  paced.wait(benchmarks.pair());
}

}  // namespace parley::bench
