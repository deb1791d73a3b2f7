#include "reactor/refusals.hpp"

#include <fmt/format.h>

#include "reactor/peer_failure.hpp"

namespace parley::detail {
namespace {

operation* refuse_with(errc code, std::exception_ptr cause) {
  auto* const refused = new operation(nullptr);
  refused->failure = code;
  refused->exception = std::move(cause);
  refused->finished.store(true, std::memory_order_relaxed);
  return refused;
}

}  // namespace

operation* refuse(const error& cause) {
  return refuse_with(static_cast<errc>(cause.code().value()), std::make_exception_ptr(cause));
}

operation* refuse_for(errc code) { return refuse_with(code, nullptr); }

error error_for(errc code, const std::string& cause) {
  if (!is_peer_failure(code)) return cause.empty() ? error(code) : error(code, cause);
  const int rank = (-2 - static_cast<int>(code)) / 2;
  return code == loss_of(rank)
             ? error(errc::rank_lost, fmt::format("rank {} has died or is cut off", rank))
             : error(errc::rank_left, fmt::format("rank {} has ended its runtime", rank));
}

error no_such_rank(int rank, int size) {
  return {errc::invalid_rank,
          fmt::format("the group has ranks 0 to {}, and no rank {}", size - 1, rank)};
}

operation* refuse_rank(int rank, int size) { return refuse(no_such_rank(rank, size)); }

operation* refuse_tag(tag label) {
  return refuse({errc::invalid_tag, label == any_tag
                                        ? "a message cannot be sent with any_tag"
                                        : fmt::format("tag {} is negative", label.value)});
}

operation* refuse_closed() { return refuse(error(errc::closed)); }

}  // namespace parley::detail
