#include "mpi/communicators/intercommunicators.hpp"

#include <algorithm>

#include "mpi/point_to_point/transfers.hpp"
#include "mpi/processes/meeting.hpp"
#include "parley/when.hpp"

namespace parley::mpi {
namespace {

/// Between two leaders, in a communicator that has both.
class message_line final : public experimental::line {
 public:
  message_line(MPI_Comm comm, int leader, int label)
      : peers_(communicator_of(comm).peers),
        leader_(checked_rank(leader, peers_.size, "remote_leader")),
        label_{not_negative(label, "tag", MPI_ERR_TAG)} {}

  std::string exchange(const std::string& mine) override {
    future<void> sent = peers_.sending.send(peers_.first + leader_, std::string(mine), label_);
    std::string theirs = peers_.receiving.receive<std::string>(leader_, label_).get().data;
    sent.get();
    return theirs;
  }

 private:
  const peer_groups& peers_;
  int leader_;
  tag label_;
};

communicator& intercommunicator_of(MPI_Comm comm) {
  communicator& found = communicator_of(comm);
  if (!found.sides) refuse(MPI_ERR_COMM, "comm is no intercommunicator");
  return found;
}

/// Both sides, in an order on which they agree.
process_list joined_lists(process_list own, process_list other) {
  if (std::ranges::count(translated(own, other), MPI_UNDEFINED) != std::ssize(own))
    refuse(MPI_ERR_GROUP, "the two groups have a process in common");
  if (other.front() < own.front()) own.swap(other);
  own.insert(own.end(), other.begin(), other.end());
  return own;
}

}  // namespace

std::vector<group> groups_of_sides(const communicator& owner) {
  const bool is_first = owner.sides->is_own_first;
  const peer_groups& peers = owner.peers;
  return {owner.members, owner.sides->all, is_first ? peers.sending : peers.receiving,
          is_first ? peers.receiving : peers.sending};
}

void set_sides(communicator& owner, const std::vector<group>& formed, bool is_first) {
  owner.members = formed[0];
  owner.plain_peers = 0;
  owner.sides = {formed[1], is_first};
  owner.peers.sending = formed[is_first ? 2 : 3];
  owner.peers.receiving = formed[is_first ? 3 : 2];
  owner.peers.first = owner.members.size();
  owner.peers.size = formed[1].size() - owner.members.size();
}

MPI_Comm make_intercommunicator(const group& all, bool is_first, const heritage& from) {
  const int side = is_first ? 0 : 1;
  std::vector<future<group>> forming;
  forming.push_back(all.split(side));
  for (const int key : {side, side, 1 - side}) forming.push_back(all.split(0, key));
  const std::vector<group> formed = when_all(std::move(forming)).get();
  MPI_Comm made = make_communicator(formed.front(), from);
  set_sides(communicator_of(made), formed, is_first);
  return made;
}

MPI_Comm split_sides(const communicator& parent, int colour, int key) {
  const bool is_first = parent.sides->is_own_first;
  const group all = parent.sides->all.split(colour, key).get();
  if (colour == MPI_UNDEFINED) return MPI_COMM_NULL;
  const int firsts = all.allreduce(is_first ? 1 : 0, op::sum).get();
  if (firsts == 0 || firsts == all.size()) return MPI_COMM_NULL;
  return make_intercommunicator(all, is_first, heritage_of(parent));
}

process_list remote_processes(const communicator& owner) {
  process_list all = experimental::processes_of(owner.peers.receiving);
  all.resize(static_cast<std::size_t>(owner.peers.size));
  return all;
}

extern "C" {

int MPI_Comm_test_inter(MPI_Comm comm, int* flag) {
  return guarded(__func__, comm,
                 [&] { at(flag, "flag") = communicator_of(comm).sides.has_value(); });
}

int MPI_Comm_remote_size(MPI_Comm comm, int* size) {
  return guarded(__func__, comm, [&] { at(size, "size") = intercommunicator_of(comm).peers.size; });
}

int MPI_Comm_remote_group(MPI_Comm comm, MPI_Group* group) {
  return guarded(__func__, comm, [&] {
    const communicator& owner = intercommunicator_of(comm);
    at(group, "group") = make_group(remote_processes(owner), owner.peers.session_buffer);
  });
}

int MPI_Intercomm_create(MPI_Comm local_comm, int local_leader, MPI_Comm peer_comm,
                         int remote_leader, int tag, MPI_Comm* newintercomm) {
  return guarded(__func__, local_comm, [&] {
    const communicator& local = intracommunicator_of(local_comm);
    at(newintercomm, "newintercomm") = MPI_COMM_NULL;
    checked_rank(local_leader, local.members, "local_leader");
    const process_list own = experimental::processes_of(local.members);
    std::optional<message_line> leaders;
    const std::string heard = tell_from(local.members, local_leader, [&] {
      return leaders.emplace(peer_comm, remote_leader, tag)
          .exchange({reinterpret_cast<const char*>(own.data()), std::span(own).size_bytes()});
    });
    process_list other(heard.size() / sizeof(process_list::value_type));
    if (other.empty()) refuse(MPI_ERR_TAG, "the leader has received another message with that tag");
    std::memcpy(other.data(), heard.data(), std::span(other).size_bytes());

    const process_list both = joined_lists(own, other);
    const group all = are_in_this_job(both)
                          ? group_from(both, std::to_string(tag))
                          : experimental::join(local.members, leaders ? &*leaders : nullptr);
    *newintercomm = make_intercommunicator(all, both.front() == own.front(), heritage_of(local));
  });
}

int MPI_Intercomm_create_from_groups(MPI_Group local_group, int local_leader,
                                     MPI_Group remote_group, int remote_leader,
                                     const char* stringtag, MPI_Info info,
                                     MPI_Errhandler errhandler, MPI_Comm* newintercomm) {
  return guarded(__func__, unmade_communicator{errhandler}, [&] {
    const process_group& own = group_named(local_group, "local_group");
    const process_list& other = group_named(remote_group, "remote_group").all;
    const heritage from{communicator_handler(errhandler), own.session_buffer};
    hints_in(info);
    at(newintercomm, "newintercomm") = MPI_COMM_NULL;
    if (own.all.empty() || other.empty()) return;
    checked_rank(local_leader, static_cast<int>(own.all.size()), "local_leader");
    checked_rank(remote_leader, static_cast<int>(other.size()), "remote_leader");
    if (own_rank_in(own.all) == MPI_UNDEFINED)
      refuse(MPI_ERR_GROUP, "this process is not in local_group");
    const process_list both = joined_lists(own.all, other);
    *newintercomm = make_intercommunicator(group_from(both, &at(stringtag, "stringtag")),
                                           both.front() == own.all.front(), from);
  });
}

int MPI_Intercomm_merge(MPI_Comm intercomm, int high, MPI_Comm* newintracomm) {
  return guarded(__func__, intercomm, [&] {
    const communicator& parent = intercommunicator_of(intercomm);
    at(newintracomm, "newintracomm") =
        make_communicator(parent.sides->all.split(0, high != 0 ? 1 : 0).get(), heritage_of(parent));
  });
}

}  // extern "C"
}  // namespace parley::mpi
