#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <stdexcept>
#include <string>

// CUDA's driver for tests and benchmarks, which build without its toolkit.
namespace parley::bench::cuda {

/// Loads it at the first call. Null if there is none.
inline void* driver() {
  static void* const loaded = ::dlopen("libcuda.so.1", RTLD_NOW);
  return loaded;
}

/// The arguments must have the sizes of the function's parameters.
template <class... Arguments>
int try_call(const char* name, Arguments... arguments) {
  void* const found = driver() != nullptr ? ::dlsym(driver(), name) : nullptr;
  if (found == nullptr) throw std::runtime_error(std::string("CUDA's driver has no ") + name);
  return reinterpret_cast<int (*)(Arguments...)>(found)(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  if (const int code = try_call(name, arguments...); code != 0) {
    throw std::runtime_error(name + (" gave " + std::to_string(code)));
  }
}

/// Makes the first GPU's primary context this thread's.
inline void start() {
  void* context = nullptr;
  call("cuInit", 0);
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxSetCurrent", context);
}

/// Between any kinds of memory, and it has ended on return.
inline void copy(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  call("cuMemcpyAsync", to, from, bytes, nullptr);
  call("cuStreamSynchronize", nullptr);
}

/// One that does not wait for the default stream.
template <class Stream = void*>
Stream make_stream() {
  Stream made = nullptr;
  call("cuStreamCreateWithPriority", &made, 1, 0);
  return made;
}

}  // namespace parley::bench::cuda
