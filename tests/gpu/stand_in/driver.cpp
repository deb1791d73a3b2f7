// A stand-in for CUDA's driver, with one GPU and its primary context. The CPU cannot touch that
// GPU's memory, work ends late, and freeing waits for all streams while it blocks all other calls.
//
// STAND_IN_GPUS=own gives each process its own GPU, and STAND_IN_GPUS=apart one whose memory no
// other can map.
#include <fcntl.h>

#include <atomic>
#include <cstdlib>
#include <list>
#include <shared_mutex>
#include <string>
#include <vector>

#include "kernels.hpp"
#include "stream.hpp"

namespace stand_in {
namespace {

enum result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  invalid_context = 201,
  no_peer_access = 217,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
};

struct event {
  stream* recorded_on = nullptr;
  std::uint64_t count = 0;
};

struct ipc_handle {
  std::uint64_t process;
  std::uint64_t file;
  std::uint64_t size;
  std::array<std::uint64_t, 5> unused;
};

struct device {
  stream& make_stream() {
    const std::scoped_lock lock(mutex);
    return streams.emplace_back(streams.size());
  }

  stream& stream_or_default(void* given) {
    const std::scoped_lock lock(mutex);
    return given != nullptr ? *static_cast<stream*>(given) : streams.front();
  }

  /// Blocks all who `pass_lock` meanwhile.
  void synchronize() {
    const std::scoped_lock alone(driver_lock);
    std::vector<stream*> all;
    {
      const std::scoped_lock lock(mutex);
      for (stream& each : streams) all.push_back(&each);
    }
    for (stream* each : all) each->synchronize();
  }

  void pass_lock() { const std::shared_lock passed(driver_lock); }

  std::shared_mutex driver_lock;
  address_space memory;
  std::atomic<bool> is_started = false;
  std::atomic<bool> is_active = false;
  std::atomic<result> fault = success;
  std::atomic<int> copies_until_refusal = -1;
  std::mutex mutex;
  std::list<stream> streams;
};

// Its streams' threads outlive `main`.
device& gpu = *new device;

thread_local std::array<void*, 8> contexts;
thread_local std::size_t depth = 0;

bool has_context() { return contexts.at(depth) == &gpu && gpu.is_active; }

bool has_gpus(std::string_view kind) {
  const char* const set = std::getenv("STAND_IN_GPUS");
  return set != nullptr && (set == kind || kind.empty());
}

template <class Call>
result in_context(Call call) {
  if (!has_context()) return invalid_context;
  gpu.pass_lock();
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
    return gpu.fault;
  } else {
    return call();
  }
}

result queue(void* on, const std::function<void(const address_space&)>& work) {
  return in_context([&] {
    gpu.stream_or_default(on).queue([work] {
      try {
        work(gpu.memory);
      } catch (const translator::illegal_address&) {
        gpu.fault = illegal_address;
      }
    });
  });
}

result allocate(address* made, std::size_t size, origin kind) {
  if (size == 0 || size > std::size_t{1} << 36U) return size == 0 ? invalid_value : out_of_memory;
  return in_context([&] { *made = gpu.memory.map(address_space::make_file(size), size, kind); });
}

result release(address base) {
  return in_context([&] {
    gpu.synchronize();
    return gpu.memory.remove(base) ? success : invalid_value;
  });
}

/// Only `is_pageable` addresses may be unknown.
void copy_bytes(address to, address from, std::size_t bytes, bool is_pageable) {
  translator known(gpu.memory);
  const auto at = [&](address place, std::size_t& size) {
    return is_pageable && !gpu.memory.find(place) ? reinterpret_cast<std::byte*>(place)
                                                  : known.at(place, size);
  };
  for (std::size_t size = bytes; bytes != 0; to += size, from += size, size = bytes -= size) {
    std::byte* const room = at(to, size);
    const std::byte* const source = at(from, size);
    std::memcpy(room, source, size);
  }
}

}  // namespace

extern "C" {

/// Not of CUDA: lets so many copies pass, and refuses the next.
int standInRefuseCopy(int after) {
  gpu.copies_until_refusal = after;
  return success;
}

int cuInit(unsigned /*flags*/) {
  if (!gpu.is_started.exchange(true)) gpu.make_stream();
  return success;
}

int cuGetErrorName(int /*code*/, const char** name) {
  *name = "the stand-in's error";
  return success;
}

// Contexts.

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  if (!gpu.is_started) return not_initialized;
  *context = &gpu;
  gpu.is_active = true;
  return success;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) { return success; }

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* is_active) {
  *is_active = gpu.is_active ? 1 : 0;
  return success;
}

int cuDevicePrimaryCtxReset_v2(int /*device*/) {
  gpu.synchronize();
  gpu.is_active = false;
  gpu.memory.clear();
  return success;
}

