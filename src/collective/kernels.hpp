#pragma once

#include "parley/detail/collective_call.hpp"

namespace parley::detail {

enum class instruction_set : std::uint8_t { baseline, avx2, avx512 };

/// The best that this CPU has. All give the same results.
instruction_set best_instruction_set() noexcept;

/// The operation must suit the type, as `builtin_operation::accepts` says.
fold_function builtin_fold(builtin which, number_kind kind, std::size_t element_size,
                           instruction_set allowed) noexcept;

}  // namespace parley::detail
