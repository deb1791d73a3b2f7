// Reads and writes, with any pointer, alone or together, now or in the background.
#include <numeric>

#include "mpi/datatypes/staging.hpp"
#include "mpi/files/transfer.hpp"
#include "mpi/point_to_point/request.hpp"

namespace parley::mpi {
namespace {

enum class direction : bool { read, write };
enum class pointer : std::uint8_t { given, individual, shared, ordered };
enum class company : bool { alone, together };

struct access_arguments {
  direction way;
  pointer from;
  company with;
  MPI_Offset offset;
  const void* buf;
  MPI_Count count;
  MPI_Datatype datatype;
};

MPI_Offset take_in_rank_order(file& owner, MPI_Offset positions) {
  const std::vector<MPI_Offset> all = owner.members.allgather(positions).get();
  MPI_Offset first = 0;
  if (owner.members.rank() == 0)
    first = owner.shared.fetch_and_op(0, 0, std::reduce(all.begin(), all.end()), op::sum).get();
  owner.members.broadcast(0, first).get();
  return std::reduce(all.begin(), all.begin() + owner.members.rank(), first);
}

/// Advances the pointer, and returns where it was.
MPI_Offset take_positions(file& owner, const access_arguments& given, MPI_Offset positions) {
  switch (given.from) {
    case pointer::shared: return owner.shared.fetch_and_op(0, 0, positions, op::sum).get();
    case pointer::ordered: return take_in_rank_order(owner, positions);
    default: require_seekable(owner);
  }
  return given.from == pointer::individual ? owner.position.fetch_add(positions)
                                           : not_negative(given.offset, "offset", MPI_ERR_ARG);
}

/// One call's access. Its pointer has advanced once it is made, and any thread may then run it.
class file_access {
 public:
  file_access(file& owner, const access_arguments& given)
      : owner_(owner),
        way_(given.way),
        // A read finds nearby extents by itself, and an atomic write must stay in one piece.
        is_collective_(given.with == company::together && way_ == direction::write &&
                       !owner.is_atomic && !runs_user_code()),
        data_(region_of(given.buf, given.count, given.datatype)),
        type_(given.datatype),
        shape_(data_.shape->shared_from_this()),
        stored_size_(stored() != nullptr ? stored()->stored_size(data_) : data_.size()) {
    if (way_ == direction::write) {
      require_writable(owner);
    } else if ((owner.mode & MPI_MODE_WRONLY) != 0) {
      refuse(MPI_ERR_ACCESS, "'{}' was opened with MPI_MODE_WRONLY", owner.opened.path());
    }
    if (given.from == pointer::ordered) owner.collective_jobs.drain();
    position_ = take_positions(owner, given, owner.view.positions_in(stored_size_));
  }

  [[nodiscard]] bool is_collective() const noexcept { return is_collective_; }
  [[nodiscard]] bool runs_user_code() const {
    return stored() != nullptr && stored()->is_the_programs();
  }

  /// Returns how many bytes it has moved.
  [[nodiscard]] MPI_Count run() const {
    if (!owner_.is_atomic) return move_bytes();
    const std::scoped_lock turn(owner_.atomic_turn);
    (way_ == direction::write ? owner_.shared.lock(0) : owner_.shared.lock_shared(0)).get();
    MPI_Count moved = 0;
    std::exception_ptr failure;
    try {
      moved = move_bytes();
    } catch (...) {
      failure = std::current_exception();
    }
    owner_.shared.unlock(0).get();
    if (failure) std::rethrow_exception(failure);
    return moved;
  }

 private:
  [[nodiscard]] const representation* stored() const noexcept { return owner_.view.stored(); }

  [[nodiscard]] MPI_Count move_bytes() const {
    const std::vector<extent> all = owner_.view.extents_of(position_, stored_size_);
    return static_cast<MPI_Count>(way_ == direction::read ? read(all) : write(all));
  }

  [[nodiscard]] std::size_t read(std::span<const extent> all) const {
    if (stored() != nullptr) {
      std::vector<std::byte> room(stored_size_);
      return stored()->read(bytes_view(room).first(read_extents(owner_.opened, all, room)), data_,
                            type_);
    }
    staging copies;
    const bool is_plain = data_.is_plain();
    const writable_bytes room = is_plain ? data_.run() : copies.scratch(data_);
    const std::size_t found = read_extents(owner_.opened, all, room);
    if (!is_plain && found != 0) data_.unpack(room.first(found));
    return found;
  }

