#pragma once

#include <toml++/toml.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "config/parameter_catalogue.hpp"

namespace parley::tool::sweeps {

/// A key, as it is meant, and its value.
struct entry {
  std::string key;
  const toml::node* value;
};
using entries = std::map<std::string, entry>;

/// Reads the keys and values of a sweep's file, as people spell them. Throws `failure` with the
/// line.
class plan_entries {
 public:
  explicit plan_entries(std::string path);

  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  [[nodiscard]] const std::set<std::string>& warnings() const noexcept { return warnings_; }

  /// Throws `toml::parse_error`.
  toml::table parse();

  [[nodiscard]] std::string origin_of(const entry& given) const;
  [[noreturn]] void refuse(const entry& given, const std::string& why,
                           std::string remedy = {}) const;

  [[nodiscard]] entries entries_of(const toml::table& table,
                                   const std::vector<std::string_view>& known) const;

  /// A single value is a list of one.
  [[nodiscard]] std::vector<entry> items_of(const entry& given) const;
  [[nodiscard]] std::string text_of(const entry& given) const;

  /// A list within an axis is one value, as in `transport = [["shm", "tcp"], "tcp"]`.
  [[nodiscard]] std::string setting_in(const entry& given) const;

  /// Later sources win, and within one the later line does, with a warning.
  [[nodiscard]] entries table_in(const std::vector<entries>& sources, const std::string& key);

  /// A parameter wins over its own variable.
  void warn_of_overridden(const entries& environment, const entries& parameters);

 private:
  void collect(std::vector<entry>& found, const entry& table, const std::string& prefix = {}) const;
  [[nodiscard]] std::string parameter_meant_by(const std::string& spelling) const;
  void warn_of_loss(const entry& lost, const entry& kept);

  std::string path_;
  detail::parameter_catalogue parameters_;
  bool has_renamed_lists_ = false;
  std::set<std::string> warnings_;
};

}  // namespace parley::tool::sweeps
