// The collectives that move data and do not combine it.
#include "mpi/collectives/forms.hpp"

namespace parley::mpi {
namespace {

/// The plan of one such collective.
class movement : public group_call {
 public:
  using group_call::group_call;

  [[gnu::flatten]] void broadcast(const buffer_parts& data) {
    describe(call_.output, data.first(1, plain_names));
  }

  [[gnu::flatten]] void gather(const buffer_parts& in, const buffer_parts& out) {
    call_.output.is_list = out.is_list();
    const bool is_gathering = is_root() || call_.kind == collective_kind::allgather;
    if (is_gathering) describe(call_.output, out, receive_names);
    if (is_gathering && in.is_in_place()) {
      describe_own_part(call_.input, call_.output, out, receive_names);
    } else {
      const region own = in.first(1, send_names);
      if (is_gathering) require_apart(own, out, in.begins_as(out), receive_names);
      describe(call_.input, own);
    }
  }

  [[gnu::flatten]] void scatter(const buffer_parts& in, const buffer_parts& out) {
    call_.input.is_list = in.is_list();
    if (is_root()) describe(call_.input, in, send_names);
    if (is_root() && out.is_in_place()) {
      describe_own_part(call_.output, call_.input, in, send_names);
    } else {
      const region own = out.first(1, receive_names);
      if (is_root()) require_apart(own, in, in.begins_as(out), send_names);
      describe(call_.output, own);
    }
  }

  [[gnu::flatten]] void alltoall(const buffer_parts& in, const buffer_parts& out) {
    in.is_in_place() ? describe(call_.input, out, receive_names)
                     : describe(call_.input, in, send_names);
    describe(call_.output, out, receive_names);
    if (in.begins_as(out)) [[unlikely]]
      refuse_alias(in.part(members_.rank(), send_names), out.part(members_.rank(), receive_names));
  }

 private:
  template <class Byte>
  using buffer = detail::collective_buffer<Byte>;

  [[nodiscard]] bool is_root() const noexcept { return members_.rank() == call_.root; }

  void require_apart(const region& own, const buffer_parts& all, bool is_same_buffer,
                     const region_names& names) const {
    refuse_alias(own, all.part(members_.rank(), names));
    if (is_same_buffer) refuse_alias(own, all.part(0, names));
  }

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
};

[[gnu::always_inline]] inline int barrier(const char* call, auto form) {
  return collective<movement>(call, form, collective_kind::barrier, 0, [](auto& /*plan*/) {});
}

}  // namespace

extern "C" {

int MPI_Barrier(MPI_Comm comm) { return barrier(__func__, blocking{comm}); }

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return barrier(__func__, non_blocking{comm, request});
}

int MPI_Barrier_init(MPI_Comm comm, MPI_Info info, MPI_Request* request) {
  return barrier(__func__, persistent{comm, info, request});
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/collectives/moving.inc"
#include "mpi/both_widths.inc"
