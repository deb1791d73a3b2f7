#include "transport/bond.hpp"

#include <algorithm>

namespace parley::detail {
namespace {

// No user of a transport sends this header.
constexpr std::uint64_t status_header = UINT64_MAX;

// The first bounds what a sender keeps, and so what its peer holds back to restore the order.
constexpr std::size_t most_unacknowledged = std::size_t{4} << 20U;
constexpr std::size_t acknowledgement_interval = std::size_t{128} << 10U;

// From this size on, units take the rails in turns.
constexpr std::size_t least_dealt_unit = std::size_t{16} << 10U;

}  // namespace

bond::bond(owner& shared, int peer, const std::vector<rail_end>& ends)
    : shared_(shared), peer_(peer), arrivals_(peer, shared.chunks) {
  for (const rail_end& each : ends) members_.push_back({each, 1U << members_.size()});
  std::ranges::sort(members_, {}, &member::number);
}

bond::member& bond::member_on(std::size_t rail) {
  const auto found = std::ranges::find(members_, rail, &member::number);
  return found != members_.end() ? *found : members_.front();
}

bool bond::has_working_rail() const noexcept {
  return std::ranges::any_of(members_, [this](const member& each) { return works(each); });
}

bool bond::does_without(std::size_t rail) const {
  return has_working_rail() && std::ranges::any_of(members_, [&](const member& each) {
           return each.number == rail && !works(each);
         });
}

void bond::connect_rails() {
  if (std::exchange(has_connected_, true) || is_closed_) return;
  for (member& each : members_) {
    if (!is_alive(each)) continue;
    try {
      each.device = each.carrier->path_to(peer_).device;
      each.way = &each.carrier->connect(peer_);
    } catch (const failure& failed) {
      drop(each, failed.cause);
    }
  }
  need_attention();
}

link& bond::open() {
  connect_rails();
  if (front_) return *front_;
  const auto linked = std::ranges::find_if(members_, &member::way);
  if (linked == members_.end()) throw failure(last_cause_);
  return front_.emplace(*this, linked->way->traits);
}

void bond::close() noexcept {
  is_closed_ = true;
  for (const member& each : members_) {
    if (each.way != nullptr) each.way->close();
  }
  arrivals_.close();
  copies_.close();
  has_stranded_ = false;
}

// Sending.

bool bond::has_room() const noexcept {
  return !is_closed_ && !has_stranded_ && kept_bytes_ < most_unacknowledged;
}

bool bond::front::try_send(std::uint64_t header, bytes_view payload, bool more) {
  if (!bond_.has_room()) return false;
  const member* const on = bond_.send_unit(bond_.next_number(), header, payload, false, more);
  if (on != nullptr) bond_.keep({header, payload.size(), on, std::string{as_text(payload)}});
  return on != nullptr;
}

std::size_t bond::front::try_stream(bytes_view data) {
  if (!bond_.has_room() || data.empty()) return 0;
  // A short stream is cut finer, so that each rail has a part.
  const std::size_t share = std::max(data.size() / bond_.members_.size() + 1, 4 * least_dealt_unit);
  data = data.first(std::min({data.size(), share, chunk_pool::chunk_size}));
  const member* const on = bond_.send_unit(bond_.next_number(), 0, data, true, false);
  if (on == nullptr) return 0;
  unit sent{.size = data.size(), .sent_on = on, .chunk = bond_.shared_.chunks.take()};
  copy_bytes(sent.chunk.get(), data);
  bond_.keep(std::move(sent));
  return data.size();
}

void bond::front::flush() {
  for (const member& each : bond_.members_) {
    if (each.way != nullptr) each.way->flush();
  }
}

void bond::keep(unit sent) {
  kept_bytes_ += sent.size + reorder_buffer::overhead;
  kept_.push_back(std::move(sent));
}

// Null if no rail has room.
const bond::member* bond::send_unit(std::uint64_t number, std::uint64_t header, bytes_view bytes,
                                    bool is_chunk, bool more) {
  const bool is_dealt = bytes.size() >= least_dealt_unit;
  for (std::size_t tried = 0; tried < members_.size(); ++tried) {
    member& on = members_[is_dealt ? turn_++ % members_.size() : tried];
    if (!works(on)) continue;
    if ((is_chunk || is_dealt || on.next_out != number) &&
        !send_status(on, number, bytes.size(), is_chunk)) {
      continue;
    }
    if (is_chunk ? on.way->try_stream(bytes) == 0 : !on.way->try_send(header, bytes, more))
      continue;
    ++on.next_out;
    // The packets that waited for this one may be on another rail.
    if (!more && std::exchange(holds_back_, false)) front_->flush();
    holds_back_ |= more;
    return &on;
  }
  return nullptr;
}

bool bond::send_status(member& on, std::uint64_t next, std::size_t size, bool is_chunk) {
  const status said{next, arrivals_.expected(), static_cast<std::uint32_t>(size), is_chunk,
                    static_cast<std::uint16_t>(dropped_)};
  if (!on.way->try_send(status_header, encode(said), size != 0)) return false;
  on.next_out = next;
  if (said.dropped == dropped_) on.owes_status = false;
  acknowledged_bytes_ = arrivals_.delivered_bytes();
  return true;
}

int bond::resend_stranded() {
  int sent = 0;
  has_stranded_ = false;  // a further failure raises it again
  std::uint64_t number = first_kept_;
  for (unit& each : kept_) {
    if (!is_alive(*each.sent_on)) {
      const member* const on =
          send_unit(number, each.header, each.bytes(), each.chunk != nullptr, false);
      if (on == nullptr) {
        has_stranded_ = !is_closed_;
        return sent;
      }
      each.sent_on = on;
      ++sent;
    }
    ++number;
  }
  return sent + 1;  // there is room again
}

bool bond::owes_acknowledgement() const noexcept {
  return arrivals_.delivered_bytes() - acknowledged_bytes_ >= acknowledgement_interval;
}

int bond::attend() {
  connect_rails();
  int work = 0;
  for (member& each : members_) {
    if (is_closed_ || !is_alive(each) || !(each.owes_status || owes_acknowledgement())) continue;
    if (!send_status(each, each.next_out, 0, false)) continue;
    ++work;
    if (!is_alive(each) || std::exchange(each.is_connected, true)) continue;
    each.device = each.carrier->path_to(peer_).device;
    copies_.add_rail(*each.way, each.number);
  }
  if (has_stranded_) work += resend_stranded();
  return work + copies_.advance();
}

void bond::need_attention() {
  if (!std::exchange(is_listed_, true)) shared_.attend_to(*this);
}

bool bond::leaves_list() noexcept {
  const auto owes_status = [this](const member& each) {
    return each.owes_status && is_alive(each);
  };
  is_listed_ = !is_closed_ &&
               (!is_idle() || owes_acknowledgement() || std::ranges::any_of(members_, owes_status));
  return !is_listed_;
}

// Direct copies.

std::optional<remote_memory> bond::front::expose(bytes_view memory) {
  remote_memory whole;
  for (const member& each : bond_.members_) {
    if (!bond_.is_alive(each)) continue;
    if (const auto part = each.way->expose(memory)) {
      whole = with_rail(whole, *part);
      continue;
    }
    if (whole.address != 0) withdraw(whole);
    return std::nullopt;
  }
  return whole.address != 0 ? std::optional{whole} : std::nullopt;
}

void bond::front::withdraw(remote_memory exposed) noexcept {
  for (const member& each : bond_.members_) {
    if (each.way != nullptr) each.way->withdraw(exposed);
  }
}

direct_access::outcome bond::front::access(const direct_access& wanted, copy_observer& observer) {
  if (bond_.is_closed_ || wanted.is_atomic()) return direct_access::outcome::refused;
  bond_.copies_.start(wanted, observer);
  if (bond_.copies_.has_waiting()) bond_.need_attention();
  return direct_access::outcome::started;
}

// Receiving.

void bond::on_packet(std::size_t rail, std::uint64_t header, bytes_view payload) {
  member& from = member_on(rail);
  if (is_closed_ || !is_alive(from)) return;
  if (header == status_header) return on_status(from, payload);
  after_delivery(arrivals_.on_packet(*shared_.user, from.next_in++, header, payload));
  if (payload.size() >= least_dealt_unit) note_arrival(from, payload.size());
}

writable_bytes bond::stream_target(std::size_t rail) {
  reorder_buffer::chunk_position& chunk = member_on(rail).arriving;
  return chunk.done == chunk.size ? writable_bytes{}
                                  : arrivals_.stream_target(*shared_.user, chunk);
}

void bond::on_streamed(std::size_t rail, std::size_t bytes) {
  member& from = member_on(rail);
  from.next_in = from.arriving.number + 1;
  after_delivery(arrivals_.on_streamed(*shared_.user, from.arriving, bytes));
  const std::size_t size = from.arriving.size;
  if (from.arriving.done == size && size >= least_dealt_unit) note_arrival(from, size);
}

void bond::note_arrival(member& from, std::size_t bytes) {
  const auto other = std::ranges::find_if(
      members_, [&](const member& each) { return &each != &from && works(each); });
  if (other != members_.end() && from.pace.end(clock::now(), bytes, other->pace)) {
    drop(from, {.code = "transport.rail_lost", .reason = "it is far slower than the others"});
  }
}

void bond::after_delivery(bool was_right) {
  if (is_closed_) return;
  if (owes_acknowledgement()) need_attention();
  if (was_right) return;
  close();
  shared_.log.lost(peer_, {.code = "transport.bad_packet",
                           .reason = "it sent a packet that makes no sense here",
                           .remedy = "run the same build of Parley on all ranks"});
}

void bond::on_status(member& from, bytes_view payload) {
  const auto said = decode<status>(payload);
  if (!said || said->expected > next_number() ||
      (said->is_chunk != 0 && said->size > chunk_pool::chunk_size) ||
      said->next > arrivals_.expected() + most_unacknowledged / reorder_buffer::overhead + 1) {
    return after_delivery(false);
  }
  if (!has_connected_) need_attention();
  if (said->size >= least_dealt_unit) from.pace.begin(clock::now());
  from.next_in = said->next;
  from.arriving = {.number = said->next, .size = said->is_chunk != 0 ? said->size : 0};
  for (; first_kept_ < said->expected; ++first_kept_) {
    kept_bytes_ -= kept_.front().size + reorder_buffer::overhead;
    shared_.chunks.give_back(std::move(kept_.front().chunk));
    kept_.pop_front();
  }

  for (member& each : members_) {
    if ((said->dropped & ~dropped_by_peer_ & each.bit) == 0) continue;
    dropped_by_peer_ |= each.bit;
    drop(each, {.code = "transport.rail_lost", .reason = "it has given up the connection"});
    copies_.repeat(each.number);
    need_attention();
    // Only now is it known that the peer lives, and that only the rail has failed.
    if (shared_.own_rank > peer_ || shared_.is_winding_down || is_closed_) continue;
    shared_.log.report(
        {.code = "transport.rail_lost",
         .reason = fmt::format(
             "a link through {} has failed or is far too slow, so its traffic takes the others",
             each.device.empty() ? "one device" : each.device),
         .remedy = "check the cables and the switch; `parley check` tests each pair of hosts"});
  }
}

// Failures. They may be reported from inside any call to a rail.

void bond::on_broken(std::size_t rail, const finding& cause) { drop(member_on(rail), cause); }

void bond::on_unanswered(std::size_t rail, const finding& cause) {
  if (has_working_rail()) return drop(member_on(rail), cause);
  // The membership actor times these calls, so one rail speaks for all.
  const auto first =
      std::ranges::find_if(members_, [this](const member& each) { return is_alive(each); });
  if (first != members_.end() && first->number == rail) shared_.log.unanswered(peer_, cause);
}

void bond::drop(member& failed, const finding& cause) {
  if (is_closed_ || !is_alive(failed)) return;
  dropped_ |= failed.bit;
  last_cause_ = cause;
  if (failed.way != nullptr) failed.way->close();
  copies_.stop_using(failed.number);
  if (std::ranges::none_of(members_, [this](const member& each) { return is_alive(each); })) {
    close();
    return shared_.log.lost(peer_, cause);
  }
  shared_.log.log(verbosity::connections, "gives up {} to rank {}: {}", failed.device, peer_,
                  cause.reason);
  has_stranded_ = true;
  for (member& each : members_) each.owes_status = true;
  need_attention();
}

}  // namespace parley::detail
