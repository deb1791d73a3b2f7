#include "messaging/native/rendezvous.hpp"

#include "reactor/refusals.hpp"

namespace parley::detail::native {

// The sender's side.

operation* rendezvous::announce(packet what, match_key to, bytes_view data) {
  if (is_closed()) return refuse_for(closed_for_);
  // A message that lacked only credit is small, and is not worth exposing.
  const bool is_large = data.size() > out_.way().traits.packet_limit;
  const announced message{new operation(&lane_), data,
                          is_large ? out_.way().expose(data) : std::nullopt, to};
  const std::uint64_t number = next_number_++;
  announced_.emplace(number, message);
  out_.post({what, to},
            encode(announcement{number, data.size(), message.exposed.value_or(remote_memory{})}));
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
  if (found == announced_.end() || wanted->size > found->second.data.size()) return false;
  out_.stream(found->second.data.first(wanted->size), *found->second.sender);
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
  const bool has_choice = out_.way().is_costly_to_read(message.source) && !matched.room.empty();
  if (has_choice) {
    wanted.timed_bytes = matched.room.size();
    if (!is_fetching()) tuner_.begin(wanted.timed_bytes, clock::now());
  }
  if (is_closed()) {
    lane_.complete(matched, closed_for_);
  } else if (matched.room.empty()) {
    confirm(wanted);
  } else if (message.source.address != 0 && !(has_choice && tuner_.pulls()) &&
             out_.way().read(matched.room, message.source, *this)) {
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
  out_.post(header{packet::taken}, encode(message.number));
  end(message);
}

void rendezvous::end(reading message) {
  if (message.timed_bytes != 0) tuner_.note_arrival(message.timed_bytes, clock::now());
  message.taker->finish_fetching();
}

void rendezvous::pull(reading message) {
  pulls_.push_back(message);
  out_.post(header{packet::pull}, encode(request{message.number, message.taker->room.size()}));
}

writable_bytes rendezvous::stream_target() const noexcept {
  return pulls_.empty() ? writable_bytes{} : pulls_.front().taker->room;
}

void rendezvous::on_streamed(std::size_t bytes) {
  const reading oldest = pulls_.front();
  oldest.taker->room = oldest.taker->room.subspan(bytes);
  if (!oldest.taker->room.empty()) return;
  pulls_.pop_front();
  end(oldest);
}

bool rendezvous::on_bulk(bytes_view payload) {
  const writable_bytes target = stream_target();
  if (payload.empty() || payload.size() > target.size()) return false;
  copy_bytes(target.data(), payload);
  on_streamed(payload.size());
  return true;
}

void rendezvous::list_transfers(int peer, std::vector<open_transfer>& all) const {
  for (const auto& [number, each] : announced_) {
    all.push_back({peer, each.sender, each.to, each.data.size()});
  }
  for (const reading& each : reads_) all.push_back({peer, each.taker});
  for (const reading& each : pulls_) all.push_back({peer, each.taker});
}

void rendezvous::close(errc cause) {
  closed_for_ = cause;
  for (const auto& [number, message] : std::exchange(announced_, {})) {
    lane_.complete(*message.sender, cause);
  }
  for (const reading each : std::exchange(reads_, {})) lane_.complete(*each.taker, cause);
  for (const reading each : std::exchange(pulls_, {})) lane_.complete(*each.taker, cause);
}

}  // namespace parley::detail::native
