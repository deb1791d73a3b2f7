#include "window/requests.hpp"

#include <algorithm>

#include "window/perform.hpp"

namespace parley::detail {

struct request_exchange::head {
  enum class role : std::uint8_t { write, question, reply };

  std::uint64_t window_id;
  std::uint64_t offset;
  std::uint32_t size;  ///< Zero for a flush.
  role what;
  access_kind kind;
  arithmetic how;
  std::int64_t failure;  ///< In an answer, which then has no data.
};

namespace {

constexpr std::size_t largest_piece = std::size_t{64} << 10U;

// What an origin may wait for at once, and what a piece costs the target beside its data.
constexpr std::size_t awaited_limit = std::size_t{1} << 20U;
constexpr std::size_t cost_of_a_piece = 256;

// A target that keeps up with a long put must not keep this rank from its other work.
constexpr int pieces_per_poll = 32;

bool is_answered(const access& wanted) noexcept {
  return wanted.result != nullptr || wanted.bytes == 0;
}

}  // namespace

request_exchange::request_exchange(lane& home, request_carrier& carrier)
    : lane_(home), carrier_(carrier) {
  wants_poll = false;
  lane_.add(*this);
}

request_exchange::~request_exchange() { lane_.remove(*this); }

void request_exchange::serve(std::uint64_t window_id, writable_bytes memory,
                             const attached_memory* attached) {
  served_.emplace(window_id, served_part{memory, attached});
}

request_exchange::partner& request_exchange::partner_of(int peer) {
  if (const auto found = partners_.find(peer); found != partners_.end()) return found->second;
  // No element is split between two pieces.
  const std::size_t room = std::min(carrier_.packet_limit(peer) - sizeof(head), largest_piece);
  packet_.resize(std::max(packet_.size(), sizeof(head) + room));
  return partners_.emplace(peer, partner{peer, room / 8 * 8}).first->second;
}

void request_exchange::enlist(partner& to) {
  if (!std::exchange(to.is_listed, true)) listed_.push_back(&to);
  wants_poll = true;
}

int request_exchange::poll() {
  int work = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): a request that ends may add to the list
  for (std::size_t index = 0; index < listed_.size(); ++index) work += pump(*listed_[index]);
  std::erase_if(listed_, [this](partner* each) {
    if (std::exchange(each->needs_flush, false)) carrier_.flush(each->peer);
    each->is_listed = !each->unsent.empty() || !each->unsent_answers.empty();
    return !each->is_listed;
  });
  wants_poll = !listed_.empty();
  return work;
}

int request_exchange::pump(partner& to) {
  int pieces = 0;
  for (; !to.unsent_answers.empty(); ++pieces) {
    if (!carrier_.try_send(to.peer, to.unsent_answers.front(), true)) return pieces;
    to.unsent_answers.pop_front();
    to.needs_flush = true;
  }
  while (pieces < pieces_per_poll && !to.unsent.empty() && send_piece(to)) ++pieces;
  return pieces;
}

// The origin's side.

void request_exchange::submit(int peer, request& asked) {
  partner& to = partner_of(peer);
  to.unsent.push_back(&asked);
  if (to.unsent.size() == 1) pump(to);
  if (to.needs_flush || !to.unsent.empty()) enlist(to);
}

bool request_exchange::send_piece(partner& to) {
  request& asked = *to.unsent.front();
  const access& wanted = asked.wanted;
  const std::size_t at = asked.sent_;
  const std::size_t size = std::min(wanted.bytes - at, to.piece_limit);
  const bool is_question = is_answered(wanted);
  if (is_question && to.awaited_cost >= awaited_limit) return false;

  const head said{.window_id = asked.window_id,
                  .offset = wanted.offset + at,
                  .size = static_cast<std::uint32_t>(size),
                  .what = is_question ? head::role::question : head::role::write,
                  .kind = wanted.kind,
                  .how = wanted.how};
  const std::size_t operand_size = operand_bytes(wanted.kind, size);
  copy_bytes(packet_.data(), encode(said));
  if (operand_size != 0) copy_bytes(&packet_[sizeof said], {wanted.source + at, operand_size});

  // Nobody waits for a write until a flush follows, so writes leave together. So do the questions
  // that come while an earlier one is still open.
  const bool may_wait = !is_question || (size != 0 && !to.awaited.empty());
  if (!carrier_.try_send(to.peer, {packet_.data(), sizeof said + operand_size}, may_wait)) {
    return false;
  }
  to.needs_flush |= may_wait;
  asked.sent_ += size;
  if (is_question) {
    to.awaited.push_back({&asked, at, size});
    to.awaited_cost += size + cost_of_a_piece;
  }
  if (asked.sent_ == wanted.bytes) {
    to.unsent.pop_front();
    if (!is_question) asked.on_served({});
  }
  return true;
}

