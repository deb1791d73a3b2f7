#include "membership/introduction.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <functional>
#include <map>

#include "core/archive.hpp"
#include "core/descriptor.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<cpu_quota> = std::tuple{&cpu_quota::group, &cpu_quota::cpus};
template <>
inline constexpr auto fields_of<introduction> = std::tuple{&introduction::host_identity,
                                                           &introduction::kernel,
                                                           &introduction::host_name,
                                                           &introduction::affinity,
                                                           &introduction::quota,
                                                           &introduction::key_low,
                                                           &introduction::key_high,
                                                           &introduction::wants_explanation,
                                                           &introduction::wants_thorough_probes};

namespace {

std::vector<std::uint64_t> allowed_cpus() {
  constexpr std::size_t most_cpus = 8192;  // the kernel's own limit
  std::vector<std::uint64_t> mask(most_cpus / 64);
  checked(sched_getaffinity(0, most_cpus / 8, reinterpret_cast<cpu_set_t*>(mask.data())),
          "sched_getaffinity");
  while (mask.back() == 0) mask.pop_back();
  return mask;
}

std::optional<cpu_quota> own_quota() {
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::")) return tightest_quota("/sys/fs/cgroup", line.substr(3));
  }
  return std::nullopt;
}

bool overlap(const std::vector<std::uint64_t>& left, const std::vector<std::uint64_t>& right) {
  for (std::size_t word = 0; word < std::min(left.size(), right.size()); ++word) {
    if ((left[word] & right[word]) != 0) return true;
  }
  return false;
}

double share_of_cpus(const introduction& self, const std::vector<introduction>& all) {
  int on_my_cpus = 0;
  int under_my_quota = 0;
  for (const introduction& other : all) {
    if (other.kernel != self.kernel) continue;
    if (overlap(other.affinity, self.affinity)) ++on_my_cpus;
    if (self.quota && other.quota && other.quota->group == self.quota->group) ++under_my_quota;
  }
  double cpus = 0;
  for (const std::uint64_t word : self.affinity) cpus += std::popcount(word);
  cpus /= std::max(on_my_cpus, 1);
  return self.quota ? std::min(cpus, self.quota->cpus / under_my_quota) : cpus;
}

bool has_crowded_machine(const std::vector<introduction>& all) {
  struct machine {
    int ranks = 0;
    std::vector<std::uint64_t> cpus;
    std::map<std::string_view, int> under_quota;
  };
  std::map<std::string_view, machine> machines;
  for (const introduction& each : all) {
    machine& here = machines[each.kernel];
    ++here.ranks;
    here.cpus.resize(std::max(here.cpus.size(), each.affinity.size()));
    std::ranges::transform(each.affinity, here.cpus, here.cpus.begin(), std::bit_or{});
    if (each.quota && ++here.under_quota[each.quota->group] > each.quota->cpus) return true;
  }
  return std::ranges::any_of(machines, [](const auto& entry) {
    int cpus = 0;
    for (const std::uint64_t word : entry.second.cpus) cpus += std::popcount(word);
    return entry.second.ranks > cpus;
  });
}

}  // namespace

std::optional<cpu_quota> tightest_quota(const std::string& mount, std::string group) {
  std::optional<cpu_quota> tightest;
  for (;; group.erase(group.rfind('/'))) {
    std::ifstream limit{mount + group + "/cpu.max"};
    double quota = 0;  // reading it fails at `max`, which is no limit
    double period = 0;
    if (limit >> quota >> period && period > 0 && (!tightest || quota / period < tightest->cpus)) {
      tightest = {group, quota / period};
    }
    if (group.find('/') == std::string::npos) return tightest;
  }
}

introduction introduce_this_process() {
  introduction self{.affinity = allowed_cpus(), .quota = own_quota()};
  utsname system{};
  checked(uname(&system), "uname");
  self.host_name = system.nodename;
  if (!(std::ifstream{"/proc/sys/kernel/random/boot_id"} >> self.kernel)) {
    self.kernel = self.host_name;
  }

  // Ranks hand each other memory over an abstract socket, which exists in one network namespace
  // and accepts only its own user.
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  self.host_identity = fmt::format("{}/{}/{}", self.kernel, network.st_ino, geteuid());

  for (std::uint64_t* half : {&self.key_low, &self.key_high}) {
    checked(uninterrupted([&] { return getrandom(half, sizeof(*half), 0); }), "getrandom");
  }
  return self;
}

std::string pack_introduction(const introduction& self) { return pack(self); }

roster make_roster(const std::vector<std::string>& introductions, int rank) {
  std::vector<introduction> all;
  all.reserve(introductions.size());
  for (const std::string& bytes : introductions) all.push_back(unpack<introduction>(bytes));

  roster made;
  std::vector<int> host_of;
  std::map<std::string_view, std::size_t> host_numbers;
  for (const introduction& each : all) {
    const auto [host, is_new] = host_numbers.try_emplace(each.host_identity, made.hosts.size());
    if (is_new) made.hosts.push_back({each.host_name, {}});
    made.hosts[host->second].ranks.push_back(static_cast<int>(host_of.size()));
    host_of.push_back(static_cast<int>(host->second));
    made.explains = made.explains || each.wants_explanation;
    made.thorough = made.thorough || each.wants_thorough_probes;
  }
  made.ranks = {.rank = rank,
                .size = static_cast<int>(all.size()),
                .hosts = static_cast<int>(made.hosts.size()),
                .host_of = std::move(host_of),
                .cpus_per_rank = share_of_cpus(all.at(static_cast<std::size_t>(rank)), all),
                .is_crowded = has_crowded_machine(all),
                .key = {all.front().key_low, all.front().key_high}};
  return made;
}

}  // namespace parley::detail
