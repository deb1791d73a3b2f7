// Views, and the file pointers within them.
#include "mpi/files/file.hpp"

namespace parley::mpi {
namespace {

MPI_Offset shared_position(const file& owner) { return owner.shared.load(0, 0).get(); }

/// Collective. All ranks have read the old position before it changes, and none uses it earlier.
void set_shared_position(const file& owner, MPI_Offset position) {
  owner.members.barrier().get();
  if (owner.members.rank() == 0) std::ignore = owner.shared.exchange(0, 0, position).get();
  owner.members.barrier().get();
}

MPI_Offset sought(const file& owner, MPI_Offset current, MPI_Offset offset, int whence) {
  if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
    refuse(MPI_ERR_ARG, "whence ({}) is none of MPI_SEEK_SET, MPI_SEEK_CUR and MPI_SEEK_END",
           whence);
  const MPI_Offset base = whence == MPI_SEEK_SET   ? 0
                          : whence == MPI_SEEK_CUR ? current
                                                   : owner.view.end_in(owner.opened.size());
  return not_negative(sum_of(base, offset), "the new position", MPI_ERR_ARG);
}

/// The program frees a derived type that it is given.
MPI_Datatype given_out(MPI_Datatype type) { return hand_to_program(hold_on(type)); }

}  // namespace

extern "C" {

int MPI_File_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                      const char* datarep, MPI_Info info) {
  return guarded(__func__, fh, [&] {
    file& owner = drained_file(fh);
    const representation* const stored = representation_named(datarep);
    hints_in(info);
    if (disp == MPI_DISPLACEMENT_CURRENT && (owner.mode & MPI_MODE_SEQUENTIAL) != 0) {
      owner.members.barrier().get();
      disp = owner.view.offset_of(shared_position(owner));
    }
    file_view wanted(disp, etype, filetype, stored);
    wanted.require_order((owner.mode & MPI_MODE_RDONLY) == 0);
    owner.view = std::move(wanted);
    owner.datarep = datarep;
    owner.position = 0;
    set_shared_position(owner, 0);
  });
}

int MPI_File_get_view(MPI_File fh, MPI_Offset* disp, MPI_Datatype* etype, MPI_Datatype* filetype,
                      char* datarep) {
  return guarded(__func__, fh, [&] {
    const file& owner = file_of(fh);
    write_text(owner.datarep, datarep, MPI_MAX_DATAREP_STRING);
    at(disp, "disp") = owner.view.displacement();
    MPI_Datatype& tile = at(filetype, "filetype");
    MPI_Datatype& unit = at(etype, "etype");
    unit = given_out(owner.view.etype());
    tile = given_out(owner.view.filetype());
  });
}

int MPI_File_get_byte_offset(MPI_File fh, MPI_Offset offset, MPI_Offset* disp) {
  return guarded(__func__, fh, [&] {
    at(disp, "disp") = file_of(fh).view.offset_of(not_negative(offset, "offset", MPI_ERR_ARG));
  });
}

int MPI_File_seek(MPI_File fh, MPI_Offset offset, int whence) {
  return guarded(__func__, fh, [&] {
    file& owner = file_of(fh);
    require_seekable(owner);
    owner.position = sought(owner, owner.position, offset, whence);
  });
}

int MPI_File_get_position(MPI_File fh, MPI_Offset* offset) {
  return guarded(__func__, fh, [&] {
    require_seekable(file_of(fh));
    at(offset, "offset") = file_of(fh).position;
  });
}

int MPI_File_seek_shared(MPI_File fh, MPI_Offset offset, int whence) {
  return guarded(__func__, fh, [&] {
    const file& owner = drained_file(fh);
    require_seekable(owner);
    require_same(owner.members, offset, "offset");
    set_shared_position(owner, sought(owner, shared_position(owner), offset, whence));
  });
}

int MPI_File_get_position_shared(MPI_File fh, MPI_Offset* offset) {
  return guarded(__func__, fh, [&] {
    require_seekable(file_of(fh));
    at(offset, "offset") = shared_position(file_of(fh));
  });
}

}  // extern "C"
}  // namespace parley::mpi
