#pragma once

#include <memory>

#include "mpi/datatypes/region.hpp"
#include "parley/binding.hpp"

// For what works on runs of bytes. Data that is one run on the host goes as it is, and any other
// through a copy.
namespace parley::mpi {

/// Gives the bytes for the regions of one operation, and owns the copies among them.
class staging {
 public:
  [[gnu::always_inline]] bytes_view read(const region& data) {
    return data.is_plain() ? data.run() : copy(data);
  }

  /// What is written there is in `data` when the operation has succeeded. It is not on a device.
  [[gnu::always_inline]] writable_bytes write(const region& data) {
    return data.is_plain() ? data.run() : stage(data, false, true);
  }

  /// The same, and it holds `data` at first.
  writable_bytes update(const region& data) {
    return data.is_plain() ? data.run() : stage(data, true, true);
  }

  writable_bytes copy(const region& data) { return stage(data, true, false); }

  /// As many bytes, for a result that nobody wants.
  writable_bytes scratch(const region& data) { return stage(data, false, false); }

  /// For the operation. Null if there is no copy.
  std::unique_ptr<experimental::attachment> keeper() && { return std::move(copies_); }

  /// For an operation that runs again: reads the regions anew, if that is such a keeper.
  static void refresh(experimental::attachment* keeper);

 private:
  writable_bytes stage(const region& data, bool is_read, bool is_written);

  std::unique_ptr<experimental::attachment> copies_;
};

}  // namespace parley::mpi
