#include "window/requests.hpp"

#include <algorithm>
#include <bit>

#include "window/perform.hpp"

namespace parley::detail {

/// A packet is this, the segments of a strided piece, and then the operands or the results.
struct request_exchange::head {
  enum class role : std::uint8_t {
    write,
    acknowledged_write,
    question,
    delegation,
    reply,
    reply_in_background
  };

  std::uint64_t window_id;
  std::uint64_t offset;
  std::uint32_t size;  ///< Zero for a flush.
  role what;
  access_kind kind;
  arithmetic how;

  /// How many segments follow. In a delegation, the address of the origin's buffer. In a reply, an
  /// `errc`, with which it has no data.
  std::uint64_t argument;
};

namespace {

// What an origin may wait for at once, and what a piece costs the target beside its data. More than
// a link can hold would only be copied once more.
constexpr std::size_t awaited_pieces = 12;
constexpr std::size_t least_awaited_limit = std::size_t{128} << 10U;
constexpr std::size_t cost_of_a_piece = 256;

// Where a link pipelines, the two sides' copies overlap if an access is cut into several pieces.
constexpr std::size_t largest_uncut_access = std::size_t{4} << 10U;
constexpr std::size_t least_piece = std::size_t{2} << 10U;
constexpr std::size_t pieces_in_a_pipeline = 8;

// A smaller packet is put together first.
constexpr std::size_t least_filled_in_place = 128;

// A target that keeps up with a long put must not keep this rank from its other work.
constexpr int pieces_per_poll = 32;

// No application polls so often without saying so.
constexpr std::uint64_t polls_until_background = 4096;

// An answer from a progress actor counts as this slow, since it takes the CPU from a computation.
constexpr duration cost_of_disturbing = std::chrono::microseconds{200};

template <class Fill>
struct filler_of final : packet_filler {
  explicit filler_of(Fill& given) noexcept : function(given) {}
  void fill(std::byte* payload) noexcept override { function(payload); }

  Fill& function;
};

bool fits_part(const request_exchange::served_part& part, std::uint64_t origin,
               const segment& each) noexcept {
  const std::int64_t reach = std::int64_t{each.stride} * (each.count - 1);
  const std::uint64_t first = origin + static_cast<std::uint64_t>(each.offset);
  if (part.find(first + static_cast<std::uint64_t>(std::min<std::int64_t>(reach, 0)),
                static_cast<std::size_t>(std::abs(reach)) + each.length) != nullptr) {
    return true;
  }
  // What lies between two blocks need not be attached.
  for (std::int64_t index = 0; index < each.count; ++index) {
    if (!part.find(first + static_cast<std::uint64_t>(index * each.stride), each.length)) {
      return false;
    }
  }
  return true;
}

}  // namespace

request_exchange::request_exchange(lane& home, request_carrier& carrier)
    : lane_(home), carrier_(carrier) {
  wants_poll = false;
  lane_.add(*this);
}

request_exchange::~request_exchange() { lane_.remove(*this); }

request_exchange::partner& request_exchange::partner_of(int peer) {
  if (const auto found = partners_.find(peer); found != partners_.end()) return found->second;
  const link_traits way = carrier_.traits_for(peer);
  const std::size_t room = std::min(way.packet_limit - sizeof(head), largest_piece);
  packet_.resize(std::max(packet_.size(), sizeof(head) + room));
  return partners_.try_emplace(peer, peer, in_whole_elements(room), way.pipelines).first->second;
}

std::size_t request_exchange::partner::piece_size_for(std::size_t whole) const noexcept {
  if (!pipelines_ || whole <= largest_uncut_access) return piece_limit_;
  return std::min(std::max(std::bit_floor(whole / pieces_in_a_pipeline), least_piece),
                  piece_limit_);
}

template <class Write>
bool request_exchange::try_send(partner& to, const head& said, std::size_t size, bool may_wait,
                                Write write) {
  auto fill = [&](std::byte* packet) {
    std::memcpy(packet, &said, sizeof said);
    write(packet + sizeof said);
  };
  if (to.pipelines_ && size >= least_filled_in_place) {
    filler_of source(fill);
    if (!carrier_.try_fill(to.peer_, sizeof said + size, source)) return false;
  } else {
    fill(packet_.data());
    if (!carrier_.try_send(to.peer_, {packet_.data(), sizeof said + size}, may_wait)) return false;
  }
  to.needs_flush_ |= may_wait && !to.pipelines_;
  return true;
}

writable_bytes request_exchange::scratch() {
  scratch_.resize(2 * largest_piece);
  return scratch_;
}

void request_exchange::enlist(partner& to) {
  if (!std::exchange(to.is_listed_, true)) listed_.push_back(&to);
  wants_poll = true;
}

int request_exchange::poll() {
  int work = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): a request that ends may add to the list
  for (std::size_t index = 0; index < listed_.size(); ++index) work += pump(*listed_[index]);
  std::erase_if(listed_, [this](partner* each) {
    if (std::exchange(each->needs_flush_, false)) carrier_.flush(each->peer_);
    // A wait begins with a poll: the time before that was the program's own.
    if (!each->awaited_.empty() && each->waiting_since_ == clock::time_point{}) {
      each->waiting_since_ = clock::now();
    }
    each->is_listed_ = !each->unsent_.empty() || !each->unsent_answers_.empty();
    return !each->is_listed_;
  });
  wants_poll = !listed_.empty();
  return work;
}

