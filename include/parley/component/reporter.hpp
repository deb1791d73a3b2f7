#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

#include "parley/component/control.hpp"

namespace parley::detail {

namespace verbosity {
inline constexpr int silent = -1;
inline constexpr int normal = 0;
inline constexpr int selection = 10;
inline constexpr int connections = 40;
inline constexpr int debugging = 80;
}  // namespace verbosity

/// One component's line to the logger and the membership actor; see `control`. It never blocks.
class reporter {
 public:
  reporter(control& plane, std::string origin, int level)
      : control_(&plane), origin_(std::move(origin)), level_(level) {}

  /// `framework/component`.
  [[nodiscard]] const std::string& origin() const noexcept { return origin_; }
  [[nodiscard]] bool shows(int level) const noexcept { return level <= level_; }

  template <class... Arguments>
  void log(int level, fmt::format_string<Arguments...> format, Arguments&&... arguments) const {
    if (!shows(level)) return;
    control_->log(origin_, level, fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  void report(finding found) const { control_->report(origin_, std::move(found)); }
  void used(int peer) const { control_->used(origin_, peer); }
  void lost(int peer, finding cause) const { control_->lost(origin_, peer, std::move(cause)); }
  void unanswered(int peer, finding cause) const {
    control_->unanswered(origin_, peer, std::move(cause));
  }

 private:
  control* control_;
  std::string origin_;
  int level_;
};

}  // namespace parley::detail
