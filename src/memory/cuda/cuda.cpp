// Memory of NVIDIA's GPUs. The program loads the driver and makes its contexts; Parley only joins.
#include <dlfcn.h>
#include <unistd.h>

#include "config/module.hpp"
#include "memory/cuda/entry.hpp"

namespace parley::detail {
namespace {

const loadable_module cuda_library{
    {.name = "cuda", .library = "NVIDIA's driver", .package = "libcuda1"}};

const parameter<duration> stall_timeout{
    .name = "stall_timeout",
    .default_value = std::chrono::seconds{10},
    .help =
        "How long the driver may block Parley while a stream waits for it, before the job ends.",
    .minimum = std::chrono::milliseconds{100},
    .maximum = std::chrono::hours{24}};

/// Null unless the program has loaded it. It then stays.
void* loaded_cuda_driver() noexcept { return ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); }

// Loading the driver would take longer than the whole start.
answer probe_cuda(const probe_context& context) try {
  const bool has_driver = ::access("/proc/driver/nvidia", F_OK) == 0 ||
                          ::access("/dev/dxg", F_OK) == 0 || loaded_cuda_driver() != nullptr;
  if (!has_driver) return decline{.code = "cuda.no_driver", .reason = "there is no NVIDIA driver"};
  cuda_library.check_installed(context.config);
  return offer{.merit = "buffers on NVIDIA GPUs; it starts with the program's first"};
} catch (const failure& missing) {
  return decline{missing.cause.code, missing.cause.reason, missing.cause.remedy};
}

std::unique_ptr<memory> activate_cuda(const activation& given) {
  if (!given.config.components(memory::framework).allows("cuda")) {
    throw failure({.code = "selection.excluded", .reason = "the setting 'memory' leaves it out"});
  }
  void* const driver = loaded_cuda_driver();
  if (driver == nullptr) {
    throw failure({.code = "cuda.not_loaded", .reason = "the program has not started CUDA"});
  }
  return cuda_library.entry<cuda_module::entry>(given.config)
      .activate(driver, given.plane, given.config[stall_timeout]);
}

}  // namespace

extern const component<memory> memory_cuda{
    .name = "cuda", .parameters = {&stall_timeout}, .probe = probe_cuda, .activate = activate_cuda};

}  // namespace parley::detail
