// The collectives that combine data.
#include "mpi/collectives/forms.hpp"
#include "mpi/datatypes/staging.hpp"

namespace parley::mpi {
namespace {

/// The plan of one such collective.
class combination : public group_call {
 public:
  using group_call::group_call;

  void reduce(const reduction_arguments& given, MPI_Count count) {
    call_.element_size = describe_reduction(call_.combine, given.operation, given.type);
    const bool is_in_place = given.sendbuf == MPI_IN_PLACE;
    const bool is_exclusive = call_.kind == collective_kind::exclusive_scan;
    const bool has_output = call_.kind == collective_kind::reduce
                                ? members_.rank() == call_.root
                                : !is_exclusive || members_.rank() != 0 || is_in_place;
    if (given.sendbuf == given.recvbuf && (has_output || is_exclusive)) [[unlikely]]
      refuse_alias(given.input(count), given.output(count));
    if (may_have_devices() && describe_on_device(given, count, has_output)) [[unlikely]]
      return;
    staging copies;
    if (has_output) {
      const region out = given.output(count);
      call_.output.whole = is_in_place ? copies.update(out) : copies.write(out);
    }
    call_.input.whole =
        has_output && is_in_place ? call_.output.whole : copies.read(given.input(count));
    if (!has_output && is_exclusive) {  // the first rank's output is never written
      call_.output.whole = {const_cast<std::byte*>(call_.input.whole.data()),
                            call_.input.whole.size()};
    }
    call_.keeper = std::move(copies).keeper();
  }

  void reduce_shares(const reduction_arguments& given, const share_list& shares) {
    call_.element_size = describe_reduction(call_.combine, given.operation, given.type);
    const MPI_Count total = shares.before(members_.size());
    const region out = given.output(shares.of(members_.rank()));
    const bool is_in_place = given.sendbuf == MPI_IN_PLACE;
    const region in = is_in_place ? given.output(total) : given.input(total);
    if (!is_in_place) refuse_alias(in, out);
    call_.input.is_list = shares.is_list();
    if (in.is_on_device() || out.is_on_device()) [[unlikely]]
      return describe_shares_on_device(in, shares, out);
    staging copies;
    bytes_view rest = is_in_place ? copies.copy(in) : copies.read(in);
    if (shares.is_list()) {
      call_.input.list.reserve(static_cast<std::size_t>(members_.size()));
      for (int rank = 0; rank < members_.size(); ++rank) {
        const auto bytes = static_cast<std::size_t>(shares.of(rank) * out.shape->size);
        call_.input.list.push_back(std::exchange(rest, rest.subspan(bytes)).first(bytes));
      }
    } else {
      call_.input.whole = rest;
    }
    call_.output.whole = copies.write(out);
    call_.keeper = std::move(copies).keeper();
  }

 private:
  /// Does nothing unless a buffer is on a device.
  [[gnu::noinline]] bool describe_on_device(const reduction_arguments& given, MPI_Count count,
                                            bool has_output) {
    const bool is_in_place = has_output && given.sendbuf == MPI_IN_PLACE;
    const region in = is_in_place ? given.output(count) : given.input(count);
    // The first rank's output of an exclusive scan is never written.
    const region out = has_output ? given.output(count) : in;
    if (!in.is_on_device() && !out.is_on_device()) return false;
    detail::describe_whole(call_, call_.input, in.view());
    detail::describe_whole(call_, call_.output, out.view());
    return true;
  }

  void describe_shares_on_device(const region& in, const share_list& shares, const region& out) {
    if (!shares.is_list()) detail::describe_whole(call_, call_.input, in.view());
    region share = in;
    for (int rank = 0; shares.is_list() && rank < members_.size(); ++rank) {
      share.count = shares.of(rank);
      detail::describe_part(call_, call_.input, share.view(),
                            static_cast<std::size_t>(members_.size()));
      share.origin += share.count * share.shape->extent();
    }
    detail::describe_whole(call_, call_.output, out.view());
  }
};

}  // namespace

}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/collectives/reducing.inc"
#include "mpi/both_widths.inc"
