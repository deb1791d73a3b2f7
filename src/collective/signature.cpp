#include "collective/signature.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collective/collective.hpp"

namespace parley::detail {
namespace {

template <class Byte>
void sign_list(call_signature& made, const std::vector<std::span<Byte>>& list) noexcept {
  std::uint32_t hash = 2166136261;  // FNV-1a
  for (const std::span<Byte> part : list) {
    made.size += part.size();
    hash = (hash ^ static_cast<std::uint32_t>(part.size())) * 16777619;
  }
  made.root = static_cast<std::int32_t>(hash);
}

// An operation that is not built in has the number that MPI's standard ABI gives it.
const char* name_of_operation(unsigned identity) noexcept {
  constexpr std::array builtins{"sum", "product", "min", "max", "bit_and", "bit_or", "bit_xor"};
  if (const unsigned which = (identity >> 8U) - 1; which < builtins.size()) return builtins[which];
  switch (identity) {
    case 0x21: return "sum";
    case 0x24: return "product";
    case 0x30: return "logical_and";
    case 0x31: return "logical_or";
    case 0x32: return "logical_xor";
    case 0x38: return "minloc";
    case 0x39: return "maxloc";
    default: return "an operation";
  }
}

std::string operation_in(const call_signature& called) {
  if (called.has(call_signature::is_user_code)) {
    return called.has(call_signature::commutes) ? " with a user's commutative operation"
                                                : " with a user's operation";
  }
  return called.variant != 0 ? fmt::format(" with {}", name_of_operation(called.variant)) : "";
}

std::string elements_in(const call_signature& called) {
  const bool is_users = called.has(call_signature::is_user_code);
  const unsigned size = is_users ? called.variant : called.element_size;
  if (size == 0) return {};
  constexpr std::array kinds{"unsigned integers", "signed integers", "floating-point numbers"};
  const unsigned kind = called.variant & 0xffU;
  const bool is_number = !is_users && called.variant > 0xffU && kind < kinds.size();
  return fmt::format(" ({}-byte {})", size, is_number ? kinds[kind] : "elements");
}

}  // namespace

call_signature call_signature::of(const collective_call& call) noexcept {
  const bool is_listed = call.input.is_list || call.output.is_list;
  if (!is_listed && !call.combine.is_user_code) return of_plain(call, common_size(call));

  call_signature sizes{.size = is_listed ? 0 : common_size(call), .root = call.root};
  if (is_listed && call.kind == collective_kind::allgather) sign_list(sizes, call.output.list);
  if (is_listed && call.kind == collective_kind::reduce_scatter) sign_list(sizes, call.input.list);
  call_signature made = of_plain(call, sizes.size);
  made.root = sizes.root;
  unsigned flags = is_listed ? unsigned{has_list} : 0U;
  if (call.combine.is_user_code) {
    flags |= is_user_code | (call.combine.commutes ? unsigned{commutes} : 0U);
    const bool has_elements = made.size != 0 && call.combine.identity != identity_for_any_elements;
    made.variant = static_cast<std::uint16_t>(has_elements ? call.element_size : 0);
    made.element_size = 0;
  }
  made.kind_and_flags = of_kind(call.kind, flags).kind_and_flags;
  return made;
}

std::string to_text(const call_signature& called) {
  const collective_kind kind = called.kind();
  if (called.has(call_signature::is_checked)) return "a collective other than quiesce";
  if (kind == collective_kind::split) {
    constexpr std::array names{"split", "duplicate", "duplicate with a lane of its own"};
    return names[std::min<std::size_t>(called.variant, names.size() - 1)];
  }
  if (kind == collective_kind::window) return "the constructor of a window";
  std::string text = name_of(kind);
  if (kind == collective_kind::barrier || kind > collective_kind::reduce_scatter) return text;

  text += operation_in(called);
  const bool is_listed = called.has(call_signature::has_list);
  if (called.size == call_signature::any_size) {
    text += " of an encoded value";
  } else if (!is_listed) {
    text += fmt::format(" of {} bytes", called.size);
  } else if (kind == collective_kind::allgather || kind == collective_kind::reduce_scatter) {
    text += fmt::format(" of a list of parts with {} bytes in all", called.size);
  } else {
    text += " of a list of parts";
  }
  text += elements_in(called);
  if (kind == collective_kind::broadcast || kind == collective_kind::scatter) {
    text += fmt::format(" from root {}", called.root);
  } else if (kind == collective_kind::reduce || kind == collective_kind::gather) {
    text += fmt::format(" to root {}", called.root);
  }
  return text;
}

}  // namespace parley::detail
