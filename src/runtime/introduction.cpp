#include "runtime/introduction.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <functional>
#include <map>

#include "base/archive.hpp"
#include "base/hash.hpp"
#include "parley/component/descriptor.hpp"
#include "platform/tcp/interfaces.hpp"

namespace parley::detail {

namespace {

struct host_facts {
  std::string identity;
  std::string kernel;
  std::string name;
  std::vector<std::pair<std::string, std::string>> addresses;
};

struct rank_facts {
  std::vector<std::uint64_t> affinity;
  std::optional<cpu_quota> quota;
  bool wants_explanation;
  bool wants_thorough_probes;
};

}  // namespace

template <>
inline constexpr auto fields_of<cpu_quota> = std::tuple{&cpu_quota::group, &cpu_quota::cpus};
template <>
inline constexpr auto fields_of<host_facts> = std::tuple{&host_facts::identity, &host_facts::kernel,
                                                         &host_facts::name, &host_facts::addresses};
template <>
inline constexpr auto fields_of<rank_facts> =
    std::tuple{&rank_facts::affinity, &rank_facts::quota, &rank_facts::wants_explanation,
               &rank_facts::wants_thorough_probes};

namespace {

/// The ranks that draw on one set of CPUs.
using machine = std::vector<const rank_facts*>;

template <class Facts>
std::vector<Facts> unpack_kinds(const rank_values& values) {
  std::vector<Facts> kinds;
  kinds.reserve(values.kinds().size());
  for (const std::string& bytes : values.kinds()) kinds.push_back(unpack<Facts>(bytes));
  return kinds;
}

std::vector<std::uint64_t> allowed_cpus() {
  constexpr std::size_t most_cpus = 8192;  // the kernel's own limit
  std::vector<std::uint64_t> mask(most_cpus / 64);
  checked(sched_getaffinity(0, most_cpus / 8, reinterpret_cast<cpu_set_t*>(mask.data())),
          "sched_getaffinity");
  while (mask.back() == 0) mask.pop_back();
  return mask;
}

// A line is `NUMBER:CONTROLLERS:GROUP`. Version 2 of cgroups comes last, and lists no controllers.
std::optional<cpu_quota> own_quota() {
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    line.erase(0, line.find(':') + 1);
    const std::string controllers = line.substr(0, line.find(':'));
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos)
      continue;
    const std::string mount = controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    if (auto found = tightest_quota(mount, line.substr(line.find(':') + 1))) return found;
  }
  return std::nullopt;
}

bool overlap(const std::vector<std::uint64_t>& left, const std::vector<std::uint64_t>& right) {
  for (std::size_t word = 0; word < std::min(left.size(), right.size()); ++word) {
    if ((left[word] & right[word]) != 0) return true;
  }
  return false;
}

int count_cpus(const std::vector<std::uint64_t>& mask) {
  int cpus = 0;
  for (const std::uint64_t word : mask) cpus += std::popcount(word);
  return cpus;
}

double share_of_cpus(const rank_facts& self, const machine& here) {
  int on_my_cpus = 0;
  int under_my_quota = 0;
  for (const rank_facts* other : here) {
    if (overlap(other->affinity, self.affinity)) ++on_my_cpus;
    if (self.quota && other->quota && other->quota->group == self.quota->group) ++under_my_quota;
  }
  const double cpus = static_cast<double>(count_cpus(self.affinity)) / std::max(on_my_cpus, 1);
  return self.quota ? std::min(cpus, self.quota->cpus / under_my_quota) : cpus;
}

std::vector<std::uint64_t> cpus_of(const machine& ranks) {
  std::vector<std::uint64_t> cpus;
  for (const rank_facts* each : ranks) {
    cpus.resize(std::max(cpus.size(), each->affinity.size()));
    std::ranges::transform(each->affinity, cpus, cpus.begin(), std::bit_or{});
  }
  return cpus;
}

bool is_crowded(const machine& ranks) {
  std::map<std::string_view, int> under_quota;
  for (const rank_facts* each : ranks) {
    if (each->quota && ++under_quota[each->quota->group] > each->quota->cpus) return true;
  }
  return std::ssize(ranks) > count_cpus(cpus_of(ranks));
}

