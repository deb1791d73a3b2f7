#include "rpc/delivery.hpp"

#include "reactor/peer_failure.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {

void delivery::fetch() {
  if (pieces_) return;
  pieces_ = std::make_unique<fetched>();
  for (unsigned index = 0; index < most_pieces; ++index) {
    if ((request.head.apart >> index & 1U) == 0) continue;
    operation* const receive = owner().members().engine->receive(
        owner().pieces_from(rank, stream), target.function->body->storage_for(index));
    pieces_->transfers.emplace_back(receive);
    if (receive->done()) continue;
    receive->follower = this;
    ++pieces_->missing;
  }
}

void delivery::on_complete(operation& /*transfer*/) noexcept {
  if (--pieces_->missing == 0) owner().receiving().on_fetched(*this);
}

void delivery::discard_pieces() {
  for (int left = pieces_ ? 0 : std::popcount(request.head.apart); left > 0; --left) {
    owner().discard_piece(rank, stream);
  }
}

void delivery::submit() noexcept {
  bound_ = binding(*target.function);
  is_on_application_ = target.function->where.host() == nullptr;
  owner().home().continuations().submit(*this, target.function->where);
}

// The lane orders this with a withdrawal and with the function's end, in place of `claim`.
inline bool delivery::take_turn_on_application() noexcept {
  {
    const lane::guard held(owner().home());
    if (is_claimed_.load(std::memory_order_relaxed)) return true;
    if (!bound_.enter()) return false;
    is_claimed_.store(is_call(), std::memory_order_relaxed);
  }
  invocation given{.arguments = request.body, .reply = reply()};
  bound_.run_entered(given);
  if (given.arguments.empty()) return true;
  request.body = given.arguments;
  return false;
}

// Returns false if the function has gone before it has run all.
bool delivery::take_turn() noexcept {
  if (is_call() && !claim()) return true;
  invocation given{.arguments = request.body, .reply = reply()};
  if (pieces_) [[unlikely]] {
    given.pieces = pieces_->transfers;
    given.apart = request.head.apart;
    for (const auto& each : given.pieces) {
      if (each->failure == errc{}) continue;
      if (each->failure == errc::closed) return false;
      if (!is_peer_failure(each->failure)) {
        given.reply.fail(
            std::make_exception_ptr(error(each->failure, "an argument could not be received")));
      }
      return true;
    }
  }
  if (bound_.invoke(given)) return (request.body = given.arguments).empty();
  unclaim();
  return false;
}

inline void delivery::end_turn(bool has_run) noexcept {
  endpoint& whole = owner();
  const lane::guard held(whole.home());
  whole.receiving().on_turn_over(*this, has_run);
}

[[gnu::flatten]] void delivery::run() noexcept {
  end_turn(is_on_application_ && !pieces_ ? take_turn_on_application() : take_turn());
}

void delivery::discard() noexcept { end_turn(false); }

}  // namespace parley::detail::rpc
