#pragma once

#include "bootstrap/bootstrap.hpp"

namespace parley::detail {

/// Up to this size it is quicker for every rank to get all ranks' values than to save on them.
inline constexpr int largest_small_job = 8;

/// A bootstrap that gathers through its launcher's store. The values merge on their way up a tree,
/// and every rank gets only the result.
class stored_bootstrap : public bootstrap, public launcher_store {
 public:
  using bootstrap::time_point;

  rank_table gather(const std::vector<std::string>& mine, time_point deadline) override;
  launcher_store* store() final { return this; }
  [[nodiscard]] bool has_launcher() const final { return true; }

 private:
  unsigned round_ = 0;
};

/// How a step of the start fails at its deadline.
failure ranks_are_late(std::string code);

}  // namespace parley::detail
