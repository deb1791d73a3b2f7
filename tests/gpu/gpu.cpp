#include "gpu/gpu.hpp"

#include <cstdlib>
#include <iostream>

namespace parley::test {
namespace {

constexpr std::size_t piece_size = std::size_t{2} << 20U;

// Before `main` makes the runtime, so that the ranks know of the stand-in.
[[maybe_unused]] const bool has_started = [] {
  try {
    driver::start();
  } catch (const std::runtime_error& missing) {
    std::cout << "skipped: there is no GPU: " << missing.what() << "\n" << std::endl;
    std::_Exit(77);
  }
  return true;
}();

void map_pieces(void*& start, std::size_t bytes) {
  constexpr std::uint64_t none = 0;
  constexpr std::array<int, 8> pinned_on_first_gpu{1, 0, 1, 0};
  constexpr std::array<int, 3> first_gpu_may_write{1, 0, 3};
  driver::call("cuMemAddressReserve", &start, bytes, none, none, none);
  for (std::size_t at = 0; at < bytes; at += piece_size) {
    std::uint64_t piece = 0;
    driver::call("cuMemCreate", &piece, piece_size, pinned_on_first_gpu.data(), none);
    driver::call("cuMemMap", static_cast<std::byte*>(start) + at, piece_size, none, piece, none);
    driver::call("cuMemRelease", piece);
  }
  driver::call("cuMemSetAccess", start, bytes, first_gpu_may_write.data(), std::size_t{1});
}

}  // namespace

raw_buffer::raw_buffer(storage kind, std::size_t bytes)
    : kind_(kind), bytes_(std::max<std::size_t>(bytes, 1)) {
  switch (kind) {
    case storage::host: start_ = ::operator new(bytes_); break;
    case storage::pinned: driver::call("cuMemHostAlloc", &start_, bytes_, 0); break;
    case storage::device: driver::call("cuMemAlloc_v2", &start_, bytes_); break;
    case storage::managed: driver::call("cuMemAllocManaged", &start_, bytes_, 1); break;
    case storage::pooled:
      driver::call("cuMemAllocAsync", &start_, bytes_, nullptr);
      driver::call("cuStreamSynchronize", nullptr);
      break;
    case storage::virtual_memory:
      bytes_ = (bytes_ + piece_size - 1) / piece_size * piece_size;
      map_pieces(start_, bytes_);
  }
}

raw_buffer::~raw_buffer() {
  switch (kind_) {
    case storage::host: ::operator delete(start_); break;
    case storage::pinned: driver::try_call("cuMemFreeHost", start_); break;
    case storage::pooled: driver::try_call("cuMemFreeAsync", start_, nullptr); break;
    case storage::virtual_memory:
      for (std::size_t at = 0; at < bytes_; at += piece_size) {
        driver::try_call("cuMemUnmap", static_cast<std::byte*>(start_) + at, piece_size);
      }
      driver::try_call("cuMemAddressFree", start_, bytes_);
      break;
    default: driver::try_call("cuMemFree_v2", start_);
  }
}

counters::device_traffic device_counts() {
  counters::device_traffic sum;
  for (const counters::lane& each : this_runtime().counters().lanes) {
    sum.mapped.bytes += each.device.mapped.bytes;
    sum.staged.bytes += each.device.staged.bytes;
    sum.direct.bytes += each.device.direct.bytes;
    sum.mappings_opened += each.device.mappings_opened;
    sum.mappings += each.device.mappings;
  }
  return sum;
}

bool eventually(const std::function<bool()>& holds) {
  for (int tries = 0; tries < 5000 && !holds(); ++tries) after(std::chrono::milliseconds{2}).get();
  return holds();
}

bool ranks_can_map() { return std::getenv("PARLEY_TEST_NO_MAPPING") == nullptr; }

}  // namespace parley::test
