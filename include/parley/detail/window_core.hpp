#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "parley/detail/access_counts.hpp"
#include "parley/detail/storage.hpp"
#include "parley/group.hpp"
#include "parley/layout.hpp"
#include "parley/verdict.hpp"

namespace parley {
struct window_options;
}

// What `parley::window` does, without its element type.
namespace parley::detail {

template <class T>
concept atomic_element = (std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8) ||
                         std::is_same_v<T, float> || std::is_same_v<T, double>;

template <class Operation, class T>
concept atomic_operation = atomic_element<T> && Operation::template accepts<T>();

/// It travels as it is, so it has no padding.
struct arithmetic {
  builtin operation;
  std::uint8_t type;  ///< The element's `number_kind` times 16, plus its size; and `paired`.

  /// Two elements change as one, like a complex number. It needs `vector_accumulates`.
  static constexpr std::uint8_t paired = 128;

  [[nodiscard]] constexpr number_kind kind() const noexcept {
    return static_cast<number_kind>(type % paired / 16);
  }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return type % 16U; }
  [[nodiscard]] constexpr bool is_paired() const noexcept { return type >= paired; }
};

constexpr arithmetic arithmetic_of(builtin operation, number_kind kind, std::size_t size) noexcept {
  return {operation, static_cast<std::uint8_t>(static_cast<std::size_t>(kind) * 16 + size)};
}

template <class T, builtin Which = builtin::sum>
constexpr arithmetic arithmetic_of(builtin_operation<Which> /*unused*/ = {}) noexcept {
  return arithmetic_of(Which, number_kind_of<T>, sizeof(T));
}

/// One operation on one rank's part. All kinds but `put` and `get` are atomic, element by element.
struct access {
  [[nodiscard]] bool is_plain() const noexcept {
    return target_shape == nullptr && source_shape == nullptr && result_shape == nullptr;
  }
  [[nodiscard]] bool has_result() const noexcept {
    return result != nullptr || result_shape != nullptr;
  }

  [[nodiscard]] bool has_device_buffer() const noexcept {
    return source_memory == memory_kind::device || result_memory == memory_kind::device;
  }

  access_kind kind;
  arithmetic how = {};  ///< An atomic's type of element, and what `combine` does with it.
  std::size_t offset;   ///< In the window's elements.
  std::size_t bytes;
  const std::byte* source = nullptr;  ///< For `compare_and_swap`, desired and then expected.
  std::byte* result = nullptr;        ///< What was there before, if that is wanted.

  /// Where the bytes lie around `offset`, `source` and `result`; null for one run. An operation
  /// keeps them alive. An atomic's runs in the target consist of whole, aligned elements.
  const layout* target_shape = nullptr;
  const layout* source_shape = nullptr;
  const layout* result_shape = nullptr;

  memory_kind source_memory = memory_kind::host;
  memory_kind result_memory = memory_kind::host;
};

/// A plain put or get in mapped memory. A rank may copy within its own part.
inline void copy_mapped(std::byte* to, const std::byte* from, std::size_t bytes) noexcept {
#if defined(__x86_64__)
  // Stores leave a core in order, so a burst of puts would wait for its lines one after another.
  asm volatile("prefetchw (%0)" : : "r"(to));
#endif
  if (bytes == sizeof(std::uint64_t)) [[likely]] {
    std::memmove(to, from, sizeof(std::uint64_t));
    return;
  }
  const auto distance =
      reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  if (bytes >= 1024 && distance >= bytes && -distance >= bytes) {
    copy_long(to, from, bytes);
  } else if (bytes != 0) {
    std::memmove(to, from, bytes);
  }
}

/// The operands and the result of an atomic that has to travel.
template <class T>
struct fetched final : result<T> {
  fetched(T first, T second) : operands{first, second} {}
  T take(const envelope& /*received*/) override { return previous; }

  T operands[2];  // NOLINT(modernize-avoid-c-arrays)
  T previous{};
};

enum class lock_mode : std::uint8_t {
  shared,
  exclusive,
  /// Shared, and it waits only for a holder. Ranks that take several such locks in any order then
  /// cannot block each other through those who wait.
  overtaking
};

/// How far a flush takes the operations before it.
enum class completion : std::uint8_t {
  local,    ///< Their buffers are free, and their results are there.
  ordered,  ///< And they take effect before any later access or message of this rank's arrives.
  remote
};

/// A part has two locks. The inner one is for a binding's own use, inside its user's.
enum class lock_kind : std::uint8_t { outer, inner };

struct window_memory {
  std::size_t element_size;
  std::size_t count;
  bool is_allocated;
  std::byte* given = nullptr;
  bool is_dynamic = false;  ///< Then offsets are addresses, in memory that the target has attached.
  std::uint64_t note = 0;   ///< Anything that a binding wants the other ranks to know of the part.
  memory_kind kind = memory_kind::host;  ///< Of `given`.
};

class window_state;

class window_core {
 public:
  window_core() = default;
  window_core(const group& members, window_memory memory, const window_options& chosen);
  window_core(window_core&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  window_core& operator=(window_core&& other) noexcept {
    window_core taken(std::move(other));
    std::swap(state_, taken.state_);
    return *this;
  }
  ~window_core();

  /// Null once the window is closed. For the library's own layers, and for tests.
  [[nodiscard]] window_state* state() const noexcept { return state_; }

  [[nodiscard]] int rank() const;
  [[nodiscard]] std::size_t size(int rank) const;
  [[nodiscard]] std::uint64_t note(int rank) const;
  [[nodiscard]] std::span<std::byte> direct(int rank) const;

  /// The same, but empty unless operations take that way too.
  [[nodiscard]] std::span<std::byte> mapped(int rank) const;
  [[nodiscard]] verdict::framework choice() const;

  /// Does it at once, if it is valid and the memory is mapped.
  [[nodiscard]] bool try_mapped(int rank, const access& wanted) const;

  // These return null for what has succeeded at once. An operation keeps `owned` alive.

  operation* start(int rank, const access& wanted, std::unique_ptr<attachment> owned = {}) const;
  operation* start_and_notify(int rank, const access& wanted, tag label,
                              std::unique_ptr<attachment> owned = {}) const;
  operation* receive_notification(int source, tag label) const;
  operation* flush(int rank, completion wanted = completion::remote) const;
  operation* flush_all(completion wanted = completion::remote) const;
  operation* fence() const;
  operation* lock(int rank, lock_mode mode, lock_kind which = {}) const;
  operation* unlock(int rank, lock_kind which = {}) const;
  operation* close();
  static operation* refuse_sizes(std::size_t here, std::size_t there);

  // A lock in shared memory, with no operation. `release` gives back what `try_lock` has taken, and
  // does not flush. Trying again pays only if all ranks take that lock in this way.

  [[nodiscard]] bool locks_in_memory(int rank) const;
  [[nodiscard]] bool try_lock(int rank, lock_mode mode, lock_kind which = {}) const;
  void release(int rank, lock_kind which = {}) const;

  // For a dynamic window. They return false if it overlaps what is attached, or is not attached.

  [[nodiscard]] bool attach(std::span<std::byte> memory) const;
  [[nodiscard]] bool detach(const std::byte* start) const;

 private:
  window_state* state_ = nullptr;  // owned
};

}  // namespace parley::detail
