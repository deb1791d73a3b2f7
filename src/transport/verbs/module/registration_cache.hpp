#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "platform/memory_watch.hpp"
#include "transport/verbs/module/open_port.hpp"

namespace parley::detail::verbs {

/// It may cover more than was asked for. A transfer holds it, whatever the cache does meanwhile.
using registration = std::shared_ptr<ibv_mr>;

/// Keeps the buffers of a port's transfers pinned for the next time. Any thread may call it.
class registration_cache {
 public:
  /// Otherwise it keeps only the arena's.
  static bool keeps_ordinary_memory();

  /// All caches of the process together keep at most `limit`, and half of the locked-memory limit.
  registration_cache(const open_port& port, std::size_t limit);
  registration_cache(const registration_cache&) = delete;
  registration_cache& operator=(const registration_cache&) = delete;
  ~registration_cache() { forget({0, UINTPTR_MAX}); }

  // Both give null, with `errno` set, if the memory cannot be pinned even with the cache emptied.

  /// For reads by this device and by peers, and if `is_written` for writes by this device.
  registration find_or_pin(bytes_view memory, bool is_written);

  /// Not through the cache.
  handle<ibv_mr> pin(bytes_view memory, unsigned access);

  /// Unpins what the program has given back. It is due at each edge of `bell`, if that is not -1.
  void drop_stale();
  [[nodiscard]] int bell() const noexcept { return watch_ ? watch_->bell() : -1; }

 private:
  struct entry {
    address_range pages;
    registration region;
    std::uint64_t last_use;
  };
  using entry_map = std::map<std::uintptr_t, entry>;  // by their starts; they may overlap

  registration find(address_range pages);
  registration add(bytes_view memory, address_range pages);
  void catch_up();
  void forget(address_range changed);
  entry_map::iterator erase(entry_map::iterator unwanted);

  const open_port& port_;
  const std::size_t limit_;
  const bool keeps_ordinary_ = keeps_ordinary_memory();

  std::recursive_mutex mutex_;  // guards the rest
  std::optional<memory_watch> watch_;
  entry_map entries_;
  std::size_t longest_ = 0;
  std::uint64_t uses_ = 0;
};

}  // namespace parley::detail::verbs