int request_exchange::pump(partner& to) {
  int pieces = 0;
  for (; !to.unsent_answers_.empty(); ++pieces) {
    if (!carrier_.try_send(to.peer_, to.unsent_answers_.front(), true)) return pieces;
    to.unsent_answers_.pop_front();
    to.needs_flush_ = true;
  }
  while (pieces < pieces_per_poll && !to.unsent_.empty() && send_piece(to)) ++pieces;
  return pieces;
}

// The origin's side. Nobody waits for a write until a flush follows, so writes leave together. So
// do the questions that come while an earlier one is still open.

bool request_exchange::try_write(partner& to, std::uint64_t window_id, const access& wanted) {
  if (!to.unsent_.empty() || wanted.bytes > to.piece_size_for(wanted.bytes)) return false;
  const head said{.window_id = window_id,
                  .offset = wanted.offset,
                  .size = static_cast<std::uint32_t>(wanted.bytes),
                  .what = head::role::write,
                  .kind = wanted.kind,
                  .how = wanted.how};
  const auto write = [&](std::byte* room) { copy_bytes(room, {wanted.source, wanted.bytes}); };
  if (!try_send(to, said, wanted.bytes, true, write)) return false;
  to.has_unconfirmed_writes_ = true;
  if (to.needs_flush_) enlist(to);
  return true;
}

void request_exchange::submit(partner& to, request& asked) {
  to.unsent_.push_back(&asked);
  if (to.unsent_.size() == 1) pump(to);
  enlist(to);
}

bool request_exchange::send_piece(partner& to) {
  request& asked = *to.unsent_.front();
  const access& wanted = asked.wanted;
  const bool has_result = wanted.has_result();
  const bool is_question = has_result || asked.is_acknowledged || wanted.bytes == 0;
  const std::size_t awaited_limit = std::max(awaited_pieces * to.piece_limit_, least_awaited_limit);
  if (is_question && to.awaited_cost_ >= awaited_limit) return false;

  const std::size_t at = asked.position;
  const std::size_t most = to.piece_size_for(wanted.bytes);
  std::size_t size = std::min(wanted.bytes - at, most);
  head said{.window_id = asked.window_id,
            .offset = wanted.offset + at,
            .what = has_result    ? head::role::question
                    : is_question ? head::role::acknowledged_write
                                  : head::role::write,
            .kind = wanted.kind,
            .how = wanted.how};
  bytes_view places;
  if (asked.is_delegated) {
    size = wanted.bytes;
    said.what = head::role::delegation;
    said.argument = std::bit_cast<std::uintptr_t>(has_result ? wanted.result : wanted.source);
  } else if (wanted.target_shape != nullptr) {
    const std::size_t room = std::min(most + sizeof(segment), to.piece_limit_);
    size = cut_piece(*wanted.target_shape, at, wanted.bytes - at, room, segments_);
    said.offset = wanted.offset;
    said.argument = segments_.size();
    places = std::as_bytes(std::span(segments_));
  }
  said.size = static_cast<std::uint32_t>(size);
  const std::size_t operand_size = asked.is_delegated ? 0 : operand_bytes(wanted.kind, size);
  const std::size_t result_size = has_result && !asked.is_delegated ? size : 0;
  const auto write = [&](std::byte* room) {
    copy_bytes(room, places);
    source_of(wanted).pack(at, {room + places.size(), operand_size});
  };
  const bool may_wait = !is_question || (size != 0 && !to.awaited_.empty());
  if (!try_send(to, said, places.size() + operand_size, may_wait, write)) return false;
  to.has_unconfirmed_writes_ = !is_question;  // an answer confirms all that came before
  asked.position += size;
  if (is_question) {
    to.awaited_.push_back({&asked, at, size, result_size});
    to.awaited_cost_ += result_size + cost_of_a_piece;
  }
  if (asked.position == wanted.bytes) {
    to.unsent_.pop_front();
    if (to.awaited_.empty()) to.waiting_since_ = {};
    if (!is_question) asked.on_served({});
  }
  return true;
}

