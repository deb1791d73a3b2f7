#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "parley/buffer.hpp"
#include "parley/detail/operation.hpp"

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

template <class List>
owned_bytes gather(const List& pieces) {
  std::size_t total = 0;
  for (const auto& piece : pieces) total += bytes_of(piece).size();
  std::vector<std::byte> whole;
  whole.reserve(total);
  for (const auto& piece : pieces) {
    const auto bytes = bytes_of(piece);
    whole.insert(whole.end(), bytes.begin(), bytes.end());
  }
  return own(std::move(whole));
}

/// Storage that receives a message whole and then spreads it over `pieces`.
std::unique_ptr<attachment> scatter_over(std::vector<std::span<std::byte>> pieces);

template <class List>
std::unique_ptr<attachment> scatter(List& list) {
  std::vector<std::span<std::byte>> pieces;
  pieces.reserve(static_cast<std::size_t>(std::ranges::distance(list)));
  for (auto&& piece : list) pieces.push_back(bytes_of(piece));
  return scatter_over(std::move(pieces));
}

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
