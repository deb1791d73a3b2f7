#pragma once

namespace parley {

namespace detail {
class executor;
}

/// Of the tasks that wait in a pool, those of a higher priority start first.
enum class priority : unsigned char { low, normal, high };

/// Where a function, a continuation or a coroutine runs. `on` makes one, which is valid until its
/// runtime ends. The default is `on(application)`.
class placement {
 public:
  placement() = default;

  /// For Parley's own use.
  constexpr placement(detail::executor* host, priority level) noexcept
      : host_(host), level_(level) {}
  /// Likewise.
  [[nodiscard]] detail::executor* host() const noexcept { return host_; }
  /// Likewise.
  [[nodiscard]] priority level() const noexcept { return level_; }

 private:
  detail::executor* host_ = nullptr;
  priority level_ = priority::normal;
};

/// The type of `application`.
struct application_t {};

/// Stands for the application's threads, in `on`.
inline constexpr application_t application;

/// The type of `background`.
struct background_t {};

/// Stands for Parley's background thread, in `on`.
inline constexpr background_t background;

/// One at a time, on a thread of the application that is in `get`, `wait_for`,
/// `runtime::progress`, `post`, or `ready` of a future that may need it, or that waits as it drops
/// a future. `hold_functions` holds it back.
inline placement on(application_t /*unused*/) noexcept { return {}; }

/// One at a time, on a thread that Parley starts at the first use, whatever the application is
/// doing. Throws `errc::closed` if there is no runtime.
placement on(background_t /*unused*/);

}  // namespace parley
