#pragma once

#include <fcntl.h>

#include <bit>
#include <deque>
#include <map>

#include "parley/component/transport.hpp"
#include "platform/arena.hpp"
#include "platform/doorbell.hpp"
#include "transport/shm/cross_copy.hpp"
#include "transport/shm/receivers.hpp"

namespace parley::detail::shm {

/// Tells what a file that is handed over is. That of a board has the writer's place added.
enum class handover_label : std::uint64_t { ring, arena, board };

class ring_sender;

/// What the links share with their transport.
struct surroundings {
  doorbell bell;
  reporter log;
  int rank;
  bool may_cross;
  receiver_set receivers{[this](int peer, descriptor file, std::size_t place) {
    bell.ring(peer, std::move(file), static_cast<std::uint64_t>(handover_label::board) + place);
  }};
  std::map<int, peer_memory> memories = {};
  std::vector<ring_sender*> busy = {};  ///< Those with a refused packet, or with a part in a copy.
};

/// This rank's ring to a peer, and the large messages between the two.
class ring_sender final : public link {
 public:
  ring_sender(surroundings& shared, int peer, const descriptor& file)
      : link({.packet_limit = packet_limit, .pipelines = true}),
        memory_(file),
        writer_(memory_.shared(), memory_.data_size()),
        shared_(shared),
        peer_(peer),
        theirs_(shared.memories[peer]),
        may_read_(shared.may_cross),
        may_help_(shared.may_cross) {}

  bool try_send(std::uint64_t header, bytes_view payload, bool /*more*/) override {
    return writer_.try_push_quickly(header, payload) ? announce_packet()
                                                     : try_harder(header, payload);
  }

  bool try_pack(std::uint64_t header, const const_buffer_view& data, std::size_t position,
                std::size_t size, bool /*more*/) override {
    const auto fill = [&](std::byte* to) {
      if (writer_.streams(size)) {
        std::array<std::byte, packet_limit> packed;
        data.pack(position, {packed.data(), size});
        return stream_bytes(to, {packed.data(), size});
      }
      // Short stores fill the store buffer with few lines, whose misses would then not overlap.
      ring_writer::claim_lines(to, size);
      data.pack(position, {to, size});
    };
    return writer_.try_push(header, size, fill) ? announce_packet() : note_refusal();
  }

  bool try_fill(std::uint64_t header, std::size_t size, packet_filler& source) override {
    const auto fill = [&](std::byte* to) { source.fill(to); };
    return writer_.try_push(header, size, fill) ? announce_packet() : note_refusal();
  }

  std::optional<remote_memory> expose(bytes_view memory) override {
    if (!shared_.may_cross) return std::nullopt;
    ++exposures_;
    become_busy();
    return remote_memory{.address = std::bit_cast<std::uintptr_t>(memory.data()),
                         .key = offer_arena_for(memory)};
  }

  void withdraw(remote_memory /*exposed*/) noexcept override { --exposures_; }

  bool read(writable_bytes to, remote_memory from, copy_observer& observer) override {
    if (!may_read_ && !theirs_.is_in_arena(from, to.size())) return false;
    reads_.push_back({to, offer_arena_for(to), from, &observer});
    become_busy();
    return true;
  }

  [[nodiscard]] bool is_costly_to_read(remote_memory from) const override {
    return may_read_ && from.address != 0 && !theirs_.is_in_arena(from, 1);
  }

  // The peer's process is known from its ring, which comes with the answer to a first request.
  direct_access::outcome access(const direct_access& wanted, copy_observer& /*unused*/) override {
    if (!may_access_ || !theirs_.process) return direct_access::outcome::refused;
    may_access_ = (wanted.what == direct_access::kind::write
                       ? theirs_.write(wanted.remote, {wanted.source, wanted.size})
                       : theirs_.read({wanted.result, wanted.size}, wanted.remote)) == 0;
    return may_access_ ? direct_access::outcome::done : direct_access::outcome::refused;
  }

  void close() noexcept override {
    reads_.clear();
    current_read_.reset();
    exposures_ = 0;
    was_refused_ = may_access_ = false;
  }

  [[nodiscard]] ring_writer& writer() noexcept { return writer_; }

  /// If it cannot be mapped, the peer goes on looking at the ring.
  void take_board(const descriptor& file, std::size_t place) try {
    if (board_ || place >= board::capacity) return;
    board_.emplace(file);
    place_on_board_ = place;
    writer_.shared().writer_has_board.store(true, std::memory_order_relaxed);
  } catch (const std::system_error&) {
  }

