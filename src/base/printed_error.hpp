#pragma once

#include "parley/error.hpp"

namespace parley::detail {

/// An error that all ranks throw after one has printed its cause. If nothing catches it, the job
/// ends with no further message.
class printed_error final : public error {
 public:
  using error::error;
};

}  // namespace parley::detail
