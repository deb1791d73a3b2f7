#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "parley/detail/window_core.hpp"
#include "parley/device_view.hpp"
#include "parley/strided.hpp"

namespace parley {

/// What a program promises or asks of a window. All ranks give the same.
struct window_options {
  /// The only atomics will be sums, loads and `compare_and_swap` on 64-bit integers, so that an
  /// RDMA device can do them without the target's CPU. Any other fails with
  /// `errc::invalid_argument`.
  bool device_atomics = false;

  /// On each host the allocated parts follow each other without gaps, in the order of their ranks.
  /// Otherwise each starts on a page of its own.
  bool contiguous = false;

  /// The program will not use `std::atomic_ref` on elements that the window's atomics may be
  /// changing. An accumulate of a range then takes vector instructions, and is many times faster.
  bool vector_accumulates = false;
};

/// Tells a rank that a `put_and_notify` is complete in its part.
struct notification {
  int source = 0;          ///< The rank that put.
  parley::tag tag;         ///< The one that it gave.
  std::size_t offset = 0;  ///< Of the first element that was put.
  std::size_t count = 0;   ///< How many elements it put.
};

namespace detail {

template <class Range, class T>
concept range_of = contiguous<Range> && std::same_as<std::ranges::range_value_t<Range>, T>;

template <class View, class T>
concept strided_view_of = std::same_as<std::remove_cvref_t<View>, strided_view<T>> ||
    std::same_as<std::remove_cvref_t<View>, strided_view<const T>>;

template <class Buffer, class T>
concept device_view_of = device_buffer<Buffer> && std::same_as<element_of<Buffer>, T>;

template <class Buffer, class T>
concept elements_of =
    range_of<Buffer, T> || strided_view_of<Buffer, T> || device_view_of<Buffer, T>;

template <class Buffer, class T>
concept room_for = std::same_as<std::remove_cvref_t<Buffer>, strided_view<T>> ||
                   (device_view_of<Buffer, T>&& device_room<Buffer>) ||
                   (range_of<Buffer, T> && is_borrowed<Buffer> && writable<Buffer>);

}  // namespace detail

template <class T>
class window;

/// Elements of a part that lie at regular distances, such as a column of a matrix. It is to a part
/// what a `strided_view` is to local memory, and holds for any rank and window.
template <class T>
class section {
 public:
  /// `count` blocks of `length` elements. The first starts at `offset`, and each other `stride`
  /// elements after the one before. Throws `errc::invalid_argument` if that leaves 64 bits.
  section(std::size_t offset, std::size_t count, std::ptrdiff_t stride, std::size_t length = 1)
      : section(offset, detail::repeat_layout(nullptr, length, count, stride, sizeof(T))) {}

  /// How many elements it has.
  [[nodiscard]] std::size_t size() const noexcept { return shape_->size() / sizeof(T); }

  /// The same pattern from another offset on. This costs less than making it anew.
  [[nodiscard]] section at(std::size_t offset) const { return {offset, shape_}; }

  /// This section `count` times, each `stride` elements after the last.
  [[nodiscard]] section repeated(std::size_t count, std::ptrdiff_t stride) const {
    return {offset_, detail::repeat_layout(shape_.get(), 0, count, stride, sizeof(T))};
  }

 private:
  friend class window<T>;

  section(std::size_t offset, std::shared_ptr<const detail::layout> shape) noexcept
      : offset_(offset), shape_(std::move(shape)) {}

  std::size_t offset_;
  std::shared_ptr<const detail::layout> shape_;
};

/// An array of `T` on each rank of a group, its *part*, which all ranks read and write without its
/// owner's help. Offsets and sizes count elements. docs/windows.md has the memory model.
///
/// A ready future means that the operation's buffer is free again and its result is there. A put or
/// an accumulate has reached its target only after a later `flush`, `unlock` or `fence`.
///
/// An lvalue or a view of a range is borrowed until the future is ready or destroyed. Any other
/// operand is moved in or copied, and the operation goes on if the future is dropped. The elements
/// of a `strided_view` or a `device_view` are borrowed too, but the view and a `section` may go at
/// once.
///
/// A mistake fails that one future, and changes nothing: `errc::invalid_rank`, `errc::out_of_range`
/// for an access that leaves the part, and `errc::closed` once the window is closed. Any thread may
/// use a window, but none while it is being moved, closed or destroyed.
template <class T>
class window {
  static_assert(detail::plain_value<T>,
                "a window's elements are copied as bytes: use a trivially copyable type that is no "
                "pointer or view");
  static_assert(!std::is_const_v<T> && alignof(T) <= 4096);

