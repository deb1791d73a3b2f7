#include "messaging/ucx/module/engine.hpp"

#include <fmt/format.h>

#include <array>
#include <set>
#include <utility>

#include "messaging/send_operation.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/refusals.hpp"

namespace parley::detail::ucx {
namespace {

// Up to this size a message with credit never waits for a receive. From there to `largest_eager`
// UCX decides, by its transports and `UCX_RNDV_THRESH`.
constexpr std::size_t always_eager = std::size_t{8} << 10U;

// UCX gathers an eager payload in one block, whose size it keeps in 32 bits.
constexpr std::size_t largest_active_part = std::size_t{256} << 10U;

constexpr protocol protocol_for(std::size_t size) noexcept {
  if (size <= always_eager) return protocol::eager;
  return size <= largest_eager ? protocol::either : protocol::rendezvous;
}

/// The memory that a message may take up at its receiver. A remote payload holds one of UCX's
/// receive buffers.
constexpr std::int64_t charge_for(std::size_t size) noexcept {
  constexpr std::size_t receive_buffer = std::size_t{8} << 10U;
  return static_cast<std::int64_t>(message_overhead +
                                   (size <= largest_eager ? size : receive_buffer));
}

header envelope_of(packet kind, match_key to) noexcept {
  return header{kind, static_cast<std::uint32_t>(to.tag), to.context};
}

match_key key_of(const header& head) noexcept {
  return {head.context(), static_cast<int>(head.source), static_cast<int>(head.argument)};
}

class fetching final : public transfer {
 public:
  explicit fetching(receive_operation& taker) noexcept : taker_(taker) {}

  void on_end(errc failure) noexcept override {
    if (failure != errc{}) taker_.failure = failure;
    taker_.finish_fetching();
  }

  [[nodiscard]] const operation* message() const noexcept override { return &taker_; }

 private:
  receive_operation& taker_;
};

}  // namespace

class engine::send_operation final : public detail::send_operation {
 public:
  using detail::send_operation::send_operation;

  std::optional<std::uint64_t> offered_as;
  bool is_synchronous = false;
  int transfers = 0;  // that use `data`: the message itself, and the body of a demand
};

class engine::sending final : public transfer {
 public:
  sending(engine& owner, send_operation& client) noexcept : engine_(owner), client_(client) {
    ++client_.transfers;
  }

  void on_end(errc failure) noexcept override {
    if (failure != errc{}) client_.failure = failure;
    if (--client_.transfers > 0) return;
    if (client_.offered_as) {
      engine_.offered_.erase(*client_.offered_as);
      // After a farewell, UCX's success may only mean that the receiver dropped the payload.
      if (engine_.is_winding_down_) client_.failure = errc::closed;
    }
    client_.finish();
  }

  [[nodiscard]] const operation* message() const noexcept override {
    return client_.offered_as ? nullptr : &client_;
  }