bool request_exchange::on_answer(partner& from, const head& said, bytes_view data) {
  if (from.awaited.empty()) return false;
  const auto [asked, at, size] = from.awaited.front();
  if (data.size() != (said.failure == 0 ? size : 0)) return false;
  from.awaited.pop_front();
  from.awaited_cost -= size + cost_of_a_piece;
  if (said.failure != 0) asked->refusal_ = static_cast<errc>(said.failure);
  if (!data.empty()) copy_bytes(asked->wanted.result + at, data);
  if (at + size == asked->wanted.bytes) asked->on_served(asked->refusal_);
  return true;
}

void request_exchange::abandon(int peer, errc cause) {
  std::vector<request*> open;
  for (auto& [rank, each] : partners_) {
    if (peer != any_rank && peer != rank) continue;
    for (const auto& [asked, at, size] : std::exchange(each.awaited, {})) {
      if (at + size == asked->wanted.bytes) open.push_back(asked);
    }
    open.insert(open.end(), each.unsent.begin(), each.unsent.end());
    each.unsent.clear();
    each.unsent_answers.clear();
  }
  for (request* asked : open) asked->on_served(cause);
}

bool request_exchange::on_packet(int source, bytes_view packet) {
  if (packet.size() < sizeof(head)) return false;
  const head said = *decode<head>(packet.first(sizeof(head)));
  const bytes_view data = packet.subspan(sizeof(head));
  partner& from = partner_of(source);
  return said.what == head::role::reply ? on_answer(from, said, data)
                                        : on_request(from, said, data);
}

// The target's side.

bool request_exchange::on_request(partner& from, const head& said, bytes_view data) {
  const bool is_question = said.what == head::role::question;
  if (said.size > from.piece_limit || data.size() != operand_bytes(said.kind, said.size)) {
    return false;
  }
  const access wanted{.kind = said.kind,
                      .how = said.how,
                      .offset = said.offset,
                      .bytes = said.size,
                      .source = data.data(),
                      .result = is_question ? packet_.data() + sizeof(head) : nullptr};
  const errc failure = perform(from.peer, said, wanted);
  if (!is_question) return true;

  const head answered{.what = head::role::reply, .failure = static_cast<int>(failure)};
  copy_bytes(packet_.data(), encode(answered));
  const bytes_view whole{packet_.data(), sizeof answered + (failure == errc{} ? said.size : 0)};
  if (from.unsent_answers.empty() && carrier_.try_send(from.peer, whole, true)) {
    from.needs_flush = true;
  } else {
    from.unsent_answers.emplace_back(whole.begin(), whole.end());
  }
  enlist(from);
  return true;
}

// The origin has checked all of this, but nothing from the wire is trusted.
errc request_exchange::perform(int origin, const head& said, const access& wanted) {
  const auto found = served_.find(said.window_id);
  if (found == served_.end()) return errc::closed;
  auto& refusals = found->second.refusals;
  if (wanted.bytes == 0) {
    const auto earlier = refusals.extract(origin);
    return earlier ? earlier.mapped() : errc{};
  }
  errc failure{};
  std::byte* const place = found->second.find(wanted.offset, wanted.bytes);
  if (place == nullptr) {
    failure = errc::out_of_range;
  } else if (!is_sound(wanted, std::bit_cast<std::uintptr_t>(place))) {
    failure = errc::invalid_argument;
  } else {
    perform_at(place, wanted);
  }
  if (failure != errc{} && wanted.result == nullptr) refusals.emplace(origin, failure);
  return failure;
}

}  // namespace parley::detail
