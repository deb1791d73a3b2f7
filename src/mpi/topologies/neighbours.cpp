// Collectives among the neighbours in a topology.
#include "mpi/collectives/forms.hpp"
#include "mpi/topologies/topology.hpp"

namespace parley::mpi {
namespace {

/// The plan of one such collective. All arguments are checked before the first message starts.
class among_neighbours {
 public:
  static constexpr bool has_form_across = false;

  among_neighbours(const communicator& owner, collective_kind kind, int /*root*/)
      : owner_(owner), gives_each_its_own_(kind == collective_kind::alltoall) {
    if (!owner.shape) refuse(MPI_ERR_TOPOLOGY, "comm has no topology");
  }

  // The sends are on their way while the receives are posted.
  void exchange(const buffer_parts& out, const buffer_parts& in) {
    using direction = planned_transfer::direction;
    const topology& shape = *owner_.shape;
    // On a small periodic grid one rank is both neighbours, so the tag gives the direction.
    const auto add = [&](direction way, const region& data, int peer, int label) {
      if (peer != MPI_PROC_NULL)
        all_.push_back({way, data, peer, shape.kind == MPI_CART ? label : 0});
    };
    all_.reserve(shape.destinations.size() + shape.sources.size());
    for (int part = 0; const int peer : shape.destinations) {
      add(direction::send, out.part(gives_each_its_own_ ? part : 0, send_names), peer, part);
      ++part;
    }
    for (int part = 0; const int peer : shape.sources) {
      add(direction::receive, in.part(part, receive_names), peer, part ^ 1);
      ++part;
    }
  }

  void run() {
    std::pmr::vector<pending> open(&memory_.source);
    start_each(all_, *owner_.neighbourhood, open);
    finish_all(open);
  }

  std::vector<pending> start() {
    std::vector<pending> open;
    start_each(all_, *owner_.neighbourhood, open);
    return open;
  }

  MPI_Request persist(MPI_Comm comm) {
    return persistent_request(
        comm, no_room,
        [all = std::vector(all_.begin(), all_.end()), kept = layouts_of(all_),
         own = owner_.members.duplicate().get()](request_extras& extras) {
          start_each(all, own, extras.others);
          return pending();
        },
        false);
  }

 private:
  const communicator& owner_;
  bool gives_each_its_own_;
  list_memory memory_;
  std::pmr::vector<planned_transfer> all_{&memory_.source};
};

}  // namespace
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/topologies/neighbours.inc"
#include "mpi/both_widths.inc"
