#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "parley/component/bytes.hpp"
#include "parley/component/component.hpp"
#include "parley/detail/window_core.hpp"

// The `memory` framework: the kinds of memory that a rank's buffers may lie in. Each lane has its
// own instance, and calls it with the lane held. Unless it is `noexcept`, a call throws
// `errc::device_failed` with the driver's reason.
namespace parley::detail {

class device_context;

/// What one call of the program's allocator gave.
struct device_allocation {
  device_context* context = nullptr;
  std::uintptr_t base = 0;
  std::size_t size = 0;
  std::uint64_t id = 0;  ///< No later allocation of the process has it, even at this address.
  bool is_exportable = false;
};

/// The same in all processes that use one GPU.
using device_identity = std::array<std::uint64_t, 2>;

/// Lets another process of this host map an allocation.
using export_handle = std::array<std::uint64_t, 8>;

/// A place in the order of a stream. It belongs to the context that gave it, until `has_passed`.
struct stream_mark {
  device_context* context;
  std::uint64_t stream;  ///< Marks with the same one pass in their order.
  void* event;
  bool is_borrowed = false;  ///< The event is the program's.
};

/// What has been dropped, and cannot be released because a stream waits for Parley.
struct release_backlog {
  bool is_held_back = false;
  std::size_t count = 0;
  std::size_t bytes = 0;
};

/// One of the program's contexts on a GPU, with streams of Parley's own. No work on those waits for
/// the program's or for a peer. The program may destroy the context whenever nothing is under way.
class device_context {
 public:
  /// Each has its own stream.
  enum class direction : std::uint8_t { within, to_host, from_host };

  [[nodiscard]] virtual const device_identity& identity() const noexcept = 0;

  /// Queues a copy of `bytes` from those positions on. Host memory must be pinned.
  virtual void copy(direction way, const buffer_view& to, std::size_t to_position,
                    const const_buffer_view& from, std::size_t from_position,
                    std::size_t bytes) = 0;

  /// Queues `out = left op right` behind the copies `within`, with the bits that the CPU would get.
  /// The elements are aligned.
  virtual void fold(arithmetic how, const std::byte* left, const std::byte* right, std::byte* out,
                    std::size_t bytes) = 0;

  /// Copies between one run on the device and any host memory, behind the work `within`, and waits.
  virtual void copy_now(std::byte* to, const std::byte* from, std::size_t bytes) = 0;

  /// Behind what has been queued so far.
  virtual stream_mark mark(direction way) = 0;

  /// The mark is spent once this has returned true or thrown, or after `discard`.
  virtual bool has_passed(const stream_mark& awaited) = 0;
  virtual void discard(const stream_mark& unwanted) noexcept = 0;

  // Any thread may drop what these give. The driver makes a release wait for all of the
  // program's work, so it happens later, and not while a stream waits for Parley.

  [[nodiscard]] virtual release_backlog backlog() const noexcept = 0;

  /// Memory that can be exported.
  virtual std::shared_ptr<std::byte> allocate(std::size_t bytes) = 0;

  /// Another process's allocation, which lives for as long as it is mapped.
  virtual std::shared_ptr<std::byte> map(const export_handle& theirs, std::size_t bytes) = 0;

  /// Pins `bytes` of host memory from `start` on. The result keeps `start`.
  virtual std::shared_ptr<std::byte> pin(std::shared_ptr<std::byte> start, std::size_t bytes) = 0;

  virtual export_handle export_of(const device_allocation& own) = 0;

 protected:
  ~device_context() = default;
};

/// The contexts live as long as the instance. This base serves host memory alone.
class memory : public instance {
 public:
  static constexpr std::string_view framework = "memory";

  struct location {
    bool is_known = false;  ///< Then it is pinned host memory, unless it has an allocation.
    std::optional<device_allocation> allocation = {};
  };

  /// Where the byte at that address lies.
  virtual location locate(std::uintptr_t /*address*/) { return {}; }

  /// Whether the program has not freed it.
  [[nodiscard]] virtual bool is_live(const device_allocation& /*known*/) noexcept { return false; }

  // For the program's streams and events, on the program's thread. Queuing on a stream blocks while
  // that is full, and it may be waiting for the lane. So the caller runs the results without that.

  virtual std::function<stream_mark()> mark_stream(void* /*stream*/) {
    throw error(errc::device_failed);
  }
  virtual std::function<stream_mark()> mark_event(void* /*event*/) {
    throw error(errc::device_failed);
  }

  /// See `parley::detail::block_stream`.
  virtual std::function<std::unique_ptr<attachment>()> block(void* /*stream*/) {
    throw error(errc::device_failed);
  }
};

}  // namespace parley::detail
