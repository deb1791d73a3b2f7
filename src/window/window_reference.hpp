#pragma once

#include "window/service.hpp"
#include "window/state.hpp"

namespace parley::detail {

/// Refers to a window, which an operation that is done may outlive. Use it while the lane is open.
class window_reference {
 public:
  explicit window_reference(const window_state& open) noexcept
      : service_(open.all_windows), id_(open.id()) {}

  /// Null if it has ended.
  [[nodiscard]] window_state* get() const noexcept { return service_.find(id_); }

 private:
  const window_service& service_;
  std::uint64_t id_;
};

}  // namespace parley::detail
