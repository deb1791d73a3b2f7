#pragma once

#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "parley/buffer.hpp"
#include "parley/detail/collective_call.hpp"
#include "parley/detail/storage.hpp"
#include "parley/device_view.hpp"
#include "parley/future.hpp"
#include "parley/message.hpp"
#include "parley/reduction.hpp"
#include "parley/strided.hpp"

namespace parley {

namespace detail {
struct group_state;
struct parcels;

/// See `parley/values.hpp`.
template <class T>
struct value_transfers;

/// A type whose bytes are not its value.
template <class T>
concept encoded_value =
    std::is_class_v<std::remove_cvref_t<T>> && !plain_value<std::remove_cvref_t<T>> &&
    !plain_range<T> && !view_buffer<T> && !device_parts<T> &&
    !std::ranges::enable_view<std::remove_cvref_t<T>>;

/// One whose size the root of a broadcast decides.
template <class T>
concept resized_by_broadcast =
    std::is_lvalue_reference_v<T> && !std::is_const_v<std::remove_reference_t<T>> &&
    (std::same_as<T, std::string&> || encoded_value<T>);

template <class Operation, class T>
concept reduces_whole = reduction_of<Operation, T> && !std::ranges::enable_view<T>;
}  // namespace detail

/// The type of `own_lane`.
struct own_lane_t {};

/// Asks `group::duplicate` for a lane of its own.
inline constexpr own_lane_t own_lane;

/// A set of ranks that exchange messages. Copies refer to the same group, and any thread may use
/// them. Once the runtime has ended, operations fail with `errc::closed`.
///
/// Messages from one thread to one rank match receives in the order they were sent. A bad rank or
/// tag fails that one future with `errc::invalid_rank` or `errc::invalid_tag`. Traffic in one group
/// never matches in another. A group lives until its last copy and its last operation are gone;
/// destroying it waits for nobody, and discards the messages that were never received.
class group {
 public:
  /// This process's number in the group, from 0 to `size() - 1`.
  [[nodiscard]] int rank() const noexcept { return rank_; }

  /// The number of ranks in the group.
  [[nodiscard]] int size() const noexcept { return size_; }

  /// Sends `data`, a `send_buffer`, a `strided_view` or a `device_view`, to `destination`. Any
  /// other value that a remote function could take is encoded at once, for `receive<T>`.
  ///
  /// An lvalue, a view or a list of views is borrowed until the future is ready or destroyed.
  /// Anything else is moved in, and the send goes on if the future is dropped. A large message, or
  /// any message to a rank that has a backlog from this one, waits for a receive to match it.
  template <class Buffer>
  future<void> send(int destination, Buffer&& data, tag label = {}) const {
    static_assert(
        send_buffer<Buffer> || detail::view_buffer<Buffer> || detail::encoded_value<Buffer>,
        "send takes a value or a contiguous range, and no pointer: use a std::span");
    if constexpr (detail::view_buffer<Buffer>) {
      return {start_send(destination, data.bytes(), label, nullptr), detail::hold::borrowing};
    } else if constexpr (!send_buffer<Buffer> && detail::encoded_value<Buffer>) {
      return send(destination,
                  detail::value_transfers<std::remove_cvref_t<Buffer>>::encode(data, 1), label);
    } else if constexpr (!send_buffer<Buffer>) {
      return {};
    } else if constexpr (!detail::is_borrowed<Buffer>) {
      auto keeper = std::make_unique<detail::stored_value<Buffer>>(std::forward<Buffer>(data));
      const detail::viewed_buffer kept(keeper->value);
      return {start_send(destination, kept.view, label, std::move(keeper)), detail::hold::owning};
    } else if constexpr (detail::buffer_list<Buffer>) {
      return {start_send(destination, detail::viewed_buffer(data).view, label, nullptr),
              detail::hold::borrowing};
    } else {
      return {start_send(destination, detail::bytes_of(data), label), detail::hold::borrowing};
    }
  }

  /// Receives into `buffer` the next message from `source` that carries `label`.
  ///
  /// Borrows `buffer` until the future is ready or destroyed. The message may be shorter than the
  /// buffer. A longer one is consumed, and fails the future with `errc::truncated`.
  template <class Buffer>
  future<envelope> receive(int source, Buffer&& buffer, tag label = {}) const
      requires(detail::is_borrowed<Buffer> && !detail::view_buffer<Buffer>) {
    static_assert(receive_buffer<Buffer>,
                  "receive fills a trivially copyable value or a contiguous range of them, not "
                  "const and no pointer: use a std::span, or a remote function for other types");
    if constexpr (!receive_buffer<Buffer>) {
      return {};
    } else if constexpr (detail::buffer_list<Buffer>) {
      return {start_receive(source, detail::viewed_buffer(buffer).view, label),
              detail::hold::borrowing};
    } else {
      return {start_receive(source, detail::bytes_of(buffer), label), detail::hold::borrowing};
    }
  }

