#include "mpi/groups.hpp"

#include <algorithm>
#include <unordered_map>

#include "mpi/communicator.hpp"

namespace parley::mpi {
namespace {

using rank_list = std::vector<int>;

handle_table<MPI_Group, handle_kind::group, rank_list> groups;

/// Those of `all` that are in `others`, or those that are not.
rank_list filtered(const rank_list& all, const rank_list& others, bool keeps_common) {
  const rank_list places = translated(all, others);
  rank_list kept;
  for (std::size_t index = 0; index < all.size(); ++index) {
    if ((places[index] != MPI_UNDEFINED) == keeps_common) kept.push_back(all[index]);
  }
  return kept;
}

int member_at(const rank_list& all, long rank) {
  if (rank < 0 || rank >= std::ssize(all))
    refuse(MPI_ERR_RANK, "rank {} is not in a group of {}", rank, all.size());
  return all[static_cast<std::size_t>(rank)];
}

rank_list picked(MPI_Group group, std::span<const int> ranks) {
  const rank_list& all = ranks_of(group);
  std::vector<bool> is_picked(all.size());
  rank_list chosen;
  for (const int rank : ranks) {
    chosen.push_back(member_at(all, rank));
    if (is_picked[static_cast<std::size_t>(rank)])
      refuse(MPI_ERR_RANK, "rank {} is listed twice", rank);
    is_picked[static_cast<std::size_t>(rank)] = true;
  }
  return chosen;
}

rank_list picked_by_ranges(MPI_Group group, int n,
                           int (*ranges)[3]) {  // NOLINT(modernize-avoid-c-arrays)
  rank_list ranks;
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

rank_list picked_by_list(MPI_Group group, int n, const int* ranks) {
  return picked(group, array_at(ranks, not_negative(n, "n", MPI_ERR_ARG), "ranks"));
}

template <class Make>
int making_group(const char* call, MPI_Group* newgroup, Make make) {
  return guarded(call, [&] { at(newgroup, "newgroup") = make_group(make()); });
}

}  // namespace

const rank_list& ranks_of(MPI_Group group, const char* argument) {
  static const rank_list nobody;
  const rank_list* const found = group == MPI_GROUP_EMPTY ? &nobody : groups.find(group);
  if (found == nullptr) refuse_handle(MPI_ERR_GROUP, group, argument, "group");
  return *found;
}

MPI_Group make_group(rank_list ranks) {
  return ranks.empty() ? MPI_GROUP_EMPTY : groups.add(std::move(ranks));
}

rank_list translated(rank_list ranks, const rank_list& list) {
  std::unordered_map<int, int> places;
  for (const int each : list) places.emplace(each, static_cast<int>(places.size()));
  for (int& each : ranks) each = places.try_emplace(each, MPI_UNDEFINED).first->second;
  return ranks;
}

int compare(rank_list left, rank_list right) {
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
  return guarded(__func__, [&] {
    at(rank, "rank") =
        translated({communicator_of(MPI_COMM_WORLD).members.rank()}, ranks_of(group)).front();
  });
}

int MPI_Group_translate_ranks(MPI_Group group1, int n, const int* ranks1, MPI_Group group2,
                              int* ranks2) {
  return guarded(__func__, [&] {
    const rank_list& from = ranks_of(group1, "group1");
    const rank_list places = translated(from, ranks_of(group2, "group2"));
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
  return making_group(__func__, newgroup, [&] {
    rank_list all = ranks_of(group1, "group1");
    const rank_list more = filtered(ranks_of(group2, "group2"), all, false);
    all.insert(all.end(), more.begin(), more.end());
    return all;
  });
}

int MPI_Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return making_group(__func__, newgroup, [&] {
    return filtered(ranks_of(group1, "group1"), ranks_of(group2, "group2"), true);
  });
}

int MPI_Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group* newgroup) {
  return making_group(__func__, newgroup, [&] {
    return filtered(ranks_of(group1, "group1"), ranks_of(group2, "group2"), false);
  });
}

int MPI_Group_incl(MPI_Group group, int n, const int* ranks, MPI_Group* newgroup) {
  return making_group(__func__, newgroup, [&] { return picked_by_list(group, n, ranks); });
}

int MPI_Group_excl(MPI_Group group, int n, const int* ranks, MPI_Group* newgroup) {
  return making_group(__func__, newgroup, [&] {
    return filtered(ranks_of(group), picked_by_list(group, n, ranks), false);
  });
}

int MPI_Group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return making_group(__func__, newgroup, [&] { return picked_by_ranges(group, n, ranges); });
}

int MPI_Group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group* newgroup) {
  return making_group(__func__, newgroup, [&] {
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
