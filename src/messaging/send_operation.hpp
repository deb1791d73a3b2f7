#pragma once

#include <memory>

#include "parley/detail/operation.hpp"
#include "parley/layout.hpp"

namespace parley::detail {

/// A send that could not leave at once. It borrows the bytes, and keeps their layout.
class send_operation : public operation {
 public:
  send_operation(lane& owner, const const_buffer_view& given, std::size_t sent = 0)
      : operation(&owner), data(given), position(sent), shape_(given.keep_shape()) {}

  const_buffer_view data;
  std::size_t position;  ///< How much has left.

 private:
  std::shared_ptr<const layout> shape_;
};

}  // namespace parley::detail