  /// The same into elements that do not lie in a row.
  template <class T>
  future<envelope> receive(int source, const strided_view<T>& buffer, tag label = {}) const {
    static_assert(!std::is_const_v<T>, "receive cannot fill a view of constant elements");
    return {start_receive(source, buffer.bytes(), label), detail::hold::borrowing};
  }

  /// The same into a GPU's memory.
  template <detail::device_buffer View>
  future<envelope> receive(int source, const View& buffer, tag label = {}) const {
    static_assert(detail::device_room<View>, "receive cannot fill a view of constant elements");
    return {start_receive(source, buffer.bytes(), label), detail::hold::borrowing};
  }

  /// Receives into a buffer that is moved in, and hands it back with the message, at its old size.
  /// The receive goes on if the future is dropped.
  template <receive_buffer Buffer>
  future<message<Buffer>> receive(int source, Buffer&& buffer, tag label = {}) const
      requires(!detail::is_borrowed<Buffer> && !detail::buffer_list<Buffer>) {
    auto storage = std::make_unique<detail::given_storage<Buffer>>(std::forward<Buffer>(buffer));
    return {start_receive(source, std::move(storage), label), detail::hold::owning};
  }

  /// Receives a message of unknown size into a new `std::vector` or `std::string`, or one value,
  /// or decodes a value that `send` has encoded.
  ///
  /// Fails with `errc::size_mismatch` if the message is not a whole number of elements. Dropping
  /// the future cancels the receive unless it has matched.
  template <class Data>
  future<message<Data>> receive(int source, tag label = {}) const {
    constexpr bool is_encoded = detail::encoded_value<Data> && !send_buffer<Data>;
    static_assert(
        receivable<Data> || is_encoded,
        "receive<T> makes a value with a default constructor, or a vector or string; a "
        "list of ranges travels as one run of bytes, so send and receive it in a std::tuple");
    if constexpr (receivable<Data>) {
      return {start_receive(source, std::make_unique<detail::fitted_storage<Data>>(), label),
              detail::hold::borrowing};
    } else if constexpr (is_encoded) {
      return {start_receive(source, detail::value_transfers<Data>::storage(), label),
              detail::hold::borrowing};
    }
    return {};
  }

  /// Becomes ready when a matching message has arrived that no receive has taken, and leaves it.
  future<envelope> probe(int source, tag label = {}) const;

  // Collectives. Every rank of the group calls the same ones, in the same order, with the same
  // root, operation and sizes. Starting one never blocks, several may be in flight, and none can be
  // cancelled. One that borrows no buffer and runs no user code goes on if its future is dropped;
  // dropping any other waits for it.
  //
  // An `output` is borrowed until the future is ready or destroyed. So is an `input` that is an
  // lvalue or a view; any other is moved in. The two may be the same buffer, or one may be this
  // rank's part of the other.
  //
  // A buffer of *parts* has one for each rank, in order. It is one range, cut into equal parts, or
  // a list of `size()` ranges of any sizes. All ranks use the same of these two forms. A buffer
  // that only the root uses is ignored elsewhere, and may be empty there.
  //
  // Any buffer may be a `device_view`, and a list may be of those, whatever the other ranks give.
  //
  // A bad root fails with `errc::invalid_rank`, and buffers that do not fit each other with
  // `errc::invalid_argument`. Ranks whose calls disagree get `errc::collective_mismatch`, from
  // their next collective at the latest, and overrun no buffer.

  /// Becomes ready when every rank of the group has called it.
  future<void> barrier() const;

  /// Copies the root's `buffer` into that of every other rank.
  template <detail::flat_output Buffer>
  future<void> broadcast(int root, Buffer&& buffer) const
      requires(!detail::resized_by_broadcast<Buffer>) {
    return start_borrowing(kind::broadcast, root, std::span<const std::byte>(), buffer);
  }

  /// Combines all ranks' `input`, element by element, into the root's `output`.
  template <detail::flat_input In, detail::flat_output Out, detail::reduces<In, Out> Operation>
  future<void> reduce(int root, In&& input, Out&& output, Operation operation) const {
    return start_borrowing(kind::reduce, root, std::forward<In>(input), output,
                           std::move(operation));
  }

