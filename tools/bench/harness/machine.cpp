#include "harness/machine.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>

#include "parley/component/descriptor.hpp"

namespace parley::bench {

namespace {

seconds reading_of(clockid_t cpu_clock) {
  timespec used{};
  detail::checked(::clock_gettime(cpu_clock, &used), "clock_gettime");
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

}  // namespace

cpu_set_t allowed_cpus() {
  cpu_set_t cpus{};
  detail::checked(::sched_getaffinity(0, sizeof cpus, &cpus), "sched_getaffinity");
  return cpus;
}

std::vector<int> allowed_cores() {
  const cpu_set_t allowed = allowed_cpus();
  std::vector<int> cpus;
  std::vector<int> cores;  // each by the number of its first CPU
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    int core = cpu;
    std::ifstream siblings("/sys/devices/system/cpu/cpu" + std::to_string(cpu) +
                           "/topology/thread_siblings_list");
    siblings >> core;
    if (std::find(cores.begin(), cores.end(), core) != cores.end()) continue;
    cores.push_back(core);
    cpus.push_back(cpu);
  }
  return cpus;
}

void confine_to(const std::vector<int>& cpus) {
  cpu_set_t chosen{};
  for (const int cpu : cpus) CPU_SET(cpu, &chosen);
  detail::checked(::sched_setaffinity(0, sizeof chosen, &chosen), "sched_setaffinity");
}

seconds processor_time() { return reading_of(CLOCK_PROCESS_CPUTIME_ID); }

seconds thread_time() { return reading_of(CLOCK_THREAD_CPUTIME_ID); }

std::string describe_machine() {
  utsname system{};
  ::uname(&system);
  std::string processor = system.machine;
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name")) processor = line.substr(line.find(':') + 2);
  }
  const std::string release = system.release;
  return processor + ", " + std::to_string(allowed_cores().size()) + " cores, Linux " +
         release.substr(0, release.find('-'));
}

double peak_resident_mib() {
  // Unlike this field, getrusage also counts what the launcher had resident before it called exec.
  std::ifstream status("/proc/self/status");
  double kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kib) return kib / 1024;
  }
  throw std::runtime_error("/proc/self/status has no field VmHWM");
}

}  // namespace parley::bench
