// Attaching and detaching the buffers of buffered sends.

int COUNTED(MPI_Buffer_attach)(void* buffer, count_type size) {
  return guarded(__func__, [&] { process_buffer().attach({buffer, size}); });
}

int COUNTED(MPI_Buffer_detach)(void* buffer_addr, count_type* size) {
  return guarded(__func__, [&] { detach_from(process_buffer(), buffer_addr, size); });
}

int COUNTED(MPI_Comm_attach_buffer)(MPI_Comm comm, void* buffer, count_type size) {
  return guarded(__func__, comm, [&] { buffer_of(comm).attach({buffer, size}); });
}

int COUNTED(MPI_Comm_detach_buffer)(MPI_Comm comm, void* buffer_addr, count_type* size) {
  return guarded(__func__, comm, [&] { detach_from(buffer_of(comm), buffer_addr, size); });
}

int COUNTED(MPI_Session_attach_buffer)(MPI_Session session, void* buffer, count_type size) {
  return guarded(__func__, session, [&] { buffer_of(session).attach({buffer, size}); });
}

int COUNTED(MPI_Session_detach_buffer)(MPI_Session session, void* buffer_addr, count_type* size) {
  return guarded(__func__, session, [&] { detach_from(buffer_of(session), buffer_addr, size); });
}
