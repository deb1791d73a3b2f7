#include "call/service.hpp"

#include <algorithm>

namespace parley::detail::calls {

service::service(lane& home, messaging& engine, int rank) : home_(home), rank_(rank) {
  wants_poll = false;
  home_.add(*this);
  engine.on_active(active_channel::function,
                   [this](int source, bytes_view batch) { on_batch(source, batch); });
}

exchange& service::exchange_of(group_state& members) { return open(groups_.at(members.id)); }

exchange& service::open(enrolled& entry) {
  if (!entry.made) {
    entry.made = std::make_unique<exchange>(*this, *entry.members);
    if (entry.is_dropped || is_closing_) entry.made->begin_closing();
    if (is_stopped_) entry.made->stop();
  }
  return *entry.made;
}

void service::enrol(group_state& members) {
  groups_.emplace(members.id, enrolled{&members});
  if (auto waiting = early_.extract(members.id)) {
    for (const early_batch& each : waiting.mapped()) on_batch(each.rank, each.bytes);
  }
}

void service::on_dropped(group_state& members) {
  enrolled& entry = groups_.at(members.id);
  entry.is_dropped = true;
  if (!entry.made || home_.is_closed()) return;
  ++members.holders;
  entry.made->holds_group = true;
  entry.made->begin_closing();
  entry.made->attend();
}

void service::strike_off(group_state& members) noexcept {
  const auto ended = groups_.extract(members.id);
  exchange* const made = ended.mapped().made.get();
  if (recent_ == made) recent_ = nullptr;
  std::erase(attended_, made);
  std::ranges::replace(visited_, made, nullptr);
}

void service::on_batch(int rank, bytes_view batch) {
  if (batch.size() < sizeof(batch_header)) return reject(rank);
  const auto head = *decode<batch_header>(batch.first(sizeof(batch_header)));
  // To the last, requests are taken in, so that posts which never ran fail the job.
  if (is_stopped_ && head.kind > batch_kind::requests_with_pieces) return;
  if (recent_ == nullptr || recent_->id() != head.group) [[unlikely]] {
    const auto found = groups_.find(head.group);
    if (found == groups_.end()) {
      // Credit is for a group that has ended; the rest may be for one that is still forming.
      if (head.kind != batch_kind::credit) {
        early_[head.group].push_back({rank, {batch.begin(), batch.end()}});
      }
      return;
    }
    recent_ = &open(found->second);
  }
  const group_state& members = recent_->members();
  if (!members.is_world() && !members.members->contains(rank)) return reject(rank);
  recent_->on_batch(members.is_world() ? rank : members.rank_of(rank), head,
                    batch.subspan(sizeof head));
}

// Delivering at once would enter the exchange while it is sending.
void service::loop_back(bytes_view batch) {
  looped_.emplace_back(batch.begin(), batch.end());
  wants_poll = true;
}

void service::attend(exchange& busy) {
  attended_.push_back(&busy);
  wants_poll = true;
}

int service::poll() {
  int work = 0;
  if (!looped_.empty()) {
    for (const auto& batch : std::exchange(looped_, {})) on_batch(rank_, batch);
    ++work;
  }
  visited_.swap(attended_);
  for (exchange* const each : visited_) {
    if (each == nullptr) continue;
    each->is_attended = false;
    work += each->poll();
    if (each->sending().has_open_batches() || each->admitting().needs_polls()) each->attend();
    if (each->holds_group && each->is_drained()) {
      each->holds_group = false;
      each->members().release();  // which may delete the exchange
    }
  }
  visited_.clear();
  wants_poll = !attended_.empty() || !looped_.empty();
  return work;
}

// What is sent now may have to wait for a transport that has been armed already.
duration service::arm() {
  int flushed = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): flushing may add to the list
  for (std::size_t index = 0; index < attended_.size(); ++index) {
    flushed += attended_[index]->sending().flush();
  }
  return flushed > 0 ? duration::zero() : no_limit;
}

void service::reject(int rank) const {
  home_.plane().lost("function", rank,
                     {.code = "function.bad_batch",
                      .reason = "it sent a post or call that makes no sense",
                      .remedy = "run the same build of Parley on all ranks"});
}

// The buffer is a vector or string of plain values, so destroying it runs no user code.
void service::let_run(operation* transfer, std::unique_ptr<attachment> buffer) noexcept {
  if (transfer == nullptr || transfer->done()) {
    delete transfer;
    return;
  }
  transfer->attached = std::move(buffer);
  transfer->follower = this;
}

std::vector<group_state*> service::groups() const {
  std::vector<group_state*> all;
  all.reserve(groups_.size());
  for (const auto& [id, entry] : groups_) all.push_back(entry.members);
  return all;
}

group_state* service::find(std::uint64_t group) const {
  const auto found = groups_.find(group);
  return found != groups_.end() ? found->second.members : nullptr;
}

void service::lose(std::uint64_t group, int rank) {
  const auto found = groups_.find(group);
  if (found == groups_.end() || !found->second.made) return;
  found->second.made->lose(found->second.members->rank_of(rank));
}

std::vector<std::string> service::describe_waits() const {
  std::vector<std::string> lines;
  for (const auto& [id, entry] : groups_) {
    if (entry.made) entry.made->describe_waits(lines);
  }
  return lines;
}

void service::begin_closing() {
  is_closing_ = true;
  for (auto& [id, entry] : groups_) {
    if (entry.made) entry.made->begin_closing();
  }
}

void service::stop() {
  if (std::exchange(is_stopped_, true)) return;
  home_.remove(*this);
  for (auto& [id, entry] : groups_) {
    if (entry.made) entry.made->stop();
  }
}

void service::release_groups() {
  std::vector<group_state*> held;
  for (auto& [id, entry] : groups_) {
    if (entry.made && std::exchange(entry.made->holds_group, false)) held.push_back(entry.members);
  }
  for (group_state* each : held) each->release();
}

}  // namespace parley::detail::calls