// Two users' ranks on one machine are two hosts, but have one network.
std::vector<std::string> ambiguous_interfaces(const host_facts& own,
                                              const std::vector<host_facts>& all) {
  const auto network_of = [](const host_facts& host) {
    return std::string_view(host.identity).substr(0, host.identity.rfind('/'));
  };
  std::vector<std::string> found;
  for (const auto& [address, interface] : own.addresses) {
    const auto has_it_too = [&, sought = address](const host_facts& other) {
      return network_of(other) != network_of(own) &&
             std::ranges::count(other.addresses, sought,
                                &std::pair<std::string, std::string>::first) != 0;
    };
    if (std::ranges::any_of(all, has_it_too)) found.push_back(interface);
  }
  return found;
}

}  // namespace

std::optional<cpu_quota> tightest_quota(const std::string& mount, std::string group) {
  std::optional<cpu_quota> tightest;
  for (;; group.erase(group.rfind('/'))) {
    const std::string folder = mount + group;
    double quota = 0;  // reading it fails at `max`, which is no limit; nor is version 1's -1
    double period = 0;
    if (!(std::ifstream{folder + "/cpu.max"} >> quota >> period)) {
      std::ifstream{folder + "/cpu.cfs_quota_us"} >> quota;
      std::ifstream{folder + "/cpu.cfs_period_us"} >> period;
    }
    if (quota > 0 && period > 0 && (!tightest || quota / period < tightest->cpus)) {
      tightest = {group, quota / period};
    }
    if (group.find('/') == std::string::npos) return tightest;
  }
}

introduction introduce_this_process(int rank) {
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

  try {
    for (const tcp::local_address& each : tcp::list_addresses()) {
      if (!each.address.is_loopback())
        self.addresses.emplace_back(each.address.to_string(), each.interface.name);
    }
  } catch (const std::exception&) {
    // A sandbox may forbid the question, and a job on one host does not need the answer.
  }

  if (rank == 0) {
    self.key_low = random_word();
    self.key_high = random_word();
  }
  return self;
}

std::vector<std::string> pack_introduction(const introduction& self) {
  return {pack(host_facts{self.host_identity, self.kernel, self.host_name, self.addresses}),
          pack(rank_facts{self.affinity, self.quota, self.wants_explanation,
                          self.wants_thorough_probes}),
          pack(std::vector{self.key_low, self.key_high})};
}

job_layout make_layout(const rank_table& all, int rank) {
  const auto hosts = unpack_kinds<host_facts>(all.at(0));
  const auto kinds = unpack_kinds<rank_facts>(all.at(1));
  const auto key = unpack<std::vector<std::uint64_t>>(all.at(2)[0]);

  job_layout made;
  std::vector<int> host_of;
  std::map<std::string_view, std::size_t> host_numbers;
  std::map<std::string_view, machine> machines;
  for (int each = 0; each < all[0].ranks(); ++each) {
    const host_facts& where = hosts[all[0].kind_of(each)];
    const auto [host, is_new] = host_numbers.try_emplace(where.identity, made.hosts.size());
    if (is_new) made.hosts.push_back({where.name, {}});
    made.hosts[host->second].ranks.push_back(each);
    host_of.push_back(static_cast<int>(host->second));
    machines[where.kernel].push_back(&kinds[all[1].kind_of(each)]);
  }
  made.explains = std::ranges::any_of(kinds, &rank_facts::wants_explanation);
  made.thorough = std::ranges::any_of(kinds, &rank_facts::wants_thorough_probes);
  const rank_facts& self = kinds[all[1].kind_of(rank)];
  const machine& here = machines[hosts[all[0].kind_of(rank)].kernel];
  made.ranks = {.rank = rank,
                .size = all[0].ranks(),
                .hosts = static_cast<int>(made.hosts.size()),
                .host_of = std::move(host_of),
                .cpus_per_rank = share_of_cpus(self, here),
                .is_crowded = std::ranges::any_of(
                    machines, [](const auto& each) { return is_crowded(each.second); }),
                .key = {key.at(0), key.at(1)},
                .cpus = self.affinity,
                .cpus_of_machine = cpus_of(here),
                .ambiguous_interfaces = ambiguous_interfaces(hosts[all[0].kind_of(rank)], hosts)};
  return made;
}

}  // namespace parley::detail
