#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "config/registry.hpp"
#include "parley/component/parameter.hpp"

namespace parley::detail {

/// Every parameter under its full name. It adds a list of components for each framework, and a
/// verbosity for the job, each framework and each component.
class parameter_catalogue {
 public:
  struct entry {
    std::string name;
    any_parameter declared;
  };

  explicit parameter_catalogue(const std::vector<any_component>& components);
  parameter_catalogue(const parameter_catalogue&) = delete;
  parameter_catalogue& operator=(const parameter_catalogue&) = delete;

  [[nodiscard]] const std::vector<entry>& entries() const noexcept { return entries_; }

  [[nodiscard]] const std::vector<any_component>& components() const noexcept {
    return components_;
  }

  /// Null if there is no such parameter.
  [[nodiscard]] const entry* find(std::string_view name) const;

  [[nodiscard]] bool is_framework(std::string_view name) const;

 private:
  void add(const std::string& prefix, any_parameter declared);
  void add_verbosity(const std::string& prefix, std::string_view help);
  void add_framework(std::string_view framework, const std::vector<any_component>& components);

  std::vector<any_component> components_;

  // Entries point into these, and a deque never moves its elements.
  std::deque<parameter<name_list>> lists_;
  std::deque<parameter<std::int64_t>> levels_;
  std::vector<entry> entries_;
};

}  // namespace parley::detail
