#include "mpi/communicators/communicator.hpp"

#include <algorithm>

#include "mpi/communicators/intercommunicators.hpp"
#include "mpi/environment/devices.hpp"
#include "mpi/point_to_point/request.hpp"
#include "mpi/processes/fork.hpp"
#include "mpi/processes/startup.hpp"
#include "parley/mpi.hpp"
#include "parley/when.hpp"

namespace parley::mpi {
namespace {

constexpr const char* own_lane_key = "parley_own_lane";
constexpr const char* host_resource = "parley://host";

/// Gives `newcomm` its handle at once, and its groups when the result is done.
pending start_duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  const communicator& parent = communicator_of(comm);
  at(newcomm, "newcomm") = MPI_COMM_NULL;
  const bool wants_lane = hint(info, own_lane_key) == "true" && !parent.sides;
  const attribute_list<MPI_Comm> attributes = parent.attributes.copied(comm);
  std::vector<group> originals =
      parent.sides ? groups_of_sides(parent) : std::vector{parent.members};
  if (parent.neighbourhood) originals.push_back(parent.members);
  std::vector<future<group>> forming;
  forming.reserve(originals.size());
  for (const group& each : originals) {
    forming.push_back(wants_lane && forming.empty() ? each.duplicate(own_lane) : each.duplicate());
  }

  *newcomm = make_communicator(parent.members, heritage_of(parent));
  communicator& child = communicator_of(*newcomm);
  child.attributes = attributes;
  child.shape = parent.shape;
  child.has_own_lane = wants_lane;
  if (parent.sides) set_sides(child, originals, parent.sides->is_own_first);
  return when_all(std::move(forming)).then([&child](const std::vector<group>& made) {
    if (child.sides) return set_sides(child, made, child.sides->is_own_first);
    child.members = child.peers.sending = child.peers.receiving = made.front();
    if (made.size() > 1) child.neighbourhood = made.back();
  });
}

/// The ranks that `chosen` has in `parent`.
std::vector<int> ranks_within(const communicator& parent, MPI_Group chosen) {
  std::vector<int> ranks =
      translated(group_named(chosen).all, experimental::processes_of(parent.members));
  if (std::ranges::count(ranks, MPI_UNDEFINED) > 0)
    refuse(MPI_ERR_GROUP, "group has a rank that is not in comm");
  return ranks;
}

/// Collective. That of `MPI_Comm_split_type`: the first rank that shares the resource. Parley
/// knows only hosts and its process sets, and for any other the standard asks for null.
int colour_by_resource(const group& all, int split_type, MPI_Info info) {
  const group host = all.split_by_host().get();
  const process_list everyone = experimental::processes_of(all);
  const std::string set = hint(info, "mpi_pset_name");
  if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && set == "mpi://self") return all.rank();
  if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && set == "mpi://world") {
    const auto is_own = [](auto process) { return are_in_this_job({process}); };
    return static_cast<int>(std::ranges::find_if(everyone, is_own) - everyone.begin());
  }
  const std::string resource = hint(info, "mpi_hw_resource_type");
  const bool is_by_host =
      split_type == MPI_COMM_TYPE_HW_UNGUIDED
          ? host.size() < all.size()
          : split_type == MPI_COMM_TYPE_SHARED ||
                (split_type != MPI_UNDEFINED &&
                 (resource == "mpi_shared_memory" || resource == host_resource));
  return is_by_host ? translated(experimental::processes_of(host), everyone).front()
                    : MPI_UNDEFINED;
}

}  // namespace

void refuse_communicator(MPI_Comm comm) {
  bits_of(comm) - bits_of(MPI_COMM_WORLD) < predefined_communicators.size() ? require_world()
                                                                            : require_running();
  refuse_handle(MPI_ERR_COMM, comm, "comm", "communicator");
}

MPI_Comm make_communicator(group members, const heritage& from) {
  MPI_Comm made = communicators.add(std::move(members), from.handler);
  communicator_of(made).peers.session_buffer = from.session_buffer;
  return made;
}