bool request_exchange::on_answer(partner& from, const head& said, bytes_view data) {
  if (from.awaited_.empty()) return false;
  const auto [asked, at, size, result_size] = from.awaited_.front();
  const auto failure = static_cast<errc>(said.argument);
  if (data.size() != (failure == errc{} ? result_size : 0)) return false;
  from.awaited_.pop_front();
  from.awaited_cost_ -= result_size + cost_of_a_piece;
  if (from.awaited_.empty() && from.unsent_.empty()) {
    const clock::time_point since = std::exchange(from.waiting_since_, {});
    duration waited = since != clock::time_point{} ? clock::now() - since : duration{};
    if (said.what == head::role::reply_in_background) waited += cost_of_disturbing;
    from.tuner.note_wait(waited);
    from.must_keep_order = from.must_keep_order && from.has_unconfirmed_writes_;
  }

  if (std::exchange(asked->is_delegated, false) && failure == errc::transfer_failed) {
    from.may_delegate = false;
    asked->position = 0;
    submit(from, *asked);
    return true;
  }
  if (failure != errc{}) asked->refusal_ = failure;
  result_of(asked->wanted).unpack(at, data);
  if (at + size == asked->wanted.bytes) asked->on_served(asked->refusal_);
  return true;
}

void request_exchange::abandon(int peer, errc cause) {
  std::vector<request*> open;
  for (auto& [rank, each] : partners_) {
    if (peer != any_rank && peer != rank) continue;
    for (const partner::awaited_piece& piece : std::exchange(each.awaited_, {})) {
      if (piece.at + piece.size == piece.asked->wanted.bytes) open.push_back(piece.asked);
    }
    open.insert(open.end(), each.unsent_.begin(), each.unsent_.end());
    each.unsent_.clear();
    each.unsent_answers_.clear();
  }
  for (request* asked : open) asked->on_served(cause);
}

bool request_exchange::on_packet(int source, bytes_view packet) {
  if (packet.size() < sizeof(head)) return false;
  const head said = *decode<head>(packet.first(sizeof(head)));
  const bytes_view data = packet.subspan(sizeof(head));
  partner& from = partner_of(source);
  return said.what >= head::role::reply ? on_answer(from, said, data)
                                        : on_request(from, said, data);
}

// The target's side.

// A large result is written straight into its packet if there is room.
template <class Write>
void request_exchange::answer(partner& from, errc failure, std::size_t size, Write write) {
  const head said{.what = is_in_background() ? head::role::reply_in_background : head::role::reply,
                  .argument = static_cast<std::uint64_t>(failure)};
  bool is_written = false;
  const auto write_once = [&](std::byte* room) {
    is_written = true;
    write(room);
  };
  if (!from.unsent_answers_.empty() || !try_send(from, said, size, true, write_once)) {
    if (!is_written) write(packet_.data() + sizeof said);
    std::memcpy(packet_.data(), &said, sizeof said);
    from.unsent_answers_.emplace_back(packet_.data(), packet_.data() + sizeof said + size);
  }
  if (from.needs_flush_ || !from.unsent_answers_.empty()) enlist(from);
}

