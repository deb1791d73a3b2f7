#pragma once

#include <array>
#include <memory>
#include <new>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/point_to_point/status.hpp"
#include "rules.hpp"

// The adapters between the program's arguments and Parley's. Each is a temporary in the call: it
// converts to Parley's argument, and its destructor hands the results back. A null pointer stays
// null, for Parley to refuse. What a call has not written is not written for the program either.
namespace parley::mpi::translation {

/// Parley's functions, under names that this library does not hide.
namespace native {
// NOLINTBEGIN(bugprone-macro-parentheses): it declares the name
#define NATIVE(name)                         \
  extern "C" decltype(::name) parley_##name; \
  inline constexpr auto& name = parley_##name;
// NOLINTEND(bugprone-macro-parentheses)
#include "native.inc"
#undef NATIVE
}  // namespace native

// Defines a function and its twin for profilers. mpi.h has taken the name in C++, but not in the
// object file. `parameters` is in brackets.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EXPORTED(Result, name, parameters)                                \
  Result exported_##name parameters asm(#name);                           \
  [[gnu::alias(#name)]] Result profiled_##name parameters asm("P" #name); \
  Result exported_##name parameters

#define TRANSLATED(name, parameters, arguments)                                          \
  EXPORTED(int, name, parameters) {                                                      \
    return translated(                                                                   \
        #name, [&]() __attribute__((always_inline)) { return native::name arguments; }); \
  }
// NOLINTEND(bugprone-macro-parentheses)

inline int fail(const char* call, int code, const char* cause) noexcept {
  return abi::error_code::outward(other_abis::fail(call, code, cause));
}

/// `body` returns one of Parley's codes.
template <class Body>
[[gnu::always_inline]] inline int translated(const char* call, Body body) {
  try {
    return abi::error_code::outward(body());
  } catch (const std::bad_alloc&) {
    return fail(call, MPI_ERR_NO_MEM, "there is no memory to convert its arguments");
  }
}

inline other_abis::peer_counts peers_of(abi::comm::foreign comm) noexcept {
  return other_abis::count_peers(abi::comm::inward(comm));
}

template <class Native>
constexpr Native unwritten() noexcept {
  if constexpr (std::is_pointer_v<Native>) {
    return nullptr;
  } else {
    return no_value;
  }
}

struct pinned {
  pinned() = default;
  pinned(const pinned&) = delete;
  pinned& operator=(const pinned&) = delete;
};

template <class Rule>
struct in {
  using parameter = typename Rule::foreign;
  [[gnu::always_inline]] explicit in(parameter given) noexcept : value(Rule::inward(given)) {}
  operator typename Rule::native() const noexcept { return value; }

  typename Rule::native value;
};

struct in_buffer {
  using parameter = void*;
  explicit in_buffer(void* given) noexcept : value(abi::buffer::inward(given)) {}
  operator void*() const noexcept { return const_cast<void*>(value); }

  const void* value;
};

template <class Rule, bool IsRead>
class by_address : pinned {
 public:
  using parameter = typename Rule::foreign*;
  using native_type = typename Rule::native;

  [[gnu::always_inline]] explicit by_address(parameter place) noexcept : place_(place) {
    if constexpr (IsRead) before_ = value_ = place != nullptr ? Rule::inward(*place) : value_;
  }

  [[gnu::always_inline]] ~by_address() {
    if (value_ != (IsRead ? before_ : unwritten<native_type>())) *place_ = Rule::outward(value_);
  }

  operator native_type*() noexcept { return place_ != nullptr ? &value_ : nullptr; }

 private:
  parameter place_;
  native_type before_;
  native_type value_ = unwritten<native_type>();
};

template <class Rule>
using out = by_address<Rule, false>;

template <class Rule>
using inout = by_address<Rule, true>;

/// MPI gives the address of a pointer as a `void*`.
struct out_buffer : out<abi::buffer> {
  using parameter = void*;
  explicit out_buffer(void* place) noexcept : out<abi::buffer>(static_cast<const void**>(place)) {}
};

/// Room for Parley's side of an array, which is on the stack unless it is long.
template <class Native>
class scratch_array : pinned {
 public:
  scratch_array(bool exists, MPI_Count length)
      : size(exists && length > 0 ? static_cast<std::size_t>(length) : 0),
        heap_(size > few_.size() ? new Native[size] : nullptr),
        first_(!exists ? nullptr
               : heap_ ? heap_.get()
                       : few_.data()) {}

  operator Native*() noexcept { return first_; }

 protected:
  Native* data() noexcept { return first_; }
  Native& at(std::size_t index) noexcept { return first_[index]; }

  const std::size_t size;

 private:
  std::array<Native, 128> few_;
  std::unique_ptr<Native[]> heap_;
  Native* first_;
};

template <class Rule>
struct in_array : scratch_array<typename Rule::native> {
  using parameter = const typename Rule::foreign*;

  in_array(parameter given, MPI_Count length)
      : scratch_array<typename Rule::native>(given != nullptr, length) {
    std::transform(given, given + this->size, this->data(),
                   [](auto each) { return Rule::inward(each); });
  }
};

template <class Rule>
struct inout_array : in_array<Rule> {
  using parameter = typename Rule::foreign*;

  inout_array(parameter given, MPI_Count length) : in_array<Rule>(given, length), place(given) {}

  ~inout_array() {
    const auto* const first = this->data();
    std::transform(first, first + this->size, place, [](auto each) { return Rule::outward(each); });
  }

  parameter place;
};

template <class Rule>
struct out_array : scratch_array<typename Rule::native> {
  using parameter = typename Rule::foreign*;
  static constexpr auto blank = unwritten<typename Rule::native>();

  out_array(parameter given, MPI_Count length)
      : scratch_array<typename Rule::native>(given != nullptr, length), place(given) {
    for (std::size_t index = 0; index < this->size; ++index) this->at(index) = blank;
  }

  ~out_array() {
    for (std::size_t index = 0; index < this->size; ++index) {
      if (this->at(index) != blank) place[index] = Rule::outward(this->at(index));
    }
  }

  parameter place;
};

// Statuses. A call writes `MPI_ERROR`, or all the rest, or both.

inline void blank_out(MPI_Status& status) noexcept {
  status.MPI_ERROR = cancelled_flag(status) = no_value;
}

[[gnu::always_inline]] inline void hand_back(const MPI_Status& from, abi::status& to) noexcept {
  if (from.MPI_ERROR != no_value) to.MPI_ERROR = abi::error_code::outward(from.MPI_ERROR);
  if (cancelled_flag(from) == no_value) return;
  to.MPI_SOURCE = abi::rank::outward(from.MPI_SOURCE);
  to.MPI_TAG = abi::tag::outward(from.MPI_TAG);
  to.set(size_in(from), cancelled_flag(from) != 0);
}

/// Without `MPI_ERROR`, which few programs have set.
inline MPI_Status status_inward(const abi::status& from) noexcept {
  MPI_Status status{abi::rank::inward(from.MPI_SOURCE), abi::tag::inward(from.MPI_TAG), no_value};
  set_size(status, from.bytes());
  cancelled_flag(status) = from.is_cancelled();
  return status;
}

class out_status : pinned {
 public:
  using parameter = abi::status*;

  explicit out_status(parameter place) noexcept : place_(place) { blank_out(value_); }
  [[gnu::always_inline]] ~out_status() {
    if (!abi::status::is_ignored(place_)) hand_back(value_, *place_);
  }

  operator MPI_Status*() noexcept {
    return abi::status::is_ignored(place_) ? MPI_STATUS_IGNORE : &value_;
  }

 protected:
  parameter place_;
  MPI_Status value_;
};

struct inout_status : out_status {
  explicit inout_status(parameter place) noexcept : out_status(place) {
    if (!abi::status::is_ignored(place)) value_ = status_inward(*place);
  }
};

struct in_status {
  using parameter = const abi::status*;

  explicit in_status(parameter given) noexcept
      : exists(!abi::status::is_ignored(given)),
        value(exists ? status_inward(*given) : MPI_Status{}) {}
  operator const MPI_Status*() const noexcept { return exists ? &value : MPI_STATUS_IGNORE; }

  bool exists;
  MPI_Status value;
};

struct in_status_with_error : in_status {
  explicit in_status_with_error(parameter given) noexcept : in_status(given) {
    if (exists) value.MPI_ERROR = abi::error_code::inward(given->MPI_ERROR);
  }
};

struct out_statuses : scratch_array<MPI_Status> {
  using parameter = abi::status*;

  out_statuses(parameter given, MPI_Count length)
      : scratch_array(!abi::status::is_ignored(given), length), place(given) {
    for (std::size_t index = 0; index < size; ++index) blank_out(at(index));
  }

  ~out_statuses() {
    for (std::size_t index = 0; index < size; ++index) hand_back(at(index), place[index]);
  }

  parameter place;
};

}  // namespace parley::mpi::translation
