#pragma once

#include <map>

#include "device/scratch.hpp"
#include "device/staging.hpp"

namespace parley::detail {

/// Copies within this process, between buffers of any kind and layout. The lane is held.
class device_copier {
 public:
  using direction = device_context::direction;

  /// The range is null after a failure.
  using staged_callback = std::function<void(const step_outcome&, std::shared_ptr<std::byte>)>;

  device_copier(device_queue& queue, device_scratch& scratch, std::size_t staging_size)
      : queue_(queue), scratch_(scratch), staging_size_(staging_size) {}

  /// Copies all of `from` to the start of `to`, which is no smaller and does not overlap it.
  void copy(const located_buffer& to, const located_buffer& from, step_callback done);

  /// The same into host memory, and it waits. Throws.
  void read_now(writable_bytes to, const located_buffer& from);

  // The steps of a pipeline.

  [[nodiscard]] std::size_t longest_chunk() const noexcept;

  /// Throws.
  staging_pool& pool(device_context& context, direction way);

  void take_range(device_context& context, direction way, std::size_t bytes, staged_callback done);

  /// Gives a pinned range that holds those bytes of a device's buffer.
  void download(const located_buffer& from, std::size_t position, std::size_t bytes,
                const staged_callback& done);

  /// `pinned` holds the bytes, and is dropped once they are in the device's buffer.
  void upload(const located_buffer& to, std::size_t position, std::shared_ptr<std::byte> pinned,
              std::size_t bytes, step_callback done);

  void stop();
  void release() noexcept { pools_.clear(); }

 private:
  void copy_to_host(const located_buffer& to, const located_buffer& from, step_callback done);
  void copy_from_host(const located_buffer& to, const located_buffer& from, step_callback done);
  void copy_through_host(const located_buffer& to, const located_buffer& from, step_callback done);

  device_queue& queue_;
  device_scratch& scratch_;
  std::size_t staging_size_;
  std::map<std::pair<device_context*, direction>, staging_pool> pools_;
};

}  // namespace parley::detail
