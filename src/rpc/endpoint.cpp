#include "rpc/endpoint.hpp"

#include <fmt/format.h>

#include <limits>

#include "reactor/end_job.hpp"
#include "reactor/peer_failure.hpp"
#include "rpc/parameters.hpp"
#include "rpc/service.hpp"

namespace parley::detail::rpc {

endpoint::endpoint(function_service& whole, collective_group& members)
    : service_(whole),
      members_(members),
      home_(*members.home),
      limit_(members.config()[function_parameters::limit].bytes),
      tasks_(activity::make(home_)),
      sending_(*this, members.config(), members.size),
      receiving_(*this, members.size) {}

slot& endpoint::slot_named(const std::string& name) {
  if (const auto known = slots_.find(name); known != slots_.end()) return *known->second;
  constexpr std::size_t most_names = std::numeric_limits<std::uint16_t>::max();
  if (slots_.size() == most_names) {
    throw error(errc::invalid_argument,
                fmt::format("function '{}' is one more than the {} names that a group can have",
                            name, most_names));
  }
  auto made = std::make_unique<slot>(*this, name, static_cast<std::uint16_t>(slots_.size()));
  numbered_.push_back(made.get());
  return *slots_.emplace(name, std::move(made)).first->second;
}

void endpoint::on_batch(int rank, batch_header head, bytes_view records) {
  if (head.kind == batch_kind::result) {
    if (!pending_.on_result(rank, head.value, records)) return reject(rank);
    ++replies_run_;
    note_progress();
  } else if (head.kind != batch_kind::requests ||
             !receiving_.try_accept_call(rank, head, records)) {
    on_other_batch(rank, head, records);
  }
}

void endpoint::on_other_batch(int rank, batch_header head, bytes_view records) {
  switch (head.kind) {
    case batch_kind::requests:
    case batch_kind::requests_with_pieces: receiving_.accept(rank, head, records); break;
    case batch_kind::replies:
      while (!records.empty()) {
        const std::optional<record> next = first_record(records);
        if (!next) return reject(rank);
        const bool is_task = next->head.kind == record_kind::task_returned;
        if (!(is_task ? sharing_.take_back(*next) : pending_.on_reply(rank, *next))) {
          return reject(rank);
        }
        records = records.subspan(next->size());
      }
      ++replies_run_;
      break;
    case batch_kind::credit: sending_.on_credit(rank, head.value); break;
    case batch_kind::wish: sharing_.on_wish(rank, true); break;
    case batch_kind::wish_withdrawn: sharing_.on_wish(rank, false); break;
    case batch_kind::withdrawal: receiving_.withdraw(rank, head.value); break;
    case batch_kind::group_query: break;
    case batch_kind::no_such_group:
      without_group_.insert(rank);
      give_up_on(rank, members_.loss);
      break;
    default: return reject(rank);
  }
  note_progress();
}

void endpoint::loop_back(bytes_view batch) { service_.loop_back(batch); }

void endpoint::signal(int rank, batch_kind kind, std::uint32_t value) {
  send(rank, encode(batch_header{id(), value, kind}));
}

void endpoint::send_piece(int rank, stream_id stream, owned_bytes piece) {
  service_.let_run(members_.engine->send(pieces_to(rank, stream), piece.bytes),
                   std::move(piece.keeper));
}

void endpoint::discard_piece(int rank, stream_id stream) {
  if (is_stopped_) return;
  service_.let_run(members_.engine->receive(pieces_from(rank, stream), writable_bytes{}), nullptr);
}

void endpoint::reject(int rank) const { service_.reject(members_.job_rank(rank)); }

void endpoint::query_after(int rank, bytes_view batch) {
  const auto head = *decode<batch_header>(batch.first(sizeof(batch_header)));
  if (head.kind <= batch_kind::requests_with_pieces) signal(rank, batch_kind::group_query);
}

errc endpoint::find_loss(int rank) const {
  const int job_rank = members_.job_rank(rank);
  if (members_.context->lost.contains(job_rank)) return loss_of(job_rank);
  return without_group_.contains(rank) ? members_.loss : errc{};
}

void endpoint::give_up_on(int rank, errc cause) {
  sharing_.on_wish(rank, false);
  sending_.lose(rank, cause);
  pending_.fail(rank, cause);
}

void endpoint::lose(int rank) {
  give_up_on(rank, loss_of(members_.job_rank(rank)));
  for (int other = 0; other < members_.size; ++other) {
    if (sending_.has_sent_to(other) && loss_at(other) == errc{})
      signal(other, batch_kind::group_query);
  }
  quiescing_.fail(members_.loss);
  receiving_.resume();
  attend();
  if (on_loss) on_loss(rank);
}

errc endpoint::after_loss(errc code) const {
  const errc loss = members_.context->lost.during(members_);
  return loss != errc{} ? loss : code;
}

void endpoint::describe_waits(std::vector<std::string>& lines) const {
  pending_.describe_waits(lines);
  sending_.describe_waits(lines);
  receiving_.describe_waits(lines);
  const std::size_t before = lines.size();
  for (const auto& [call, function] : deferred_) {
    lines.push_back(fmt::format("{}, which has not answered a call of rank {}",
                                title_of(function->name), members_.job_rank(call.first)));
  }
  if (on_report) on_report(lines);
  if (lines.size() == before && !tasks_->is_idle())
    lines.emplace_back("tasks or coroutines that have not ended");
  if (quiescing_.is_under_way() && !is_idle()) {
    lines.emplace_back("quiesce, for this rank's own functions and tasks");
  }
}

std::string endpoint::subject(const slot& function) const {
  return fmt::format("{} on rank {}", title_of(function.name), members_.rank);
}

void endpoint::fail_post(const responder& post, errc code, const std::string& text) const {
  const char* const remedy =
      code == errc::no_such_function || code == errc::closed
          ? "register it on every target, and wait for quiesce before it is destroyed"
      : code == errc::no_such_key   ? "insert the key first, and wait for quiesce if another rank "
                                      "does; to handle this, use call or try_erase"
      : code == errc::duplicate_key ? "to handle this, use try_insert"
                                    : "to handle a failure, use call rather than post";
  end_job(home_, {.code = "function.post_failed",
                  .reason = fmt::format("a post from rank {} failed: {} {}", post.caller,
                                        subject(*post.function), text),
                  .remedy = remedy});
}

void endpoint::throw_too_large(const slot& function, const char* what, std::size_t size) const {
  throw error(errc::too_large,
              fmt::format("the {} of {} would take {} bytes, and function.limit is {}", what,
                          title_of(function.name), size, limit_));
}

void endpoint::refuse(const responder& to, errc code, const std::string& text) {
  const bool has_gone = code == errc::no_such_function || code == errc::closed;
  if (has_gone && to.token == 0 && to.function->is_dispensable) return;
  if (has_gone) code = after_loss(code);
  // After a loss a request no longer waits for the function of its own round.
  if (code == errc::signature_mismatch && members_.loss != errc{}) code = members_.loss;
  if (to.token != 0) {
    if (!is_stopped_) sending_.reply_failure(to, code, subject(*to.function) + ' ' + text);
  } else if (is_peer_failure(code)) {
    tasks_->note_lost_work();
  } else if (!has_gone || !may_lose_posts) {
    fail_post(to, code, text);
  }
}

void endpoint::note_deferred(const responder& to) {
  if (is_closing_) return refuse(to, errc::closed, "had not returned at that rank's end");
  deferred_.emplace(std::pair{to.caller, to.token}, to.function);
}

bool endpoint::end_deferred(const responder& to) {
  return deferred_.erase({to.caller, to.token}) != 0;
}

void endpoint::attend() {
  if (!std::exchange(is_attended, true)) service_.attend(*this);
}

int endpoint::poll() {
  sharing_.offer();
  return admitting_.poll() + sending_.flush_if_due() + (quiescing_.advance() ? 1 : 0);
}

void endpoint::begin_closing() {
  if (std::exchange(is_closing_, true)) return;
  admitting_.stop();
  for (const auto& [call, function] : std::exchange(deferred_, {})) {
    refuse({function, call.first, call.second, true}, errc::closed,
           "had not returned at that rank's end");
  }
  receiving_.resume();
  sending_.flush();
}

bool endpoint::is_drained() const noexcept {
  return sending_.empty() && pending_.empty() && receiving_.is_idle();
}

void endpoint::stop() noexcept {
  is_closing_ = is_stopped_ = true;
  admitting_.stop();
  sending_.close();
  pending_.fail(any_rank, errc::closed);
  quiescing_.fail(errc::closed);
}

}  // namespace parley::detail::rpc
