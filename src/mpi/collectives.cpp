// The collectives that move data and do not combine it.
#include "mpi/communicator.hpp"
#include "mpi/parts.hpp"
#include "mpi/request.hpp"

namespace parley::mpi {
namespace {

using experimental::collective_kind;

/// Puts together one collective.
class movement {
 public:
  [[gnu::always_inline]] movement(MPI_Comm comm, collective_kind kind, int root = 0)
      : members_(communicator_of(comm).members) {
    call_.kind = kind;
    call_.root = checked_rank(root, members_, "root", MPI_ERR_ROOT);
  }

  [[gnu::flatten]] movement& broadcast(const region& data) {
    describe(call_.output, data);
    return *this;
  }

  [[gnu::flatten]] movement& gather(const buffer_parts& in, const buffer_parts& out) {
    call_.output.is_list = out.is_list();
    const bool is_gathering = is_root() || call_.kind == collective_kind::allgather;
    if (is_gathering) describe(call_.output, out, receive_names);
    if (is_gathering && in.is_in_place()) {
      describe_own_part(call_.input, call_.output, out, receive_names);
    } else {
      describe(call_.input, in.first(1, send_names));
    }
    return *this;
  }

  [[gnu::flatten]] movement& scatter(const buffer_parts& in, const buffer_parts& out) {
    call_.input.is_list = in.is_list();
    if (is_root()) describe(call_.input, in, send_names);
    if (is_root() && out.is_in_place()) {
      describe_own_part(call_.output, call_.input, in, send_names);
    } else {
      describe(call_.output, out.first(1, receive_names));
    }
    return *this;
  }

  [[gnu::flatten]] movement& alltoall(const buffer_parts& in, const buffer_parts& out) {
    in.is_in_place() ? describe(call_.input, out, receive_names)
                     : describe(call_.input, in, send_names);
    describe(call_.output, out, receive_names);
    return *this;
  }

  pending start() { return experimental::start(members_, std::move(call_)); }
  void run() { experimental::run(members_, std::move(call_)); }

 private:
  template <class Byte>
  using buffer = detail::collective_buffer<Byte>;

  [[nodiscard]] bool is_root() const noexcept { return members_.rank() == call_.root; }

  template <class Byte>
  [[gnu::always_inline]] void describe(buffer<Byte>& described, const region& data) {
    detail::describe_whole(call_, described, data.view());
  }

  template <class Byte>
  [[gnu::always_inline]] void describe(buffer<Byte>& described, const buffer_parts& given,
                                       const region_names& names) {
    given.is_list() ? describe_list(described, given, names)
                    : describe(described, given.first(members_.size(), names));
  }

  template <class Byte>
  void describe_list(buffer<Byte>& described, const buffer_parts& given,
                     const region_names& names) {
    const auto count = static_cast<std::size_t>(members_.size());
    described.is_list = true;
    described.list.reserve(count);
    for (std::size_t peer = 0; peer < count; ++peer) {
      detail::describe_part(call_, described, given.part(static_cast<int>(peer), names).view(),
                            count);
    }
  }

  // It is the very view that `all` has, and so the collective does not write it.
  template <class Own, class All>
  void describe_own_part(buffer<Own>& own, const buffer<All>& all, const buffer_parts& given,
                         const region_names& names) const {
    const region part = given.part(members_.rank(), names);
    detail::buffer_view view = part.bare_view();
    if (all.shape != nullptr)
      view = {reinterpret_cast<std::byte*>(part.origin), view.size, all.shape};
    own.whole = view.run();
    own.shape = view.shape;
    own.memory = all.memory;
  }

  const group& members_;
  experimental::collective_call call_;
};

}  // namespace

extern "C" {

int MPI_Barrier(MPI_Comm comm) {
  return guarded(__func__, comm, [&] { movement(comm, collective_kind::barrier).run(); });
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return starting(__func__, comm, request,
                  [&] { return movement(comm, collective_kind::barrier).start(); });
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/counted/collectives.inc"
#include "mpi/counted/both_widths.inc"
