#include "transport/libfabric/module/connection.hpp"

#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <array>

namespace parley::detail::libfabric {
namespace {

// A peer that does not read must leave buffers and queues to the others.
constexpr int most_sends = 32;
constexpr std::size_t most_pieces = 64;

constexpr std::size_t largest_injected = 256;

}  // namespace

connection::connection(surroundings& shared, int peer, fi_addr_t address)
    : link({.packet_limit =
                std::min(endpoint::buffer_size, shared.port.terms().ep_attr->max_msg_size) -
                sizeof(packet_head)}),
      shared_(shared),
      peer_(peer),
      address_(address),
      inject_limit_(std::min(shared.port.terms().tx_attr->inject_size, largest_injected)) {}

// Sending.

packet_head connection::head_for(std::uint64_t header) const noexcept {
  return {header, static_cast<std::uint32_t>(shared_.ranks.rank) ^ shared_.mask, next_out_};
}

bool connection::was_taken(ssize_t result, std::string_view action) {
  if (!is_unconfirmed_) [[unlikely]] {
    is_unconfirmed_ = true;
    shared_.on_doubt();
  }
  if (result == 0) [[likely]] {
    return true;
  }
  if (result == -FI_EAGAIN) {
    shared_.retry.set();
  } else {
    fail(shared_.port.fault(result, action));
  }
  return false;
}

bool connection::try_send(std::uint64_t header, bytes_view payload, bool more) {
  const std::size_t size = sizeof(packet_head) + payload.size();
  if (size > inject_limit_)
    return try_pack(header, const_buffer_view(payload), 0, payload.size(), more);
  std::array<std::byte, largest_injected> whole;
  const packet_head head = head_for(header);
  std::memcpy(whole.data(), &head, sizeof head);
  copy_bytes(whole.data() + sizeof head, payload);
  if (!was_taken(fi_inject(shared_.port.get(), whole.data(), size, address_), "send")) return false;
  ++next_out_;
  return true;
}

bool connection::try_pack(std::uint64_t header, const const_buffer_view& data, std::size_t position,
                          std::size_t size, bool /*more*/) {
  work* const packet = closed_ || sending_ == most_sends ? nullptr : shared_.port.take_buffer();
  if (packet == nullptr) return false;
  packet->what = work::kind::send;
  packet->peer = peer_;
  const packet_head head = head_for(header);
  std::memcpy(packet->buffer, &head, sizeof head);
  data.pack(position, {packet->buffer + sizeof head, size});
  if (!was_taken(fi_send(shared_.port.get(), packet->buffer, sizeof head + size,
                         packet->registration, address_, packet),
                 "send")) {
    shared_.port.give_back(*packet);
    return false;
  }
  ++next_out_;
  ++sending_;
  return true;
}

// One that is refused or lost is made up for by the next `ask`.
void connection::send_ping(bool is_answer) {
  const ping said{head_for(0).source, is_answer ? 1U : 0U};
  if (!closed_ && !shared_.winding_down)
    fi_inject(shared_.port.get(), &said, sizeof said, address_);
}

void connection::ask() {
  awaits_answer_ |= std::exchange(is_unconfirmed_, false);
  if (awaits_answer_) send_ping(false);
}

void connection::on_ping(ping heard) {
  if (heard.is_answer == 0) return send_ping(true);
  awaits_answer_ = false;
}

// RMA.

registration_cache::registration connection::register_for(bytes_view memory, std::uint64_t access) {
  if (auto known = shared_.cache.find_or_add(memory); known.region) return known;
  return {std::shared_ptr<fid_mr>{shared_.port.register_memory(memory, access)}, memory.data()};
}

std::optional<remote_memory> connection::expose(bytes_view memory) {
  if (closed_ || !shared_.uses_rma || memory.size() < shared_.tuned.rdma_threshold)
    return std::nullopt;
  auto [region, start] = register_for(memory, FI_REMOTE_READ);
  if (!region) return std::nullopt;
  const remote_memory exposed =
      shared_.port.publish(memory.data(), start, *static_cast<fid_mr*>(region.get()));
  exposed_.emplace(exposed.key, std::move(region));
  return exposed;
}

void connection::withdraw(remote_memory exposed) noexcept {
  if (const auto found = exposed_.find(exposed.key); found != exposed_.end()) exposed_.erase(found);
}

direct_access::outcome connection::access(const direct_access& wanted, copy_observer& observer) {
  if (closed_ || !shared_.uses_rma || wanted.is_atomic()) return direct_access::outcome::refused;
  std::shared_ptr<void> local;
  if (shared_.port.registers_local_memory()) {
    local = wanted.what == direct_access::kind::write
                ? register_for({wanted.source, wanted.size}, FI_WRITE).region
                : register_for({wanted.result, wanted.size}, FI_READ).region;
    if (!local) return direct_access::outcome::refused;
  }
  copies_.push_back({wanted, std::move(local), &observer});
  post_pieces();
  return closed_ ? direct_access::outcome::refused : direct_access::outcome::started;
}

int connection::resume() {
  is_stalled_ = false;
  return post_pieces();
}

int connection::post_pieces() {
  int posted = 0;
  for (; copies_posted_ < copies_.size(); ++posted) {
    if (post_piece(copies_[copies_posted_], first_copy_ + copies_posted_)) continue;
    if (!closed_ && !std::exchange(is_stalled_, true)) shared_.stalled.push_back(this);
    break;
  }
  return posted;
}

bool connection::post_piece(copy& next, std::uint64_t number) {
  if (free_pieces_.empty()) {
    if (pieces_.size() == most_pieces) return false;
    free_pieces_.push_back(&pieces_.emplace_back(work{.what = work::kind::piece, .peer = peer_}));
  }
  work& piece = *free_pieces_.back();
  piece.copy = number;
  const direct_access& wanted = next.wanted;
  const bool writes = wanted.what == direct_access::kind::write;
  const std::size_t size =
      std::min(wanted.size - next.posted, shared_.port.terms().ep_attr->max_msg_size);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): `iovec` serves both directions
  const iovec here{(writes ? const_cast<std::byte*>(wanted.source) : wanted.result) + next.posted,
                   size};
  const fi_rma_iov there{shared_.port.target_of(wanted.remote) + next.posted, size,
                         wanted.remote.key};
  void* registration = next.local ? fi_mr_desc(static_cast<fid_mr*>(next.local.get())) : nullptr;
  const fi_msg_rma request{.msg_iov = &here,
                           .desc = &registration,
                           .iov_count = 1,
                           .addr = address_,
                           .rma_iov = &there,
                           .rma_iov_count = 1,
                           .context = &piece};
  // By default a write may complete before its target can see it.
  if (!was_taken(
          writes ? fi_writemsg(shared_.port.get(), &request, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                 : fi_readmsg(shared_.port.get(), &request, FI_COMPLETION),
          "reach a peer's memory")) {
    return false;
  }
  free_pieces_.pop_back();
  ++next.pieces;
  next.posted += size;
  if (next.posted == wanted.size) ++copies_posted_;
  return true;
}

// Completions.

void connection::on_done(work& ended) {
  ++completions_;
  if (ended.what == work::kind::send) {
    --sending_;
    return shared_.port.give_back(ended);
  }
  free_pieces_.push_back(&ended);
  if (closed_) return;
  --copies_[ended.copy - first_copy_].pieces;
  while (copies_posted_ != 0 && copies_.front().pieces == 0) {
    copy_observer& observer = *copies_.front().observer;
    copies_.pop_front();
    ++first_copy_;
    --copies_posted_;
    observer.on_copied(true);
  }
}

void connection::on_received(const packet_head& head, bytes_view payload, packet_sink& sink) {
  if (closed_) return;
  if (head.sequence != next_in_) [[unlikely]] {
    early_[head.sequence] = {head.header, std::string{as_text(payload)}};
    return;
  }
  ++next_in_;
  sink.on_packet(peer_, head.header, payload);
  while (!early_.empty()) {
    const auto next = early_.extract(next_in_);
    if (next.empty()) break;
    ++next_in_;
    sink.on_packet(peer_, next.mapped().first, std::as_bytes(std::span{next.mapped().second}));
  }
}

void connection::fail(const finding& cause) {
  if (closed_) return;
  close();
  if (!shared_.winding_down) shared_.log.lost(peer_, cause);
}

void connection::close() noexcept {
  closed_ = true;
  inject_limit_ = 0;
  early_.clear();
  copies_.clear();
  copies_posted_ = 0;
  exposed_.clear();
}

}  // namespace parley::detail::libfabric
