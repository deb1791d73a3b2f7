#pragma once

#include <iostream>
#include <span>
#include <stdexcept>
#include <string>

#include "harness/catalogue.hpp"

namespace parley::bench {

/// The body of the programs that `tools/bench/compare` starts on two ranks. Their arguments are
/// `SECONDS BENCHMARK...`, and rank 0 prints the samples. With no arguments they send one message
/// each way and end, which is how the start of a job is timed.
template <communicator Communicator>
void serve(Communicator& other, std::span<char*> arguments) {
  if (arguments.empty()) {
    messages greeting(1, 8);
    if (other.rank() == 0) other.send(greeting[0]);
    other.receive(greeting[0]);
    if (other.rank() == 1) other.send(greeting[0]);
    return;
  }
  const seconds duration{std::stod(arguments[0])};
  session pair(other);
  for (const std::string name : arguments.subspan(1)) {
    const auto* const chosen = find_benchmark<Communicator>(name);
    if (chosen == nullptr) throw std::runtime_error("there is no benchmark " + name);
    for (const series& result : chosen->run(other, pair, {chosen->default_bytes, duration})) {
      if (pair.rank() == 0) write_series(std::cout, result);
    }
  }
}

}  // namespace parley::bench
