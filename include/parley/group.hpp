#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "parley/buffer.hpp"
#include "parley/detail/storage.hpp"
#include "parley/future.hpp"
#include "parley/message.hpp"

namespace parley {

namespace detail {
struct group_state;
}

/// A set of ranks that exchange messages. Copies refer to the same group, and any thread may use
/// them. Once the runtime has ended, operations fail with `errc::closed`.
///
/// Messages from one thread to one rank match receives in the order they were sent. A bad rank or
/// tag fails that one future with `errc::invalid_rank` or `errc::invalid_tag`.
class group {
 public:
  /// This process's number in the group, from 0 to `size() - 1`.
  [[nodiscard]] int rank() const noexcept { return rank_; }

  /// The number of ranks in the group.
  [[nodiscard]] int size() const noexcept { return size_; }

  /// Sends `data` to `destination`.
  ///
  /// An lvalue or a view is borrowed until the future is ready or destroyed. Anything else is
  /// moved in, a list is copied, and the send goes on if the future is dropped. A large message, or
  /// any message to a rank that has a backlog from this one, waits for a receive to match it.
  template <send_buffer Buffer>
  future<void> send(int destination, Buffer&& data, tag label = {}) const {
    if constexpr (detail::buffer_list<Buffer>) {
      return send_owned(destination, detail::gather(data), label);
    } else if constexpr (detail::is_borrowed<Buffer>) {
      return {start_send(destination, detail::bytes_of(data), label), detail::hold::borrowing};
    } else {
      return send_owned(destination, detail::own(std::forward<Buffer>(data)), label);
    }
  }

  /// Receives into `buffer` the next message from `source` that carries `label`.
  ///
  /// Borrows `buffer` until the future is ready or destroyed. The message may be shorter than the
  /// buffer. A longer one is consumed, and fails the future with `errc::truncated`.
  template <receive_buffer Buffer>
  future<envelope> receive(int source, Buffer&& buffer,
                           tag label = {}) const requires detail::is_borrowed<Buffer> {
    if constexpr (detail::buffer_list<Buffer>) {
      return {start_receive(source, detail::scatter(buffer), label), detail::hold::borrowing};
    } else {
      return {start_receive(source, detail::bytes_of(buffer), label), detail::hold::borrowing};
    }
  }

  /// Receives into a buffer that is moved in, and hands it back with the message, at its old size.
  /// The receive goes on if the future is dropped.
  template <receive_buffer Buffer>
  future<message<Buffer>> receive(int source, Buffer&& buffer, tag label = {}) const
      requires(!detail::is_borrowed<Buffer> && !detail::buffer_list<Buffer>) {
    auto storage = std::make_unique<detail::given_storage<Buffer>>(std::forward<Buffer>(buffer));
    return {start_receive(source, std::move(storage), label), detail::hold::owning};
  }

  /// Receives a message of unknown size into a new `std::vector` or `std::string`, or one value.
  ///
  /// Fails with `errc::size_mismatch` if the message is not a whole number of elements. Dropping
  /// the future cancels the receive unless it has matched.
  template <receivable Data>
  future<message<Data>> receive(int source, tag label = {}) const {
    return {start_receive(source, std::make_unique<detail::fitted_storage<Data>>(), label),
            detail::hold::borrowing};
  }

  /// Becomes ready when a matching message has arrived that no receive has taken, and leaves it.
  future<envelope> probe(int source, tag label = {}) const;

  /// Becomes ready when every rank of the group has called it. It goes on if the future is dropped.
  future<void> barrier() const;

 private:
  friend struct detail::group_state;
  explicit group(std::shared_ptr<detail::group_state> state) noexcept;

  detail::operation* start_send(int destination, std::span<const std::byte> data, tag label) const;
  future<void> send_owned(int destination, detail::owned_bytes data, tag label) const;
  detail::operation* start_receive(int source, std::span<std::byte> buffer, tag label) const;
  detail::operation* start_receive(int source, std::unique_ptr<detail::attachment> storage,
                                   tag label) const;

  std::shared_ptr<detail::group_state> state_;
  int rank_;
  int size_;
};

}  // namespace parley
