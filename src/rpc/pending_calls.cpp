#include "rpc/pending_calls.hpp"

#include <fmt/format.h>

#include "reactor/dropped_future.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/stop_plan.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {
namespace {

errc make_room_for_result(pending_call& call, int rank, std::size_t size, writable_bytes& room) {
  errc outcome{};
  try {
    if (call.attached) room = call.attached->make_room(size);
    if (room.size() != size) outcome = errc::size_mismatch;
  } catch (const std::bad_alloc&) {
    outcome = errc::out_of_memory;
  }
  if (outcome != errc{}) call.received = {.source = rank, .bytes = size};
  return outcome;
}

}  // namespace

void pending_call::await(operation* transfer) noexcept {
  if (transfer == nullptr) return end_part({});
  if (transfer->done()) return on_complete(*transfer);
  transfer->follower = this;
}

void pending_call::on_complete(operation& transfer) noexcept {
  const errc outcome = transfer.failure;
  delete &transfer;
  end_part(outcome);
}

void pending_call::end_part(errc outcome) noexcept {
  parts_.fail(outcome);
  if (parts_.end_one()) home->complete(*this, parts_.failure());
}

// Only the borrowed pieces are awaited: the reply needs the target's program to run.
bool pending_call::abandon() noexcept {
  if (table_ == nullptr) return true;
  pending_calls::entry& own = std::exchange(table_, nullptr)->entries_[token - 1];
  own.waiting = nullptr;
  own.is_excused = std::uncaught_exceptions() > 0;
  end_part(errc::cancelled);
  return true;
}

// Only the target knows whether it has started.
bool pending_call::plan_stop(stop_plan& plan) noexcept {
  return table_ != nullptr && plan.request([this] { table_->withdraw(token); });
}

wait_cause pending_call::describe(int /*depth*/) const noexcept {
  if (table_ == nullptr) return {"call"};
  const pending_calls::entry& own = table_->entries_[token - 1];
  return {.what = "call",
          .peer = table_->owner_.members().job_rank(own.rank),
          .function = own.function->name};
}

void pending_calls::withdraw(std::uint32_t token) {
  owner_.sending().flush();
  owner_.signal(entries_[token - 1].rank, batch_kind::withdrawal, token);
}

void pending_calls::add_entry() {
  entries_.emplace_back();
  first_unused_ = static_cast<std::uint32_t>(entries_.size());
}

pending_call& pending_calls::open(int rank, const slot& function, const function_core& called,
                                  function_core::result_factory result) {
  const std::uint32_t token = first_unused_;
  entry& own = entries_[token - 1];
  first_unused_ = own.next_unused;
  ++open_;
  own = {nullptr, &function, rank};
  auto made = std::make_unique<pending_call>(owner_.home(), *this, token);
  if (result != nullptr) made->attached = result(called);
  return *(own.waiting = made.release());
}

inline bool pending_calls::awaits(int rank, std::uint32_t token) const noexcept {
  return token - 1 < entries_.size() && entries_[token - 1].function != nullptr &&
         entries_[token - 1].rank == rank;
}

pending_call* pending_calls::take(std::uint32_t token) noexcept {
  entry& own = entries_[token - 1];
  pending_call* const call = std::exchange(own.waiting, nullptr);
  own.function = nullptr;
  own.next_unused = std::exchange(first_unused_, token);
  --open_;
  if (call != nullptr) call->table_ = nullptr;
  return call;
}

bool pending_calls::on_result(int rank, std::uint32_t token, bytes_view result) {
  if (!awaits(rank, token)) return false;
  pending_call* const call = take(token);
  if (call == nullptr) return true;
  writable_bytes room;
  const errc outcome = make_room_for_result(*call, rank, result.size(), room);
  if (outcome == errc{}) copy_bytes(room.data(), result);
  call->end_part(outcome);
  return true;
}

bool pending_calls::on_reply(int rank, const record& reply) {
  const std::uint32_t token = reply.number;
  if (reply.head.kind == record_kind::result) return on_result(rank, token, reply.body);
  const bool is_failure = reply.head.kind == record_kind::failure;
  const bool is_apart = reply.head.kind == record_kind::result_apart;
  if (!awaits(rank, token) ||
      !(is_failure ? reply.body.size() >= sizeof(errc) : is_apart && reply.body.size() == 8)) {
    return false;
  }
  const bool is_excused = entries_[token - 1].is_excused;
  pending_call* const call = take(token);
  if (is_failure) {
    operation unclaimed(&owner_.home());
    operation& failed = call != nullptr ? *call : unclaimed;
    const errc code = *decode<errc>(reply.body.first(sizeof(errc)));
    const bytes_view text = reply.body.subspan(sizeof(errc));
    if (!is_peer_failure(code)) {
      failed.exception =
          std::make_exception_ptr(remote_error(code, std::string{as_text(text)}, rank));
    }
    unclaimed.failure = code;
    if (call != nullptr) {
      call->end_part(code);
    } else if (!is_excused) {
      report_dropped_failure(unclaimed);
    }
  } else if (call == nullptr) {
    owner_.discard_piece(rank, reply_stream);
  } else {
    fetch_result(*call, rank, *decode<std::uint64_t>(reply.body));
  }
  return true;
}

void pending_calls::fetch_result(pending_call& call, int rank, std::size_t size) {
  writable_bytes room;
  const errc outcome = make_room_for_result(call, rank, size, room);
  if (outcome != errc{}) {
    owner_.discard_piece(rank, reply_stream);
  } else {
    call.expect_part();
    call.await(owner_.members().engine->receive(owner_.pieces_from(rank, reply_stream), room));
  }
  call.end_part(outcome);
}

void pending_calls::fail(int rank, errc cause) noexcept {
  for (std::uint32_t token = 1; token <= entries_.size(); ++token) {
    const entry& each = entries_[token - 1];
    if (each.function == nullptr || (rank != any_rank && rank != each.rank)) continue;
    if (pending_call* const call = take(token)) call->end_part(cause);
  }
}

void pending_calls::describe_waits(std::vector<std::string>& lines) const {
  for (const entry& each : entries_) {
    if (each.waiting == nullptr) continue;
    lines.push_back(fmt::format("a call of {} on rank {}", quoted_name(each.function->name),
                                owner_.members().job_rank(each.rank)));
  }
}

}  // namespace parley::detail::rpc
