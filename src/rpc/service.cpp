#include "rpc/service.hpp"

#include <algorithm>

namespace parley::detail::rpc {

function_service::function_service(lane_context& context)
    : context_(context), home_(*context.home) {
  wants_poll = false;
  home_.add(*this);
  context.engine->on_active(active_channel::function,
                            [this](int source, bytes_view batch) { on_batch(source, batch); });
}

endpoint& function_service::endpoint_of(group_state& members) {
  return members.context->get<function_service>().open(members);
}

endpoint& function_service::open(group_state& members) {
  std::unique_ptr<endpoint>& made = endpoints_[members.id];
  if (!made) {
    made = std::make_unique<endpoint>(*this, collective_group::of(members));
    if (members.is_dropped || is_closing_) made->begin_closing();
    if (is_stopped_) made->stop();
  }
  return *made;
}

void function_service::on_group_made(group_state& members) {
  if (auto waiting = early_.extract(members.id)) {
    for (const early_batch& each : waiting.mapped()) on_batch(each.rank, each.bytes);
  }
}

void function_service::on_group_dropped(group_state& members) {
  const auto found = endpoints_.find(members.id);
  if (found == endpoints_.end() || home_.is_closed()) return;
  endpoint& closing = *found->second;
  ++members.holders;
  closing.holds_group = true;
  closing.begin_closing();
  closing.attend();
}

void function_service::on_group_ended(group_state& members) noexcept {
  const auto ended = endpoints_.extract(members.id);
  if (!ended) return;
  endpoint* const made = ended.mapped().get();
  if (recent_ == made) recent_ = nullptr;
  std::erase(attended_, made);
  std::ranges::replace(visited_, made, nullptr);
}

// One function, up to the queue or the future; what a lone call or result does not need is
// `noinline`.
[[gnu::flatten]] void function_service::on_batch(int rank, bytes_view batch) {
  if (batch.size() < sizeof(batch_header)) return reject(rank);
  const auto head = *decode<batch_header>(batch.first(sizeof(batch_header)));
  // To the last, requests are taken in, so that posts which never ran fail the job.
  if (is_stopped_ && head.kind > batch_kind::requests_with_pieces) return;
  if (recent_ == nullptr || recent_->id() != head.group || !refused_.empty()) [[unlikely]] {
    if (!find_endpoint(rank, batch)) return;
  }
  const group_state& members = recent_->members();
  if (!members.is_world() && !members.members->contains(rank)) return reject(rank);
  recent_->on_batch(members.is_world() ? rank : members.rank_of(rank), head,
                    batch.subspan(sizeof head));
}

bool function_service::find_endpoint(int rank, bytes_view batch) {
  const auto head = *decode<batch_header>(batch.first(sizeof(batch_header)));
  if (head.kind <= batch_kind::requests_with_pieces && refused_.contains({head.group, rank})) {
    return false;
  }
  if (recent_ != nullptr && recent_->id() == head.group) return true;
  group_state* const found = context_.find_group(head.group);
  if (found == nullptr) {
    on_unknown_group(rank, head, batch);
    return false;
  }
  recent_ = &open(*found);
  return true;
}

void function_service::on_unknown_group(int rank, const batch_header& head, bytes_view batch) {
  if (head.kind == batch_kind::group_query) {
    refused_.emplace(head.group, rank);
    std::erase_if(early_[head.group],
                  [rank](const early_batch& each) { return each.rank == rank; });
    context_.engine->send_active(rank, active_channel::function,
                                 encode(batch_header{head.group, 0, batch_kind::no_such_group}));
  } else if (head.kind != batch_kind::credit && head.kind != batch_kind::no_such_group) {
    // Those two are for a group that has ended; the rest may be for one that is still forming.
    early_[head.group].push_back({rank, {batch.begin(), batch.end()}});
  }
}

// Delivering at once would enter the endpoint while it is sending.
void function_service::loop_back(bytes_view batch) {
  looped_.emplace_back(batch.begin(), batch.end());
  wants_poll = true;
}

void function_service::attend(endpoint& busy) {
  attended_.push_back(&busy);
  wants_poll = true;
}

int function_service::poll() {
  int work = 0;
  if (!looped_.empty()) {
    for (const auto& batch : std::exchange(looped_, {})) on_batch(context_.ranks.rank, batch);
    ++work;
  }
  visited_.swap(attended_);
  for (endpoint* const each : visited_) {
    if (each == nullptr) continue;
    each->is_attended = false;
    work += each->poll();
    if (each->sending().has_open_batches() || each->admitting().needs_polls()) each->attend();
    if (each->holds_group && each->is_drained()) {
      each->holds_group = false;
      each->members().release();  // which may delete the endpoint
    }
  }
  visited_.clear();
  wants_poll = !attended_.empty() || !looped_.empty();
  return work;
}

// What is sent now may have to wait for a transport that has been armed already.
duration function_service::arm() {
  int flushed = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): flushing may add to the list
  for (std::size_t index = 0; index < attended_.size(); ++index) {
    flushed += attended_[index]->sending().flush();
  }
  return flushed > 0 ? duration::zero() : no_limit;
}

void function_service::reject(int rank) const {
  home_.plane().lost("function", rank,
                     {.code = "function.bad_batch",
                      .reason = "it sent a post or call that makes no sense",
                      .remedy = "run the same build of Parley on all ranks"});
}

// The buffer is a vector or string of plain values, so destroying it runs no user code.
void function_service::let_run(operation* transfer, std::unique_ptr<attachment> buffer) noexcept {
  if (transfer == nullptr || transfer->done()) {
    delete transfer;
    return;
  }
  transfer->attached = std::move(buffer);
  transfer->follower = this;
}

// Failing one group's calls may end another group.
void function_service::on_peer_lost(int rank) {
  std::vector<std::uint64_t> stricken;
  for (const auto& [id, each] : endpoints_) {
    if (each->members().members->contains(rank)) stricken.push_back(id);
  }
  for (const std::uint64_t id : stricken) {
    const auto found = endpoints_.find(id);
    if (found != endpoints_.end()) found->second->lose(found->second->members().rank_of(rank));
  }
}

void function_service::describe_waits(wait_report& report) const {
  std::vector<std::string>& lines = report.waits.emplace_back();
  for (const auto& [id, each] : endpoints_) each->describe_waits(lines);
}

bool function_service::has_running_code() const {
  return !std::ranges::all_of(endpoints_, [](const auto& each) { return each.second->is_idle(); });
}

void function_service::begin_closing() {
  is_closing_ = true;
  for (const auto& [id, each] : endpoints_) each->begin_closing();
}

// No rank runs a function any more, so nothing is worth sending.
future_base function_service::drain() {
  stop();
  return {};
}

void function_service::stop() {
  if (std::exchange(is_stopped_, true)) return;
  home_.remove(*this);
  for (const auto& [id, each] : endpoints_) each->stop();
}

void function_service::release() {
  const lane::guard held(home_);
  std::vector<group_state*> kept;
  for (const auto& [id, each] : endpoints_) {
    if (std::exchange(each->holds_group, false)) kept.push_back(&each->members());
  }
  for (group_state* each : kept) each->release();
}

}  // namespace parley::detail::rpc
