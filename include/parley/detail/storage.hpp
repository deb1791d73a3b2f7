#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "parley/buffer.hpp"
#include "parley/detail/operation.hpp"
#include "parley/layout.hpp"

// The attachments in which an operation keeps a buffer or a result.
namespace parley::detail {

/// Holds what a `future<T>` returns.
template <class T>
class result : public attachment {
 public:
  virtual T take(const envelope& received) = 0;
};

template <class T>
class stored_value final : public result<T> {
 public:
  explicit stored_value(T&& given) : value(std::move(given)) {}
  T take(const envelope& /*received*/) override { return std::move(value); }

  T value;
};

/// Bytes to send, and what keeps them alive.
struct owned_bytes {
  std::span<const std::byte> bytes;
  std::unique_ptr<attachment> keeper;
};

template <class Buffer>
owned_bytes own(Buffer buffer) {
  auto keeper = std::make_unique<stored_value<Buffer>>(std::move(buffer));
  return {bytes_of(keeper->value), std::move(keeper)};
}

/// The view of a `send_buffer`, with the layout that a list needs.
struct viewed_buffer {
  template <class Buffer>
  explicit viewed_buffer(Buffer& buffer) {
    const auto writable = [](std::span<const std::byte> bytes) {
      return std::span(const_cast<std::byte*>(bytes.data()), bytes.size());
    };
    if constexpr (buffer_list<Buffer>) {
      layout::builder runs;
      for (auto&& piece : buffer) {
        const auto bytes = bytes_of(piece);
        runs.add_run(reinterpret_cast<std::intptr_t>(bytes.data()), bytes.size());
      }
      shape = runs.build(0);
      view = {nullptr, shape->size(), shape.get()};
    } else {
      view = buffer_view(writable(bytes_of(buffer)));
    }
  }

  std::shared_ptr<const layout> shape;
  buffer_view view;  ///< Only as writable as the buffer.
};

/// A receive buffer that was moved in.
template <class Data>
class given_storage : public result<message<Data>> {
 public:
  explicit given_storage(Data&& given) : data_(std::move(given)) {}
  std::span<std::byte> make_room(std::size_t /*bytes*/) override { return bytes_of(data_); }
  message<Data> take(const envelope& received) final { return {received, std::move(data_)}; }

 protected:
  Data data_;
};

/// A receive buffer that must come out exactly as large as the message.
template <class Data>
class fitted_storage final : public given_storage<Data> {
 public:
  fitted_storage() : given_storage<Data>(Data{}) {}

  std::span<std::byte> make_room(std::size_t bytes) override {
    if constexpr (!plain_value<Data>) {
      constexpr std::size_t element = sizeof(std::ranges::range_value_t<Data>);
      this->data_.resize((bytes + element - 1) / element);
    }
    return bytes_of(this->data_);
  }

  errc finish(const envelope& received) noexcept override {
    return received.bytes == bytes_of(this->data_).size() ? errc{} : errc::size_mismatch;
  }
};

}  // namespace parley::detail