  /// Combines all ranks' `input`, element by element, into every rank's `output`. All ranks get the
  /// same bits, and so does another run with the same hosts, CPUs and settings.
  template <detail::flat_input In, detail::flat_output Out, detail::reduces<In, Out> Operation>
  future<void> allreduce(In&& input, Out&& output, Operation operation) const {
    return start_borrowing(kind::allreduce, 0, std::forward<In>(input), output,
                           std::move(operation));
  }

  /// The same for a value or a container, which is copied or moved in and comes back as the result.
  template <detail::flat_input Data, detail::reduces<Data, Data> Operation>
  future<Data> allreduce(Data data, Operation operation) const
      requires(!detail::is_borrowed<Data> && !detail::device_buffer<Data>) {
    auto kept = std::make_unique<detail::stored_value<Data>>(std::move(data));
    Data& both = kept->value;
    return start_returning(
        detail::describe_call(kind::allreduce, 0, both, both, std::move(operation)),
        std::move(kept));
  }

  /// Combines the `input` of ranks 0 to `rank()` into `output`.
  template <detail::flat_input In, detail::flat_output Out, detail::reduces<In, Out> Operation>
  future<void> scan(In&& input, Out&& output, Operation operation) const {
    return start_borrowing(kind::scan, 0, std::forward<In>(input), output, std::move(operation));
  }

  /// Combines the `input` of ranks 0 to `rank() - 1` into `output`. Rank 0's stays as it is.
  template <detail::flat_input In, detail::flat_output Out, detail::reduces<In, Out> Operation>
  future<void> exclusive_scan(In&& input, Out&& output, Operation operation) const {
    return start_borrowing(kind::exclusive_scan, 0, std::forward<In>(input), output,
                           std::move(operation));
  }

  /// Copies each rank's `input` into its part of the root's `output`.
  template <detail::flat_input In, detail::parted_output Out>
  future<void> gather(int root, In&& input, Out&& output) const requires detail::alike<In, Out> {
    return start_borrowing(kind::gather, root, std::forward<In>(input), output);
  }

  /// Copies each rank's part of the root's `input` into that rank's `output`.
  template <detail::parted_input In, detail::flat_output Out>
  future<void> scatter(int root, In&& input, Out&& output) const requires detail::alike<In, Out> {
    return start_borrowing(kind::scatter, root, std::forward<In>(input), output);
  }

  /// Copies each rank's `input` into its part of every rank's `output`.
  template <detail::flat_input In, detail::parted_output Out>
  future<void> allgather(In&& input, Out&& output) const requires detail::alike<In, Out> {
    return start_borrowing(kind::allgather, 0, std::forward<In>(input), output);
  }

  /// Returns every rank's `value`, in order.
  template <detail::plain_value T>
  future<std::vector<T>> allgather(T value) const requires(!std::is_same_v<T, bool>) {
    using values = std::vector<T>;
    auto kept = std::make_unique<detail::stored_value<values>>(
        values(static_cast<std::size_t>(size_), value));
    values& all = kept->value;
    return start_returning(
        detail::describe_call(kind::allgather, 0, all[static_cast<std::size_t>(rank_)], all),
        std::move(kept));
  }

  /// Copies part `j` of rank `i`'s `input` into part `i` of rank `j`'s `output`.
  template <detail::parted_input In, detail::parted_output Out>
  future<void> alltoall(In&& input, Out&& output) const requires detail::alike<In, Out> {
    return start_borrowing(kind::alltoall, 0, std::forward<In>(input), output);
  }

  /// Combines part `i` of all ranks' `input`, element by element, into rank `i`'s `output`.
  template <detail::parted_input In, detail::flat_output Out, detail::reduces<In, Out> Operation>
  future<void> reduce_scatter(In&& input, Out&& output, Operation operation) const {
    return start_borrowing(kind::reduce_scatter, 0, std::forward<In>(input), output,
                           std::move(operation));
  }

  // Collectives of any value that a remote function could take. Its size may differ between ranks.
  // The value is encoded at once, and `get` decodes the result and applies the operation, which
  // takes two whole values. These need `parley/values.hpp`.

  /// Replaces `value`, a string or a type that needs encoding, by the root's. It is borrowed.
  template <detail::resized_by_broadcast T>
  future<void> broadcast(int root, T&& value) const {
    return detail::value_transfers<std::remove_reference_t<T>>::broadcast_into(*this, root, value);
  }

  /// Returns the root's `value`, which is moved in.
  template <class T>
  future<T> broadcast(int root, T&& value) const
      requires(!detail::is_borrowed<T> && !detail::device_buffer<T>) {
    return detail::value_transfers<T>::broadcast(*this, root, std::forward<T>(value));
  }

