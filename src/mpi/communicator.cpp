#include "mpi/communicator.hpp"

#include <algorithm>

#include "mpi/devices.hpp"
#include "mpi/environment.hpp"
#include "mpi/fork.hpp"
#include "mpi/groups.hpp"
#include "mpi/request.hpp"
#include "parley/mpi.hpp"
#include "parley/when.hpp"

namespace parley::mpi {
namespace {

constexpr const char* own_lane_key = "parley_own_lane";

MPI_Comm child_of(const communicator& parent, group members) {
  return communicators.add(std::move(members), parent.handler.load());
}

MPI_Comm split_of(const communicator& parent, const group& among, int colour, int key) {
  group made = among.split(colour, key).get();
  return colour == MPI_UNDEFINED ? MPI_COMM_NULL : child_of(parent, std::move(made));
}

/// Gives `newcomm` its handle at once, and its groups when the result is done.
pending start_duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  const communicator& parent = communicator_of(comm);
  at(newcomm, "newcomm") = MPI_COMM_NULL;
  const bool wants_lane = hint(info, own_lane_key) == "true";
  const attribute_list<MPI_Comm> attributes = parent.attributes.copied(comm);
  std::vector<future<group>> forming;
  forming.push_back(wants_lane ? parent.members.duplicate(own_lane) : parent.members.duplicate());
  if (parent.neighbourhood) forming.push_back(parent.members.duplicate());

  *newcomm = child_of(parent, parent.members);
  communicator& child = communicator_of(*newcomm);
  child.attributes = attributes;
  child.shape = parent.shape;
  child.has_own_lane = wants_lane;
  return when_all(std::move(forming)).then([&child](std::vector<group> made) {
    child.members = made.front();
    if (made.size() > 1) child.neighbourhood = made.back();
  });
}

/// The ranks that `chosen` has in `parent`.
std::vector<int> ranks_within(const communicator& parent, MPI_Group chosen) {
  std::vector<int> ranks = translated(ranks_of(chosen), experimental::world_ranks(parent.members));
  if (std::ranges::count(ranks, MPI_UNDEFINED) > 0)
    refuse(MPI_ERR_GROUP, "group has a rank that is not in comm");
  return ranks;
}

}  // namespace

void refuse_communicator(MPI_Comm comm) {
  require_running();
  refuse_handle(MPI_ERR_COMM, comm, "comm", "communicator");
}

void begin_communicators(const group& world) {
  predefined_communicators = {
      new communicator{.members = world, .name = "MPI_COMM_WORLD"},
      new communicator{.members = world.subgroup({world.rank()}).get(), .name = "MPI_COMM_SELF"}};
}

void end_communicators() noexcept {
  communicators.clear();
  for (communicator*& each : predefined_communicators) delete std::exchange(each, nullptr);
}

MPI_Comm split(const communicator& parent, int colour, int key) {
  return split_of(parent, parent.members, colour, key);
}

group group_of(MPI_Comm comm) {
  const communicator* const found = find_communicator(comm);
  if (found == nullptr) throw error(errc::invalid_argument, "the handle is no communicator");
  experimental::set_calls_serialised(
      false);  // the thread level does not bind Parley's own interface
  return found->members;
}

extern "C" {

int MPI_Comm_rank(MPI_Comm comm, int* rank) {
  return guarded(__func__, comm, [&] { at(rank, "rank") = communicator_of(comm).members.rank(); });
}

int MPI_Comm_size(MPI_Comm comm, int* size) {
  return guarded(__func__, comm, [&] { at(size, "size") = communicator_of(comm).members.size(); });
}

int MPI_Comm_test_inter(MPI_Comm comm, int* flag) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    at(flag, "flag") = 0;
  });
}

int MPI_Comm_group(MPI_Comm comm, MPI_Group* group) {
  return guarded(__func__, comm, [&] {
    at(group, "group") = make_group(experimental::world_ranks(communicator_of(comm).members));
  });
}

