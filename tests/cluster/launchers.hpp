#pragma once

#include <optional>
#include <string>

#include "support/hosts.hpp"

namespace parley::test {

/// Somebody else's launcher, which starts ranks on all of a cluster's hosts from the first.
class launcher {
 public:
  /// `name` is `hydra`, `hydra-port`, `mpirun`, `other-mpirun`, `srun-pmi2`, `srun-pmix` or
  /// `srun-none`. The test is skipped if it is not installed.
  launcher(const hosts& cluster, int host_count, std::string name);

  /// The ranks are dealt out in equal blocks.
  [[nodiscard]] command start(int ranks, const command& program, int spare_slots = 0) const;

  /// `parley run`, which reaches the other hosts through it; under Slurm, in an allocation of all.
  [[nodiscard]] command start_agents(const command& arguments) const;
  [[nodiscard]] process_options options() const { return options_; }

  /// For another kind of `srun`, with the same daemons.
  void become(std::string name) { name_ = std::move(name); }

 private:
  const hosts& cluster_;
  int host_count_;
  std::string name_;
  scratch_folder folder_;
  process_options options_;
  std::optional<process> daemons_;
};

}  // namespace parley::test
