#pragma once

#include <memory>

#include "messaging/receive_operation.hpp"

namespace parley::detail {

/// The payload of an announced message, which is fetched before a receive has matched it.
class early_fetch final : public pooled, private observer {
 public:
  early_fetch(lane& home, matcher& table, match_key key, std::size_t size)
      : bytes_(std::make_unique_for_overwrite<std::byte[]>(size)),
        fetcher_(new receive_operation(home, table, key, {bytes_.get(), size, nullptr})) {
    fetcher_->follower = this;
  }

  [[nodiscard]] receive_operation& fetcher() const noexcept { return *fetcher_; }

  /// Completes `taker`, which has matched or is null, once the payload is here. Then deletes this.
  void hand_over(receive_operation* taker) noexcept {
    taker_ = taker;
    is_handed_over_ = true;
    if (fetcher_ == nullptr) end();
  }

 private:
  void on_complete(operation& fetcher) noexcept override {
    failure_ = fetcher.failure;
    fetcher_.reset();
    if (is_handed_over_) end();
  }

  void end() noexcept {
    const std::unique_ptr<early_fetch> self(this);
    if (taker_ == nullptr) return;
    if (failure_ != errc{}) return taker_->fail(failure_);
    taker_->room.unpack(0, {bytes_.get(), taker_->room.size});
    taker_->finish();
  }

  std::unique_ptr<std::byte[]> bytes_;
  std::unique_ptr<receive_operation> fetcher_;  // until it completes
  receive_operation* taker_ = nullptr;
  errc failure_{};
  bool is_handed_over_ = false;
};

}  // namespace parley::detail
