#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "parley/detail/function_core.hpp"

namespace parley::detail::calls {

class exchange;

/// One name in one group. It outlasts the functions that are registered under it, so that work
/// which is queued for one can find that it has gone.
struct slot {
  slot(exchange& parent, std::string text, std::uint16_t index)
      : owner(parent), name(std::move(text)), number(index) {}

  exchange& owner;
  const std::string name;
  const std::uint16_t number;

  // The lane guards these. The first two do not change while a `function_core` has the slot.
  std::shared_ptr<function_body> body;
  placement where;
  bool has_lost_posts = false;

  /// Odd while a function is registered, and never the same twice. Written with the lane held.
  std::atomic<std::uint32_t> generation{0};
  std::atomic<int> threads_inside{0};
};

/// A function as it was when some work was queued for it.
struct binding {
  explicit binding(slot& registered) noexcept
      : function(&registered),
        body(registered.body.get()),
        generation(registered.generation.load(std::memory_order_relaxed)) {}

  /// Runs it, without the lane, or refuses the work if it has been destroyed since.
  void invoke(invocation& given) const noexcept;

  slot* function;
  function_body* body;
  std::uint32_t generation;
};

/// Ends the registration, without the lane.
void unregister(slot& function) noexcept;

}  // namespace parley::detail::calls
