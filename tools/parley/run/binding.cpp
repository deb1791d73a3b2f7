#include "run/binding.hpp"

#include <hwloc.h>

#include <cstdlib>
#include <memory>

#include "parley/component/descriptor.hpp"

namespace parley::tool {
namespace {

using detail::checked;
using topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;
using bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

/// Finds only the CPUs: hwloc's plugins and its look at devices take longer than a small job.
topology load_cpus() {
  ::setenv("HWLOC_PLUGINS_PATH", "", 1);
  hwloc_topology_t raw = nullptr;
  checked(hwloc_topology_init(&raw), "hwloc_topology_init");
  topology cpus(raw, hwloc_topology_destroy);
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_all_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  for (const auto type : {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_CORE}) {
    hwloc_topology_set_type_filter(raw, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  }
  hwloc_topology_set_flags(
      raw, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  checked(hwloc_topology_load(raw), "reading the CPU topology (--bind none does without)");
  return cpus;
}

cpu_mask mask_of(hwloc_topology_t cpus, hwloc_obj_type_t unit, std::size_t first,
                 std::size_t count) {
  const bitmap united(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (std::size_t index = first; index < first + count; ++index) {
    const hwloc_obj* each = hwloc_get_obj_by_type(cpus, unit, static_cast<unsigned>(index));
    hwloc_bitmap_or(united.get(), united.get(), each->cpuset);
  }
  cpu_mask mask(static_cast<std::size_t>(hwloc_bitmap_nr_ulongs(united.get())));
  hwloc_bitmap_to_ulongs(united.get(), static_cast<unsigned>(mask.size()), mask.data());
  return mask;
}

}  // namespace

std::vector<cpu_mask> share_cores(int ranks) {
  std::vector<cpu_mask> masks(static_cast<std::size_t>(ranks));
  if (ranks == 1) return masks;  // Its share is all that it inherits.

  const topology cpus = load_cpus();
  for (const auto unit : {HWLOC_OBJ_CORE, HWLOC_OBJ_PU}) {
    const int found = hwloc_get_nbobjs_by_type(cpus.get(), unit);
    if (found < ranks) continue;
    const auto units = static_cast<std::size_t>(found);
    for (std::size_t rank = 0; rank < masks.size(); ++rank) {
      masks[rank] = mask_of(cpus.get(), unit, rank * units / masks.size(), units / masks.size());
    }
    break;
  }
  return masks;
}

}  // namespace parley::tool
