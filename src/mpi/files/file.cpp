// Opening and closing files, and what concerns them as a whole.
#include "mpi/files/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <filesystem>

#include "mpi/communicators/groups.hpp"
#include "mpi/files/transfer.hpp"
#include "mpi/processes/fork.hpp"
#include "mpi/processes/startup.hpp"

namespace parley::mpi {
namespace {

/// Under MPICH and Open MPI a name may begin with the kind of its file system.
std::string path_in(const char* name) {
  for (const std::string_view prefix :
       {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:"}) {
    if (::strncasecmp(name, prefix.data(), prefix.size()) == 0) return name + prefix.size();
  }
  return name;
}

int flags_for(int mode) {
  constexpr int ways = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY;
  constexpr int known = ways | MPI_MODE_APPEND | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE |
                        MPI_MODE_EXCL | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN;
  const auto has = [mode](int flags) { return (mode & flags) != 0; };
  if (has(~known) || !std::has_single_bit(static_cast<unsigned>(mode & ways))) {
    refuse(MPI_ERR_AMODE,
           "amode ({}) needs one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY, and no "
           "unknown flag",
           mode);
  }
  if (has(MPI_MODE_RDONLY) && has(MPI_MODE_CREATE | MPI_MODE_EXCL))
    refuse(MPI_ERR_AMODE, "MPI_MODE_RDONLY cannot create a file");
  if (has(MPI_MODE_RDWR) && has(MPI_MODE_SEQUENTIAL))
    refuse(MPI_ERR_AMODE, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
  return has(MPI_MODE_RDONLY) ? O_RDONLY : has(MPI_MODE_RDWR) ? O_RDWR : O_WRONLY;
}

// Rank 0 goes first, since only one can create a file exclusively.
descriptor open_on_all(const group& members, const std::string& path, int mode) {
  require_same(members, mode, "amode");
  const int flags = flags_for(mode);
  const int creation =
      (mode & MPI_MODE_CREATE) == 0 ? 0 : O_CREAT | ((mode & MPI_MODE_EXCL) != 0 ? O_EXCL : 0);
  descriptor opened;
  const bool is_first = members.rank() == 0;
  agree_on(members, is_first ? opened.open(path, flags | creation) : 0, "open", path);
  agree_on(members, is_first ? 0 : opened.open(path, flags), "open", path);
  return opened;
}

int sync_if_written(file& owner) {
  return owner.is_written.exchange(false) ? owner.opened.sync() : 0;
}

int remove_file(const std::string& path) { return ::unlink(path.c_str()) == 0 ? 0 : errno; }

void close_on_all(file& ending) {
  const int unsynced = sync_if_written(ending);
  const int unclosed = ending.opened.close();
  ending.shared.close().get();
  int failure = unsynced != 0 ? unsynced : unclosed;
  if (!ending.path_to_delete.empty() && ending.members.rank() == 0)
    failure = remove_file(ending.path_to_delete);
  agree_on(ending.members, failure, "close", ending.opened.path());
}

int change_size(const char* call, MPI_File fh, MPI_Offset size,
                int (descriptor::*change)(MPI_Offset) const noexcept) {
  return guarded(call, fh, [&] {
    file& owner = drained_file(fh);
    require_same(owner.members, size, "size");
    not_negative(size, "size", MPI_ERR_ARG);
    require_writable(owner);
    require_seekable(owner);
    const bool is_first = owner.members.rank() == 0;
    if (is_first) owner.is_written = true;
    agree_on(owner.members, is_first ? (owner.opened.*change)(size) : 0, "resize",
             owner.opened.path());
  });
}

}  // namespace

extern "C" {

int MPI_File_open(MPI_Comm comm, const char* filename, int amode, MPI_Info info, MPI_File* fh) {
  return guarded(__func__, MPI_FILE_NULL, [&] {
    at(fh, "fh") = MPI_FILE_NULL;
    const std::string path = path_in(&at(filename, "filename"));
    hints_in(info);
    group members = intracommunicator_of(comm).members.duplicate().get();
    descriptor opened = open_on_all(members, path, amode);
    const MPI_Offset start = (amode & MPI_MODE_APPEND) != 0 ? opened.size() : 0;
    auto shared = parley::window<MPI_Offset>::allocate(members, members.rank() == 0 ? 1 : 0);
    if (members.rank() == 0) shared.local().front() = start;
    shared.fence().get();
    const bool is_temporary = (amode & MPI_MODE_DELETE_ON_CLOSE) != 0;
    *fh = files.add(std::move(members), std::move(opened), amode,
                    is_temporary ? std::filesystem::absolute(path).string() : std::string(),
                    std::move(shared), default_file_handler.load());
    file_of(*fh).position = start;
  });
}

// The file is gone also after a failure, once its handler has seen it.
int MPI_File_close(MPI_File* fh) {
  if (is_forked_child) return MPI_ERR_OTHER;  // without the handler, for destructors' sake
  bool has_begun = false;
  const int code = guarded(__func__, fh != nullptr ? *fh : MPI_FILE_NULL, [&] {
    file& ending = drained_file(at(fh, "fh"));
    if (ending.split_access.bytes) refuse(MPI_ERR_IO, "a split access has begun and not ended");
    has_begun = true;
    free_gathering_room();
    close_on_all(ending);
  });
  if (has_begun) files.remove(std::exchange(*fh, MPI_FILE_NULL));
  return code;
}

int MPI_File_delete(const char* filename, MPI_Info info) {
  return guarded(__func__, MPI_FILE_NULL, [&] {
    require_running();
    hints_in(info);
    const std::string path = path_in(&at(filename, "filename"));
    check_file_call(remove_file(path), "delete", path);
  });
}

int MPI_File_set_size(MPI_File fh, MPI_Offset size) {
  return change_size(__func__, fh, size, &descriptor::resize);
}

int MPI_File_preallocate(MPI_File fh, MPI_Offset size) {
  return change_size(__func__, fh, size, &descriptor::reserve);
}

int MPI_File_get_size(MPI_File fh, MPI_Offset* size) {
  return guarded(__func__, fh, [&] { at(size, "size") = file_of(fh).opened.size(); });
}

int MPI_File_sync(MPI_File fh) {
  return guarded(__func__, fh, [&] {
    file& owner = drained_file(fh);
    agree_on(owner.members, sync_if_written(owner), "sync", owner.opened.path());
  });
}

int MPI_File_set_atomicity(MPI_File fh, int flag) {
  return guarded(__func__, fh, [&] {
    file& owner = drained_file(fh);
    require_same(owner.members, flag != 0, "flag");
    owner.is_atomic = flag != 0;
  });
}

int MPI_File_get_atomicity(MPI_File fh, int* flag) {
  return guarded(__func__, fh, [&] { at(flag, "flag") = file_of(fh).is_atomic; });
}

int MPI_File_get_amode(MPI_File fh, int* amode) {
  return guarded(__func__, fh, [&] { at(amode, "amode") = file_of(fh).mode; });
}

int MPI_File_get_group(MPI_File fh, MPI_Group* group) {
  return guarded(__func__, fh, [&] {
    at(group, "group") = make_group(experimental::processes_of(file_of(fh).members));
  });
}

// No hint changes a file.
int MPI_File_set_info(MPI_File fh, MPI_Info info) {
  return guarded(__func__, fh, [&] {
    file_of(fh);
    hints_in(info);
  });
}

int MPI_File_get_info(MPI_File fh, MPI_Info* info_used) {
  return guarded(__func__, fh, [&] {
    const int ranks = file_of(fh).members.size();
    at(info_used, "info_used") = make_info({{"collective_buffering", "true"},
                                            {"cb_buffer_size", std::to_string(file_buffer_size)},
                                            {"cb_nodes", std::to_string(ranks)},
                                            {memory_kinds_key, memory_kinds()}});
  });
}

}  // extern "C"
}  // namespace parley::mpi
