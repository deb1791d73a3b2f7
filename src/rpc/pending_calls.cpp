#include "rpc/pending_calls.hpp"

#include <fmt/core.h>

#include "reactor/dropped_future.hpp"
#include "reactor/peer_failure.hpp"
#include "reactor/stop_plan.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {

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

void pending_calls::withdraw(std::uint32_t token) {
  owner_.sending().flush();
  owner_.signal(entries_[token - 1].rank, batch_kind::withdrawal, token);
}

pending_call& pending_calls::open(int rank, const slot& function,
                                  std::unique_ptr<attachment> result) {
  if (unused_.empty()) {
    entries_.emplace_back();
    unused_.push_back(static_cast<std::uint32_t>(entries_.size()));
  }
  auto* const made = new pending_call(owner_.home(), *this, unused_.back());
  unused_.pop_back();
  made->attached = std::move(result);
  entries_[made->token - 1] = {made, &function, rank};
  return *made;
}

pending_call* pending_calls::take(std::uint32_t token) noexcept {
  pending_call* const call = std::exchange(entries_[token - 1], {}).waiting;
  unused_.push_back(token);
  if (call != nullptr) call->table_ = nullptr;
  return call;
}

bool pending_calls::on_reply(int rank, const record& reply) {
  const std::uint32_t token = reply.number;
  if (token - 1 >= entries_.size()) return false;
  if (const entry& known = entries_[token - 1]; known.function == nullptr || known.rank != rank) {
    return false;
  }
  const bool is_failure = reply.head.kind == record_kind::failure;
  const bool is_apart = reply.head.kind == record_kind::result_apart;
  if ((is_failure && reply.body.size() < sizeof(errc)) || (is_apart && reply.body.size() != 8)) {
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
    if (is_apart) owner_.discard_piece(rank, reply_stream);
  } else {
    call->end_part(store_result(*call, rank, reply));
  }
  return true;
}

errc pending_calls::store_result(pending_call& call, int rank, const record& reply) {
  const bool is_apart = reply.head.kind == record_kind::result_apart;
  const std::size_t size = is_apart ? *decode<std::uint64_t>(reply.body) : reply.body.size();
  writable_bytes room;
  errc outcome{};
  try {
    if (call.attached) room = call.attached->make_room(size);
    if (room.size() != size) outcome = errc::size_mismatch;
  } catch (const std::bad_alloc&) {
    outcome = errc::out_of_memory;
  }
  if (outcome != errc{}) {
    call.received = {.source = rank, .bytes = size};
    if (is_apart) owner_.discard_piece(rank, reply_stream);
  } else if (is_apart) {
    call.expect_part();
    call.await(owner_.members().engine->receive(owner_.pieces_from(rank, reply_stream), room));
  } else {
    copy_bytes(room.data(), reply.body);
  }
  return outcome;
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
    lines.push_back(fmt::format("a call of '{}' on rank {}", each.function->name,
                                owner_.members().job_rank(each.rank)));
  }
}

}  // namespace parley::detail::rpc
