// The calls with the unit of a window.

int COUNTED(MPI_Win_create)(void* base, MPI_Aint size, displacement_type disp_unit, MPI_Info info,
                            MPI_Comm comm, MPI_Win* win) {
  return guarded(__func__, comm, [&] {
    at(win, "win") = make_window(comm, MPI_WIN_FLAVOR_CREATE, base, size, disp_unit, info);
  });
}

int COUNTED(MPI_Win_allocate)(MPI_Aint size, displacement_type disp_unit, MPI_Info info,
                              MPI_Comm comm, void* baseptr, MPI_Win* win) {
  return allocate_window(__func__, MPI_WIN_FLAVOR_ALLOCATE, size, disp_unit, info, comm, baseptr,
                         win);
}

int COUNTED(MPI_Win_allocate_shared)(MPI_Aint size, displacement_type disp_unit, MPI_Info info,
                                     MPI_Comm comm, void* baseptr, MPI_Win* win) {
  return allocate_window(__func__, MPI_WIN_FLAVOR_SHARED, size, disp_unit, info, comm, baseptr,
                         win);
}

int COUNTED(MPI_Win_shared_query)(MPI_Win win, int rank, MPI_Aint* size,
                                  displacement_type* disp_unit, void* baseptr) {
  return guarded(__func__, win, [&] {
    window& owner = window_of(win);
    if (owner.flavour == MPI_WIN_FLAVOR_DYNAMIC) refuse(MPI_ERR_RMA_FLAVOR, "win is dynamic");
    int chosen = rank == MPI_PROC_NULL ? 0 : checked_rank(rank, owner.members, "rank");
    while (rank == MPI_PROC_NULL && chosen + 1 < owner.members.size() &&
           owner.core.size(chosen) == 0)
      ++chosen;
    const std::span<std::byte> part = owner.core.direct(chosen);
    if (!part.empty()) show_part(owner, chosen);
    at(size, "size") = std::ssize(part);
    at(disp_unit, "disp_unit") = owner.parts[static_cast<std::size_t>(chosen)].unit;
    at(static_cast<void**>(baseptr), "baseptr") = part.empty() ? nullptr : part.data();
  });
}
