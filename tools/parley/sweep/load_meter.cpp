#include "sweep/load_meter.hpp"

#include <sys/times.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>

namespace parley::tool::sweeps {

load_meter::processor_seconds load_meter::used_so_far() {
  enum column : std::size_t { user, nice, system, idle, iowait, irq, softirq, steal, columns };
  std::array<double, columns> ticks{};
  std::ifstream file("/proc/stat");
  std::string heading;
  file >> heading;
  for (double& each : ticks) file >> each;
  tms own{};
  ::times(&own);
  const auto rate = static_cast<double>(::sysconf(_SC_CLK_TCK));
  // Interrupts are left out: a run's own traffic causes them.
  return {
      .busy = (ticks[user] + ticks[nice] + ticks[system]) / rate,
      .stolen = ticks[steal] / rate,
      .own = static_cast<double>(own.tms_utime + own.tms_stime + own.tms_cutime + own.tms_cstime) /
             rate};
}

double load_meter::load_average() {
  double last_minute = 0;
  ::getloadavg(&last_minute, 1);
  return last_minute;
}

json load_meter::read() const {
  const processor_seconds end = used_so_far();
  const double elapsed = watch_.elapsed().count();
  const auto rounded = [](double value) { return std::round(std::max(value, 0.0) * 100) / 100; };
  // The kernel counts in ticks, of which a short run has too few.
  const auto cores = [&](double used) {
    return elapsed < 0.1 ? json() : json(rounded(used / elapsed));
  };
  const double own = end.own - start_.own;
  return {{"average", rounded(average_)},
          {"own_cores", cores(own)},
          {"other_cores", cores(end.busy - start_.busy - own)},
          {"stolen_cores", cores(end.stolen - start_.stolen)}};
}

}  // namespace parley::tool::sweeps
