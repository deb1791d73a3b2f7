#include "base/block_cache.hpp"
#include "parley/detail/operation.hpp"

namespace parley::detail {
namespace block_cache {
namespace {

// The address sanitizer can only catch a stale operation if its memory is really freed.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool keeps_blocks = false;
#elif defined(__has_feature)
constexpr bool keeps_blocks = !__has_feature(address_sanitizer);
#else
constexpr bool keeps_blocks = true;
#endif

[[gnu::tls_model("initial-exec")]] thread_local bool has_keeper = false;

struct cache_keeper {
  cache_keeper() noexcept {
    if (keeps_blocks) lists = {{{.room = 16384}, {.room = 16384}, {.room = 64}}};
  }
  ~cache_keeper() {
    for (free_list& each : lists) {
      while (each.first != nullptr) ::operator delete(std::exchange(each.first, each.first->next));
      each.room = 0;
    }
  }
};

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<free_list, 3> lists{};

[[gnu::noinline]] void* allocate_new(std::size_t size) {
  if (!std::exchange(has_keeper, true)) {
    thread_local const cache_keeper keeper;
  }
  return ::operator new(size);
}

}  // namespace block_cache

void* pooled::operator new(std::size_t size) {  // NOLINT(misc-new-delete-overloads)
  return block_cache::take(size);
}

void pooled::operator delete(void* block, std::size_t size) noexcept {
  block_cache::give_back(block, size);
}

}  // namespace parley::detail
