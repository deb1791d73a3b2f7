#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

// The one description of a buffer, from the public interface down to the transports. Programs use
// it through `parley::strided`; bindings and transports use it directly.
namespace parley::detail {

/// Where the bytes of one *item* lie around its origin, compiled into nested strided loops. Items
/// follow each other `extent` apart. A *run* is a stretch of bytes that follow each other both in
/// memory and in a message, and a *position* counts the bytes of a message.
///
/// It never changes, so any thread may use it.
class layout : public std::enable_shared_from_this<layout> {
 public:
  class builder;

  /// `count` times, `stride` apart from `offset` on, a body of `size` bytes.
  struct loop {
    enum class body : std::uint64_t { run, pieces, equal_pieces, loops };

    std::int64_t offset = 0;
    std::int64_t stride = 0;
    std::uint64_t count = 1;
    std::uint64_t size = 0;
    std::uint64_t end = 0;  ///< The position at which it ends within the body around it.
    body kind = body::run;
    std::uint32_t first = 0;  ///< Of its pieces or loops. Those loops come before it.
    std::uint32_t parts = 0;
  };

  /// One of the runs of a body.
  struct piece {
    std::int64_t offset;
    std::uint64_t end;  ///< As in `loop`.
  };

  /// The offsets of the lowest byte, and of that behind the highest.
  struct bounds {
    std::int64_t lower = 0;
    std::int64_t upper = 0;
  };

  /// For the `builder`. The last loop is the whole. Throws `errc::invalid_argument` on an overflow.
  layout(std::vector<loop> loops, std::vector<piece> pieces, std::int64_t extent);

  /// The bytes in one item.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::int64_t extent() const noexcept { return extent_; }

  // For another process or a device, which runs the loops itself.

  [[nodiscard]] const std::vector<loop>& loops() const noexcept { return loops_; }
  [[nodiscard]] const std::vector<piece>& pieces() const noexcept { return pieces_; }

  /// The outermost loop, over all items. Its count means nothing.
  [[nodiscard]] const loop& items() const noexcept { return items_; }

  /// Of the items that hold the first `bytes`. Throws `errc::invalid_argument` on an overflow.
  [[nodiscard]] bounds bounds_of(std::size_t bytes) const;

  // These go on over as many items as they need. `size()` is not zero unless they have no bytes.

  void pack(const std::byte* origin, std::size_t position, std::span<std::byte> to) const noexcept;
  void unpack(std::byte* origin, std::size_t position,
              std::span<const std::byte> from) const noexcept;

  /// `count` runs of `bytes`, `stride` apart from `offset` on.
  using run_visitor = std::function<void(std::int64_t offset, std::size_t bytes, std::size_t count,
                                         std::int64_t stride)>;

  /// Shows all runs of those bytes, in order.
  void for_each_run(std::size_t position, std::size_t bytes, const run_visitor& visit) const;

  /// The run from `position` on.
  [[nodiscard]] bounds run_at(std::size_t position) const noexcept;

 private:
  template <class Mover>
  friend class layout_walk;

  std::vector<loop> loops_;
  std::vector<piece> pieces_;
  std::int64_t extent_;
  std::size_t size_ = 0;
  bounds bounds_;
  loop items_;
};

/// Joins what follows on, and turns what repeats into loops. All calls throw
/// `errc::invalid_argument` if a size or an offset leaves 64 bits.
class layout::builder {
 public:
  void add_run(std::int64_t offset, std::size_t bytes);

  /// `count` runs of `bytes`, `stride` apart.
  void add_runs(std::int64_t offset, std::size_t bytes, std::size_t count, std::int64_t stride);

  /// `count` items, `stride` apart. `item` must live until `build`.
  void add_items(std::int64_t offset, const layout& item, std::size_t count, std::int64_t stride);

  /// Call it once.
  std::shared_ptr<const layout> build(std::int64_t extent);

 private:
  std::uint32_t import(const layout& item);
  void add_loop(const loop& next);
  void end_runs();

  std::vector<loop> loops_;
  std::vector<piece> pieces_;
  std::vector<loop> outermost_;
  std::vector<piece> runs_;  // since the last of those
  std::vector<std::pair<const layout*, std::uint32_t>> imported_;
};

/// `memcpy` for what may be long.
void copy_long(std::byte* to, const std::byte* from, std::size_t size) noexcept;

enum class memory_kind : std::uint8_t { host, device };

/// `size` bytes around `origin`. It borrows them, and the layout. Only the device layer touches
/// those on a device, and no transport sees them.
template <class Byte>
struct basic_buffer_view {
  basic_buffer_view() = default;
  explicit basic_buffer_view(std::span<Byte> run) noexcept : origin(run.data()), size(run.size()) {}
  basic_buffer_view(Byte* start, std::size_t bytes, const layout* items,
                    memory_kind kind = memory_kind::host) noexcept
      : origin(start), size(bytes), shape(items), memory(kind) {}

  template <class Other>
  basic_buffer_view(const basic_buffer_view<Other>& other) noexcept
      requires(std::is_const_v<Byte> && !std::is_const_v<Other>)
      : origin(other.origin), size(other.size), shape(other.shape), memory(other.memory) {}

  [[nodiscard]] bool is_one_run() const noexcept { return shape == nullptr; }

  [[nodiscard]] bool is_on_device() const noexcept { return memory == memory_kind::device; }

  /// If it is one run.
  [[nodiscard]] std::span<Byte> run() const noexcept { return {origin, size}; }

  /// The run from `position` on, which is less than `size`.
  [[nodiscard]] std::span<Byte> run_at(std::size_t position) const noexcept {
    if (is_one_run()) return run().subspan(position);
    const auto [lower, upper] = shape->run_at(position);
    const auto length = static_cast<std::size_t>(upper - lower);
    return {reinterpret_cast<Byte*>(reinterpret_cast<std::intptr_t>(origin) + lower),
            length < size - position ? length : size - position};
  }

  [[nodiscard]] basic_buffer_view first(std::size_t bytes) const noexcept {
    basic_buffer_view start = *this;
    start.size = bytes;
    return start;
  }

  /// Fills `to` with its bytes from `position` on.
  void pack(std::size_t position, std::span<std::byte> to) const noexcept {
    if (to.empty()) return;
    if (shape != nullptr) return shape->pack(origin, position, to);
    copy_long(to.data(), origin + position, to.size());
  }

  void unpack(std::size_t position, std::span<const std::byte> from) const noexcept
      requires(!std::is_const_v<Byte>) {
    if (from.empty()) return;
    if (shape != nullptr) return shape->unpack(origin, position, from);
    copy_long(origin + position, from.data(), from.size());
  }

  /// For whoever uses the view after the call that gave it has returned.
  [[nodiscard]] std::shared_ptr<const layout> keep_shape() const {
    return shape != nullptr ? shape->shared_from_this() : nullptr;
  }

  Byte* origin = nullptr;
  std::size_t size = 0;
  const layout* shape = nullptr;  ///< Null for one run from `origin` on.
  memory_kind memory = memory_kind::host;
};

using buffer_view = basic_buffer_view<std::byte>;
using const_buffer_view = basic_buffer_view<const std::byte>;

/// Copies all of `from` to the start of `to`, which is no smaller and does not overlap it.
void copy_between(const buffer_view& to, const const_buffer_view& from) noexcept;

}  // namespace parley::detail
