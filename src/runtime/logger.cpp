#include "runtime/logger.hpp"

#include "base/archive.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<diagnostic> =
    std::tuple{&diagnostic::severity, &diagnostic::ranks,   &diagnostic::origin, &diagnostic::code,
               &diagnostic::summary,  &diagnostic::details, &diagnostic::remedy};

namespace {

using namespace std::chrono_literals;

constexpr duration wait_for_equal_findings = 100ms;
constexpr duration wait_for_acknowledgement = 3s;

constexpr int children_per_logger = 16;

constexpr int parent_of(int rank) { return (rank - 1) / children_per_logger; }

constexpr int depth_of(int rank) { return rank == 0 ? 0 : depth_of(parent_of(rank)) + 1; }

/// Equal for the findings that are printed as one. It is also their acknowledgement.
std::string identity_of(const diagnostic& said) {
  return said.code + '\n' + said.summary + '\n' + joined(said.details, "\n");
}

}  // namespace

void logger::say_last(diagnostic said) {
  flush();
  if (!said.summary.empty()) say(std::move(said), verbosity::normal);
  has_ended_ = true;
}

void logger::link(log_forwarder forwarder) {
  forwarder_ = std::move(forwarder);
  for (const auto& [identity, entry] : waiting_) schedule(identity);
}

void logger::say(diagnostic said, int level) const {
  if (!shows(said, level)) return;
  print(std::move(said));
}

void logger::print(diagnostic said) const {
  if (!has_ended_) sink_->write(with_rank(std::move(said)));
}

diagnostic logger::with_rank(diagnostic said) const {
  if (said.ranks.empty() && rank_) said.ranks = {*rank_};
  return said;
}

void logger::announce(const std::vector<decision>& all) {
  const auto say_mine = [&](std::vector<diagnostic> derived, int level) {
    for (diagnostic& said : derived) {
      if (said.ranks.front() == rank_) say(std::move(said), level);
    }
  };
  for (const decision& made : all) {
    say_mine(selection_notes(made), verbosity::selection);
    say_mine(start_warnings(made), verbosity::normal);
  }
  deferred_ = deferred_warnings(all, rank_.value_or(0));
}

void logger::note_use(const std::string& carrier, int peer) {
  for (const deferred_warning& each : deferred_) {
    if (each.carrier == carrier && (!each.peers || includes(*each.peers, peer))) {
      report(each.warning);
    }
  }
}

void logger::report(diagnostic found) {
  if (shows(found, verbosity::normal)) collect(with_rank(std::move(found)));
}

// Returns null if it has been dealt with.
logger::waiting* logger::collect(const diagnostic& found) {
  const std::string identity = identity_of(found);
  if (seen_.insert(identity).second) {
    waiting_.emplace(identity, waiting{found});
    if (forwarder_) schedule(identity);
  }
  const auto entry = waiting_.find(identity);
  if (entry == waiting_.end()) return nullptr;
  add_ranks(entry->second.said.ranks, found.ranks);
  return &entry->second;
}

// Rank 0 waits longest, since the findings of its children's children come later than theirs.
void logger::schedule(const std::string& identity) {
  host_.after((rank_ == 0 ? 3 : 1) * wait_for_equal_findings,
              [this, identity] { pass_on(identity); });
}

void logger::pass_on(const std::string& identity) {
  const auto entry = waiting_.find(identity);
  if (entry == waiting_.end() || !forwarder_) return;
  if (rank_ == 0) return print_waiting(identity);
  forwarder_(parent_of(*rank_), pack(with_rank(entry->second.said)));
  host_.after(depth_of(*rank_) * wait_for_acknowledgement,
              [this, identity] { print_waiting(identity); });
}

void logger::hear(int source, const std::string& bytes) try {
  if (source < rank_) {
    if (const auto entry = waiting_.extract(bytes))
      acknowledge(entry.mapped().senders, entry.key());
    return;
  }
  const auto found = unpack<diagnostic>(bytes);
  if (waiting* entry = collect(found)) {
    entry->senders.insert(source);
  } else {
    acknowledge({source}, identity_of(found));
  }
} catch (const failure&) {
  // What cannot be read is not acknowledged, so its sender prints it.
}

void logger::acknowledge(const std::set<int>& peers, const std::string& identity) const {
  for (const int peer : peers) {
    if (forwarder_) forwarder_(peer, identity);
  }
}

void logger::print_waiting(const std::string& identity) {
  const auto entry = waiting_.extract(identity);
  if (!entry) return;
  print(entry.mapped().said);
  acknowledge(entry.mapped().senders, entry.key());
}

// Without this rank's number, the findings of many ranks are equal and travel once.
std::string logger::hand_over() {
  std::vector<diagnostic> handed;
  if (rank_ == 0) return pack(handed);
  for (const auto& [identity, entry] : waiting_) {
    diagnostic& found = handed.emplace_back(entry.said);
    if (found.ranks == rank_set{rank_.value_or(0)}) found.ranks.clear();
  }
  handed_ = std::exchange(waiting_, {});
  return pack(handed);
}

void logger::settle(const exchanged& all) {
  forwarder_ = {};
  const auto own = std::exchange(handed_, {});
  if (rank_ != all.first_survivor) return;
  for (const auto& [identity, entry] : own) seen_.erase(identity);
  const rank_values& handed = all.payloads.at(0);
  for (const rank_set& ranks : handed.ranks_by_kind()) {
    if (handed[ranks.front()].empty()) continue;
    for (diagnostic& found : unpack<std::vector<diagnostic>>(handed[ranks.front()])) {
      if (found.ranks.empty()) found.ranks = ranks;
      collect(found);
    }
  }
  flush();
}

void logger::flush() {
  for (const auto& [identity, entry] : std::exchange(waiting_, {})) print(entry.said);
}

}  // namespace parley::detail
