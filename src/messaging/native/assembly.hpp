#pragma once

#include "messaging/messaging.hpp"

namespace parley::detail::native {

/// An eager message that is arriving from one peer in several packets. They go straight into the
/// receive that matched its start, or else into the message that is kept for a later one. No other
/// message of that peer comes in between.
class assembly {
 public:
  [[nodiscard]] bool is_open() const noexcept { return position_ < size_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const operation* taker() const noexcept { return taker_; }

  /// `size` is not zero.
  void begin(matcher& matching, match_key key, std::size_t size) {
    taker_ = matching.on_eager_start(key, size, kept_);
    position_ = 0;
    size_ = size;
  }

  /// The same for one that must not match yet. End it with `take_copy`.
  void begin_copy(match_key key, std::size_t size) {
    copy_ = {key, std::vector<std::byte>(size)};
    position_ = 0;
    size_ = size;
  }

  struct message {
    match_key key;
    std::vector<std::byte> bytes;
  };
  std::optional<message> take_copy() noexcept { return std::exchange(copy_, std::nullopt); }

  /// Returns false if that is more than is still to come.
  bool add(bytes_view part) noexcept {
    if (part.empty() || part.size() > size_ - position_) return false;
    const buffer_view room =
        taker_ != nullptr ? taker_->room
                          : buffer_view(copy_ ? writable_bytes(copy_->bytes) : kept_->stored());
    if (position_ < room.size) {
      room.unpack(position_, part.first(std::min(part.size(), room.size - position_)));
    }
    position_ += part.size();
    return true;
  }

  /// Once it is whole. Returns false if it is kept for a later receive.
  bool end(matcher& matching) {
    if (taker_ == nullptr) return matching.on_eager_end(std::move(kept_));
    std::exchange(taker_, nullptr)->finish();
    return true;
  }

  void close(errc cause) noexcept {
    position_ = size_;
    kept_.reset();
    copy_.reset();
    if (taker_ != nullptr) std::exchange(taker_, nullptr)->fail(cause);
  }

 private:
  receive_operation* taker_ = nullptr;
  unexpected_queue::handle kept_;
  std::optional<message> copy_;
  std::size_t position_ = 0;
  std::size_t size_ = 0;
};

}  // namespace parley::detail::native
