// Collectives whose sizes only their senders know. Each takes one turn, and sends the sizes first.
#include "collective/algorithms.hpp"
#include "collective/choice.hpp"
#include "collective/start.hpp"
#include "parley/values.hpp"

namespace parley::detail {
namespace {

using size_list = std::vector<std::uint64_t>;

std::vector<writable_bytes> rooms_for(std::vector<std::string>& texts, const size_list& sizes) {
  texts.resize(sizes.size());
  std::vector<writable_bytes> rooms;
  for (std::string& each : texts) {
    each.resize(sizes[rooms.size()]);
    rooms.push_back(bytes_of(each));
  }
  return rooms;
}

routine broadcast_parcel(team all, int root, std::string& text) {
  std::uint64_t size = text.size();
  co_await broadcast(all, root, bytes_of(size));
  if (all.has_failed()) co_return;
  if (all.rank != root) text.resize(size);
  if (size != 0) co_await broadcast(all, root, bytes_of(text));
}

routine gather_parcels(team all, int root, parcels& moved) {
  const std::string& own = moved.outgoing.front();
  const std::uint64_t size = own.size();
  size_list sizes(all.rank == root ? static_cast<std::size_t>(all.size) : 0);
  co_await gather(all, root, bytes_of(size), output_parts(bytes_of(sizes), all.size));
  if (all.has_failed()) co_return;
  const std::vector<writable_bytes> rooms = rooms_for(moved.incoming, sizes);
  co_await gather_flat(all, root, const_buffer_view(bytes_of(own)), output_parts(rooms));
}

routine allgather_parcels(team all, parcels& moved) {
  const auto own = static_cast<std::size_t>(all.rank);
  size_list sizes(static_cast<std::size_t>(all.size));
  sizes[own] = moved.outgoing.front().size();
  co_await allgather(all, output_parts(bytes_of(sizes), all.size));
  if (all.has_failed()) co_return;
  moved.incoming.resize(sizes.size());
  moved.incoming[own] = std::move(moved.outgoing.front());
  const std::vector<writable_bytes> rooms = rooms_for(moved.incoming, sizes);
  co_await allgather(all, output_parts(rooms));
}

routine exchange_parcels(team all, parcels& moved) {
  size_list leaving;
  std::vector<bytes_view> contents;
  for (const std::string& each : moved.outgoing) {
    leaving.push_back(each.size());
    contents.push_back(bytes_of(each));
  }
  size_list coming(leaving.size());
  co_await alltoall(all, input_parts(bytes_of(std::as_const(leaving)), all.size),
                    output_parts(bytes_of(coming), all.size));
  if (all.has_failed()) co_return;
  const std::vector<writable_bytes> rooms = rooms_for(moved.incoming, coming);
  co_await alltoall_pairwise(all, input_parts(contents), output_parts(rooms));
}

}  // namespace

operation* start_moving(const group& members, collective_kind kind, int root, parcels& moved,
                        std::unique_ptr<attachment> keeper) {
  collective_group& state = collective_group::of(members);
  return state.start_if_open([&] {
    if (root < 0 || root >= state.size) return refuse_rank(root, state.size);
    if (state.loss != errc{}) return refuse_collective(state);
    call_signature called = call_signature::of_kind(kind);
    called.size = call_signature::any_size;
    called.root = root;
    return start_in_turn(state, {.kind = kind, .root = root, .keeper = std::move(keeper)}, called,
                         [kind, root, &moved](team all) {
                           if (kind == collective_kind::broadcast)
                             return broadcast_parcel(
                                 all, root, moved.target ? *moved.target : moved.outgoing.front());
                           if (kind == collective_kind::gather)
                             return gather_parcels(all, root, moved);
                           return kind == collective_kind::allgather ? allgather_parcels(all, moved)
                                                                     : exchange_parcels(all, moved);
                         });
  });
}

}  // namespace parley::detail
