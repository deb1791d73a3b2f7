#include "messaging/native/outbox.hpp"

#include <algorithm>

namespace parley::detail::native {
namespace {

// A receiver that keeps up with a long stream must not keep this rank from its other work.
constexpr int stream_pieces_per_poll = 16;

}  // namespace

int backlog::poll() {
  int work = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): draining may add to the list
  for (std::size_t index = 0; index < waiting_.size(); ++index) {
    outbox& next = *waiting_[index];
    work += next.drain_packets();
    work += next.drain_streams();
  }
  std::erase_if(waiting_, [](outbox* each) { return !(each->is_listed_ = !each->empty()); });
  wants_poll = !waiting_.empty();
  return work;
}

void outbox::enlist() {
  if (!std::exchange(is_listed_, true)) backlog_.add(*this);
}

operation* outbox::send_later(header head, bytes_view data) {
  auto* const sender = new operation(&lane_);
  packets_.push_back({.head = head, .sender = sender, .borrowed = data});
  enlist();
  return sender;
}

void outbox::post(header head, bytes_view payload) {
  if (packets_.empty() && link_.try_send(head.bits, payload, false)) return;
  if (is_closed_) return;
  packets_.push_back({.head = head, .copy = std::string{as_text(payload)}});
  enlist();
}

void outbox::stream(bytes_view data, operation& sender) {
  streams_.push_back({&sender, data});
  enlist();
}

int outbox::drain_packets() {
  int sent = 0;
  while (!packets_.empty()) {
    const waiting_packet& next = packets_.front();
    operation* const sender = next.sender;
    const bytes_view payload =
        sender != nullptr ? next.borrowed : std::as_bytes(std::span{next.copy});
    if (!link_.try_send(next.head.bits, payload, packets_.size() > 1)) break;
    ++sent;
    packets_.pop_front();
    if (sender != nullptr) lane_.complete(*sender);
  }
  if (sent > 0) link_.flush();
  return sent;
}

int outbox::drain_streams() {
  int pieces = 0;
  for (; pieces < stream_pieces_per_poll && !streams_.empty(); ++pieces) {
    auto& [sender, rest] = streams_.front();
    std::size_t taken = std::min(rest.size(), link_.traits.packet_limit);
    if (link_.traits.streams) {
      taken = link_.try_stream(rest);
    } else if (!link_.try_send(header{packet::bulk}.bits, rest.first(taken), false)) {
      taken = 0;
    }
    if (taken == 0) break;
    rest = rest.subspan(taken);
    if (!rest.empty()) continue;
    operation& finished = *sender;
    streams_.pop_front();
    lane_.complete(finished);
  }
  return pieces;
}

void outbox::list_transfers(int peer, std::vector<open_transfer>& all) const {
  for (const waiting_packet& each : packets_) {
    if (each.sender != nullptr) all.push_back({peer, each.sender});
  }
  for (const waiting_stream& each : streams_) all.push_back({peer, each.sender});
}

void outbox::close(errc cause) {
  is_closed_ = true;
  for (const waiting_packet& unsent : std::exchange(packets_, {})) {
    if (unsent.sender != nullptr) lane_.complete(*unsent.sender, cause);
  }
  for (const waiting_stream& unsent : std::exchange(streams_, {})) {
    lane_.complete(*unsent.sender, cause);
  }
}

}  // namespace parley::detail::native