MPI_Comm split(const communicator& parent, int colour, int key) {
  if (parent.sides) return split_sides(parent, colour, key);
  group made = parent.members.split(colour, key).get();
  return colour == MPI_UNDEFINED ? MPI_COMM_NULL
                                 : make_communicator(std::move(made), heritage_of(parent));
}

void free_communicator(MPI_Comm& comm) {
  communicator& ending = communicator_of(comm);
  if (communicators.find(comm) == nullptr) refuse(MPI_ERR_COMM, "comm is predefined");
  ending.attributes.clear(comm);
  if (parent_communicator == comm) parent_communicator = MPI_COMM_NULL;
  communicators.remove(std::exchange(comm, MPI_COMM_NULL));
}

group group_of(MPI_Comm comm) {
  const communicator* const found = find_communicator(comm);
  if (found == nullptr || found->sides)
    throw error(errc::invalid_argument, "the handle is no intracommunicator");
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

int MPI_Comm_group(MPI_Comm comm, MPI_Group* group) {
  return guarded(__func__, comm, [&] {
    const communicator& owner = communicator_of(comm);
    at(group, "group") =
        make_group(experimental::processes_of(owner.members), owner.peers.session_buffer);
  });
}

int MPI_Comm_compare(MPI_Comm comm1, MPI_Comm comm2, int* result) {
  return guarded(__func__, comm1, [&] {
    const communicator& one = communicator_of(comm1);
    const communicator& other = communicator_of(comm2);
    // The results rise with the difference. The peers of an intracommunicator are its members.
    const int likeness = std::max(
        compare(experimental::processes_of(one.members), experimental::processes_of(other.members)),
        compare(remote_processes(one), remote_processes(other)));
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
    at(newcomm, "newcomm") = MPI_COMM_NULL;
    const group& all = parent.sides ? parent.sides->all : parent.members;
    *newcomm = split(parent, colour_by_resource(all, split_type, info), key);
  });
}

int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    const communicator& parent = communicator_of(comm);
    const std::vector<int> ranks = ranks_within(parent, group);
    const int place = own_rank_in(group_named(group).all);
    const int colour = place == MPI_UNDEFINED ? MPI_UNDEFINED : parent.sides ? 0 : ranks.front();
    at(newcomm, "newcomm") = split(parent, colour, place);
  });
}

int MPI_Comm_create_from_group(MPI_Group group, const char* stringtag, MPI_Info info,
                               MPI_Errhandler errhandler, MPI_Comm* newcomm) {
  return guarded(__func__, unmade_communicator{errhandler}, [&] {
    const process_group& wanted = group_named(group);
    const heritage from{communicator_handler(errhandler), wanted.session_buffer};
    hints_in(info);
    at(newcomm, "newcomm") = MPI_COMM_NULL;
    if (own_rank_in(wanted.all) == MPI_UNDEFINED) return;
    *newcomm = make_communicator(group_from(wanted.all, &at(stringtag, "stringtag")), from);
  });
}

int MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* newcomm) {
  return guarded(__func__, comm, [&] {
    const communicator& parent = intracommunicator_of(comm);
    const std::vector<int> ranks = ranks_within(parent, group);
    const parley::tag label{not_negative(tag, "tag", MPI_ERR_TAG)};
    at(newcomm, "newcomm") = MPI_COMM_NULL;
    if (std::ranges::count(ranks, parent.members.rank()) == 0) return;
    *newcomm = make_communicator(parent.members.subgroup(ranks, label).get(), heritage_of(parent));
  });
}

int MPI_Comm_free(MPI_Comm* comm) {
  if (is_forked_child) return MPI_ERR_OTHER;  // without the handler, for destructors' sake
  return guarded(__func__, comm != nullptr ? *comm : MPI_COMM_NULL,
                 [&] { free_communicator(at(comm, "comm")); });
}

int MPI_Get_hw_resource_info(MPI_Info* hw_info) {
  return guarded(__func__, [&] { at(hw_info, "hw_info") = make_info({{host_resource, "true"}}); });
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
