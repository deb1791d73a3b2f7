#pragma once

#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <caf/typed_response_promise.hpp>
#include <utility>

#include "spawn.hpp"

namespace parley::detail {

/// What an actor sends itself.
template <class Interface>
using with_deferred_calls = typename Interface::template extend<takes<deferred_call>>;

/// What all of Parley's actors have in common. Each passes its messages to a state machine, for
/// which it is the `scheduler`.
template <class Interface>
class actor_base : public with_deferred_calls<Interface>::base, public scheduler {
  using base = typename with_deferred_calls<Interface>::base;

 public:
  using base::enqueue;
  enqueue_result enqueue(caf::mailbox_element_ptr message, caf_worker* unit) override {
    order_messages();
    return base::enqueue(std::move(message), unit);
  }

  [[nodiscard]] detail::clock::time_point now() final { return this->clock().now(); }

  void after(duration delay, std::function<void()> then) final {
    this->delayed_send(this, delay, deferred_call{std::move(then)});
  }

  void run_blocking(std::function<void()> work, std::function<void()> then) final {
    order_messages();
    pool_->run(std::move(work),
               [then = std::move(then), self = with_deferred_calls<Interface>{this}] {
                 caf::anon_send(self, deferred_call{then});
               });
  }

 protected:
  explicit actor_base(caf::actor_config& config, std::shared_ptr<blocking_pool> pool = nullptr)
      : base(config), pool_(std::move(pool)) {
    silence(*this);
  }

  /// Every behaviour includes this handler.
  static auto run_deferred() {
    return [](deferred_call& due) {
      order_messages();
      std::exchange(due.call, nullptr)();
    };
  }

  /// Calls `start` with a function that answers the current request. That holds the actor, so the
  /// state machine must end in `on_exit`.
  template <class Result, class Start>
  caf::typed_response_promise<Result> reply_later(Start start) {
    auto promised = this->template make_response_promise<Result>();
    start([promised](auto... result) mutable {
      order_messages();
      promised.deliver(Result{std::move(result)...});
    });
    return promised;
  }

 private:
  std::shared_ptr<blocking_pool> pool_;
};

}  // namespace parley::detail
