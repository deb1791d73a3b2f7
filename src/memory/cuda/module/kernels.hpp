#pragma once

#include <list>
#include <map>
#include <string>

#include "memory/cuda/module/driver.hpp"
#include "memory/cuda/module/kernel_arguments.hpp"

namespace parley::detail::cuda_module {

/// The source of all kernels, which the driver compiles for its GPU: `copy`, and for each type of
/// element one such as `fold_f32`.
std::string kernels_in_ptx();

/// Parley's kernels in one context, which is current in every call.
///
/// All are loaded at once, since loading waits for the program's streams, and those may later be
/// waiting for Parley.
class kernel_set {
 public:
  kernel_set();

  /// Either side has a layout.
  void copy(handle stream, const buffer_view& to, std::size_t to_position,
            const const_buffer_view& from, std::size_t from_position, std::size_t bytes);

  void fold(handle stream, arithmetic how, const std::byte* left, const std::byte* right,
            std::byte* out, std::size_t bytes);

  /// Unless the context has ended.
  void unload() noexcept;

 private:
  /// The nodes of a layout that has too many for a kernel's argument.
  struct uploaded_layout {
    std::shared_ptr<const layout> shape;
    handle stream;
    std::byte* table;
    std::size_t count;
    std::uint64_t bits;
  };

  /// Adds to `bits` those that are set in any address or length.
  copy_side describe(handle stream, const const_buffer_view& view, std::size_t position,
                     std::uint64_t& bits);
  void launch(const std::string& kernel, handle stream, std::size_t units, void* arguments);

  handle module_ = nullptr;
  std::map<std::string, handle> kernels_;
  std::list<uploaded_layout> uploaded_;  // the latest first
};

}  // namespace parley::detail::cuda_module
