// The collectives that combine data.
#include <numeric>

#include "mpi/communicator.hpp"
#include "mpi/reduction.hpp"
#include "mpi/request.hpp"
#include "mpi/staging.hpp"

namespace parley::mpi {
namespace {

using experimental::collective_call;
using experimental::collective_kind;

struct reduction_arguments {
  [[nodiscard, gnu::always_inline]] region output(MPI_Count count) const {
    return region_of(recvbuf, count, type, {"recvbuf", "count", "datatype"});
  }
  [[nodiscard, gnu::always_inline]] region input(MPI_Count count) const {
    return region_of(sendbuf, count, type, {"sendbuf", "count", "datatype"});
  }

  const void* sendbuf;
  void* recvbuf;
  MPI_Datatype type;
  MPI_Op operation;
  MPI_Comm comm;
};

/// Puts together one collective.
class combination {
 public:
  [[gnu::always_inline]] combination(collective_kind kind, const reduction_arguments& given)
      : members_(communicator_of(given.comm).members), given_(given) {
    call_.kind = kind;
    call_.element_size = describe_reduction(call_.combine, given.operation, given.type);
  }

  combination& of(MPI_Count count, int root = 0) {
    call_.root = checked_rank(root, members_, "root", MPI_ERR_ROOT);
    const bool is_in_place = given_.sendbuf == MPI_IN_PLACE;
    const bool is_exclusive = call_.kind == collective_kind::exclusive_scan;
    const bool has_output = call_.kind == collective_kind::reduce
                                ? members_.rank() == root
                                : !is_exclusive || members_.rank() != 0 || is_in_place;
    if (may_have_devices() && describe_on_device(count, has_output)) [[unlikely]]
      return *this;
    staging copies;
    if (has_output) {
      const region out = given_.output(count);
      call_.output.whole = is_in_place ? copies.update(out) : copies.write(out);
    }
    call_.input.whole =
        has_output && is_in_place ? call_.output.whole : copies.read(given_.input(count));
    if (!has_output && is_exclusive) {  // the first rank's output is never written
      call_.output.whole = {const_cast<std::byte*>(call_.input.whole.data()),
                            call_.input.whole.size()};
    }
    call_.keeper = std::move(copies).keeper();
    return *this;
  }

  /// Each rank's share is `count` or, if there are any, one of `counts`.
  template <class Count = int>
  combination& of_shares(MPI_Count count, const Count* counts = nullptr) {
    const std::span<const Count> shares(
        counts, counts != nullptr ? static_cast<std::size_t>(members_.size()) : 0);
    const MPI_Count total =
        std::accumulate(shares.begin(), shares.end(), product_of(count, members_.size()), sum_of);
    const region out = given_.output(counts != nullptr ? counts[members_.rank()] : count);
    for (const Count each : shares) not_negative(each, "one of recvcounts");
    if (may_have_devices()) [[unlikely]] {
      const region in = given_.sendbuf == MPI_IN_PLACE ? given_.output(total) : given_.input(total);
      if (in.is_on_device() || out.is_on_device()) return of_shares_on_device(in, shares, out);
    }
    staging copies;
    bytes_view rest = given_.sendbuf == MPI_IN_PLACE ? copies.copy(given_.output(total))
                                                     : copies.read(given_.input(total));
    call_.input.is_list = counts != nullptr;
    if (counts == nullptr) call_.input.whole = rest;
    call_.input.list.reserve(shares.size());
    for (const Count each : shares) {
      const auto bytes = static_cast<std::size_t>(each * out.shape->size);
      call_.input.list.push_back(std::exchange(rest, rest.subspan(bytes)).first(bytes));
    }
    call_.output.whole = copies.write(out);
    call_.keeper = std::move(copies).keeper();
    return *this;
  }

  pending start() { return experimental::start(members_, std::move(call_)); }
  void run() { experimental::run(members_, std::move(call_)); }

 private:
  /// Does nothing unless a buffer is on a device.
  [[gnu::noinline]] bool describe_on_device(MPI_Count count, bool has_output) {
    const bool is_in_place = has_output && given_.sendbuf == MPI_IN_PLACE;
    const region in = is_in_place ? given_.output(count) : given_.input(count);
    // The first rank's output of an exclusive scan is never written.
    const region out = has_output ? given_.output(count) : in;
    if (!in.is_on_device() && !out.is_on_device()) return false;
    detail::describe_whole(call_, call_.input, in.view());
    detail::describe_whole(call_, call_.output, out.view());
    return true;
  }

  template <class Count>
  combination& of_shares_on_device(const region& in, std::span<const Count> shares,
                                   const region& out) {
    call_.input.is_list = !shares.empty();
    if (shares.empty()) detail::describe_whole(call_, call_.input, in.view());
    region share = in;
    for (const Count each : shares) {
      share.count = each;
      detail::describe_part(call_, call_.input, share.view(), shares.size());
      share.origin += each * share.shape->extent();
    }
    detail::describe_whole(call_, call_.output, out.view());
    return *this;
  }

  const group& members_;
  const reduction_arguments& given_;
  collective_call call_;
};

}  // namespace

}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/counted/reducing.inc"
#include "mpi/counted/both_widths.inc"
