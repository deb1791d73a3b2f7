#include "messaging/native/rendezvous.hpp"

#include "reactor/refusals.hpp"

namespace parley::detail::native {

constexpr std::size_t landing_size = std::size_t{64} << 10U;

// The sender's side.

operation* rendezvous::announce(packet what, match_key to, const const_buffer_view& data) {
  if (is_closed()) return refuse_for(closed_for_);
  // A message that fits a packet is not worth exposing.
  const bool is_direct = data.is_one_run() && data.size > out_.way().traits.packet_limit;
  const announced message{new send_operation(lane_, data),
                          is_direct ? out_.way().expose(data.run()) : std::nullopt, to};
  const std::uint64_t number = next_number_++;
  announced_.emplace(number, message);
  out_.post_soon({what, to}, encode(announcement{number, data.size,
                                                 message.exposed.value_or(remote_memory{})}));
  return message.sender;
}

std::optional<rendezvous::announced> rendezvous::retire(std::uint64_t number) {
  const auto found = announced_.extract(number);
  if (found.empty()) return std::nullopt;
  if (found.mapped().exposed) out_.way().withdraw(*found.mapped().exposed);
  return found.mapped();
}

bool rendezvous::on_pull(bytes_view payload) {
  const auto wanted = decode<request>(payload);
  if (!wanted || wanted->size == 0) return false;
  const auto found = announced_.find(wanted->number);
  if (found == announced_.end() || wanted->size > found->second.sender->data.size) return false;
  found->second.sender->data.size = wanted->size;
  out_.stream(*found->second.sender);
  retire(wanted->number);
  return true;
}

bool rendezvous::on_taken(bytes_view payload) {
  const auto number = decode<std::uint64_t>(payload);
  const auto message = number ? retire(*number) : std::nullopt;
  if (message) lane_.complete(*message->sender);
  return message.has_value();
}

// The receiver's side.

void rendezvous::fetch(receive_operation& matched, const announcement& message) {
  reading wanted{&matched, message.number};
  const buffer_view& room = matched.room;
  const bool may_read = message.source.address != 0 && room.is_one_run() && room.size != 0;
  const bool has_choice = may_read && out_.way().is_costly_to_read(message.source);
  if (has_choice) {
    wanted.timed_bytes = room.size;
    if (!is_fetching()) tuner_.begin(wanted.timed_bytes, clock::now());
  }
  if (is_closed()) {
    matched.fail(closed_for_);
  } else if (room.size == 0) {
    confirm(wanted);
  } else if (may_read && !(has_choice && tuner_.pulls()) &&
             out_.way().read(room.run(), message.source, *this)) {
    reads_.push_back(wanted);
  } else {
    pull(wanted);
  }
}

void rendezvous::on_copied(bool succeeded) {
  const reading oldest = reads_.front();
  reads_.pop_front();
  succeeded ? confirm(oldest) : pull(oldest);
}

void rendezvous::confirm(reading message) {
  out_.post_soon(header{packet::taken}, encode(message.number));
  end(message);
}

void rendezvous::end(reading message) {
  if (message.timed_bytes != 0) tuner_.note_arrival(message.timed_bytes, clock::now());
  message.taker->finish_fetching();
}

void rendezvous::pull(reading message) {
  pulls_.push_back(message);
  out_.post_soon(header{packet::pull}, encode(request{message.number, message.taker->room.size}));
}

writable_bytes rendezvous::stream_target() {
  if (pulls_.empty()) return {};
  const reading& oldest = pulls_.front();
  const std::size_t rest = oldest.taker->room.size - oldest.position;
  const writable_bytes run = oldest.taker->room.run_at(oldest.position);
  streams_to_landing_ = run.size() < std::min(rest, shortest_streamed_run);
  if (!streams_to_landing_) return run;
  if (!landing_) landing_ = std::make_unique_for_overwrite<std::byte[]>(landing_size);
  return {landing_.get(), std::min(rest, landing_size)};
}

void rendezvous::on_streamed(std::size_t bytes) {
  const reading& oldest = pulls_.front();
  if (streams_to_landing_) oldest.taker->room.unpack(oldest.position, {landing_.get(), bytes});
  advance(bytes);
}

bool rendezvous::on_bulk(bytes_view payload) {
  if (pulls_.empty() || payload.empty()) return false;
  const reading& oldest = pulls_.front();
  if (payload.size() > oldest.taker->room.size - oldest.position) return false;
  oldest.taker->room.unpack(oldest.position, payload);
  advance(payload.size());
  return true;
}

void rendezvous::advance(std::size_t bytes) {
  pulls_.front().position += bytes;
  const reading oldest = pulls_.front();
  if (oldest.position < oldest.taker->room.size) return;
  pulls_.pop_front();
  if (pulls_.empty()) landing_.reset();
  end(oldest);
}

void rendezvous::list_transfers(int peer, std::vector<open_transfer>& all) const {
  for (const auto& [number, each] : announced_) {
    all.push_back({peer, each.sender, each.to, each.sender->data.size});
  }
  for (const reading& each : reads_) all.push_back({peer, each.taker});
  for (const reading& each : pulls_) all.push_back({peer, each.taker});
}

void rendezvous::close(errc cause) {
  closed_for_ = cause;
  for (const auto& [number, message] : std::exchange(announced_, {})) {
    lane_.complete(*message.sender, cause);
  }
  for (const reading each : std::exchange(reads_, {})) each.taker->fail(cause);
  for (const reading each : std::exchange(pulls_, {})) each.taker->fail(cause);
}

}  // namespace parley::detail::native
