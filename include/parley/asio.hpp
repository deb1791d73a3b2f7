#pragma once

#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "parley/future.hpp"
#include "parley/placement.hpp"

namespace parley {

namespace detail {

template <class T>
struct asio_signature {
  using type = void(std::exception_ptr, T);
};

template <>
struct asio_signature<void> {
  using type = void(std::exception_ptr);
};

template <class T, class Handler>
class asio_relay final : public reaction {
 public:
  asio_relay(future<T>&& source, Handler&& handler)
      : source_(std::move(source)), handler_(std::move(handler)) {}

  static void launch(std::unique_ptr<asio_relay> self) {
    const future_base* const source = &future_access::base(self->source_);
    if (source->pending() == nullptr) return self.release()->react();
    self->start({&source, 1}, on(background), nullptr);
    static_cast<void>(self.release());
  }

 private:
  void react() noexcept override {
    // The handler may run, and its context end, before `post` has returned.
    const auto still_posting = work_;
    asio::post(still_posting.get_executor(),
               [self = std::unique_ptr<asio_relay>(this)]() mutable { complete(std::move(self)); });
  }

  // The source is ready, so the handler gets its outcome also as the runtime ends.
  void discard() noexcept override { react(); }

  static void complete(std::unique_ptr<asio_relay> self) {
    std::exception_ptr failure;
    std::conditional_t<std::is_void_v<T>, nothing, T> value{};
    try {
      if constexpr (std::is_void_v<T>) {
        self->source_.get();
      } else {
        value = self->source_.get();
      }
    } catch (...) {
      failure = std::current_exception();
    }
    if constexpr (std::is_void_v<T>) {
      std::move(self->handler_)(failure);
    } else {
      std::move(self->handler_)(failure, std::move(value));
    }
  }

  future<T> source_;
  Handler handler_;
  asio::executor_work_guard<asio::associated_executor_t<Handler>> work_{
      asio::get_associated_executor(handler_)};
};

}  // namespace detail

/// Consumes `source`, and completes `token` on its associated executor with
/// `(std::exception_ptr, T)`, as `asio::co_spawn` does. After a failure the value is `T{}`.
///
/// Transfers need no thread of the application for that. User code that `source` depends on still
/// runs only where it is placed.
template <class T, class Token>
auto async_get(future<T> source, Token&& token) {
  return asio::async_initiate<Token, typename detail::asio_signature<T>::type>(
      [](auto handler, future<T> given) {
        using relay = detail::asio_relay<T, decltype(handler)>;
        relay::launch(std::make_unique<relay>(std::move(given), std::move(handler)));
      },
      token, std::move(source));
}

}  // namespace parley
