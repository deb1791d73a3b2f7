#include "mpi/bindings/other_abis.hpp"

#include "mpi/topologies/topology.hpp"

namespace parley::mpi::other_abis {
namespace {

std::string show_standard_handle(const void* handle) {
  constexpr std::uint32_t world_of_mpich = 0x44000000;
  const bool is_of_mpich = static_cast<std::uint32_t>(bits_of(handle)) == world_of_mpich;
  return is_of_mpich ? mixed_abis : fmt::format("{}", handle);
}

}  // namespace

description& in_use() noexcept {
  static constinit description current{"the standard ABI", show_standard_handle, MPI_ERR_SPAWN};
  return current;
}

int fail(const char* call, int code, const char* cause) noexcept {
  return guarded(call, [&] { refuse(code, "{}", cause); });
}

peer_counts count_peers(MPI_Comm comm) noexcept {
  const communicator* const owner = find_communicator(comm);
  if (owner == nullptr) return {};
  peer_counts found{.all = owner->peers.size, .own_rank = owner->members.rank()};
  if (owner->shape) {
    found.sources = static_cast<int>(owner->shape->sources.size());
    found.destinations = static_cast<int>(owner->shape->destinations.size());
  }
  return found;
}

}  // namespace parley::mpi::other_abis