int MPI_Comm_compare(MPI_Comm comm1, MPI_Comm comm2, int* result) {
  return guarded(__func__, comm1, [&] {
    const int likeness = compare(experimental::world_ranks(communicator_of(comm1).members),
                                 experimental::world_ranks(communicator_of(comm2).members));
    at(result, "result") = likeness == MPI_IDENT && comm1 != comm2 ? MPI_CONGRUENT : likeness;
  });
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] { start_duplicate(comm, MPI_INFO_NULL, newcomm).finish(); });
}

int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] { start_duplicate(comm, info, newcomm).finish(); });
}

int MPI_Comm_idup(MPI_Comm comm, MPI_Comm* newcomm, MPI_Request* request) {
  return starting(__func__, comm, request,
                  [&] { return start_duplicate(comm, MPI_INFO_NULL, newcomm); });
}

int MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm, MPI_Request* request) {
  return starting(__func__, comm, request, [&] { return start_duplicate(comm, info, newcomm); });
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    if (color != MPI_UNDEFINED) not_negative(color, "color", MPI_ERR_ARG);
    at(newcomm, "newcomm") = split(communicator_of(comm), color, key);
  });
}

int MPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    const communicator& parent = communicator_of(comm);
    if (split_type != MPI_UNDEFINED &&
        (split_type < MPI_COMM_TYPE_SHARED || split_type > MPI_COMM_TYPE_RESOURCE_GUIDED)) {
      refuse(MPI_ERR_ARG, "split_type ({}) is none of the standard's", split_type);
    }
    const group host = parent.members.split_by_host().get();
    // Hosts are the only resource that Parley knows. For any other the standard asks for null.
    const bool is_by_host = split_type == MPI_COMM_TYPE_HW_UNGUIDED
                                ? host.size() < parent.members.size()
                                : split_type == MPI_COMM_TYPE_SHARED ||
                                      (split_type != MPI_UNDEFINED &&
                                       hint(info, "mpi_hw_resource_type") == "mpi_shared_memory");
    at(newcomm, "newcomm") = split_of(parent, host, is_by_host ? 0 : MPI_UNDEFINED, key);
  });
}

int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    const communicator& parent = communicator_of(comm);
    const std::vector<int> ranks = ranks_within(parent, group);
    const int place = translated({parent.members.rank()}, ranks).front();
    at(newcomm, "newcomm") =
        split(parent, place == MPI_UNDEFINED ? MPI_UNDEFINED : ranks.front(), place);
  });
}

int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    const communicator& parent = communicator_of(comm);
    const std::vector<int> ranks = ranks_within(parent, group);
    const parley::tag label{not_negative(tag, "tag", MPI_ERR_TAG)};
    at(newcomm, "newcomm") = MPI_COMM_NULL;
    if (std::ranges::count(ranks, parent.members.rank()) == 0) return;
    *newcomm = child_of(parent, parent.members.subgroup(ranks, label).get());
  });
}

int MPI_Comm_free(MPI_Comm* comm) {
  if (is_forked_child) return MPI_ERR_OTHER;  // without the handler, for destructors' sake
  return guarded(__func__, comm != nullptr ? *comm : MPI_COMM_NULL, [&] {
    communicator& ending = communicator_of(at(comm, "comm"));
    if (communicators.find(*comm) == nullptr) refuse(MPI_ERR_COMM, "comm is predefined");
    ending.attributes.clear(*comm);
    communicators.remove(std::exchange(*comm, MPI_COMM_NULL));
  });
}

// The one hint that Parley follows can be given only to a duplicate.
int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info) {
  return guarded(__func__, comm, [&] {
    communicator_of(comm);
    hints_in(info);
  });
}

int MPI_Comm_get_info(MPI_Comm comm, MPI_Info* info_used) {
  return guarded(__func__, comm, [&] {
    at(info_used, "info_used") =
        make_info({{own_lane_key, communicator_of(comm).has_own_lane ? "true" : "false"},
                   {memory_kinds_key, memory_kinds()}});
  });
}

}  // extern "C"
}  // namespace parley::mpi
