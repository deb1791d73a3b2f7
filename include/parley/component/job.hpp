#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace parley::detail {

/// Changes whenever ranks of two builds could misread each other.
inline constexpr int wire_version = 6;

/// What every rank knows of the job before components other than `bootstrap` are chosen.
struct job {
  int rank = 0;
  int size = 1;
  int hosts = 1;
  std::vector<int> host_of = {0};  ///< By rank. Ranks of one host can share memory.
  double cpus_per_rank = 1;        ///< Below 1, ranks here take turns on their CPUs.
  bool is_crowded = false;   ///< Some machine has more ranks than CPUs. The same on all ranks.
  bool keeps_going = false;  ///< The others go on when a rank is lost.
  bool has_devices = false;  ///< Some rank can use a GPU's memory. The same on all ranks.
  std::array<std::uint64_t, 2> key = {};  ///< Random, and known to this job's ranks alone.
  std::vector<std::uint64_t> cpus = {};   ///< A bit for each CPU that this rank started with,
  std::vector<std::uint64_t> cpus_of_machine = {};  ///< and that any rank of its machine did.

  /// This host's network interfaces whose address another host has too, as each has a `docker0`.
  std::vector<std::string> ambiguous_interfaces = {};

  /// By rank, if this only stands for the processes on a lane between jobs. Otherwise empty.
  std::vector<std::uint64_t> processes = {};

  [[nodiscard]] bool is_joint() const noexcept { return !processes.empty(); }

  [[nodiscard]] bool shares_host_with(int peer) const {
    return host_of[static_cast<std::size_t>(peer)] == host_of[static_cast<std::size_t>(rank)];
  }
};

}  // namespace parley::detail
