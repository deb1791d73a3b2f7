#include "group/member_list.hpp"

#include <algorithm>
#include <map>

namespace parley::detail {

member_list::member_list(std::vector<int> job_ranks, const job& whole)
    : job_ranks_(std::move(job_ranks)) {
  std::map<int, int> host_numbers;
  for (const int job_rank : job_ranks_) {
    const auto rank = static_cast<int>(host_of_.size());
    const auto [host, is_new] = host_numbers.try_emplace(
        whole.host_of[static_cast<std::size_t>(job_rank)], static_cast<int>(leaders_.size()));
    if (is_new) leaders_.push_back(rank);
    if (whole.shares_host_with(job_rank)) neighbours_.push_back(rank);
    host_of_.push_back(host->second);
    in_job_order_.push_back(rank);
  }
  std::ranges::sort(in_job_order_, {},
                    [&](int rank) { return job_ranks_[static_cast<std::size_t>(rank)]; });
  is_sorted_by_host_ = std::ranges::is_sorted(host_of_);
}

bool member_list::contains(int job_rank) const noexcept {
  return std::ranges::binary_search(in_job_order_, job_rank, {}, [&](int rank) {
    return job_ranks_[static_cast<std::size_t>(rank)];
  });
}

int member_list::rank_of(int job_rank) const noexcept {
  const auto same = static_cast<std::size_t>(job_rank);
  if (same < job_ranks_.size() && job_ranks_[same] == job_rank) return job_rank;
  return *std::ranges::lower_bound(in_job_order_, job_rank, {}, [&](int rank) {
    return job_ranks_[static_cast<std::size_t>(rank)];
  });
}

}  // namespace parley::detail
