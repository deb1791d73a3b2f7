#pragma once

#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "parley/component/descriptor.hpp"
#include "sweep/plan.hpp"

// What a sweep stores. docs/experiments.md describes the formats.
namespace parley::tool::sweeps {

using json = nlohmann::ordered_json;

inline constexpr int results_version = 1;

/// Users' text need not be UTF-8.
inline std::string text_of_json(const json& value, int indent = -1) {
  return value.dump(indent, ' ', false, json::error_handler_t::replace);
}

/// 64-bit FNV-1a in hexadecimal, which unlike `std::hash` is the same in every build.
std::string hash_of(std::string_view bytes);

/// What was asked of a run, as it stands in the results.
json json_of(const point& cell);

/// Each of a run's outside components, in a few words.
std::vector<std::string> components_of(const json& run);

/// The whole of a file that `store` has written. Throws `std::runtime_error` if it is none, or of a
/// later format.
json read_results(const std::string& path);

/// The files of one sweep. Each run goes to the end of a journal at once, so nothing that has been
/// measured is lost however the sweep ends. The journal goes when the results are complete.
class store {
 public:
  /// Takes in what an earlier attempt at the same plan has left, unless it `restarts`. Throws if
  /// that is of another plan, or if any of its files could not be written.
  store(const std::string& name, const plan& planned, bool restarts);

  [[nodiscard]] bool has(const planned_run& run) const;
  [[nodiscard]] const json& runs() const noexcept { return runs_; }

  /// Before the first `add`. A resumed sweep keeps the facts of its start.
  void begin(const json& facts);

  /// These throw `std::system_error` if the disk is full, and leave all earlier files whole.
  void add(json run);
  void publish() const;

  const std::string json_path;
  const std::string csv_path;

 private:
  void resume();

  std::string journal_path_;
  std::string fingerprint_;
  std::size_t planned_runs_;
  json head_;
  json runs_ = json::array();
  std::set<std::pair<std::size_t, int>> done_;
  detail::descriptor journal_;
};

}  // namespace parley::tool::sweeps
