#include "comparison/perftest.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "harness/machine.hpp"
#include "process/child.hpp"

namespace parley::bench {

namespace {

constexpr int perftest_port = 13337;
constexpr int runs_of_each = 3;
constexpr seconds perftest_limit{30};

struct perftest_case {
  std::string_view name;
  const char* unit;
  const char* options;
  std::size_t bytes;
  int messages;        ///< For about 10 ms over shared memory.
  std::size_t column;  ///< Of the mean over the whole run; the name is column 0.
  double scale;
};

constexpr std::array<perftest_case, 3> perftest_cases{{
    {"latency", "ns", "-t tag_lat", 8, 20'000, 4, 1e3},
    {"rate", "M/s", "-t tag_bw -O 64", 8, 80'000, 8, 1e-6},
    {"bandwidth", "GB/s", "-t tag_bw -O 4", 1U << 20U, 64, 6, (1U << 20U) / 1e9},
}};

bool has_only_loopback() {
  ifaddrs* all = nullptr;
  detail::checked(::getifaddrs(&all), "getifaddrs");
  bool only = true;
  for (const ifaddrs* each = all; each != nullptr; each = each->ifa_next) {
    if ((each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) only = false;
  }
  ::freeifaddrs(all);
  return only;
}

/// The server would take a trial connection for its client.
bool is_listening() {
  const std::string listener = fmt::format(":{:04X} 00000000:0000 0A", perftest_port);
  std::ifstream sockets("/proc/self/net/tcp");
  for (std::string line; std::getline(sockets, line);) {
    if (line.find(listener) != std::string::npos) return true;
  }
  return false;
}

series read_runs(const perftest_case& test, const std::string& output) {
  series runs{std::string{test.name}, test.unit, test.bytes};
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(runs.name + ',')) continue;
    std::istringstream cells(line);
    std::string cell;
    for (std::size_t column = 0; column <= test.column; ++column) std::getline(cells, cell, ',');
    runs.samples.push_back({.value = std::stod(cell) * test.scale});
  }
  return runs;
}

}  // namespace

std::vector<series> run_perftest(const std::string& program, const std::string& transports,
                                 const std::vector<std::string>& names) {
  if (!has_only_loopback()) {
    throw std::runtime_error("it would listen on this machine's network, as there is no namespace");
  }
  // Both ends inherit this file.
  const detail::descriptor batch{detail::checked(::memfd_create("batch", 0), "memfd_create")};
  std::vector<perftest_case> chosen;
  for (const perftest_case& test : perftest_cases) {
    if (std::find(names.begin(), names.end(), test.name) == names.end()) continue;
    chosen.push_back(test);
    const bool slow = transports.starts_with("tcp") && test.bytes == 8;
    const int messages = slow ? test.messages / 20 : test.messages;
    for (int run = 0; run < runs_of_each; ++run) {
      ::dprintf(batch.get(), "%s %s -s %zu -n %d -w %d\n", test.name.data(), test.options,
                test.bytes, messages, messages / 4);
    }
  }

  const std::vector<int> cores = allowed_cores();
  // One that was built with MPI would take itself for a rank.
  const bool has_mpi =
      child({program, "-h"}).finish(perftest_limit).find("MPI mode") != std::string::npos;
  const command both = (has_mpi ? command{"-P", "0"} : command{}) +
                       command{"-p", std::to_string(perftest_port), "-b",
                               fmt::format("/proc/self/fd/{}", batch.get()), "-c"};
  const command environment{"UCX_TLS=" + transports};
  child server(command{program} + both + command{std::to_string(cores.at(0))}, environment);
  for (const stopwatch watch; !is_listening();) {
    if (server.ends_within(seconds{0.002}) || watch.elapsed() > perftest_limit) {
      throw std::runtime_error("its server did not listen: " + server.finish({}));
    }
  }
  child client(
      command{program, "127.0.0.1", "-f", "-v"} + both + command{std::to_string(cores.at(1))},
      environment);
  const std::string output = client.finish(perftest_limit);
  server.finish(perftest_limit);

  std::vector<series> results;
  results.reserve(chosen.size());
  for (const perftest_case& test : chosen) results.push_back(read_runs(test, output));
  return results;
}

}  // namespace parley::bench