void request_exchange::answer(partner& from, errc failure) {
  answer(from, failure, 0, [](std::byte* /*room*/) {});
}

bool request_exchange::on_request(partner& from, const head& said, bytes_view data) {
  const bool is_delegated = said.what == head::role::delegation;
  segments_.clear();
  if (!is_delegated && said.argument != 0) {
    if (said.argument > data.size() / sizeof(segment)) return false;
    segments_.resize(said.argument);
    const writable_bytes list = std::as_writable_bytes(std::span(segments_));
    copy_bytes(list.data(), data.first(list.size()));
    data = data.subspan(list.size());
  }
  if (is_delegated
          ? !data.empty() || is_atomic(said.kind)
          : said.size > from.piece_limit_ || data.size() != operand_bytes(said.kind, said.size) ||
                (said.what != head::role::question && said.size != 0 && data.empty())) {
    return false;
  }

  const auto found = served_.find(said.window_id);
  if (found == served_.end()) {
    if (said.what != head::role::write) answer(from, errc::closed);
    return true;
  }
  served_part& part = found->second;
  if (said.size == 0) {
    const auto earlier = part.refusals.extract(from.peer_);
    answer(from, earlier ? earlier.mapped() : errc{});
    return true;
  }

  access wanted{said.kind, said.how, said.offset, said.size, data.data()};
  std::byte* start = nullptr;
  errc failure = find_place(part, wanted, start);
  const auto perform_into = [&](std::byte* result) {
    wanted.result = result;
    segments_.empty() ? perform_at(start, wanted, part.guard)
                      : perform_on_segments(start, segments_, wanted, part.guard);
  };
  if (failure == errc{} && said.what == head::role::question) {
    answer(from, {}, said.size, perform_into);
    return true;
  }
  if (failure == errc{} && !is_delegated) {
    perform_into(nullptr);
  } else if (failure == errc{} && !carrier_.copy_with(from.peer_, said.argument, {start, said.size},
                                                      said.kind == access_kind::put)) {
    failure = errc::transfer_failed;
  }
  if (said.what != head::role::write) {
    answer(from, failure);
  } else if (failure != errc{}) {
    part.refusals.emplace(from.peer_, failure);
  }
  return true;
}

bool request_exchange::is_in_background() noexcept {
  const poller& polling = lane_.polling();
  const std::uint64_t seen = polling.application_polls();
  if (std::exchange(application_polls_seen_, seen) != seen) polls_when_seen_ = polling.polls();
  return polling.polls() - polls_when_seen_ > polls_until_background;
}

// The origin has checked all of this, but nothing from the wire is trusted.
errc request_exchange::find_place(const served_part& part, const access& wanted,
                                  std::byte*& start) const {
  if (!is_sound(wanted)) return errc::invalid_argument;
  if (segments_.empty()) {
    start = part.find(wanted.offset, wanted.bytes);
    if (start == nullptr) return errc::out_of_range;
    const bool is_whole = is_aligned(wanted, std::bit_cast<std::uintptr_t>(start) | wanted.bytes);
    return is_whole ? errc{} : errc::invalid_argument;
  }

  start = displaced(part.memory.data(), static_cast<std::int64_t>(wanted.offset));
  std::size_t bytes = 0;
  std::uint64_t bits = 0;
  for (const segment& each : segments_) {
    if (each.bytes() == 0) return errc::invalid_argument;
    if (!fits_part(part, wanted.offset, each)) return errc::out_of_range;
    bytes += each.bytes();
    bits |= std::bit_cast<std::uintptr_t>(displaced(start, each.offset)) | each.length |
            static_cast<std::uint64_t>(each.stride);
  }
  const bool is_whole = bytes == wanted.bytes && is_aligned(wanted, bits);
  return is_whole && wanted.kind != access_kind::compare_and_swap ? errc{} : errc::invalid_argument;
}

}  // namespace parley::detail
