#pragma once

#include "bootstrap/bootstrap.hpp"
#include "collective/group_allgather.hpp"
#include "parley/other_jobs.hpp"

namespace parley::detail {

/// The allgather of two groups, of which one rank each has an end of a line. It borrows its group
/// and its line, so it gathers only during `join`.
class joint_bootstrap final : public bootstrap {
 public:
  /// Collective in both. Throws `failure` or `parley::error`, as `gather` does.
  joint_bootstrap(const group& own, experimental::line* to_other);

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(processes_.size()); }
  [[nodiscard]] const std::vector<std::uint64_t>& processes() const { return processes_; }

  rank_table gather(const std::vector<std::string>& mine, time_point deadline) override;
  void leave() override {}
  void abort(int /*status*/) noexcept override {}

 private:
  /// Returns what each rank of this group gave, and what each of the other did.
  std::array<std::vector<std::string>, 2> gather_sides(std::string mine);
  std::vector<std::string> in_order(std::array<std::vector<std::string>, 2> sides) const;

  group_allgather own_;
  experimental::line* line_;
  bool goes_first_ = false;
  int rank_ = 0;
  std::vector<std::uint64_t> processes_;
};

}  // namespace parley::detail