 public:
  /// A closed window.
  window() = default;

  /// Makes a window in which this rank's part is `count` new elements, all of whose bytes are zero.
  /// This is the fastest kind: ranks on one host reach each other's parts with loads and stores.
  ///
  /// Collective, and it blocks. All ranks throw alike: `errc::collective_mismatch` if they differ
  /// in anything but `count`, and `errc::window_failed` if there is no memory or no component for
  /// it. Inside a continuation it throws `errc::would_block`.
  [[nodiscard]] static window allocate(const group& members, std::size_t count,
                                       const window_options& chosen = {}) {
    return window(members, {sizeof(T), count, true}, chosen);
  }

  /// The same over the caller's `memory`, which is borrowed until the future of `close` is ready or
  /// the window is destroyed.
  [[nodiscard]] static window over(const group& members, std::span<T> memory,
                                   const window_options& chosen = {}) {
    return window(members, {sizeof(T), memory.size(), false, std::as_writable_bytes(memory).data()},
                  chosen);
  }

  /// The same over elements in a row in a GPU's memory. Other ranks may give host memory.
  template <detail::device_room View>
  requires detail::device_view_of<View, T>
  [[nodiscard]] static window over(const group& members, const View& memory,
                                   const window_options& chosen = {}) {
    const detail::buffer_view bytes = memory.bytes();
    if (!bytes.is_one_run()) throw error(errc::invalid_argument, "a window's part is strided");
    return window(members,
                  {.element_size = sizeof(T),
                   .count = memory.size(),
                   .is_allocated = false,
                   .given = bytes.origin,
                   .kind = bytes.memory},
                  chosen);
  }

  /// Collective. Completes this rank's operations, gives up its locks, and becomes ready when all
  /// ranks have done so. The window is closed from the call on, and dropping the future waits.
  ///
  /// Destroying an open window waits for no other rank's program. Allocated memory then stays until
  /// all ranks have let go, and accesses to the caller's own fail with `errc::closed`.
  future<void> close() { return {core_.close(), detail::hold::borrowing}; }

  /// The number of elements in the part of `rank`. Throws `errc::invalid_rank` or `errc::closed`,
  /// as the next three do.
  [[nodiscard]] std::size_t size(int rank) const { return core_.size(rank); }

  /// This rank's part. If it is on a device, the CPU must not touch it.
  [[nodiscard]] std::span<T> local() const { return direct(core_.rank()); }

