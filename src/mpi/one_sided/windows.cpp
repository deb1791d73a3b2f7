// Making and freeing windows.
#include <climits>

#include "mpi/communicators/groups.hpp"
#include "mpi/environment/devices.hpp"
#include "mpi/one_sided/window.hpp"
#include "mpi/processes/fork.hpp"

namespace parley::mpi {
namespace {

constexpr std::size_t alignment_of_parts = 4096;

MPI_Win make_window(MPI_Comm comm, int flavour, void* base, MPI_Aint size, MPI_Aint unit,
                    MPI_Info info) {
  const group& members = intracommunicator_of(comm).members;
  const auto bytes = static_cast<std::size_t>(not_negative(size, "size", MPI_ERR_SIZE));
  if (unit <= 0 || unit > INT_MAX)
    refuse(MPI_ERR_DISP, "disp_unit is {}, and must be 1 to {}", unit, INT_MAX);
  const bool is_shared = flavour == MPI_WIN_FLAVOR_SHARED;
  const bool is_allocated = is_shared || flavour == MPI_WIN_FLAVOR_ALLOCATE;
  if (!is_allocated && base == nullptr && size != 0) refuse(MPI_ERR_BASE, "base is NULL");
  if (alignment_asked_by(info) > alignment_of_parts && is_allocated) {
    refuse(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment can be {} at most",
           alignment_of_parts);
  }
  if (is_shared && members.split_by_host().get().size() != members.size()) {
    refuse(MPI_ERR_RMA_SHARED, "the ranks of comm are on several hosts");
  }
  // Ranks may differ in the hint, and the parts are apart only if all allow it.
  const bool is_contiguous =
      is_shared &&
      members.allreduce(hint(info, "alloc_shared_noncontig") != "true", op::logical_or).get();
  constexpr std::uint64_t widest = sizeof(std::uint64_t);
  constexpr std::uint64_t device_flag = std::uint64_t{1} << 63U;
  const bool is_device = is_on_device(base);
  const std::uint64_t note = static_cast<std::uint64_t>(unit) * widest + bits_of(base) % widest +
                             (is_device ? device_flag : 0);
  experimental::window_core core(
      members,
      {.element_size = 1,
       .count = bytes,
       .is_allocated = is_allocated,
       .given = static_cast<std::byte*>(base),
       .is_dynamic = flavour == MPI_WIN_FLAVOR_DYNAMIC,
       .note = note,
       .kind = is_device ? experimental::memory_kind::device : experimental::memory_kind::host},
      {.contiguous = is_contiguous, .vector_accumulates = true});
  if (is_allocated) base = core.direct(members.rank()).data();
  std::vector<part_facts> parts;
  parts.reserve(static_cast<std::size_t>(members.size()));
  bool has_device_parts = false;
  for (int rank = 0; rank < members.size(); ++rank) {
    has_device_parts |= core.note(rank) >= device_flag;
    const std::byte* const start = is_allocated ? core.direct(rank).data() : nullptr;
    parts.push_back({static_cast<int>(core.note(rank) % device_flag / widest),
                     static_cast<int>((core.note(rank) + bits_of(start)) % widest),
                     core.mapped(rank)});
  }
  MPI_Win made = windows.add(std::move(core), members, flavour, base, size, std::move(parts));
  window_of(made).has_device_parts = has_device_parts;
  return made;
}

int allocate_window(const char* call, int flavour, MPI_Aint size, MPI_Aint unit, MPI_Info info,
                    MPI_Comm comm, void* baseptr, MPI_Win* win) {
  return guarded(call, comm, [&] {
    void*& base = at(static_cast<void**>(baseptr), "baseptr");
    MPI_Win& made = at(win, "win");
    made = make_window(comm, flavour, nullptr, size, unit, info);
    base = window_of(made).base;
  });
}

const experimental::window_core& dynamic_core(MPI_Win win) {
  if (window_of(win).flavour != MPI_WIN_FLAVOR_DYNAMIC)
    refuse(MPI_ERR_RMA_FLAVOR, "win is not dynamic");
  return window_of(win).core;
}

}  // namespace

extern "C" {

int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return guarded(__func__, comm, [&] {
    at(win, "win") = make_window(comm, MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info);
  });
}

int MPI_Win_attach(MPI_Win win, void* base, MPI_Aint size) {
  return guarded(__func__, win, [&] {
    const std::span memory(static_cast<std::byte*>(base),
                           static_cast<std::size_t>(not_negative(size, "size", MPI_ERR_SIZE)));
    if (size != 0 && is_on_device(base)) {
      refuse(MPI_ERR_RMA_ATTACH, "a GPU's memory cannot be attached; give it to MPI_Win_create");
    }
    if (!dynamic_core(win).attach(memory))
      refuse(MPI_ERR_RMA_ATTACH, "the memory overlaps some that is attached");
  });
}

int MPI_Win_detach(MPI_Win win, const void* base) {
  return guarded(__func__, win, [&] {
    if (!dynamic_core(win).detach(static_cast<const std::byte*>(base)))
      refuse(MPI_ERR_BASE, "no memory is attached at base");
  });
}

int MPI_Win_free(MPI_Win* win) {
  if (is_forked_child) return MPI_ERR_OTHER;  // without the handler, for destructors' sake
  return guarded(__func__, win != nullptr ? *win : MPI_WIN_NULL, [&] {
    window& ending = window_of(at(win, "win"));
    require_no_epoch(ending);
    ending.attributes.clear(*win);
    pending(ending.core.close()).finish();
    windows.remove(std::exchange(*win, MPI_WIN_NULL));
  });
}

int MPI_Win_get_group(MPI_Win win, MPI_Group* group) {
  return guarded(__func__, win, [&] {
    at(group, "group") = make_group(experimental::processes_of(window_of(win).members));
  });
}

// No hint changes a window once it is made.
int MPI_Win_set_info(MPI_Win win, MPI_Info info) {
  return guarded(__func__, win, [&] {
    window_of(win);
    hints_in(info);
  });
}

int MPI_Win_get_info(MPI_Win win, MPI_Info* info_used) {
  return guarded(__func__, win, [&] {
    window_of(win);
    at(info_used, "info_used") = make_info({{"no_locks", "false"},
                                            {"accumulate_ordering", "rar,raw,war,waw"},
                                            {"accumulate_ops", "same_op_no_op"},
                                            {"same_size", "false"},
                                            {"same_disp_unit", "false"},
                                            {memory_kinds_key, memory_kinds()}});
  });
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/one_sided/windows.inc"
#include "mpi/both_widths.inc"
