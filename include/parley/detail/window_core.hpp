#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "parley/detail/storage.hpp"
#include "parley/group.hpp"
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
  std::uint8_t type;  ///< The element's `number_kind` times 16, plus its size.

  [[nodiscard]] constexpr number_kind kind() const noexcept {
    return static_cast<number_kind>(type / 16);
  }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return type % 16U; }
};

constexpr arithmetic arithmetic_of(builtin operation, number_kind kind, std::size_t size) noexcept {
  return {operation, static_cast<std::uint8_t>(static_cast<std::size_t>(kind) * 16 + size)};
}

template <class T, builtin Which = builtin::sum>
constexpr arithmetic arithmetic_of(builtin_operation<Which> /*unused*/ = {}) noexcept {
  return arithmetic_of(Which, number_kind_of<T>, sizeof(T));
}

enum class access_kind : std::uint8_t { put, get, combine, exchange, load, compare_and_swap };

/// One operation on one rank's part. All kinds but `put` and `get` are atomic, element by element.
struct access {
  access_kind kind;
  arithmetic how = {};  ///< An atomic's type of element, and what `combine` does with it.
  std::size_t offset;   ///< In the window's elements.
  std::size_t bytes;
  const std::byte* source = nullptr;  ///< For `compare_and_swap`, desired and then expected.
  std::byte* result = nullptr;        ///< What was there before, if that is wanted.
};

/// The operands and the result of an atomic that has to travel.
template <class T>
struct fetched final : result<T> {
  fetched(T first, T second) : operands{first, second} {}
  T take(const envelope& /*received*/) override { return previous; }

  T operands[2];  // NOLINT(modernize-avoid-c-arrays)
  T previous{};
};

enum class lock_mode : std::uint8_t { shared, exclusive };

/// A part has two locks. The inner one is for a binding's own use, inside its user's.
enum class lock_kind : std::uint8_t { outer, inner };

struct window_memory {
  std::size_t element_size;
  std::size_t count;
  bool is_allocated;
  std::byte* given = nullptr;
  bool is_dynamic = false;  ///< Then offsets are addresses, in memory that the target has attached.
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
  [[nodiscard]] std::span<std::byte> direct(int rank) const;
  [[nodiscard]] verdict::framework choice() const;

  /// Does it at once, if it is valid and the memory is mapped.
  [[nodiscard]] bool try_mapped(int rank, const access& wanted) const noexcept;

  // These return null for what has succeeded at once. An operation keeps `owned` alive.

  operation* start(int rank, const access& wanted, std::unique_ptr<attachment> owned = {}) const;
  operation* start_and_notify(int rank, const access& wanted, tag label,
                              std::unique_ptr<attachment> owned = {}) const;
  operation* receive_notification(int source, tag label) const;
  operation* flush(int rank) const;
  operation* flush() const;
  operation* fence() const;
  operation* lock(int rank, lock_mode mode, lock_kind which = {}) const;
  operation* unlock(int rank, lock_kind which = {}) const;
  operation* close();

  // For a dynamic window. They return false if it overlaps what is attached, or is not attached.

  [[nodiscard]] bool attach(std::span<std::byte> memory) const;
  [[nodiscard]] bool detach(const std::byte* start) const;

 private:
  window_state* state_ = nullptr;  // owned
};

}  // namespace parley::detail
