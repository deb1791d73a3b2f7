// Puts, gets and accumulates.

int COUNTED(MPI_Put)(const void* origin_addr, count_type origin_count, MPI_Datatype origin_datatype,
                     int target_rank, MPI_Aint target_disp, count_type target_count,
                     MPI_Datatype target_datatype, MPI_Win win) {
  const writable_bytes there =
      find_mapped(origin_addr, origin_count, origin_datatype, target_rank, target_disp, win);
  if (there.empty() || origin_count != target_count || origin_datatype != target_datatype) {
    return put_in_general(__func__, origin_addr, origin_count, origin_datatype, target_rank,
                          target_disp, target_count, target_datatype, win);
  }
  experimental::copy_mapped(there.data(), static_cast<const std::byte*>(origin_addr), there.size());
  experimental::count_access(experimental::access_kind::put, there.size());
  return MPI_SUCCESS;
}

int COUNTED(MPI_Rput)(const void* origin_addr, count_type origin_count,
                      MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                      count_type target_count, MPI_Datatype target_datatype, MPI_Win win,
                      MPI_Request* request) {
  return guarded(__func__, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype,
                  &at(request, "request"))
        .put(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

int COUNTED(MPI_Get)(void* origin_addr, count_type origin_count, MPI_Datatype origin_datatype,
                     int target_rank, MPI_Aint target_disp, count_type target_count,
                     MPI_Datatype target_datatype, MPI_Win win) {
  const writable_bytes there =
      find_mapped(origin_addr, origin_count, origin_datatype, target_rank, target_disp, win);
  if (there.empty() || origin_count != target_count || origin_datatype != target_datatype) {
    return get_in_general(__func__, origin_addr, origin_count, origin_datatype, target_rank,
                          target_disp, target_count, target_datatype, win);
  }
  experimental::copy_mapped(static_cast<std::byte*>(origin_addr), there.data(), there.size());
  experimental::count_access(experimental::access_kind::get, there.size());
  return MPI_SUCCESS;
}

int COUNTED(MPI_Rget)(void* origin_addr, count_type origin_count, MPI_Datatype origin_datatype,
                      int target_rank, MPI_Aint target_disp, count_type target_count,
                      MPI_Datatype target_datatype, MPI_Win win, MPI_Request* request) {
  return guarded(__func__, win, [&] {
    target_access(win, target_rank, target_disp, target_count, target_datatype,
                  &at(request, "request"))
        .get(region_of(origin_addr, origin_count, origin_datatype, origin_names));
  });
}

int COUNTED(MPI_Accumulate)(const void* origin_addr, count_type origin_count,
                            MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                            count_type target_count, MPI_Datatype target_datatype, MPI_Op op,
                            MPI_Win win) {
  return guarded(__func__, win, [&] {
    accumulate_only(target_access(win, target_rank, target_disp, target_count, target_datatype),
                    region_of(origin_addr, origin_count, origin_datatype, origin_names), op);
  });
}

int COUNTED(MPI_Raccumulate)(const void* origin_addr, count_type origin_count,
                             MPI_Datatype origin_datatype, int target_rank, MPI_Aint target_disp,
                             count_type target_count, MPI_Datatype target_datatype, MPI_Op op,
                             MPI_Win win, MPI_Request* request) {
  return guarded(__func__, win, [&] {
    accumulate_only(target_access(win, target_rank, target_disp, target_count, target_datatype,
                                  &at(request, "request")),
                    region_of(origin_addr, origin_count, origin_datatype, origin_names), op);
  });
}

int COUNTED(MPI_Get_accumulate)(const void* origin_addr, count_type origin_count,
                                MPI_Datatype origin_datatype, void* result_addr,
                                count_type result_count, MPI_Datatype result_datatype,
                                int target_rank, MPI_Aint target_disp, count_type target_count,
                                MPI_Datatype target_datatype, MPI_Op op, MPI_Win win) {
  return guarded(__func__, win, [&] {
    fetch_and_accumulate(
        target_access(win, target_rank, target_disp, target_count, target_datatype), origin_addr,
        origin_count, origin_datatype,
        region_of(result_addr, result_count, result_datatype, result_names), op);
  });
}

int COUNTED(MPI_Rget_accumulate)(const void* origin_addr, count_type origin_count,
                                 MPI_Datatype origin_datatype, void* result_addr,
                                 count_type result_count, MPI_Datatype result_datatype,
                                 int target_rank, MPI_Aint target_disp, count_type target_count,
                                 MPI_Datatype target_datatype, MPI_Op op, MPI_Win win,
                                 MPI_Request* request) {
  return guarded(__func__, win, [&] {
    fetch_and_accumulate(target_access(win, target_rank, target_disp, target_count, target_datatype,
                                       &at(request, "request")),
                         origin_addr, origin_count, origin_datatype,
                         region_of(result_addr, result_count, result_datatype, result_names), op);
  });
}
