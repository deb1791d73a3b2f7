#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// Identifies the files from outside Parley that runs use. It reads a file again only if it has
/// changed, as a module does that is rebuilt during a sweep.
class software_inventory {
 public:
  /// The fields `components`, `launcher_file` and `program_file` of a run.
  json used_by(const point& cell, const std::string& component_path);

 private:
  json identify(const std::filesystem::path& file);
  json identify_command(const std::string& name, const point& cell);

  std::map<std::pair<std::filesystem::path, std::filesystem::file_time_type>, json> known_;
};

/// A file that differs between two runs of one point, or nothing. Earlier releases recorded none.
std::string changed_file(const json& earlier, const json& later);

/// The files that were not the same in all of these runs.
std::set<std::string> files_changed_during(const json& runs);

}  // namespace parley::tool::sweeps
