#include "reactor/outcome.hpp"

#include <vector>

#include "reactor/lane.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

constexpr int deepest_completion = 32;

/// Lives on the stack of a thread's outermost `complete_in_chain`.
struct completion_chain {
  int depth = 0;
  std::vector<std::pair<operation*, errc>> postponed;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local completion_chain* this_chain = nullptr;

}  // namespace

errc code_of(const std::exception_ptr& cause) noexcept {
  try {
    std::rethrow_exception(cause);
  } catch (const error& failed) {
    return static_cast<errc>(failed.code().value());
  } catch (...) {
    return thrown;
  }
}

errc code_of(const operation& ended) noexcept {
  if (ended.exception) return code_of(ended.exception);
  return is_peer_failure(ended.failure) ? public_code(ended.failure) : ended.failure;
}

errc move_outcome(const future_base& source, operation& heir) noexcept {
  operation& ended = *source.state();
  heir.received = ended.received;
  heir.attached = std::move(ended.attached);
  heir.exception = std::move(ended.exception);
  heir.has_effect = heir.has_effect || ended.has_effect;
  source.set_loser(false);
  source.excuse_failure();
  return ended.failure;
}

void complete_in_chain(operation& ended, errc failure) noexcept {
  if (completion_chain* const outer = this_chain) {
    if (outer->depth == deepest_completion) {
      outer->postponed.emplace_back(&ended, failure);
      return;
    }
    ++outer->depth;
    ended.home->complete(ended, failure);
    --outer->depth;
    return;
  }
  completion_chain own;
  this_chain = &own;
  ended.home->complete(ended, failure);
  while (!own.postponed.empty()) {
    const auto [next, outcome] = own.postponed.back();
    own.postponed.pop_back();
    next->home->complete(*next, outcome);
  }
  this_chain = nullptr;
}

}  // namespace parley::detail
