// Finds the CPUs of a progress actor, and how far devices are from a rank, by hwloc.
#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <memory>

#include "config/module.hpp"
#include "parley/component/descriptor.hpp"
#include "parley/component/finding.hpp"
#include "platform/topology.hpp"

namespace parley::detail {
namespace {

using topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;
using bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

[[noreturn]] void lack(std::string what, std::string remedy) {
  throw failure({"progress.no_place", std::move(what), std::move(remedy)});
}

/// It holds only the CPUs that the control group allows, whatever the rank is bound to.
topology load_topology(bool with_devices) {
  hwloc_topology_t raw = nullptr;
  checked(hwloc_topology_init(&raw), "hwloc_topology_init");
  topology machine(raw, hwloc_topology_destroy);
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (with_devices) hwloc_topology_set_io_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  checked(hwloc_topology_load(raw), "hwloc_topology_load");
  return machine;
}

bitmap bitmap_of(const cpu_bits& cpus) {
  bitmap made(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  hwloc_bitmap_from_ulongs(made.get(), static_cast<unsigned>(cpus.size()), cpus.data());
  return made;
}

cpu_bits bits_of(hwloc_const_bitmap_t cpus) {
  cpu_bits made(static_cast<std::size_t>(hwloc_bitmap_nr_ulongs(cpus)));
  hwloc_bitmap_to_ulongs(cpus, static_cast<unsigned>(made.size()), made.data());
  return made;
}

cpu_bits siblings_of(hwloc_topology_t machine, const hwloc_bitmap_s* cpu) {
  const hwloc_obj* const core =
      hwloc_get_next_obj_covering_cpuset_by_type(machine, cpu, HWLOC_OBJ_CORE, nullptr);
  const bitmap others = bitmap_of({});
  if (core != nullptr) hwloc_bitmap_andnot(others.get(), core->cpuset, cpu);
  if (hwloc_bitmap_iszero(others.get()) != 0) {
    lack("its core has no other hardware thread", "choose own_core or same_core");
  }
  return bits_of(others.get());
}

// The rank's own spare cores come first, from the last. Those that no rank has are dealt out in
// turn.
cpu_bits own_core(hwloc_topology_t machine, const hwloc_bitmap_s* cpu,
                  const placement_question& asked) {
  const job& ranks = asked.ranks;
  const bitmap own = bitmap_of(ranks.cpus);
  const bitmap taken = bitmap_of(ranks.cpus_of_machine);
  std::vector<hwloc_obj_t> spare;
  std::vector<hwloc_obj_t> unused;
  for (hwloc_obj_t core = nullptr;
       (core = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_CORE, core)) != nullptr;) {
    const auto has = [core](const hwloc_bitmap_s* some) {
      return hwloc_bitmap_intersects(core->cpuset, some) != 0;
    };
    if (!has(taken.get())) unused.push_back(core);
    if (ranks.cpus_per_rank >= 2 && has(own.get()) && !has(cpu)) spare.insert(spare.begin(), core);
  }
  const auto actor = static_cast<std::size_t>(asked.actor);
  if (actor < spare.size()) return bits_of(spare[actor]->cpuset);

  const int host = ranks.host_of[static_cast<std::size_t>(ranks.rank)];
  const auto count_here = [&](auto end) {
    return static_cast<std::size_t>(std::count(ranks.host_of.begin(), end, host));
  };
  const std::size_t turn = (actor - spare.size()) * count_here(ranks.host_of.end()) +
                           count_here(ranks.host_of.begin() + ranks.rank);
  if (turn >= unused.size()) {
    lack("no core is free for it", "give each rank more cores, or start fewer ranks on a host");
  }
  return bits_of(unused[turn]->cpuset);
}

// Those of the rank's own CPUs that are near, or else all that are.
cpu_bits near_device(hwloc_topology_t machine, const placement_question& asked) {
  const std::string name = asked.device.substr(0, asked.device.find(':'));
  if (name.empty()) lack("the job uses no network device", "choose another placement");
  for (hwloc_obj_t each = nullptr; (each = hwloc_get_next_osdev(machine, each)) != nullptr;) {
    if (each->name == nullptr || name != each->name) continue;
    const hwloc_const_bitmap_t near = hwloc_get_non_io_ancestor_obj(machine, each)->cpuset;
    const bitmap own = bitmap_of(asked.ranks.cpus);
    hwloc_bitmap_and(own.get(), own.get(), near);
    if (hwloc_bitmap_iszero(near) != 0) break;
    return bits_of(hwloc_bitmap_iszero(own.get()) != 0 ? near : own.get());
  }
  lack(fmt::format("hwloc knows of no usable CPU near {}", name), "choose another placement");
}

cpu_bits place(const std::string& wanted, const placement_question& asked) {
  const bitmap cpu = bitmap_of({});
  hwloc_bitmap_only(cpu.get(), static_cast<unsigned>(asked.makers_cpu));
  if (wanted == "same_core") return bits_of(cpu.get());
  const topology machine = load_topology(wanted == "device");
  if (wanted == "sibling") return siblings_of(machine.get(), cpu.get());
  return wanted == "own_core" ? own_core(machine.get(), cpu.get(), asked)
                              : near_device(machine.get(), asked);
}

device_distances measure(const job& ranks, const std::vector<std::string>& cpu_lists) {
  const topology machine = load_topology(false);
  const hwloc_const_bitmap_t whole = hwloc_topology_get_topology_cpuset(machine.get());
  const bitmap own = bitmap_of(ranks.cpus);
  device_distances found{.own_cores = 0, .all_cores = 0};
  for (const std::string& list : cpu_lists) {
    const bitmap both = bitmap_of({});
    hwloc_bitmap_list_sscanf(both.get(), list.c_str());
    hwloc_bitmap_and(both.get(), both.get(), whole);
    const bool is_known = hwloc_bitmap_iszero(both.get()) == 0;
    hwloc_bitmap_or(both.get(), both.get(), own.get());
    const hwloc_obj* const part = hwloc_get_obj_covering_cpuset(machine.get(), both.get());
    found.spans.push_back(is_known && part != nullptr ? hwloc_bitmap_weight(part->cpuset)
                                                      : hwloc_bitmap_weight(whole) + 1);
  }
  const bitmap taken = bitmap_of(ranks.cpus_of_machine);
  for (hwloc_obj_t core = nullptr;
       (core = hwloc_get_next_obj_covering_cpuset_by_type(machine.get(), taken.get(),
                                                          HWLOC_OBJ_CORE, core)) != nullptr;) {
    ++found.all_cores;
    if (hwloc_bitmap_intersects(core->cpuset, own.get()) != 0) ++found.own_cores;
    if (found.own_cores == 0) ++found.cores_before;
  }
  found.own_cores = std::max<std::size_t>(found.own_cores, 1);
  return found;
}

std::string hwloc_version() { return HWLOC_VERSION; }

constexpr topology_entry functions{.place = place, .measure = measure};

}  // namespace

extern "C" const module_exports parley_module{PARLEY_MODULE_VERSION, &functions, hwloc_version};

}  // namespace parley::detail