  // What this rank copies ends up in its cache, so its own message comes first.
  int attend() { return notice_room() + (is_reading() ? advance_read() : help_peer()); }

  /// Returns true if a flag went up.
  bool arm() noexcept {
    return (was_refused_ || exposures_ > 0) && writer_.shared().writer_sleeps.raise();
  }

  [[nodiscard]] bool is_reading() const noexcept { return !reads_.empty(); }

  /// Says whether it must stay among the busy.
  bool stays_busy() noexcept {
    is_busy_ = was_refused_ || exposures_ > 0 || is_reading();
    if (!is_busy_) disarm();
    return is_busy_;
  }

  void disarm() noexcept { writer_.shared().writer_sleeps.lower(); }

 private:
  struct wanted_read {
    writable_bytes to;
    std::uint64_t key_of_to;
    remote_memory from;
    copy_observer* observer;
  };

  // The rare paths are calls of their own, so that the common one needs no stack frame.
  [[gnu::noinline]] bool try_harder(std::uint64_t header, bytes_view payload) {
    return writer_.try_push(header, payload) ? announce_packet() : note_refusal();
  }

  bool note_refusal() {
    was_refused_ = true;
    become_busy();
    return false;
  }

  bool announce_packet() { return !writer_.shared().reader_sleeps.take() || alert_reader(); }

  [[gnu::noinline]] bool alert_reader() {
    if (!board_ || board_->mark(place_on_board_)) shared_.bell.ring(peer_);
    return true;
  }

  // Returns the memory's key.
  std::uint64_t offer_arena_for(bytes_view memory) {
    const std::uint64_t key = arena::key_of(memory);
    if (key != 0 && !std::exchange(has_offered_arena_, true)) {
      shared_.bell.ring(peer_, descriptor(::fcntl(arena::file().get(), F_DUPFD_CLOEXEC, 0)),
                        static_cast<std::uint64_t>(handover_label::arena));
    }
    return key;
  }

  int notice_room() noexcept {
    if (!was_refused_ || !writer_.has_room_for_any()) return 0;
    was_refused_ = false;
    return 1;
  }

  void become_busy() {
    if (!std::exchange(is_busy_, true)) shared_.busy.push_back(this);
  }

  int help_peer() {
    if (exposures_ == 0 || !may_help_ || !theirs_.process) return 0;
    const help result = help_with(writer_.shared().copy, theirs_);
    if (result == help::not_needed) return 0;
    may_help_ = result == help::given;
    announce_packet();
    return 1;
  }

  int advance_read() {
    if (reads_.empty()) return 0;
    if (!current_read_) {
      // The message was announced through this ring, so it exists.
      ring& theirs = shared_.receivers.find(peer_)->reader.shared();
      const wanted_read& next = reads_.front();
      current_read_.emplace(theirs.copy, theirs_, next.from, next.to, next.key_of_to);
      if (current_read_->has_parts() && theirs.writer_sleeps.take()) shared_.bell.ring(peer_);
    }
    const cross_read::outcome result = current_read_->advance();
    if (result == cross_read::outcome::waiting) return 0;
    if (result == cross_read::outcome::copied_some) return 1;
    if (const int refusal = current_read_->refusal(); refusal != 0 && may_read_) {
      may_read_ = false;
      shared_.log.log(verbosity::connections,
                      "cannot read the memory of rank {} ({}), so large messages take the ring",
                      peer_, std::generic_category().message(refusal));
    }
    copy_observer& observer = *reads_.front().observer;
    current_read_.reset();
    reads_.pop_front();
    observer.on_copied(result == cross_read::outcome::succeeded);
    return 1;
  }

  segment memory_;
  ring_writer writer_;
  bool was_refused_ = false;
  bool is_busy_ = false;
  surroundings& shared_;
  int peer_;
  peer_memory& theirs_;
  bool has_offered_arena_ = false;
  bool may_read_;
  bool may_help_;
  bool may_access_ = shared_.may_cross;
  int exposures_ = 0;
  std::deque<wanted_read> reads_;
  std::optional<cross_read> current_read_;
  std::optional<board> board_;
  std::size_t place_on_board_ = 0;
};

}  // namespace parley::detail::shm
