#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "parley/component/bytes.hpp"
#include "parley/component/parameter.hpp"
#include "platform/memory_watch.hpp"

namespace parley::detail {

/// Each transport declares its own.
inline parameter<byte_count> declare_cache_limit() {
  return {.name = "cache_limit",
          .default_value = {std::size_t{16} << 30U},
          .help = "Most memory that stays pinned between transfers; 0 turns the cache off."};
}

/// Keeps the buffers of a device's transfers registered for the next time. Any thread may call it.
class registration_cache {
 public:
  /// It may cover more than was asked for. A transfer holds it, whatever the cache does meanwhile.
  struct registration {
    std::shared_ptr<void> region;
    const std::byte* start = nullptr;
  };

  /// Registers whole pages for reading and writing, or gives null. It may call `clear`.
  using registrar = std::function<std::shared_ptr<void>(bytes_view pages)>;

  /// Otherwise it keeps only the arena's.
  static bool keeps_ordinary_memory();

  /// All caches of the process together keep at most `limit`, and half of the locked-memory limit.
  registration_cache(std::size_t limit, registrar enter);
  registration_cache(const registration_cache&) = delete;
  registration_cache& operator=(const registration_cache&) = delete;
  ~registration_cache() { clear(); }

  /// Has no region if the memory cannot be cached. Register it for the one transfer then.
  registration find_or_add(bytes_view memory);

  void clear();

  /// Drops what the program has given back. It is due at each edge of `bell`, if that is not -1.
  void drop_stale();
  [[nodiscard]] int bell() const noexcept { return watch_ ? watch_->bell() : -1; }

 private:
  struct entry {
    address_range pages;
    std::shared_ptr<void> region;
    bool is_watched;  ///< By the kernel, and not only by the arena.
    std::uint64_t last_use;
  };
  using entry_map = std::map<std::uintptr_t, entry>;  // by their starts; they may overlap

  entry* find(address_range pages);
  entry* add(bytes_view memory, address_range pages);
  void catch_up();
  void forget(address_range changed);
  entry_map::iterator erase(entry_map::iterator unwanted);

  const std::size_t limit_;
  const registrar enter_;

  std::recursive_mutex mutex_;  // guards the rest
  std::optional<memory_watch> watch_;
  entry_map entries_;
  std::size_t longest_ = 0;
  std::uint64_t uses_ = 0;
};

}  // namespace parley::detail