 private:
  engine& engine_;
  send_operation& client_;
};

engine::engine(const activation& given, surroundings here, tuning tuned)
    : messaging(given, {tuned.credit, tuned.credit_limit, "messaging.ucx.credit_limit"}),
      own_rank_(given.ranks.rank),
      log_(given.log),
      here_(std::move(here)),
      accounts_(static_cast<std::size_t>(given.ranks.size)),
      worker_(given, here_, tuned.connect_timeout, *this) {}

// The bound is the receiver's, so each rank publishes its window before its worker's address.
std::string engine::address() const {
  const std::size_t window = flow_.window();
  return std::string(reinterpret_cast<const char*>(&window), sizeof window) + worker_.address();
}

void engine::start(const address_book& addresses) {
  addresses_ = addresses;
  shuffled_.start();
  worker_.carry_messages();
  worker_.start([this](int peer) { return addresses_(peer).substr(sizeof(std::size_t)); });
}

void engine::open_account(int peer) {
  account& state = account_of(peer);
  if (std::exchange(state.is_open, true)) return;
  const std::string address = addresses_(peer);
  state.credit =
      decode<std::int64_t>(std::as_bytes(std::span{address}).first(sizeof(std::size_t))).value();
  log_.used(peer);
}

void engine::wind_down() {
  shuffled_.wind_down();
  is_winding_down_ = true;
  flow_.stop();
  worker_.wind_down();
  matcher_.close();
  std::set<int> holders;
  for (const auto& [id, pending] : offered_) holders.insert(peer_in(id));
  for (const int peer : holders) worker_.send_copy(peer, header{packet::farewell});
}

bool engine::is_idle() const { return awaited_.empty() && worker_.is_idle(); }

void engine::stop() {
  shuffled_.stop();
  is_winding_down_ = true;
  flow_.stop();
  for (const auto& [id, payload] : std::exchange(unmatched_, {})) worker_.drop(payload);
  for (const auto& [id, body] : awaited_) worker_.drop(body.whole);
  worker_.stop();
  matcher_.close();
  for (const auto& [id, body] : std::exchange(awaited_, {})) {
    body.taker->fail(errc::closed);
  }
  for (const auto& [id, pending] : std::exchange(offered_, {})) {
    lane_.complete(*pending, errc::closed);
  }
}

void engine::lose(int peer) {
  shuffled_.release(peer);
  account_of(peer).credit = 0;
  drop_unmatched(peer);
  std::vector<receive_operation*> takers;
  std::vector<operation*> failed;
  std::erase_if(awaited_, [&](const auto& each) {
    if (peer_in(each.first) != peer) return false;
    worker_.drop(each.second.whole);
    takers.push_back(each.second.taker);
    return true;
  });
  // One with a transfer ends with that.
  std::erase_if(offered_, [&](const auto& each) {
    if (peer_in(each.first) != peer || each.second->transfers > 0) return false;
    failed.push_back(each.second);
    return true;
  });
  worker_.lose(peer);
  for (receive_operation* each : takers) each->fail(loss_of(peer));
  for (operation* each : failed) lane_.complete(*each, loss_of(peer));
  matcher_.lose(peer);
}

std::vector<open_transfer> engine::own_transfers() const {
  std::vector<open_transfer> all;
  for (const auto& [peer, message] : worker_.messages_in_flight()) all.push_back({peer, message});
  for (const auto& [id, each] : offered_) {
    all.push_back({peer_in(id), each, each->to, each->data.size, static_cast<std::uint32_t>(id)});
  }
  for (const auto& [id, body] : awaited_) all.push_back({peer_in(id), body.taker});
  return all;
}

operation* engine::send(match_key to, bytes_view data) {
  account& state = account_of(to.peer);
  traffic_.note_send(to.peer, to.tag, data.size());
  if (data.size() <= worker::largest_immediate && state.credit >= charge_for(data.size()) &&
      worker_.try_send(to.peer, envelope_of(packet::message, to), data)) [[likely]] {
    state.credit -= charge_for(data.size());
    return nullptr;
  }
  return start_send(to, const_buffer_view(data), true);
}

operation* engine::send_strided(match_key to, const const_buffer_view& data) {
  account& state = account_of(to.peer);
  traffic_.note_send(to.peer, to.tag, data.size);
  if (data.size <= worker::largest_immediate && state.credit >= charge_for(data.size)) {
    std::array<std::byte, worker::largest_immediate> packed;
    data.pack(0, {packed.data(), data.size});
    if (worker_.try_send(to.peer, envelope_of(packet::message, to), {packed.data(), data.size})) {
      state.credit -= charge_for(data.size);
      return nullptr;
    }
  }
  return start_send(to, data, true);
}

operation* engine::send_synchronously(match_key to, const const_buffer_view& data) {
  traffic_.note_send(to.peer, to.tag, data.size);
  return start_send(to, data, false);
}

operation* engine::start_send(match_key to, const const_buffer_view& data, bool may_use_credit) {
  if (worker_.is_lost(to.peer)) return refuse_for(loss_of(to.peer));
  open_account(to.peer);
  account& state = account_of(to.peer);
  const bool has_credit = may_use_credit && state.credit >= charge_for(data.size);
  const protocol way = protocol_for(data.size);
  auto* const pending = new send_operation(lane_, to, data);
  pending->is_synchronous = !may_use_credit;

  if (!has_credit || way != protocol::eager) {
    const auto next_id = [&] { return packet_id(to.peer, worker_.next_sequence(to.peer)); };
    // Sequence numbers wrap, so an old send may still have this one.
    while (!offered_.try_emplace(next_id(), pending).second) {
      worker_.send_copy(to.peer, header{packet::credit, 0});
    }
    pending->offered_as = next_id();
  }
  if (has_credit) {
    state.credit -= charge_for(data.size);
    worker_.send(to.peer, envelope_of(packet::message, to), data, way,
                 std::make_unique<sending>(*this, *pending));
  } else {
    credit_stalls += may_use_credit ? 1 : 0;
    const announced message{data.size, may_use_credit && way != protocol::rendezvous ? 1U : 0U};
    worker_.send_copy(to.peer, envelope_of(packet::announcement, to), encode(message));
  }
  return pending;
}

void engine::send_active(int peer, active_channel channel, bytes_view payload) {
  open_account(peer);
  split_active(peer, channel, payload, largest_active_part, [&](bytes_view part, bool is_last) {
    worker_.send_copy(peer,
                      header{is_last ? packet::active_end : packet::active_part, 0,
                             static_cast<std::uint32_t>(channel)},
                      part);
  });
}

path engine::path_to(int peer) { return worker_.path_to(peer); }

void engine::on_packet(const header& head, bytes_view payload) {
  if (head.kind() == packet::message) [[likely]] {
    const match_key key = key_of(head);
    if (traffic_.has_listeners() || !matcher_.try_first(key, payload))
      return on_eager(key, payload);
    traffic_.count_eager(key.peer, 1, payload.size());
    flow_.release(key.peer, payload.size() + message_overhead);
  } else if (!on_other_packet(head, payload)) {
    reject(head);
  }
}

bool engine::on_other_packet(const header& head, bytes_view payload) {
  const auto source = static_cast<int>(head.source);
  if (worker_.is_lost(source)) return true;
  switch (head.kind()) {
    case packet::announcement: {
      const auto message = decode<announced>(payload);
      if (!message) return false;
      on_announced(key_of(head), message->size, encode(ticket{head.sequence, 0}),
                   message->lacks_credit != 0);
      return true;
    }
    case packet::demand: return on_demand(source, head.argument, payload);
    case packet::body: {
      receive_operation* const taker = take_awaited(head, payload.size());
      if (taker == nullptr) return false;
      taker->room.unpack(0, payload);
      taker->finish_fetching();
      return true;
    }
    case packet::credit:
      account_of(source).credit += static_cast<std::int32_t>(head.argument);
      return true;
    case packet::active_part:
    case packet::active_end:
      deliver_active(head.context(), source, payload, head.kind() == packet::active_end);
      return true;
    case packet::farewell: drop_unmatched(source); return true;
    default: return false;
  }
}

void engine::on_remote(const header& head, std::size_t size, remote_payload payload) {
  const auto source = static_cast<int>(head.source);
  if (worker_.is_lost(source)) return worker_.drop(payload);
  if (head.kind() == packet::message) {
    unmatched_.emplace(packet_id(source, head.sequence), payload);
    return on_announced(key_of(head), size, encode(ticket{head.sequence, 1}), false);
  }
  receive_operation* const taker = head.kind() == packet::body ? take_awaited(head, size) : nullptr;
  if (taker != nullptr) {
    return worker_.fetch(source, payload, taker->room, std::make_unique<fetching>(*taker));
  }
  worker_.drop(payload);
  reject(head);
}

void engine::fetch(receive_operation& matched, bytes_view kept) {
  const int source = matched.received.source;
  if (worker_.is_lost(source)) return matched.fail(loss_of(source));
  const std::size_t size = matched.received.bytes;
  const ticket message = decode<ticket>(kept).value();
  const std::uint64_t id = packet_id(source, message.sequence);

  remote_payload whole = remote_payload::none;
  if (message.has_credit != 0) {
    const auto found = unmatched_.extract(id);
    if (found.empty()) return matched.fail(errc::closed);  // after a farewell
    whole = found.mapped();
    flow_.release(source, static_cast<std::size_t>(charge_for(size)));
    if (matched.room.size == size) {
      return worker_.fetch(source, whole, matched.room, std::make_unique<fetching>(matched));
    }
  } else if (source == own_rank_ && copy_from_self(id, matched)) {
    return;
  }
  awaited_.emplace(id, awaited_body{&matched, whole});
  worker_.send_copy(source, header{packet::demand, message.sequence}, encode(matched.room.size));
}

// Programs count on both ends of a matched message to oneself being complete together.
bool engine::copy_from_self(std::uint64_t id, receive_operation& matched) {
  const auto found = offered_.find(id);
  if (found == offered_.end()) return false;
  send_operation& sender = *found->second;
  const bool is_surely_on_host =
      !takes_device_memory() || (sender.is_synchronous && sender.data.size <= always_eager);
  if (!is_surely_on_host) return false;
  offered_.erase(found);
  copy_between(matched.room, sender.data.first(matched.room.size));
  matched.finish_fetching();
  sender.finish();
  return true;
}

bool engine::on_demand(int peer, std::uint32_t sequence, bytes_view payload) {
  const auto size = decode<std::size_t>(payload);
  const auto found = offered_.find(packet_id(peer, sequence));
  if (!size || found == offered_.end() || *size > found->second->data.size) return false;
  send_operation& pending = *found->second;
  offered_.erase(found);
  pending.offered_as.reset();
  worker_.send(peer, header{packet::body, sequence}, pending.data.first(*size), protocol_for(*size),
               std::make_unique<sending>(*this, pending));
  return true;
}

/// The receive that demanded this body, if there is one and the size is right.
receive_operation* engine::take_awaited(const header& head, std::size_t size) {
  const auto found = awaited_.find(packet_id(static_cast<int>(head.source), head.argument));
  if (found == awaited_.end() || found->second.taker->room.size != size) return nullptr;
  const awaited_body body = found->second;
  awaited_.erase(found);
  worker_.drop(body.whole);
  return body.taker;
}

void engine::adjust_credit(int peer, std::int32_t amount) {
  worker_.send_copy(peer, header{packet::credit, static_cast<std::uint32_t>(amount)});
}

void engine::drop_unmatched(int peer) {
  std::erase_if(unmatched_, [&](const auto& held) {
    if (peer_in(held.first) != peer) return false;
    worker_.drop(held.second);
    return true;
  });
}

void engine::reject(const header& head) {
  log_.lost(static_cast<int>(head.source),
            {.code = "ucx.bad_packet",
             .reason = fmt::format("it sent a packet (kind {}) that makes no sense here",
                                   static_cast<int>(head.kind())),
             .remedy = "run the same build of Parley on all ranks"});
}

}  // namespace parley::detail::ucx
