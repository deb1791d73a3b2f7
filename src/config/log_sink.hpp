#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>

#include "parley/component/descriptor.hpp"
#include "parley/component/settings.hpp"
#include "parley/diagnostic.hpp"

namespace parley::detail {

/// Where this rank's diagnostics go, and in which format. Only the logger writes to it.
class log_sink {
 public:
  using sink = std::function<void(const diagnostic&)>;

  log_sink(const settings& config, sink application);

  /// Switches from standard error to `log.file`, if that is set. Throws `failure`.
  void open_file(const settings& config);

  void write(diagnostic said) const;

  /// For when the logger itself does not answer.
  static void write_to_standard_error(const diagnostic& said);

 private:
  void report_failed_write(int error) const;

  bool json_;
  sink sink_;
  descriptor file_;
  std::string file_name_;
  mutable std::atomic<bool> has_failed_{false};
};

}  // namespace parley::detail
