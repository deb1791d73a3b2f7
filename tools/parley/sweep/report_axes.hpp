#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands.hpp"
#include "config/parameter_catalogue.hpp"
#include "sweep/results.hpp"

namespace parley::tool::sweeps {

/// The axes that a report's runs have values on. Plots refer to them by their index.
class report_axes {
 public:
  report_axes();

  /// The run's value on each axis found so far, as a text or null.
  json add_run(const json& run, const std::string& sweep_name, const named_values& commands);

  /// A figure may have a size that its run did not ask for. Returns it as a text, or null.
  json add_size(const json& run, const json& figure);

  [[nodiscard]] json describe() const;

  /// Throws `failure`, with the right names, if the request has a wrong one.
  [[nodiscard]] json choice_in(const report_request& request) const;

 private:
  struct axis {
    std::string table;  ///< Of a run. Empty for the axes that Parley names.
    std::string name;
    std::string kind;  ///< `name`, `workload` or `setting`.
    bool is_size = false;
    std::vector<std::string> values = {};
    std::size_t runs = 0;  ///< How many have a value.
  };

  std::size_t axis_for(const std::string& table, const std::string& key);
  [[nodiscard]] bool varies(const axis& candidate) const;
  [[nodiscard]] std::string name_of(const axis& named) const;
  [[nodiscard]] std::size_t find(const std::string& option, const std::string& name) const;
  [[nodiscard]] json baseline_from(const std::string& given) const;

  detail::parameter_catalogue parameters_;
  std::vector<axis> axes_;
  std::size_t runs_ = 0;
};

}  // namespace parley::tool::sweeps
