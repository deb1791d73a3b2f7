#pragma once

#include <memory>

#include "messaging/match_key.hpp"
#include "parley/layout.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

/// A send that could not leave at once. It borrows the bytes, and keeps their layout. The
/// `traffic_log` has counted them for the thread that started it, and they pass to the one that
/// finishes it.
class send_operation : public operation {
 public:
  send_operation(lane& owner, match_key key, const const_buffer_view& given, std::size_t sent = 0)
      : operation(&owner), to(key), data(given), position(sent), shape_(given.keep_shape()) {
    owner.counts().unfinished_sent += whole_;
  }

  /// Completes it, with the failure that it has, if any.
  void finish() noexcept {
    if (failure == errc{}) home->counts().unfinished_sent -= whole_;
    home->complete(*this, failure);
  }

  [[nodiscard]] wait_cause describe(int /*depth*/) const noexcept final {
    return {"send", to.peer, to.tag};
  }

  match_key to;
  const_buffer_view data;
  std::size_t position;  ///< How much has left.

 private:
  std::size_t whole_ = data.size;  // a receiver may take less
  std::shared_ptr<const layout> shape_;
};

}  // namespace parley::detail
