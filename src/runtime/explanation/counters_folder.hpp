#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/outputs.hpp"
#include "parley/component/job.hpp"
#include "parley/counters.hpp"

namespace parley::detail {

/// By its name; nothing if that is not one of a rank's counters.
std::optional<int> rank_counted_in(const std::filesystem::path& file);

/// One rank's use of `counters.folder`. The folder holds the counters of one job: the last to end.
class counters_folder {
 public:
  /// Makes the folder and checks it now, so that a long job does not find out at its end. Rank 0
  /// keeps other jobs out while this lives. Throws `failure`.
  counters_folder(const std::string& folder, int rank);

  /// Throws as `write_output` does.
  void write(const counters& counted, const job& ranks) const;

  /// Once all ranks have written, removes what is left of earlier jobs. Throws `std::system_error`.
  void remove_earlier(const job& ranks, int first_survivor) const;

 private:
  [[nodiscard]] std::filesystem::path file_of(int rank) const;

  std::filesystem::path folder_;  // absolute, since the program may change its own
  std::optional<output_lock> lock_;
};

}  // namespace parley::detail
