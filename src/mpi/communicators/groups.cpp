#include "mpi/communicators/groups.hpp"

#include <algorithm>
#include <climits>
#include <unordered_map>

#include "mpi/communicators/communicator.hpp"
#include "mpi/processes/startup.hpp"

namespace parley::mpi {
namespace {

handle_table<MPI_Group, handle_kind::group, process_group> groups;

const process_list& ranks_of(MPI_Group group, const char* argument = "group") {
  return group_named(group, argument).all;
}

/// Those of `all` that are in `others`, or those that are not.
process_list filtered(const process_list& all, const process_list& others, bool keeps_common) {
  const std::vector<int> places = translated(all, others);
  process_list kept;
  for (std::size_t index = 0; index < all.size(); ++index) {
    if ((places[index] != MPI_UNDEFINED) == keeps_common) kept.push_back(all[index]);
  }
  return kept;
}

template <class Member>
Member member_at(const std::vector<Member>& all, long rank) {
  if (rank < 0 || rank >= std::ssize(all))
    refuse(MPI_ERR_RANK, "rank {} is not in a group of {}", rank, all.size());
  return all[static_cast<std::size_t>(rank)];
}

process_list picked(MPI_Group group, std::span<const int> ranks) {
  const process_list& all = ranks_of(group);
  std::vector<bool> is_picked(all.size());
  process_list chosen;
  for (const int rank : ranks) {
    chosen.push_back(member_at(all, rank));
    if (is_picked[static_cast<std::size_t>(rank)])
      refuse(MPI_ERR_RANK, "rank {} is listed twice", rank);
    is_picked[static_cast<std::size_t>(rank)] = true;
  }
  return chosen;
}

process_list picked_by_ranges(MPI_Group group, int n,
                              int (*ranges)[3]) {  // NOLINT(modernize-avoid-c-arrays)
  std::vector<int> ranks;
  for (const auto& [first, last, stride] :
       array_at(ranges, not_negative(n, "n", MPI_ERR_ARG), "ranges")) {
    if (stride == 0 || (stride > 0 ? first > last : first < last)) {
      refuse(MPI_ERR_ARG, "a stride of {} does not lead from {} to {}", stride, first, last);
    }
    for (long rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
      member_at(ranks_of(group), rank);
      ranks.push_back(static_cast<int>(rank));
    }
  }
  return picked(group, ranks);
}

process_list picked_by_list(MPI_Group group, int n, const int* ranks) {
  return picked(group, array_at(ranks, not_negative(n, "n", MPI_ERR_ARG), "ranks"));
}

template <class Make>
int making_group(const char* call, MPI_Group from, MPI_Group* newgroup, Make make) {
  return guarded(call, [&] {
    at(newgroup, "newgroup") = make_group(make(), group_named(from).session_buffer);
  });
}

}  // namespace

const process_group& group_named(MPI_Group group, const char* argument) {
  static const process_group nobody;
  const process_group* const found = group == MPI_GROUP_EMPTY ? &nobody : groups.find(group);
  if (found == nullptr) refuse_handle(MPI_ERR_GROUP, group, argument, "group");
  return *found;
}

MPI_Group make_group(process_list all, shared_buffer session_buffer) {
  return all.empty() ? MPI_GROUP_EMPTY : groups.add(std::move(all), std::move(session_buffer));
}

std::vector<int> translated(const process_list& some, const process_list& list) {
  std::unordered_map<experimental::process_id, int> places;
  for (const auto each : list) places.emplace(each, static_cast<int>(places.size()));
  std::vector<int> ranks;
  ranks.reserve(some.size());
  for (const auto each : some)
    ranks.push_back(places.try_emplace(each, MPI_UNDEFINED).first->second);
  return ranks;
}

int own_rank_in(const process_list& list) {
  const auto found = std::ranges::find(list, this_job().own());
  return found != list.end() ? static_cast<int>(found - list.begin()) : MPI_UNDEFINED;
}

bool are_in_this_job(const process_list& all) {
  const job_facts& job = this_job();
  return std::ranges::all_of(
      all, [&](auto each) { return std::cmp_less(each - job.first, job.world.size()); });
}

// The tag keeps it apart from other groups that are being made of the world's ranks.
group group_from(const process_list& all, std::string_view label) {
  if (label.size() > MPI_MAX_STRINGTAG_LEN)
    refuse(MPI_ERR_ARG, "stringtag has more than {} characters", MPI_MAX_STRINGTAG_LEN);
  if (!are_in_this_job(all)) {
    refuse(MPI_ERR_GROUP,
           "the group has processes of another job; use MPI_Comm_create_group or "
           "MPI_Intercomm_create");
  }
  std::string text(label);
  std::vector<int> ranks;
  for (const auto each : all)
    text += fmt::format(" {}", ranks.emplace_back(each - this_job().first));
  const tag hashed{static_cast<int>(std::hash<std::string>{}(text) % INT_MAX)};
  return this_job().world.subgroup(std::move(ranks), hashed).get();
}

int compare(process_list left, process_list right) {
  if (left == right) return MPI_IDENT;
  std::ranges::sort(left);
  std::ranges::sort(right);
  return left == right ? MPI_SIMILAR : MPI_UNEQUAL;
}

extern "C" {

int MPI_Group_size(MPI_Group group, int* size) {
  return guarded(__func__, [&] { at(size, "size") = static_cast<int>(ranks_of(group).size()); });
}

int MPI_Group_rank(MPI_Group group, int* rank) {
  return guarded(__func__, [&] { at(rank, "rank") = own_rank_in(ranks_of(group)); });
}

int MPI_Group_translate_ranks(MPI_Group group1, int n, const int* ranks1, MPI_Group group2,
                              int* ranks2) {
  return guarded(__func__, [&] {
    const process_list& from = ranks_of(group1, "group1");
    const std::vector<int> places = translated(from, ranks_of(group2, "group2"));
    const auto given = array_at(ranks1, not_negative(n, "n", MPI_ERR_ARG), "ranks1");
    std::ranges::transform(given, array_at(ranks2, n, "ranks2").begin(), [&](int rank) {
      return rank == MPI_PROC_NULL ? rank : member_at(places, rank);
    });
  });
}

int MPI_Group_compare(MPI_Group group1, MPI_Group group2, int* result) {
  return guarded(__func__, [&] {
    at(result, "result") = compare(ranks_of(group1, "group1"), ranks_of(group2, "group2"));
  });
}

int MPI_Group_union(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return making_group(__func__, group1, newgroup, [&] {
    process_list all = ranks_of(group1, "group1");
    const process_list more = filtered(ranks_of(group2, "group2"), all, false);
    all.insert(all.end(), more.begin(), more.end());
    return all;
  });
}

int MPI_Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return making_group(__func__, group1, newgroup, [&] {
    return filtered(ranks_of(group1, "group1"), ranks_of(group2, "group2"), true);
  });
}

int MPI_Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return making_group(__func__, group1, newgroup, [&] {
    return filtered(ranks_of(group1, "group1"), ranks_of(group2, "group2"), false);
  });
}

int MPI_Group_incl(MPI_Group group, int n, const int* ranks, MPI_Group* newgroup) {
  return making_group(__func__, group, newgroup, [&] { return picked_by_list(group, n, ranks); });
}

int MPI_Group_excl(MPI_Group group, int n, const int* ranks, MPI_Group* newgroup) {
  return making_group(__func__, group, newgroup, [&] {
    return filtered(ranks_of(group), picked_by_list(group, n, ranks), false);
  });
}

int MPI_Group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return making_group(__func__, group, newgroup,
                      [&] { return picked_by_ranges(group, n, ranges); });
}

int MPI_Group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return making_group(__func__, group, newgroup, [&] {
    return filtered(ranks_of(group), picked_by_ranges(group, n, ranges), false);
  });
}

int MPI_Group_free(MPI_Group* group) {
  return guarded(__func__, [&] {
    if (!ranks_of(at(group, "group")).empty()) groups.remove(*group);
    *group = MPI_GROUP_NULL;
  });
}

}  // extern "C"
}  // namespace parley::mpi
