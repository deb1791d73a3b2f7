#include "core/refusals.hpp"

#include <fmt/core.h>

namespace parley::detail {

operation* refuse(const error& cause) {
  auto* const refused = new operation(nullptr);
  refused->failure = static_cast<errc>(cause.code().value());
  refused->exception = std::make_exception_ptr(cause);
  refused->finished.store(true, std::memory_order_relaxed);
  return refused;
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
