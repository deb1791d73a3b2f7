#include "messaging/native/rendezvous.hpp"

#include <array>

#include "reactor/refusals.hpp"

namespace parley::detail::native {

constexpr std::size_t landing_size = std::size_t{64} << 10U;
constexpr std::size_t largest_enclosing_packet = 4096;

// The sender's side.

bool rendezvous::can_enclose(std::size_t size) const noexcept {
  return sizeof(announcement) + size <=
         std::min(out_.way().traits.packet_limit, largest_enclosing_packet);
}

operation* rendezvous::announce(packet what, match_key to, const const_buffer_view& data,
                                enclosure enclosed) {
  if (is_closed()) return refuse_for(closed_for_);
  if (free_numbers_.empty()) {
    free_numbers_.push_back(static_cast<std::uint32_t>(announced_.size()));
    announced_.emplace_back();
  }
  // A message that fits a packet is not worth exposing.
  const bool is_direct = data.is_one_run() && data.size > out_.way().traits.packet_limit;
  const announcement head{free_numbers_.back(), enclosed, data.size};
  const announced& message =
      announced_[head.number] = {new send_operation(lane_, to, data),
                                 is_direct ? out_.way().expose(data.run()) : std::nullopt};
  free_numbers_.pop_back();

  const remote_memory source = message.exposed.value_or(remote_memory{});
  const const_buffer_view rest =
      enclosed == enclosure::none ? const_buffer_view(encode(source)) : data;
  std::array<std::byte, largest_enclosing_packet> whole;
  std::memcpy(whole.data(), &head, sizeof head);
  rest.pack(0, {whole.data() + sizeof head, rest.size});
  out_.post_soon({what, to}, {whole.data(), sizeof head + rest.size});
  return message.sender;
}

send_operation* rendezvous::sender_of(std::uint64_t number) const noexcept {
  return number < announced_.size() ? announced_[number].sender : nullptr;
}

void rendezvous::retire(std::uint64_t number) {
  const announced message = std::exchange(announced_[number], {});
  if (message.exposed) out_.way().withdraw(*message.exposed);
  free_numbers_.push_back(static_cast<std::uint32_t>(number));
}

bool rendezvous::on_pull(bytes_view payload) {
  const auto wanted = decode<request>(payload);
  send_operation* const sender = wanted ? sender_of(wanted->number) : nullptr;
  if (sender == nullptr || wanted->size == 0 || wanted->size > sender->data.size) return false;
  sender->data.size = wanted->size;
  out_.stream(*sender);
  retire(wanted->number);
  return true;
}

bool rendezvous::on_taken(bytes_view payload) {
  const auto number = decode<std::uint64_t>(payload);
  send_operation* const sender = number ? sender_of(*number) : nullptr;
  if (sender == nullptr) return false;
  retire(*number);
  sender->finish();
  return true;
}

// The receiver's side.

void rendezvous::fetch(receive_operation& matched, const announcement& message, bytes_view rest) {
  reading wanted{&matched, message.number};
  const buffer_view& room = matched.room;
  if (is_closed()) return matched.fail(closed_for_);
  if (message.enclosed != enclosure::none || room.size == 0) {
    room.unpack(0, rest.first(room.size));
    return confirm(wanted);
  }
  const remote_memory source = *decode<remote_memory>(rest);
  const bool may_read = source.address != 0 && room.is_one_run();
  const bool has_choice = may_read && out_.way().is_costly_to_read(source);
  if (has_choice) {
    wanted.timed_bytes = room.size;
    if (!is_fetching()) tuner_.begin(wanted.timed_bytes, clock::now());
  }
  if (may_read && !(has_choice && tuner_.pulls()) && out_.way().read(room.run(), source, *this)) {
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
  for (const announced& each : announced_) {
    if (each.sender == nullptr) continue;
    const auto number = static_cast<std::uint64_t>(&each - announced_.data());
    all.push_back({peer, each.sender, each.sender->to, each.sender->data.size, number});
  }
  for (const reading& each : reads_) all.push_back({peer, each.taker});
  for (const reading& each : pulls_) all.push_back({peer, each.taker});
}

void rendezvous::close(errc cause) {
  closed_for_ = cause;
  for (const announced& message : std::exchange(announced_, {})) {
    if (message.sender != nullptr) lane_.complete(*message.sender, cause);
  }
  for (const reading each : std::exchange(reads_, {})) each.taker->fail(cause);
  for (const reading each : std::exchange(pulls_, {})) each.taker->fail(cause);
}

}  // namespace parley::detail::native