  [[nodiscard]] std::size_t write(std::span<const extent> all) const {
    staging copies;
    std::vector<std::byte> converted;
    std::exception_ptr failure;
    try {
      converted.resize(stored() != nullptr ? stored_size_ : 0);
      if (!converted.empty()) stored()->write(data_, type_, converted);
    } catch (...) {
      failure = std::current_exception();  // the other ranks still need this one
      converted.clear();
      all = {};
    }
    const bytes_view packed = stored() != nullptr ? bytes_view(converted) : copies.read(data_);
    const descriptor& opened = owner_.opened;
    owner_.is_written = true;
    if (is_collective_) {
      agree_on(owner_.members, write_together(owner_.members, opened, all, packed), "write",
               opened.path());
    } else {
      check_file_call(write_extents(opened, all, packed), "write", opened.path());
    }
    if (failure) std::rethrow_exception(failure);
    return data_.size();
  }

  file& owner_;
  direction way_;
  bool is_collective_;
  region data_;
  MPI_Datatype type_;    // only for the program's own functions
  shared_layout shape_;  // the program may free the datatype
  std::size_t stored_size_;
  MPI_Offset position_ = 0;
};

started_access start_in_background(file& owner, const access_arguments& given) {
  const file_access planned(owner, given);
  if (planned.runs_user_code()) return {{}, std::make_shared<MPI_Count>(planned.run())};
  auto bytes = std::make_shared<MPI_Count>();
  job_queue& jobs = planned.is_collective() ? owner.collective_jobs : owner.independent_jobs;
  return {jobs.post([planned, bytes] { *bytes = planned.run(); }), bytes};
}

void describe_access(MPI_Status* status, MPI_Count bytes) {
  describe(status, {MPI_ANY_SOURCE, any_tag, static_cast<std::size_t>(bytes)});
}

int access_now(const char* call, MPI_File fh, const access_arguments& given, MPI_Status* status) {
  return guarded(call, fh, [&] {
    describe_access(status, 0);
    file& owner = file_of(fh);
    const file_access planned(owner, given);
    if (planned.is_collective()) owner.collective_jobs.drain();
    describe_access(status, planned.run());
  });
}

int access_later(const char* call, MPI_File fh, const access_arguments& given,
                 MPI_Request* request) {
  return guarded(call, fh, [&] {
    MPI_Request& result = at(request, "request");
    auto [work, bytes] = start_in_background(file_of(fh), given);
    result = request_table.add(std::move(work), MPI_COMM_NULL, no_room,
                               std::make_unique<request_extras>(
                                   request_extras{.file = fh, .bytes_moved = std::move(bytes)}));
  });
}

int begin_split(const char* call, MPI_File fh, const access_arguments& given) {
  return guarded(call, fh, [&] {
    file& owner = file_of(fh);
    if (owner.split_access.bytes) refuse(MPI_ERR_IO, "a split access has begun and not ended");
    owner.split_access = start_in_background(owner, given);
  });
}

int end_split(const char* call, MPI_File fh, MPI_Status* status) {
  return guarded(call, fh, [&] {
    const started_access ending = std::exchange(file_of(fh).split_access, {});
    if (!ending.bytes) refuse(MPI_ERR_IO, "no split access has begun");
    describe_access(status, 0);
    ending.work.finish();
    describe_access(status, *ending.bytes);
  });
}

}  // namespace

extern "C" {

int MPI_File_read_at_all_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  return end_split(__func__, fh, status);
}

int MPI_File_read_all_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  return end_split(__func__, fh, status);
}

int MPI_File_read_ordered_end(MPI_File fh, void* /*buf*/, MPI_Status* status) {
  return end_split(__func__, fh, status);
}

int MPI_File_write_at_all_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  return end_split(__func__, fh, status);
}

int MPI_File_write_all_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  return end_split(__func__, fh, status);
}

int MPI_File_write_ordered_end(MPI_File fh, const void* /*buf*/, MPI_Status* status) {
  return end_split(__func__, fh, status);
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/files/file_accesses.inc"
#include "mpi/both_widths.inc"