  /// The part of `rank`, if that is this rank, or is on this host and the window was allocated.
  /// Otherwise it is empty.
  [[nodiscard]] std::span<T> direct(int rank) const {
    const std::span<std::byte> bytes = core_.direct(rank);
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// Which component serves this window, and why. Its ranks are those of the group.
  [[nodiscard]] parley::verdict::framework verdict() const { return core_.choice(); }

  /// Writes `values` into the part of `rank`, from `offset` on.
  template <detail::elements_of<T> Range>
  future<void> put(int rank, std::size_t offset, Range&& values) const {
    return write(rank, {.kind = kind::put, .offset = offset}, std::forward<Range>(values));
  }
  /// The same into a section. Fails with `errc::size_mismatch` unless that has as many elements.
  template <detail::elements_of<T> Range>
  future<void> put(int rank, const section<T>& where, Range&& values) const {
    if (detail::operation* const refused = refuse_unlike(where, values))
      return {refused, detail::hold::owning};
    return write(rank, aimed_at(where, kind::put), std::forward<Range>(values));
  }
  /// The same for one element, which is copied.
  future<void> put(int rank, std::size_t offset, const T& value) const {
    return write(rank, {.kind = kind::put, .offset = offset}, T(value));
  }

  /// Fills `buffer` from the part of `rank`, from `offset` on.
  template <detail::room_for<T> Range>
  future<void> get(int rank, std::size_t offset, Range&& buffer) const {
    return read(rank, {.kind = kind::get, .offset = offset}, view_of(buffer));
  }
  /// The same from a section. Fails with `errc::size_mismatch` unless that has as many elements.
  template <detail::room_for<T> Range>
  future<void> get(int rank, const section<T>& where, Range&& buffer) const {
    if (detail::operation* const refused = refuse_unlike(where, buffer))
      return {refused, detail::hold::owning};
    return read(rank, aimed_at(where, kind::get), view_of(buffer));
  }
  /// The same for one element.
  future<void> get(int rank, std::size_t offset, T& value) const {
    return get(rank, offset, std::span{std::addressof(value), 1});
  }

  /// A put that `rank` learns of from `receive_notification`, once the values are in its part. The
  /// future is ready by then too. A negative tag fails with `errc::invalid_tag`.
  template <detail::range_of<T> Range>
  future<void> put_and_notify(int rank, std::size_t offset, Range&& values, tag label = {}) const {
    if constexpr (detail::is_borrowed<Range>) {
      return {core_.start_and_notify(rank, putting(offset, detail::bytes_of(values)), label),
              detail::hold::borrowing};
    } else {
      return notify_owned(rank, offset, detail::own(std::forward<Range>(values)), label);
    }
  }
  /// The same from a GPU's memory.
  template <detail::device_view_of<T> View>
  future<void> put_and_notify(int rank, std::size_t offset, View&& values, tag label = {}) const {
    const detail::access wanted = from({.kind = kind::put, .offset = offset}, values.bytes());
    return {core_.start_and_notify(rank, wanted, label), detail::hold::borrowing};
  }
  /// The same for one element, which is copied.
  future<void> put_and_notify(int rank, std::size_t offset, const T& value, tag label = {}) const {
    return notify_owned(rank, offset, detail::own(value), label);
  }

  /// Takes the oldest notification from `source` that carries `label`; both may be wildcards. Those
  /// of one thread arrive in order, and are kept until they are taken. Can be cancelled.
  future<notification> receive_notification(int source, tag label = {}) const {
    return {core_.receive_notification(source, label), detail::hold::borrowing};
  }

  // Atomics, for integers and floating-point numbers of up to 8 bytes. Each element changes
  // atomically, whichever path each rank takes to it. Those of one thread take effect on one
  // element in the order of their calls.

  /// Combines each of `values` with the element at its place: `op::sum` adds it.
  template <detail::elements_of<T> Range, detail::atomic_operation<T> Op>
  future<void> accumulate(int rank, std::size_t offset, Range&& values, Op operation) const {
    return write(rank, {kind::combine, detail::arithmetic_of<T>(operation), offset},
                 std::forward<Range>(values));
  }
  /// The same for a section. Fails with `errc::size_mismatch` unless that has as many elements.
  template <detail::elements_of<T> Range, detail::atomic_operation<T> Op>
  future<void> accumulate(int rank, const section<T>& where, Range&& values, Op operation) const {
    if (detail::operation* const refused = refuse_unlike(where, values))
      return {refused, detail::hold::owning};
    return write(rank, aimed_at(where, kind::combine, detail::arithmetic_of<T>(operation)),
                 std::forward<Range>(values));
  }
  /// The same for one element.
  template <detail::atomic_operation<T> Op>
  future<void> accumulate(int rank, std::size_t offset, T value, Op operation) const {
    return write(rank, {kind::combine, detail::arithmetic_of<T>(operation), offset}, T(value));
  }

  /// Accumulates `value`, and returns what was there before.
  template <detail::atomic_operation<T> Op>
  future<T> fetch_and_op(int rank, std::size_t offset, T value, Op operation) const {
    return fetch(rank, {kind::combine, detail::arithmetic_of<T>(operation), offset}, value);
  }

  /// Stores `desired` if the element has the bytes of `expected`. Returns what was there before.
  future<T> compare_and_swap(int rank, std::size_t offset, T expected,
                             T desired) const requires detail::atomic_element<T> {
    return fetch(rank, {kind::compare_and_swap, detail::arithmetic_of<T>(), offset}, desired,
                 expected);
  }

  /// Stores `value`, and returns what was there before.
  future<T> exchange(int rank, std::size_t offset,
                     T value) const requires detail::atomic_element<T> {
    return fetch(rank, {kind::exchange, detail::arithmetic_of<T>(), offset}, value);
  }

  /// Reads an element that atomics may be changing.
  future<T> load(int rank, std::size_t offset) const requires detail::atomic_element<T> {
    return fetch(rank, {kind::load, detail::arithmetic_of<T>(), offset}, T{});
  }

  // Synchronisation. Each of these goes on if its future is dropped.

  /// Becomes ready when all operations that this rank has started on `rank` are complete, here and
  /// there. It fails if one of them was refused after its own future was ready.
  future<void> flush(int rank) const { return {core_.flush(rank), detail::hold::owning}; }

  /// The same for all ranks.
  future<void> flush() const { return {core_.flush_all(), detail::hold::owning}; }

  /// Collective. Becomes ready when what every rank started before its own call is complete. Fails
  /// with `errc::collective_mismatch` if a rank has closed or destroyed the window instead.
  future<void> fence() const { return {core_.fence(), detail::hold::owning}; }

  /// Becomes ready when this rank holds the lock of the part of `rank`, alone. Those that wait are
  /// served in order. A lock holds back other locks, and no operation; it is not recursive.
  ///
  /// Can be cancelled. If a rank is lost while it holds the lock, each other rank's next request
  /// fails with `errc::rank_lost`.
  future<void> lock(int rank) const {
    return {core_.lock(rank, detail::lock_mode::exclusive), detail::hold::owning};
  }

  /// The same, together with any others that share it.
  future<void> lock_shared(int rank) const {
    return {core_.lock(rank, detail::lock_mode::shared), detail::hold::owning};
  }

  /// Flushes `rank`, and then gives up one lock on it, of either kind. Fails with
  /// `errc::invalid_argument` if this rank holds none.
  future<void> unlock(int rank) const { return {core_.unlock(rank), detail::hold::owning}; }

  /// For Parley's own use.
  [[nodiscard]] const detail::window_core& core() const noexcept { return core_; }

 private:
  using kind = detail::access_kind;

  window(const group& members, detail::window_memory memory, const window_options& chosen)
      : core_(members, memory, chosen) {}

  static detail::access putting(std::size_t offset, std::span<const std::byte> bytes) noexcept {
    return {.kind = kind::put, .offset = offset, .bytes = bytes.size(), .source = bytes.data()};
  }

  static detail::access from(detail::access wanted,
                             const detail::const_buffer_view& source) noexcept {
    wanted.bytes = source.size;
    wanted.source = source.origin;
    wanted.source_shape = source.shape;
    wanted.source_memory = source.memory;
    return wanted;
  }

  static detail::access aimed_at(const section<T>& where, kind what,
                                 detail::arithmetic how = {}) noexcept {
    return {.kind = what, .how = how, .offset = where.offset_, .target_shape = where.shape_.get()};
  }

  template <class Values>
  static auto view_of(Values& values) noexcept {
    if constexpr (detail::view_buffer<Values>) {
      return values.bytes();
    } else {
      const auto bytes = detail::bytes_of(values);
      return detail::basic_buffer_view<typename decltype(bytes)::element_type>(bytes);
    }
  }

  template <class Values>
  static detail::operation* refuse_unlike(const section<T>& where, Values& values) {
    const std::size_t count = view_of(values).size / sizeof(T);
    return count != where.size() ? detail::window_core::refuse_sizes(count, where.size()) : nullptr;
  }

  future<void> read(int rank, detail::access wanted, const detail::buffer_view& buffer) const {
    wanted.bytes = buffer.size;
    wanted.result = buffer.origin;
    wanted.result_shape = buffer.shape;
    wanted.result_memory = buffer.memory;
    return {core_.start(rank, wanted), detail::hold::borrowing};
  }

  template <class Values>
  future<void> write(int rank, detail::access wanted, Values&& values) const {
    wanted = from(wanted, view_of(values));
    if constexpr (detail::view_buffer<Values> || detail::is_borrowed<Values>) {
      return {core_.start(rank, wanted), detail::hold::borrowing};
    } else {
      if (core_.try_mapped(rank, wanted)) return {nullptr, detail::hold::owning};
      detail::owned_bytes owned = detail::own(std::forward<Values>(values));
      wanted.source = owned.bytes.data();
      return {core_.start(rank, wanted, std::move(owned.keeper)), detail::hold::owning};
    }
  }

  future<void> notify_owned(int rank, std::size_t offset, detail::owned_bytes owned,
                            tag label) const {
    return {
        core_.start_and_notify(rank, putting(offset, owned.bytes), label, std::move(owned.keeper)),
        detail::hold::owning};
  }

  future<T> fetch(int rank, detail::access wanted, T operand, T expected = {}) const {
    const T operands[]{operand, expected};  // NOLINT(modernize-avoid-c-arrays)
    T previous{};
    wanted.bytes = sizeof(T);
    wanted.source = detail::bytes_of(operands).data();
    wanted.result = detail::bytes_of(previous).data();
    if (core_.try_mapped(rank, wanted)) return {std::in_place, previous};
    auto kept = std::make_unique<detail::fetched<T>>(operand, expected);
    wanted.source = detail::bytes_of(kept->operands).data();
    wanted.result = detail::bytes_of(kept->previous).data();
    return {core_.start(rank, wanted, std::move(kept)), detail::hold::owning};
  }

  detail::window_core core_;
};

}  // namespace parley
