#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "parley/component/finding.hpp"

// The limits of this process, and which of them lies behind an error.
namespace parley::detail {

/// Of `RLIMIT_AS` or the like; `SIZE_MAX` if there is none.
std::size_t soft_limit(int resource) noexcept;

/// Of a thread that is started without attributes, as `std::thread`'s are.
std::size_t default_stack_size() noexcept;

/// If `found` quotes the system's words for a lack of descriptors or memory, adds the limit that
/// has been reached, with its value and the remedy. It goes by the text, since that is all that
/// UCX, PMIx and the loader give. A second call adds nothing.
finding with_limit(finding found);

/// What `caught` says, with the limit behind it if there is one, also that of a thread's start.
finding finding_of(const std::exception& caught, std::string code = {});

/// The same as one line, for the text of an exception.
std::string cause_of(const std::exception& caught);

}  // namespace parley::detail