  /// Returns every rank's `value` on the root, in order, and none elsewhere.
  template <class T>
  future<std::vector<T>> gather(int root, const T& value) const {
    return detail::value_transfers<T>::gather(*this, kind::gather, root, value);
  }

  /// Returns every rank's `value`, in order.
  template <class T>
  future<std::vector<T>> allgather(const T& value) const
      requires(!detail::plain_value<T> || std::is_same_v<T, bool>) {
    return detail::value_transfers<T>::gather(*this, kind::allgather, 0, value);
  }

  /// Returns all ranks' `value`, combined in order, on the root; and `T()` elsewhere.
  template <class T, detail::reduces_whole<T> Operation>
  future<T> reduce(int root, const T& value, Operation operation) const {
    return detail::value_transfers<T>::reduce(*this, kind::gather, root, value,
                                              std::move(operation));
  }

  /// The same on every rank, for an operation that does not take the elements of `T`.
  template <class T, class Operation>
  future<T> allreduce(const T& value, Operation operation) const
      requires(!(detail::flat_input<T> &&
                 detail::reduces<Operation, T, T>)&&detail::reduces_whole<Operation, T>) {
    return detail::value_transfers<T>::reduce(*this, kind::allgather, 0, value,
                                              std::move(operation));
  }

  /// Registers `callable` under `name`, to run `where` it is placed. See `parley/function.hpp`.
  template <class Callable>
  [[nodiscard]] auto function(const std::string& name, Callable callable,
                              placement where = {}) const;

  /// Becomes ready when all posts, calls and tasks of this group have run, on every rank, and all
  /// that they caused. Collective. What is posted afterwards runs on its target only once the
  /// program there has seen its own future ready. Inside that work it fails with `would_block`.
  future<void> quiesce() const;

  // New groups. A rank can be in 65,536 at once, the world included. If one of the calling ranks
  // would exceed that, all fail with `errc::too_many_groups`.

  /// A group of the same ranks in the same order. Collective.
  future<group> duplicate() const;

  /// The same, on a lane of its own: with queues and connections that only it and the groups that
  /// are made from it use. Threads that each keep to one lane do not contend. Collective.
  ///
  /// A lane lasts until the runtime ends, and serves again when the same ranks ask for one after
  /// all have dropped its groups. Fails with `errc::lane_failed`, also if a rank has 64 already.
  future<group> duplicate(own_lane_t) const;

  /// The group of the ranks that gave the same `colour`, in the order of `key` and then of their
  /// ranks here. Collective.
  future<group> split(int colour, int key = 0) const;

  /// The group of the ranks that can share memory with this one, in their order here. Collective.
  future<group> split_by_host() const;

  /// The group whose rank `i` is `ranks[i]` here. Only those ranks call it, with the same list and
  /// `label`. Calls with one label match in their order, so threads need a label each.
  ///
  /// Fails with `errc::invalid_rank` if a rank is not in this group, and with
  /// `errc::invalid_argument` if one is listed twice or the caller is not listed.
  future<group> subgroup(std::vector<int> ranks, tag label = {}) const;

 private:
  using kind = detail::collective_kind;

  friend struct detail::group_state;
  explicit group(std::shared_ptr<detail::group_state> state) noexcept;

  detail::operation* start_send(int destination, std::span<const std::byte> data, tag label) const;
  detail::operation* start_send(int destination, const detail::const_buffer_view& data, tag label,
                                std::unique_ptr<detail::attachment> keeper) const;
  detail::operation* start_receive(int source, const detail::buffer_view& buffer, tag label) const;
  detail::operation* start_receive(int source, std::span<std::byte> buffer, tag label) const;
  detail::operation* start_receive(int source, std::unique_ptr<detail::attachment> storage,
                                   tag label) const;
  detail::operation* start(detail::collective_call&& call) const;

  template <class... Arguments>
  future<void> start_borrowing(Arguments&&... arguments) const {
    return {start(detail::describe_call(std::forward<Arguments>(arguments)...)),
            detail::hold::borrowing};
  }

  template <class T>
  future<T> start_returning(detail::collective_call&& call,
                            std::unique_ptr<detail::stored_value<T>> result) const {
    const auto hold = call.combine.is_user_code ? detail::hold::borrowing : detail::hold::owning;
    call.keeper = std::move(result);
    return {start(std::move(call)), hold};
  }

  std::shared_ptr<detail::group_state> state_;
  int rank_;
  int size_;
};

}  // namespace parley
