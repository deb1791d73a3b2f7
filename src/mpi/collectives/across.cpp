#include "mpi/collectives/across.hpp"

#include <climits>

#include "mpi/datatypes/staging.hpp"
#include "parley/when.hpp"

namespace parley::mpi {
namespace {

constexpr auto sending = planned_transfer::direction::send;
constexpr auto receiving = planned_transfer::direction::receive;

bool has_root(collective_kind kind) noexcept {
  using enum collective_kind;
  return kind == broadcast || kind == gather || kind == scatter || kind == reduce;
}

}  // namespace

/// The result of a side's reduction, and who wants which of its bytes.
struct across::local_sum {
  using range = std::array<MPI_Count, 2>;  ///< The first byte, and how many.

  static future<void> send(const std::shared_ptr<local_sum>& self, const group& all) {
    std::vector<future<void>> sent;
    for (std::size_t index = 0; index < self->targets.size(); ++index) {
      const auto [first, size] = self->wanted[index];
      if (first + size > std::ssize(self->bytes))
        refuse(MPI_ERR_TRUNCATE, "the two groups differ in the sum of recvcounts");
      const experimental::const_buffer_view part(
          bytes_view(self->bytes)
              .subspan(static_cast<std::size_t>(first), static_cast<std::size_t>(size)));
      auto keeper =
          std::make_unique<detail::stored_value<std::shared_ptr<local_sum>>>(std::shared_ptr(self));
      sent.push_back(
          experimental::send(all, self->targets[index], part, self->label, std::move(keeper))
              .as_future());
    }
    return when_all(std::move(sent));
  }

  tag label;
  std::vector<std::byte> bytes = {};  ///< Only rank 0 of the side has these three.
  std::vector<int> targets = {};
  std::vector<range> wanted = {};

  // Only the other side knows its shares of a `reduce_scatter`, so its ranks ask for them.
  int asked_leader = MPI_PROC_NULL;
  range own_share = {};
};

across::across(communicator& owner, collective_kind kind, int root)
    : owner_(owner), root_(root), label_(owner.sides->collectives), steps_{kind} {
  if (kind == collective_kind::scan || kind == collective_kind::exclusive_scan)
    refuse(MPI_ERR_COMM, "comm is an intercommunicator");
  if (has_root(kind) && root != MPI_ROOT && root != MPI_PROC_NULL)
    checked_rank(root, owner.peers.size, "root", MPI_ERR_ROOT);
  owner.sides->collectives = (label_ + 1) % INT_MAX;
}

int across::remote(int rank) const {
  return (owner_.sides->is_own_first ? owner_.members.size() : 0) + rank;
}

void across::add(planned_transfer::direction way, const region& data, int remote_rank) {
  steps_.transfers.push_back({way, data, remote(remote_rank), label_});
}

void across::broadcast(const buffer_parts& data) {
  if (root_ >= 0) return add(receiving, data.first(1, plain_names), root_);
  for (int rank = 0; root_ == MPI_ROOT && rank < owner_.peers.size; ++rank)
    add(sending, data.first(1, plain_names), rank);
}

void across::gather(const buffer_parts& in, const buffer_parts& out) {
  const bool is_all = steps_.kind == collective_kind::allgather;
  if (!is_all && root_ >= 0) return add(sending, in.first(1, send_names), root_);
  for (int rank = 0; (is_all || root_ == MPI_ROOT) && rank < owner_.peers.size; ++rank) {
    add(receiving, out.part(rank, receive_names), rank);
    if (is_all) add(sending, in.first(1, send_names), rank);
  }
}

void across::scatter(const buffer_parts& in, const buffer_parts& out) {
  if (root_ >= 0) return add(receiving, out.first(1, receive_names), root_);
  for (int rank = 0; root_ == MPI_ROOT && rank < owner_.peers.size; ++rank)
    add(sending, in.part(rank, send_names), rank);
}

void across::alltoall(const buffer_parts& in, const buffer_parts& out) {
  for (int step = 0; step < owner_.peers.size; ++step) {
    const int rank = (owner_.members.rank() + step) % owner_.peers.size;
    add(receiving, out.part(rank, receive_names), rank);
    add(sending, in.part(rank, send_names), rank);
  }
}

void across::reduce_locally(const reduction_arguments& given, MPI_Count count) {
  const region in = given.input(count);
  local_sum& sum = *(steps_.sum = std::make_shared<local_sum>(local_sum{tag{label_}}));
  if (owner_.members.rank() == 0) {
    sum.bytes.resize(in.size());
    for (int rank = 0; rank < owner_.peers.size; ++rank) {
      if (!has_root(steps_.kind) || rank == root_) sum.targets.push_back(remote(rank));
    }
    sum.wanted.assign(sum.targets.size(), {0, std::ssize(sum.bytes)});
  }
  collective_call call{.kind = collective_kind::reduce};
  call.element_size = describe_reduction(call.combine, given.operation, given.type);
  staging copies;
  call.input.whole = copies.read(in);
  call.output.whole = sum.bytes;
  call.keeper = std::move(copies).keeper();
  steps_.reduction.emplace(std::move(call));
}

void across::reduce(const reduction_arguments& given, MPI_Count count) {
  const bool is_all = steps_.kind == collective_kind::allreduce;
  if (is_all || root_ >= 0) reduce_locally(given, count);
  if (is_all || root_ == MPI_ROOT) add(receiving, given.output(count), 0);
}

void across::reduce_shares(const reduction_arguments& given, const share_list& shares) {
  const int own = owner_.members.rank();
  const region out = given.output(shares.of(own));
  reduce_locally(given, shares.before(owner_.members.size()));
  add(receiving, out, 0);
  steps_.sum->asked_leader = remote(0);
  steps_.sum->own_share = {shares.before(own) * out.shape->size,
                           static_cast<MPI_Count>(out.size())};
}

// The questions go first, since they have the tag of the results.
void across::steps::start(const group& all, const group& local, std::vector<pending>& open) const {
  if (kind == collective_kind::barrier) open.emplace_back(all.barrier());
  if (reduction) {
    std::vector<future<void>> awaited;
    if (sum->asked_leader != MPI_PROC_NULL) {
      awaited.push_back(all.send(sum->asked_leader, sum->own_share, sum->label));
      for (std::size_t index = 0; index < sum->targets.size(); ++index) {
        awaited.push_back(
            pending(all.receive(sum->targets[index], sum->wanted[index], sum->label)).as_future());
      }
    }
    awaited.push_back(reduction->start(local).as_future());
    open.emplace_back(
        when_all(std::move(awaited)).then([all, own = sum] { return local_sum::send(own, all); }));
  }
  start_each(transfers, all, open);
}

std::vector<pending> across::start() {
  std::vector<pending> open;
  steps_.start(owner_.sides->all, owner_.members, open);
  return open;
}

MPI_Request across::persist(MPI_Comm comm) {
  group all = owner_.sides->all.duplicate().get();
  group local = owner_.members.duplicate().get();
  return persistent_request(
      comm, no_room,
      [planned = steps_, kept = layouts_of(steps_.transfers), all, local](request_extras& extras) {
        planned.start(all, local, extras.others);
        return pending();
      },
      false);
}

}  // namespace parley::mpi
