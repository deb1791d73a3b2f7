#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "parley/detail/function_core.hpp"
#include "reactor/alarms.hpp"
#include "rpc/succession.hpp"

namespace parley::detail::rpc {

class endpoint;

/// One name in one group. It outlasts the functions that are registered under it, so that work
/// which is queued for one can find that it has gone.
struct slot {
  slot(endpoint& parent, std::string text, std::uint16_t index)
      : owner(parent), name(std::move(text)), number(index) {}

  endpoint& owner;
  const std::string name;
  const std::uint16_t number;

  [[nodiscard]] bool is_registered() const noexcept {
    return generation.load(std::memory_order_relaxed) % 2 == 1;
  }

  /// The one copy of that text, which lasts as long as the slot. Lane held.
  const std::string* intern(std::string text) {
    return &*signatures_.insert(std::move(text)).first;
  }

  // The lane guards these. The first five do not change while a `function_core` has the slot, or a
  // thread is inside its function.
  std::shared_ptr<function_body> body;
  placement where;
  const std::string* signature = nullptr;
  std::size_t stride = 0;
  registration_history history;

  /// The thread that has registered it, until that is done with putting it in place.
  const void* registrar = nullptr;
  clock::time_point registered_at;
  bool spans_rounds = false;    ///< It is known to serve the senders' later registrations too.
  bool was_unwound = false;     ///< An exception has destroyed the last one.
  bool is_dispensable = false;  ///< With no function, a call fails at once and a post is dropped.
  int queued = 0;               ///< The deliveries that were submitted to this registration,
  int overdue = 0;              ///< and those of earlier ones, which newer ones must not pass.

  /// Odd while a function is registered, and never the same twice. Written with the lane held.
  std::atomic<std::uint32_t> generation{0};

  // Who may be inside its function. The application's threads take turns, and enter with the lane
  // held, which saves them the locked instructions.
  std::atomic<bool> has_application_inside{false};
  std::atomic<int> threads_inside{0};

 private:
  std::set<std::string> signatures_;
};

/// A function as it was when some work was queued for it.
struct binding {
  explicit binding(slot& registered) noexcept
      : function(&registered),
        body(registered.body.get()),
        generation(registered.generation.load(std::memory_order_relaxed)) {}

  [[nodiscard]] bool is_current() const noexcept {
    return generation % 2 == 1 && generation == function->generation.load();
  }

  /// Runs it, without the lane. Returns false if it has been destroyed since.
  [[nodiscard]] bool invoke(invocation& given) const noexcept;

  /// With the lane held, for a thread of the application. If it returns true, call `run_entered`.
  [[nodiscard]] bool enter() const noexcept {
    if (!is_current()) return false;
    function->has_application_inside.store(true, std::memory_order_relaxed);
    return true;
  }

  /// Without the lane.
  void run_entered(invocation& given) const noexcept;

  slot* function;
  function_body* body;
  std::uint32_t generation;
};

/// As `title_of`, without the word `function`.
inline std::string quoted_name(const std::string& name) {
  return name.ends_with('\'') ? name : '\'' + name + '\'';
}

/// With the lane held. Throws `errc::duplicate_function`.
void register_function(slot& function, std::shared_ptr<function_body> body, placement where);

/// Ends the registration, without the lane.
void unregister(slot& function) noexcept;

}  // namespace parley::detail::rpc
