#pragma once

#include <cstddef>
#include <vector>

#include "parley/component/job.hpp"

namespace parley::detail {

/// Who is in a group, and on which hosts. Ranks are the group's unless they are called a job's.
/// Hosts are numbered in the order of their first ranks, which are their leaders.
class member_list {
 public:
  member_list(std::vector<int> job_ranks, const job& whole);

  [[nodiscard]] const std::vector<int>& job_ranks() const noexcept { return job_ranks_; }

  [[nodiscard]] bool contains(int job_rank) const noexcept;

  /// `job_rank` must be in the group.
  [[nodiscard]] int rank_of(int job_rank) const noexcept;

  [[nodiscard]] int host_of(int rank) const noexcept {
    return host_of_[static_cast<std::size_t>(rank)];
  }

  /// By host.
  [[nodiscard]] const std::vector<int>& leaders() const noexcept { return leaders_; }

  /// The ranks on this process's host, in rising order.
  [[nodiscard]] const std::vector<int>& neighbours() const noexcept { return neighbours_; }

  /// Whether each host's ranks follow each other.
  [[nodiscard]] bool is_sorted_by_host() const noexcept { return is_sorted_by_host_; }

 private:
  std::vector<int> job_ranks_;
  std::vector<int> in_job_order_;
  std::vector<int> host_of_;
  std::vector<int> leaders_;
  std::vector<int> neighbours_;
  bool is_sorted_by_host_;
};

}  // namespace parley::detail
