#include "mpi/environment/devices.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>

#include "mpi/environment/errors.hpp"

namespace parley::mpi {
namespace {

using attributes_function = int (*)(unsigned count, const int* wanted, void** values,
                                    std::uintptr_t address);

constinit void* const no_driver = nullptr;
constinit void* const some_driver = &driver_sign;

constinit std::atomic<attributes_function> pointer_attributes{nullptr};
constinit std::atomic<unsigned long long> loads_seen{0};
bool serves_cuda = false;

/// How many libraries the process has ever loaded.
unsigned long long count_loads() noexcept {
  unsigned long long loads = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t /*size*/, void* found) {
        *static_cast<unsigned long long*>(found) = first->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

attributes_function find_driver() noexcept {
  const unsigned long long loads = count_loads();
  // Acquires what an earlier look has found.
  if (loads != loads_seen.load(std::memory_order_acquire)) {
    if (void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
      pointer_attributes =
          reinterpret_cast<attributes_function>(::dlsym(driver, "cuPointerGetAttributes"));
      driver_sign = &some_driver;
    }
    loads_seen.store(loads, std::memory_order_release);
  }
  return pointer_attributes;
}

const verdict::candidate* own_cuda_candidate(const verdict& agreed, int rank) {
  for (const verdict::framework& each : agreed.frameworks) {
    for (const verdict::candidate& one : each.candidates) {
      if (each.name == "memory" && one.component == "cuda" &&
          std::ranges::binary_search(one.ranks, rank)) {
        return &one;
      }
    }
  }
  return nullptr;
}

}  // namespace

constinit std::atomic<void* const*> driver_sign{&no_driver};

bool is_device_address(const void* address) noexcept {
  attributes_function ask = pointer_attributes.load(std::memory_order_relaxed);
  if (ask == nullptr) ask = find_driver();
  constexpr int memory_type = 2;
  constexpr int is_managed = 8;
  constexpr unsigned device_type = 2;
  constexpr std::array wanted{memory_type, is_managed};
  std::array<unsigned, 2> found{};
  std::array<void*, 2> places{found.data(), &found[1]};
  // It fails for as long as the program has not started CUDA.
  return ask != nullptr &&
         ask(2, wanted.data(), places.data(), reinterpret_cast<std::uintptr_t>(address)) == 0 &&
         (found[0] == device_type || found[1] != 0);
}

// The loader appends each library to a list. So the link behind the last one is the sign.
void watch_for_driver() {
  const parley::runtime& running = *experimental::current_runtime();
  const verdict agreed = running.verdict();
  const verdict::candidate* const cuda = own_cuda_candidate(agreed, running.world().rank());
  serves_cuda = cuda != nullptr && cuda->outcome == verdict::outcome::chosen;
  if (cuda == nullptr || cuda->code == "cuda.no_driver") return;

  std::string name;
  ::dl_iterate_phdr(
      [](dl_phdr_info* each, std::size_t /*size*/, void* latest) {
        *static_cast<std::string*>(latest) = each->dlpi_name;
        return 0;
      },
      &name);
  void* const kept = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);  // for good
  link_map* last = nullptr;
  driver_sign = kept != nullptr && ::dlinfo(kept, RTLD_DI_LINKMAP, &last) == 0
                    ? reinterpret_cast<void* const*>(&last->l_next)
                    : &some_driver;
  find_driver();
}

const char* memory_kinds() {
  return serves_cuda ? "mpi,system,cuda,cuda:device,cuda:host,cuda:managed" : "mpi,system";
}

extern "C" int MPIX_Query_cuda_support() { return serves_cuda ? 1 : 0; }

}  // namespace parley::mpi
