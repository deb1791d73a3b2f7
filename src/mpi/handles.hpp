#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "parley/detail/biased_mutex.hpp"

// A handle is a number, so that a wrong one can be refused without being followed. Those below 4096
// are the standard's; any other holds a kind and a slot of that kind's table.
namespace parley::mpi {

/// Whether the program asked for `MPI_THREAD_MULTIPLE`. It changes only in `MPI_Init` and
/// `MPI_Finalize`, and is true outside them, where any thread may make some calls.
inline bool has_threads = true;

/// Locks only if threads may call at once.
class thread_lock {
 public:
  explicit thread_lock(std::mutex& wanted) : held_(has_threads ? &wanted : nullptr) {
    if (held_ != nullptr) held_->lock();
  }
  thread_lock(const thread_lock&) = delete;
  thread_lock& operator=(const thread_lock&) = delete;
  ~thread_lock() {
    if (held_ != nullptr) held_->unlock();
  }

 private:
  std::mutex* held_;
};

/// The same for a table. mpi4py asks for threads, and most programs then call from only one.
struct table_lock : detail::biased_mutex::guard {
  [[gnu::always_inline]] explicit table_lock(detail::biased_mutex& wanted) noexcept
      : guard(has_threads ? &wanted : nullptr) {}
};

enum class handle_kind : std::uintptr_t {
  communicator = 1,
  group,
  datatype,
  operation,
  request,
  message,
  window,
  info,
  error_handler,
  file,
  session,
  tool,              ///< All of the tools interface, which has tables of its own.
  finished_request,  ///< Has no table.
};

template <class Handle>
std::uintptr_t bits_of(Handle handle) noexcept {
  return reinterpret_cast<std::uintptr_t>(handle);
}

template <class Handle>
Handle handle_from(handle_kind kind, std::uintptr_t slot) noexcept {
  return reinterpret_cast<Handle>(slot << 16U | static_cast<std::uintptr_t>(kind) << 12U);
}

inline std::uintptr_t slot_in(const void* handle) noexcept { return bits_of(handle) >> 16U; }

/// The objects of one kind, which never move. Finding one takes no lock: whoever has a handle has
/// got it, by the program's own synchronisation, after it was made. It frees nothing at exit.
template <class Handle, handle_kind Kind, class Object>
class handle_table {
 public:
  [[nodiscard]] Object* find(Handle handle) const noexcept {
    return find_among(used_.load(std::memory_order_relaxed), handle);
  }

  /// From now on only `find_hidden` finds the objects, and none may be added.
  void hide() noexcept { hidden_ = used_.exchange(0); }
  [[nodiscard]] Object* find_hidden(Handle handle) const noexcept {
    return find_among(hidden_, handle);
  }

  template <class... Arguments>
  [[gnu::always_inline]] Handle add(Arguments&&... arguments) {
    const std::uint32_t index = take();
    slot& place = at(index);
    new (&place.object) Object{std::forward<Arguments>(arguments)...};
    place.next_free = taken;
    return handle_from<Handle>(Kind, index);
  }

  /// The object's destructor may use the table.
  [[gnu::always_inline]] void remove(Handle handle) noexcept {
    const auto index = static_cast<std::uint32_t>(slot_in(handle));
    slot& place = at(index);
    place.next_free = none;
    place.object.~Object();
    const table_lock held(mutex_);
    place.next_free = std::exchange(first_free_, index);
  }

  /// Ends the handle, but keeps its object for `revive`.
  [[gnu::always_inline]] void set_aside(Object& object) noexcept {
    slot& place = slot_of(object);
    const table_lock held(mutex_);
    place.next_free = none;
    place.next_aside = std::exchange(first_aside_, &place);
  }

  /// Whether `revive` would call nothing.
  [[nodiscard]] bool can_revive() const noexcept { return !has_threads && first_aside_ != nullptr; }

  /// An object that was set aside, or else a new one.
  [[gnu::always_inline]] Object& revive() {
    if (const table_lock held(mutex_); first_aside_ != nullptr) [[likely]] {
      slot& place = *std::exchange(first_aside_, first_aside_->next_aside);
      place.next_free = taken;
      return place.object;
    }
    return add_default();
  }

  static Handle handle_of(Object& object) noexcept { return slot_of(object).handle; }

  void clear() noexcept {
    for (; first_aside_ != nullptr; first_aside_ = first_aside_->next_aside) {
      first_aside_->next_free = taken;
    }
    for (std::uintptr_t index = 0; index < used_; ++index) {
      if (at(index).next_free == taken) remove(handle_from<Handle>(Kind, index));
    }
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;
  static constexpr std::uint32_t taken = none - 1;
  static constexpr std::uint32_t chunk_size = 256;

  struct slot {
    slot() noexcept {}  // NOLINT(modernize-use-equals-default): the union forbids that
    ~slot() {}          // NOLINT(modernize-use-equals-default)
    union {
      Object object;
    };
    std::uint32_t next_free = none;
    slot* next_aside = nullptr;
    Handle handle = nullptr;
  };

  static slot& slot_of(Object& object) noexcept { return *reinterpret_cast<slot*>(&object); }

  [[nodiscard]] slot& at(std::uintptr_t index) const noexcept {
    return chunks_[index / chunk_size][index % chunk_size];
  }

  [[nodiscard, gnu::always_inline]] Object* find_among(std::uint32_t slots,
                                                       Handle handle) const noexcept {
    const std::uintptr_t index = slot_in(handle);
    if (handle != handle_from<Handle>(Kind, index) || index >= slots) return nullptr;
    slot& found = at(index);
    return found.next_free == taken ? &found.object : nullptr;
  }

  [[gnu::always_inline]] std::uint32_t take() {
    const table_lock held(mutex_);
    if (first_free_ == none) return take_new();
    return std::exchange(first_free_, at(first_free_).next_free);
  }

  [[gnu::noinline]] Object& add_default() { return at(slot_in(add())).object; }

  [[gnu::noinline]] std::uint32_t take_new() {
    const std::uint32_t index = used_;
    if (index == chunk_size * chunks_.size()) throw std::bad_alloc();
    if (index % chunk_size == 0) chunks_[index / chunk_size] = new slot[chunk_size];
    at(index).handle = handle_from<Handle>(Kind, index);
    return used_++;
  }

  detail::biased_mutex mutex_;
  std::uint32_t first_free_ = none;
  slot* first_aside_ = nullptr;
  std::atomic<std::uint32_t> used_ = 0;
  std::uint32_t hidden_ = 0;
  static inline std::array<slot*, 1U << 16U> chunks_{};  // static, to stay out of the binary
};

}  // namespace parley::mpi