int cuCtxSetCurrent(void* context) {
  contexts.at(depth) = context;
  return success;
}

int cuCtxGetCurrent(void** context) {
  *context = contexts.at(depth);
  return gpu.is_started ? success : not_initialized;
}

int cuCtxPushCurrent_v2(void* context) {
  contexts.at(++depth) = context;
  return success;
}

int cuCtxPopCurrent_v2(void** context) {
  *context = contexts.at(depth--);
  return success;
}

int cuThreadExchangeStreamCaptureMode(int* /*mode*/) { return success; }

int cuCtxGetDevice(int* number) {
  return in_context([&] { *number = 0; });
}

int cuCtxGetStreamPriorityRange(int* lowest, int* highest) {
  return in_context([&] { *lowest = *highest = 0; });
}

int cuDeviceGetUuid_v2(std::array<std::uint64_t, 2>* identity, int /*device*/) {
  *identity = {1, has_gpus("") ? static_cast<std::uint64_t>(::getpid()) : 0};
  return success;
}

// Memory.

int cuPointerGetAttributes(unsigned count, const int* wanted, void** places, address asked) {
  if (!gpu.is_started) return not_initialized;
  gpu.pass_lock();
  const std::optional<allocation> found = gpu.memory.find(asked);
  const auto is = [&](origin kind) { return found && found->kind == kind; };
  for (unsigned index = 0; index < count; ++index) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): one of the values is a pointer.
    const auto give = [&](auto value) { std::memcpy(places[index], &value, sizeof value); };
    switch (wanted[index]) {
      case 1:
        give(found && !is(origin::pooled) && !is(origin::virtual_memory) ? &gpu : nullptr);
        break;
      case 2: give(!found ? 0 : found->is_on_host() ? 1 : 2); break;
      case 7: give(found ? found->id : 0); break;
      case 8: give(is(origin::managed) ? 1 : 0); break;
      case 9: give(0); break;
      case 10: give(is(origin::plain) ? 1 : 0); break;
      default: return invalid_value;
    }
  }
  return success;
}

int cuMemGetAddressRange_v2(address* base, std::size_t* size, address inside) {
  return in_context([&] {
    const std::optional<allocation> found = gpu.memory.find(inside);
    if (!found) return not_found;
    *base = found->base;
    *size = found->size;
    return success;
  });
}

int cuMemAlloc_v2(address* made, std::size_t size) { return allocate(made, size, origin::plain); }
int cuMemFree_v2(address base) { return release(base); }

int cuMemAllocManaged(address* made, std::size_t size, unsigned /*flags*/) {
  return allocate(made, size, origin::managed);
}

int cuMemAllocAsync(address* made, std::size_t size, void* /*on*/) {
  return allocate(made, size, origin::pooled);
}

int cuMemFreeAsync(address base, void* on) {
  return queue(on, [base](const address_space&) { gpu.memory.remove(base); });
}

int cuMemHostAlloc(address* made, std::size_t size, unsigned /*flags*/) {
  return allocate(made, size, origin::pinned);
}

int cuMemFreeHost(address base) { return release(base); }

int cuMemHostRegister_v2(void* start, std::size_t size, unsigned /*flags*/) {
  return in_context(
      [&] { return gpu.memory.add_registered(start, size) ? success : invalid_value; });
}

int cuMemHostUnregister(address base) { return release(base); }

int cuMemHostGetDevicePointer_v2(address* on_device, address on_host, unsigned /*flags*/) {
  *on_device = on_host;
  return in_context([&] { return gpu.memory.find(on_host) ? success : invalid_value; });
}

int cuMemAddressReserve(address* made, std::size_t size, std::size_t /*alignment*/,
                        address /*wish*/, std::uint64_t /*flags*/) {
  *made = address_space::reserve(size);
  return success;
}

int cuMemAddressFree(void* start, std::size_t size) { return ::munmap(start, size); }

int cuMemCreate(std::uint64_t* file, std::size_t size, const void* /*where*/,
                std::uint64_t /*flags*/) {
  *file = static_cast<std::uint64_t>(address_space::make_file(size));
  return success;
}

int cuMemRelease(std::uint64_t file) { return ::close(static_cast<int>(file)); }

int cuMemMap(address base, std::size_t size, std::size_t /*offset*/, std::uint64_t file,
             std::uint64_t /*flags*/) {
  gpu.memory.map(::dup(static_cast<int>(file)), size, origin::virtual_memory, base);
  return success;
}

int cuMemSetAccess(address /*base*/, std::size_t /*size*/, const void* /*who*/,
                   std::size_t /*count*/) {
  return success;
}

int cuMemUnmap(address base, std::size_t /*size*/) { return release(base); }

