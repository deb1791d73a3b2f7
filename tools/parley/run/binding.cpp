#include "run/binding.hpp"

#include <fmt/format.h>
#include <hwloc.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <span>

#include "parley/component/descriptor.hpp"

namespace parley::tool {
namespace {

using detail::checked;
using topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;
using bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

/// Finds only the CPUs: hwloc's plugins and its look at devices take longer than a small job.
topology load_cpus(bool with_caches) {
  ::setenv("HWLOC_PLUGINS_PATH", "", 1);
  hwloc_topology_t raw = nullptr;
  checked(hwloc_topology_init(&raw), "hwloc_topology_init");
  topology cpus(raw, hwloc_topology_destroy);
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_all_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  for (const auto type : {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_CORE}) {
    hwloc_topology_set_type_filter(raw, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  }
  if (with_caches)
    hwloc_topology_set_type_filter(raw, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_flags(
      raw, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  checked(hwloc_topology_load(raw), "reading the CPU topology (--bind none does without)");
  return cpus;
}

using cpu_sets = std::vector<hwloc_const_cpuset_t>;

/// Those that have some of the CPUs of `area`. If the machine has no such thing, `area` stands for
/// it.
cpu_sets units_in(hwloc_topology_t cpus, cpu_unit unit, hwloc_const_cpuset_t area) {
  static const std::map<cpu_unit, hwloc_obj_type_t> types{{cpu_unit::thread, HWLOC_OBJ_PU},
                                                          {cpu_unit::core, HWLOC_OBJ_CORE},
                                                          {cpu_unit::cache, HWLOC_OBJ_L3CACHE},
                                                          {cpu_unit::numa, HWLOC_OBJ_NUMANODE},
                                                          {cpu_unit::package, HWLOC_OBJ_PACKAGE}};
  cpu_sets found;
  for (hwloc_obj_t each = nullptr;
       types.contains(unit) && (each = hwloc_get_next_obj_by_type(cpus, types.at(unit), each));) {
    if (hwloc_bitmap_intersects(each->cpuset, area) != 0) found.push_back(each->cpuset);
  }
  return found.empty() ? cpu_sets{area} : found;
}

/// For the rank at `place` among the `ranks` that share `area`.
cpu_mask mask_in(hwloc_topology_t cpus, hwloc_const_cpuset_t area, std::size_t place,
                 std::size_t ranks, const binding_rule& rule) {
  const bool is_share = rule.to == cpu_unit::share && rule.width == 0;
  cpu_sets units =
      units_in(cpus, rule.to == cpu_unit::thread ? cpu_unit::thread : cpu_unit::core, area);
  if (is_share && units.size() < ranks) units = units_in(cpus, cpu_unit::thread, area);
  if (is_share && units.size() < ranks) return {};
  if (ranks * static_cast<std::size_t>(rule.width) > units.size()) {
    throw std::runtime_error(fmt::format(
        "{} ranks cannot have {} cores each, since there are {}; leave PE out for equal shares",
        ranks, rule.width, units.size()));
  }
  const std::size_t count =
      is_share ? units.size() / ranks : static_cast<std::size_t>(std::max(rule.width, 1));
  const std::size_t first = is_share ? place * units.size() / ranks : place * count % units.size();

  const bitmap united(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const hwloc_const_cpuset_t unit : std::span(units).subspan(first, count)) {
    for (const hwloc_const_cpuset_t around :
         units_in(cpus, rule.to > cpu_unit::core ? rule.to : cpu_unit::none, unit))
      hwloc_bitmap_or(united.get(), united.get(), around);
  }
  cpu_mask mask(static_cast<std::size_t>(hwloc_bitmap_nr_ulongs(united.get())));
  hwloc_bitmap_to_ulongs(united.get(), static_cast<unsigned>(mask.size()), mask.data());
  return mask;
}

}  // namespace

std::vector<cpu_mask> share_cpus(int ranks, const binding_rule& rule) {
  std::vector<cpu_mask> masks(static_cast<std::size_t>(ranks));
  // A lone rank's share is all that it inherits.
  const bool takes_all = ranks == 1 && rule.to == cpu_unit::share && rule.width == 0 &&
                         rule.dealt_over == cpu_unit::none;
  if (ranks == 0 || takes_all || rule.to == cpu_unit::none) return masks;

  const topology cpus = load_cpus(rule.to == cpu_unit::cache || rule.dealt_over == cpu_unit::cache);
  const cpu_sets areas =
      units_in(cpus.get(), rule.dealt_over, hwloc_topology_get_topology_cpuset(cpus.get()));
  for (std::size_t rank = 0; rank < masks.size(); ++rank) {
    const std::size_t area = rank % areas.size();
    masks[rank] = mask_in(cpus.get(), areas[area], rank / areas.size(),
                          (masks.size() - area + areas.size() - 1) / areas.size(), rule);
  }
  return masks;
}

std::string describe_cpus(const cpu_mask& cpus) {
  const bitmap all(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  hwloc_bitmap_from_ulongs(all.get(), static_cast<unsigned>(cpus.size()), cpus.data());
  std::string list(static_cast<std::size_t>(hwloc_bitmap_list_snprintf(nullptr, 0, all.get())),
                   ' ');
  hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, all.get());
  return (hwloc_bitmap_weight(all.get()) == 1 ? "CPU " : "CPUs ") + list;
}

}  // namespace parley::tool
