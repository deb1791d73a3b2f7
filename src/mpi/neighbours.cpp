// Collectives among the neighbours in a topology.
#include <array>
#include <memory_resource>

#include "mpi/parts.hpp"
#include "mpi/topology.hpp"
#include "mpi/transfers.hpp"

namespace parley::mpi {
namespace {

enum class giving : bool { all_the_same, each_its_own };

/// Holds the lists of a rank with few neighbours, so that they need no allocation.
struct list_memory {
  std::array<std::byte, 2048> bytes;
  std::pmr::monotonic_buffer_resource source{bytes.data(), bytes.size()};
};

template <class Transfers>
void start_transfers(Transfers& all, list_memory& memory, MPI_Comm comm, const buffer_parts& out,
                     const buffer_parts& in, giving how) {
  const communicator& owner = communicator_of(comm);
  if (!owner.shape) refuse(MPI_ERR_TOPOLOGY, "comm has no topology");
  const topology& shape = *owner.shape;
  const std::size_t sends = shape.destinations.size();
  std::pmr::vector<region> parts(&memory.source);  // all are checked before the first starts
  parts.reserve(sends + shape.sources.size());
  for (int part = 0; part < std::ssize(shape.destinations); ++part)
    parts.push_back(out.part(how == giving::each_its_own ? part : 0, send_names));
  for (int part = 0; part < std::ssize(shape.sources); ++part)
    parts.push_back(in.part(part, receive_names));

  // On a small periodic grid one rank is both neighbours, so the tag gives the direction.
  const auto label = [&](std::size_t direction) {
    return shape.kind == MPI_CART ? static_cast<int>(direction) : 0;
  };
  const auto keep = [&all](pending started) {
    if (!started.is_empty()) all.push_back(std::move(started));
  };
  all.reserve(parts.size());
  // The sends are on their way while the receives are posted.
  for (std::size_t part = 0; part < sends; ++part) {
    keep(start_send(*owner.neighbourhood, parts[part], shape.destinations[part], label(part)));
  }
  for (std::size_t part = 0; part < shape.sources.size(); ++part) {
    keep(start_receive(*owner.neighbourhood, parts[sends + part], shape.sources[part],
                       label(part ^ 1U)));
  }
}

std::vector<pending> start_among_neighbours(MPI_Comm comm, const buffer_parts& out,
                                            const buffer_parts& in, giving how) {
  list_memory memory;
  std::vector<pending> all;
  start_transfers(all, memory, comm, out, in, how);
  return all;
}

void run_among_neighbours(MPI_Comm comm, const buffer_parts& out, const buffer_parts& in,
                          giving how) {
  list_memory memory;
  std::pmr::vector<pending> all(&memory.source);
  start_transfers(all, memory, comm, out, in, how);
  for (const pending& each : all) each.wait();
  for (const pending& each : all) each.finish();
}

}  // namespace

}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/counted/neighbours.inc"
#include "mpi/counted/both_widths.inc"
