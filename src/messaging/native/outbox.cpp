#include "messaging/native/outbox.hpp"

#include <algorithm>
#include <bit>

namespace parley::detail::native {
namespace {

// A receiver that keeps up with a long stream must not keep this rank from its other work.
constexpr int stream_parts_per_poll = 16;

// In a pipeline the receiver starts after the first part, and each part costs both sides a little.
constexpr std::size_t parts_in_a_pipeline = 8;
constexpr std::size_t least_part = std::size_t{4} << 10U;

}  // namespace

int backlog::poll() {
  int work = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): draining may add to the list
  for (std::size_t index = 0; index < waiting_.size(); ++index) work += waiting_[index]->drain();
  std::erase_if(waiting_, [](outbox* each) { return !(each->is_listed_ = !each->empty()); });
  wants_poll = !waiting_.empty();
  return work;
}

void outbox::enlist() {
  if (!std::exchange(is_listed_, true)) backlog_.add(*this);
}

std::size_t outbox::part_size_for(std::size_t whole) const noexcept {
  const std::size_t most = link_.traits.packet_limit;
  if (!link_.traits.pipelines) return most;
  return std::min(std::max(std::bit_floor(whole / parts_in_a_pipeline), least_part), most);
}

// Sends up to `size` bytes as one packet, and moves `position` past them.
bool outbox::try_part(header head, const const_buffer_view& data, std::size_t& position,
                      std::size_t size, bool more) {
  size = std::min(size, data.size - position);
  const bool has_left = data.is_one_run()
                            ? link_.try_send(head.bits, data.run().subspan(position, size), more)
                            : link_.try_pack(head.bits, data, position, size, more);
  if (has_left) position += size;
  return has_left;
}

bool outbox::try_rest(header head, const const_buffer_view& data, std::size_t& position,
                      bool more) {
  const std::size_t size = head.kind() == packet::eager_part ? part_size_for(data.size) : data.size;
  do {
    if (!try_part(head, data, position, size, more)) return false;
  } while (position < data.size);
  return true;
}

operation* outbox::send(header head, const const_buffer_view& data) {
  std::size_t position = 0;
  if (packets_.empty() && !joins_a_burst() && try_rest(head, data, position, false)) return nullptr;
  return send_later(head, data, position);
}

operation* outbox::send_later(header head, const const_buffer_view& data, std::size_t position) {
  // The parts of a long message do not repeat its envelope.
  const match_key to =
      head.kind() == packet::eager ? head.key(peer_) : match_key{0, peer_, any_tag.value};
  auto* const sender = new send_operation(lane_, to, data, position);
  packets_.push_back({.head = head, .sender = sender});
  enlist();
  return sender;
}

void outbox::post_later(header head, bytes_view payload) {
  if (is_closed_) return;
  packets_.push_back({.head = head, .copy = std::string{as_text(payload)}});
  enlist();
}

void outbox::post_soon(header head, bytes_view payload) {
  if (!packets_.empty() || !joins_a_burst() || !link_.try_send(head.bits, payload, true)) {
    return post(head, payload);
  }
  owes_flush_ = true;
  enlist();
}

void outbox::stream(send_operation& sender) {
  streams_.push_back(&sender);
  enlist();
}

int outbox::drain() {
  int work = drain_packets();
  work += drain_streams();
  if (std::exchange(owes_flush_, false) || work > 0) link_.flush();
  return work;
}

int outbox::drain_packets() {
  int sent = 0;
  while (!packets_.empty()) {
    const auto& [head, waiting, copy] = packets_.front();
    send_operation* const sender = waiting;
    const bool more = packets_.size() > 1;
    if (sender == nullptr) {
      if (!link_.try_send(head.bits, std::as_bytes(std::span{copy}), more)) break;
    } else if (const std::size_t before = sender->position;
               !try_rest(head, sender->data, sender->position, more)) {
      return sent + (sender->position != before ? 1 : 0);
    }
    ++sent;
    packets_.pop_front();
    if (sender != nullptr) sender->finish();
  }
  return sent;
}

int outbox::drain_streams() {
  int parts = 0;
  int long_parts = 0;
  for (; long_parts < stream_parts_per_poll && !streams_.empty(); ++parts) {
    send_operation& sender = *streams_.front();
    const std::size_t before = sender.position;
    const bytes_view run = link_.traits.streams ? sender.data.run_at(before) : bytes_view{};
    if (run.size() >= shortest_streamed_run) {
      sender.position += link_.try_stream(run);
    } else {
      try_part(header{packet::bulk}, sender.data, sender.position, part_size_for(sender.data.size),
               streams_.size() > 1);
    }
    if (sender.position == before) break;
    if (sender.position - before >= least_part) ++long_parts;
    if (sender.position < sender.data.size) continue;
    streams_.pop_front();
    sender.finish();
  }
  return parts;
}

void outbox::list_transfers(int peer, std::vector<open_transfer>& all) const {
  for (const waiting_packet& each : packets_) {
    if (each.sender != nullptr) all.push_back({peer, each.sender});
  }
  for (const send_operation* each : streams_) all.push_back({peer, each});
}

void outbox::close(errc cause) {
  is_closed_ = true;
  owes_flush_ = false;
  for (const waiting_packet& unsent : std::exchange(packets_, {})) {
    if (unsent.sender != nullptr) lane_.complete(*unsent.sender, cause);
  }
  for (send_operation* unsent : std::exchange(streams_, {})) lane_.complete(*unsent, cause);
}

}  // namespace parley::detail::native
