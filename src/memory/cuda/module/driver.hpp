#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "memory/memory.hpp"

// The part of CUDA's driver interface that Parley uses, as of CUDA 12.0. Its handles are pointers,
// and so are a device's addresses, since a 64-bit process has one address space.
namespace parley::detail::cuda_module {

using result = int;
using handle = void*;

inline constexpr result not_ready = 600;

/// A function of the driver. Calling it throws unless it succeeds.
template <class... Parameters>
struct driver_function {
  void operator()(Parameters... arguments) const;

  const char* name;
  result (*unchecked)(Parameters...) = nullptr;
};

enum pointer_attribute : int {
  attribute_context = 1,
  attribute_memory_type = 2,
  attribute_buffer_id = 7,
  attribute_is_managed = 8,
  attribute_device = 9,
  attribute_is_exportable = 10,
};

inline constexpr unsigned device_memory_type = 2;
inline constexpr unsigned mapped_on_device = 2;  ///< A flag of `pin`.

class driver_table {
 public:
  /// Throws `failure` if the driver is too old.
  explicit driver_table(void* library);

  template <class... Parameters>
  using function = driver_function<Parameters...>;

  function<result, const char**> error_name{"cuGetErrorName"};
  function<unsigned, const int*, void**, std::uintptr_t> pointer_attributes{
      "cuPointerGetAttributes"};
  function<std::uintptr_t*, std::size_t*, std::uintptr_t> address_range{"cuMemGetAddressRange_v2"};

  function<handle*> current_context{"cuCtxGetCurrent"};
  function<handle> push_context{"cuCtxPushCurrent_v2"};
  function<handle*> pop_context{"cuCtxPopCurrent_v2"};
  function<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  function<int*> device_of_context{"cuCtxGetDevice"};
  function<int*, int*> priority_range{"cuCtxGetStreamPriorityRange"};
  function<int, unsigned*, int*> primary_state{"cuDevicePrimaryCtxGetState"};
  function<handle*, int> retain_primary{"cuDevicePrimaryCtxRetain"};
  function<int> release_primary{"cuDevicePrimaryCtxRelease_v2"};
  function<device_identity*, int> identity_of{"cuDeviceGetUuid_v2"};

  function<handle*, unsigned, int> create_stream{"cuStreamCreateWithPriority"};
  function<handle> destroy_stream{"cuStreamDestroy_v2"};
  function<handle> synchronize_stream{"cuStreamSynchronize"};
  function<handle, handle*> context_of_stream{"cuStreamGetCtx"};
  function<handle, std::uint64_t*> id_of_stream{"cuStreamGetId"};
  function<handle, int*> capture_state{"cuStreamIsCapturing"};
  function<handle, const void*, std::uint32_t, unsigned> wait_for_value{"cuStreamWaitValue32_v2"};

  function<handle*, unsigned> create_event{"cuEventCreate"};
  function<handle> destroy_event{"cuEventDestroy_v2"};
  function<handle, handle> record_event{"cuEventRecord"};
  function<handle> query_event{"cuEventQuery"};

  function<std::byte**, std::size_t> allocate{"cuMemAlloc_v2"};
  function<void*> free{"cuMemFree_v2"};
  function<std::byte**, std::size_t, handle> allocate_in_order{"cuMemAllocAsync"};
  function<void*, handle> free_in_order{"cuMemFreeAsync"};
  function<void*, std::size_t, unsigned> pin{"cuMemHostRegister_v2"};
  function<void*> unpin{"cuMemHostUnregister"};
  function<void**, void*, unsigned> device_address_of{"cuMemHostGetDevicePointer_v2"};
  function<void*, const void*, std::size_t, handle> copy{"cuMemcpyAsync"};

  function<export_handle*, std::uintptr_t> export_memory{"cuIpcGetMemHandle"};
  function<std::byte**, export_handle, unsigned> map_memory{"cuIpcOpenMemHandle_v2"};
  function<void*> unmap_memory{"cuIpcCloseMemHandle"};

  function<handle*, const void*> load_module{"cuModuleLoadData"};
  function<handle> unload_module{"cuModuleUnload"};
  function<handle*, handle, const char*> find_kernel{"cuModuleGetFunction"};
  function<handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, handle,
           void**, void**>
      launch{"cuLaunchKernel"};
};

/// Fills the one table at the first call.
void open_driver(void* library);

/// After `open_driver`, from any thread.
const driver_table& driver() noexcept;

/// Throws `errc::device_failed`.
[[noreturn]] void throw_driver_failure(const char* call, result code);

template <class... Parameters>
void driver_function<Parameters...>::operator()(Parameters... arguments) const {
  if (const result code = unchecked(arguments...); code != 0) throw_driver_failure(name, code);
}

/// The id of the allocation at that address; zero if there is none. Any address may be asked about.
std::uint64_t buffer_id_at(std::uintptr_t address) noexcept;

/// Makes a context the thread's for a scope, and leaves the program's as it was. Meanwhile the
/// thread's calls do not spoil a graph that the program is capturing.
class context_scope {
 public:
  explicit context_scope(handle context) {
    driver().push_context(context);
    driver().exchange_capture_mode.unchecked(&capture_mode_);
  }
  context_scope(const context_scope&) = delete;
  context_scope& operator=(const context_scope&) = delete;
  ~context_scope() {
    driver().exchange_capture_mode.unchecked(&capture_mode_);
    handle popped = nullptr;
    driver().pop_context.unchecked(&popped);
  }

 private:
  static constexpr int relaxed = 2;

  int capture_mode_ = relaxed;
};

}  // namespace parley::detail::cuda_module