int cuIpcGetMemHandle(ipc_handle* made, address base) {
  return in_context([&] {
    const std::optional<allocation> found = gpu.memory.find(base);
    if (!found || found->kind != origin::plain) return invalid_value;
    *made = {static_cast<std::uint64_t>(::getpid()), static_cast<std::uint64_t>(found->file),
             found->size};
    return success;
  });
}

int cuIpcOpenMemHandle_v2(address* made, ipc_handle theirs, unsigned /*flags*/) {
  return in_context([&] {
    if (has_gpus("apart")) return no_peer_access;
    const std::string path =
        "/proc/" + std::to_string(theirs.process) + "/fd/" + std::to_string(theirs.file);
    const bool is_own = theirs.process == static_cast<std::uint64_t>(::getpid());
    const int file = is_own ? -1 : ::open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0) return invalid_value;
    *made = gpu.memory.map(file, theirs.size, origin::imported);
    return success;
  });
}

int cuIpcCloseMemHandle(address base) { return release(base); }

// Streams and events.

int cuStreamCreateWithPriority(stream** made, unsigned /*flags*/, int /*priority*/) {
  return in_context([&] { *made = &gpu.make_stream(); });
}

int cuStreamDestroy_v2(void* /*ended*/) {
  return in_context([] {});
}

int cuStreamSynchronize(void* awaited) {
  return in_context([&] { gpu.stream_or_default(awaited).synchronize(); });
}

int cuStreamQuery(void* asked) {
  stream& found = gpu.stream_or_default(asked);
  return found.has_passed(found.queued()) ? gpu.fault.load() : not_ready;
}

int cuStreamGetCtx(void* asked, void** context) {
  *context = &gpu;
  return asked != nullptr || has_context() ? success : invalid_context;
}

int cuStreamGetId(void* asked, std::uint64_t* id) {
  *id = gpu.stream_or_default(asked).id;
  return success;
}

int cuStreamIsCapturing(void* /*asked*/, int* state) {
  *state = 0;
  return success;
}

int cuStreamWaitValue32_v2(void* on, address word, std::uint32_t value, unsigned /*flags*/) {
  return queue(on, [=](const address_space& memory) {
    const std::atomic_ref seen(
        *reinterpret_cast<std::uint32_t*>(translator(memory).element(word, 4)));
    while (static_cast<std::int32_t>(seen.load(std::memory_order_acquire) - value) < 0) {
      std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
  });
}

int cuEventCreate(event** made, unsigned /*flags*/) {
  static auto& all = *new std::list<event>;  // a reset ends them without a call
  return in_context([&] {
    const std::scoped_lock lock(gpu.mutex);
    *made = &all.emplace_back();
  });
}

int cuEventDestroy_v2(event* /*ended*/) {
  return in_context([] {});
}

int cuEventRecord(event* marked, void* on) {
  const result outcome = queue(on, [](const address_space&) {});
  *marked = {&gpu.stream_or_default(on), gpu.stream_or_default(on).queued()};
  return outcome;
}

int cuEventQuery(const event* asked) {
  const bool has_passed =
      asked->recorded_on == nullptr || asked->recorded_on->has_passed(asked->count);
  return has_passed ? gpu.fault.load() : not_ready;
}

// Work.

int cuMemcpyAsync(address to, address from, std::size_t bytes, void* on) {
  if (gpu.copies_until_refusal >= 0 && gpu.copies_until_refusal-- == 0) return invalid_value;
  const bool is_pageable = !gpu.memory.find(to) || !gpu.memory.find(from);
  const result outcome =
      queue(on, [=](const address_space&) { copy_bytes(to, from, bytes, is_pageable); });
  return is_pageable && outcome == success ? cuStreamSynchronize(on) : outcome;
}

int cuMemsetD32Async(address to, unsigned value, std::size_t count, void* on) {
  return queue(on, [=](const address_space& memory) {
    translator known(memory);
    for (std::size_t index = 0; index < count; ++index)
      std::memcpy(known.element(to + 4 * index, 4), &value, 4);
  });
}

int cuModuleLoadData(void** made, const char* /*text*/) {
  *made = &gpu;
  return in_context([] { gpu.synchronize(); });
}

int cuModuleUnload(void* /*ended*/) {
  return in_context([] {});
}

int cuModuleGetFunction(kernel* found, void* /*in*/, const char* name) {
  *found = kernel_named(name);
  return *found != nullptr ? success : not_found;
}

int cuLaunchKernel(kernel run, unsigned blocks, unsigned /*y*/, unsigned /*z*/, unsigned threads,
                   unsigned /*thread_y*/, unsigned /*thread_z*/, unsigned /*shared*/, void* on,
                   void** arguments, void** /*extra*/) {
  return blocks * threads != 0 ? queue(on, run(arguments[0])) : invalid_value;
}

}  // extern "C"

}  // namespace stand_in
