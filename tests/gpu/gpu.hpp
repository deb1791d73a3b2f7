#pragma once

#include <array>
#include <cstring>
#include <functional>

#include "harness/cuda.hpp"
#include "job/job.hpp"

// The conformance suite for buffers on a GPU. It runs on whichever `libcuda.so.1` the loader finds.
namespace parley::test {

namespace driver = bench::cuda;

enum class storage { host, pinned, device, managed, pooled, virtual_memory };

inline constexpr std::array all_storage{storage::host,    storage::pinned, storage::device,
                                        storage::managed, storage::pooled, storage::virtual_memory};

/// Memory of one of those kinds. Virtual memory joins pieces of 2 MiB.
class raw_buffer {
 public:
  raw_buffer(storage kind, std::size_t bytes);
  raw_buffer(const raw_buffer&) = delete;
  raw_buffer& operator=(const raw_buffer&) = delete;
  ~raw_buffer();

 protected:
  storage kind_;
  std::size_t bytes_;
  void* start_ = nullptr;
};

template <class T>
class buffer : raw_buffer {
 public:
  buffer(storage kind, const std::vector<T>& values)
      : raw_buffer(kind, values.size() * sizeof(T)), count_(values.size()) {
    write(values);
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(start_); }
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] device_view<T> on_device() const { return {data(), count_}; }

  void write(const std::vector<T>& values) const {
    if (kind_ == storage::host) return void(std::copy(values.begin(), values.end(), data()));
    driver::copy(data(), values.data(), values.size() * sizeof(T));
  }

  [[nodiscard]] std::vector<T> read() const {
    if (kind_ == storage::host) return {data(), data() + count_};
    std::vector<T> values(count_);
    driver::copy(values.data(), data(), count_ * sizeof(T));
    return values;
  }

  /// Calls `use` with the view that suits its kind.
  template <class Use>
  auto with_view(Use use) const {
    return kind_ == storage::host ? use(std::span(data(), count_)) : use(on_device());
  }

  template <class Use>
  auto with_view(const strided_view<T>& elements, Use use) const {
    return kind_ == storage::host ? use(elements) : use(parley::on_device(elements));
  }

 private:
  std::size_t count_;
};

/// Small numbers that differ for every seed and index.
template <class T>
std::vector<T> numbers(std::uint64_t seed, std::size_t count) {
  const std::vector<std::byte> noise = pattern(seed, count);
  std::vector<T> values(count);
  for (std::size_t index = 0; index < count; ++index) {
    values[index] = static_cast<T>(std::to_integer<int>(noise[index]) - 100);
  }
  return values;
}

/// Catch2 would print both.
template <class T>
bool same_bits(const std::vector<T>& left, const std::vector<T>& right) {
  return left.size() == right.size() &&
         (left.empty() || std::memcmp(left.data(), right.data(), left.size() * sizeof(T)) == 0);
}

/// Summed over this rank's lanes.
counters::device_traffic device_counts();

/// Polls until it holds, or for seconds.
bool eventually(const std::function<bool()>& holds);

/// Whether the job's settings and GPUs let two ranks map each other's memory.
bool ranks_can_map();

}  // namespace parley::test
