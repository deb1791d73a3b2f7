#include "parley/component/user_code.hpp"

#include <fmt/core.h>

#include "parley/component/lane.hpp"

namespace parley::detail {

[[gnu::tls_model("initial-exec")]] constinit thread_local running_code this_code;

placement current_placement() noexcept { return this_code.where; }

void require_free_thread(const char* remedy) {
  if (this_code.what == nullptr) return;
  if (this_code.function == nullptr) throw error(errc::would_block, remedy);
  throw error(errc::would_block,
              fmt::format("function '{}' tried to wait; {}", *this_code.function, remedy));
}

std::string text_of(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::exception& standard) {
    return standard.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

lane& lane_for(const future_base& source) {
  if (!source.valid()) throw error(errc::no_state);
  const operation* const running = source.pending();
  return running != nullptr ? *running->home : lane::of_runtime();
}

void reaction::start(std::span<const future_base* const> sources, placement where,
                     activity* scope) {
  lane* home = nullptr;
  for (const future_base* each : sources) home = &lane_for(*each);
  if (home == nullptr) home = &lane::of_runtime();
  where_ = where;
  scope_ = scope;
  const lane::guard held(*home);
  for (const future_base* each : sources) {
    if (operation* const running = each->pending()) {
      running->follower = this;
      ++pending_;
    }
  }
  if (pending_ == 0) home->submit(*this, where_);
}

void reaction::on_complete(operation& source) noexcept {
  if (--pending_ == 0) source.home->submit(*this, where_);
}

void reaction::run() noexcept {
  this_code.scope = scope_;
  react();
}

}  // namespace parley::detail
