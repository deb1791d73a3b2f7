#include "memory/cuda/module/driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <atomic>

namespace parley::detail::cuda_module {
namespace {

// Whoever has been given an instance has seen this store.
constinit std::atomic<const driver_table*> opened_driver{nullptr};

template <class... Parameters>
void bind_function(void* library, driver_function<Parameters...>& wanted) {
  wanted.unchecked = reinterpret_cast<result (*)(Parameters...)>(::dlsym(library, wanted.name));
  if (wanted.unchecked != nullptr) return;
  throw failure({.code = "cuda.old_driver",
                 .reason = fmt::format("the driver has no {}", wanted.name),
                 .remedy = "install NVIDIA's driver 525 or a later one"});
}

}  // namespace

driver_table::driver_table(void* library) {
  const auto bind_all = [library](auto&... each) { (bind_function(library, each), ...); };
  bind_all(error_name, pointer_attributes, address_range);
  bind_all(current_context, push_context, pop_context, exchange_capture_mode, device_of_context,
           priority_range, primary_state, retain_primary, release_primary, identity_of);
  bind_all(create_stream, destroy_stream, synchronize_stream, context_of_stream, id_of_stream,
           capture_state, wait_for_value);
  bind_all(create_event, destroy_event, record_event, query_event);
  bind_all(allocate, free, allocate_in_order, free_in_order, pin, unpin, device_address_of, copy);
  bind_all(export_memory, map_memory, unmap_memory);
  bind_all(load_module, unload_module, find_kernel, launch);
}

void open_driver(void* library) {
  static const driver_table table(library);
  opened_driver.store(&table, std::memory_order_relaxed);
}

const driver_table& driver() noexcept { return *opened_driver.load(std::memory_order_relaxed); }

void throw_driver_failure(const char* call, result code) {
  const char* name = nullptr;
  driver().error_name.unchecked(code, &name);
  throw error(errc::device_failed,
              fmt::format("{} gave {}", call, name != nullptr ? name : std::to_string(code)));
}

std::uint64_t buffer_id_at(std::uintptr_t address) noexcept {
  std::uint64_t id = 0;
  const int wanted = attribute_buffer_id;
  void* place = &id;
  return driver().pointer_attributes.unchecked(1, &wanted, &place, address) == 0 ? id : 0;
}

}  // namespace parley::detail::cuda_module
