#include "reactor/traced_wait.hpp"

#include <fmt/format.h>

#include "reactor/lane.hpp"

namespace parley::detail {
namespace {

// A chain of continuations may be of any length.
constexpr int deepest_cause = 32;

auto identity_of(const wait_cause& cause) noexcept {
  return std::tuple{cause.what.data(), cause.peer, cause.tag, cause.function.data()};
}

}  // namespace

wait_cause cause_behind(const future_base& source, const lane* held, int depth,
                        std::string_view otherwise) noexcept {
  const operation* const running = source.pending();
  if (running == nullptr || running->home != held || depth >= deepest_cause) return {otherwise};
  return running->describe(depth + 1);
}

void traced_wait::renew(const operation& awaited, clock::time_point now) noexcept {
  const lane::guard held(*awaited.home);
  if (awaited.done()) return;
  const wait_cause cause = awaited.describe(0);
  if (span_ != nullptr && identity_of(cause) == identity_of(cause_)) return;
  end(now);
  cause_ = cause;
  const trace::record event{.time = duration(now.time_since_epoch()).count(),
                            .bytes = static_cast<std::uint64_t>(std::int64_t{cause.tag} + 1),
                            .peer = cause.peer,
                            .lane = static_cast<std::uint8_t>(awaited.home->number()),
                            .what = trace::kind::wait};
  if (cause.function.empty()) {
    span_ = trace::add(event, cause.what);
    return;
  }
  fmt::memory_buffer text;
  for (const std::string_view part : {cause.what, std::string_view(" of "), cause.function})
    text.append(part);
  span_ = trace::add(event, {text.data(), text.size()});
}

void traced_wait::end(clock::time_point now) noexcept {
  if (span_ != nullptr) trace::end(*std::exchange(span_, nullptr), now);
}

}  // namespace parley::detail
