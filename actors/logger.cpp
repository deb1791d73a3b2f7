// Filters, defers, merges and prints. Nothing else in the library prints.
//
// A late finding goes up a tree to rank 0. Each rank on the way waits a moment for the same from
// others. Rank 0 prints it once, and only then does the acknowledgement come down. A rank that
// hears nothing prints the finding itself.
#include <map>
#include <set>

#include "actor_base.hpp"
#include "core/archive.hpp"
#include "selection/consequences.hpp"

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

using pass_on_atom = caf::atom_constant<caf::atom("pass_on")>;
using due_atom = caf::atom_constant<caf::atom("due")>;
using logger_inbox = logger_actor::extend<caf::reacts_to<pass_on_atom, std::string>,
                                          caf::reacts_to<due_atom, std::string>>;

/// Equal for the findings that are printed as one. It is also their acknowledgement.
std::string identity_of(const diagnostic& said) {
  return said.code + '\n' + said.summary + '\n' + join(said.details, "\n");
}

class logger final : public actor_base<logger_inbox> {
 public:
  logger(caf::actor_config& config, settings chosen, std::shared_ptr<const outlet> destination)
      : actor_base(config), config_(std::move(chosen)), outlet_(std::move(destination)) {}

  behavior_type make_behavior() override {
    return {[this](join_atom, int rank) { rank_ = rank; },
            [this](say_atom, diagnostic& said, int level) { say(std::move(said), level); },
            [this](fatal_atom, diagnostic& said) {
              flush();
              if (!said.summary.empty()) say(std::move(said), verbosity::normal);
              has_ended_ = true;
              return done_atom::value;
            },
            [this](verdict_atom, const decisions& all) { announce(all); },
            [this](report_atom, diagnostic& found) { report(std::move(found)); },
            [this](used_atom, const std::string& carrier, int peer) { note_use(carrier, peer); },
            [this](link_atom, courier& way) {
              courier_ = std::move(way);
              for (const auto& [identity, entry] : waiting_) schedule(identity);
            },
            [this](heard_atom, int source, const std::string& bytes) { hear(source, bytes); },
            [this](hand_over_atom) { return hand_over(); },
            [this](settle_atom, const gathered& all) {
              settle(all.result);
              return done_atom::value;
            },
            [this](flush_atom) {
              flush();
              return done_atom::value;
            },
            [this](pass_on_atom, const std::string& identity) { pass_on(identity); },
            [this](due_atom, const std::string& identity) { print_waiting(identity); }};
  }

 private:
  struct waiting {
    diagnostic said;
    std::set<int> senders = {};  ///< Those who are owed an acknowledgement.
  };

  [[nodiscard]] bool shows(const diagnostic& said, int level) const {
    return level <= config_.verbosity(said.origin);
  }

  void say(diagnostic said, int level) const {
    if (!shows(said, level)) return;
    print(std::move(said));
  }

  void print(diagnostic said) const {
    if (!has_ended_) outlet_->write(with_rank(std::move(said)));
  }

  [[nodiscard]] diagnostic with_rank(diagnostic said) const {
    if (said.ranks.empty() && rank_) said.ranks = {*rank_};
    return said;
  }

  /// All ranks derive the same diagnostics, and the lowest that is affected prints each.
  void announce(const decisions& all) {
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

  void note_use(const std::string& carrier, int peer) {
    for (const deferred_warning& each : deferred_) {
      if (each.carrier == carrier && (!each.peers || includes(*each.peers, peer))) {
        report(each.warning);
      }
    }
  }

  void report(diagnostic found) {
    if (shows(found, verbosity::normal)) collect(with_rank(std::move(found)));
  }

  /// Returns null if it has been dealt with.
  waiting* collect(const diagnostic& found) {
    const std::string identity = identity_of(found);
    if (seen_.insert(identity).second) {
      waiting_.emplace(identity, waiting{found});
      if (courier_.send) schedule(identity);
    }
    const auto entry = waiting_.find(identity);
    if (entry == waiting_.end()) return nullptr;
    add_ranks(entry->second.said.ranks, found.ranks);
    return &entry->second;
  }

  // Rank 0 waits longest, since the findings of its children's children come later than theirs.
  void schedule(const std::string& identity) {
    delayed_send(this, (rank_ == 0 ? 3 : 1) * wait_for_equal_findings, pass_on_atom::value,
                 identity);
  }

  void pass_on(const std::string& identity) {
    const auto entry = waiting_.find(identity);
    if (entry == waiting_.end() || !courier_.send) return;
    if (rank_ == 0) return print_waiting(identity);
    courier_.send(parent_of(*rank_), pack(with_rank(entry->second.said)));
    delayed_send(this, depth_of(*rank_) * wait_for_acknowledgement, due_atom::value, identity);
  }

  void hear(int source, const std::string& bytes) try {
    if (source < rank_) {
      if (const auto entry = waiting_.extract(bytes)) acknowledge_all(entry.key(), entry.mapped());
      return;
    }
    const auto found = unpack<diagnostic>(bytes);
    if (waiting* entry = collect(found)) {
      entry->senders.insert(source);
    } else {
      acknowledge(source, identity_of(found));
    }
  } catch (const failure&) {
    // What cannot be read is not acknowledged, so its sender prints it.
  }

  void acknowledge(int peer, const std::string& identity) const {
    if (courier_.send) courier_.send(peer, identity);
  }

  void acknowledge_all(const std::string& identity, const waiting& settled) const {
    for (const int peer : settled.senders) acknowledge(peer, identity);
  }

  void print_waiting(const std::string& identity) {
    const auto entry = waiting_.extract(identity);
    if (!entry) return;
    print(entry.mapped().said);
    acknowledge_all(entry.key(), entry.mapped());
  }

  // Without this rank's number, the findings of many ranks are equal and travel once.
  std::string hand_over() {
    std::vector<diagnostic> handed;
    if (rank_ == 0) return pack(handed);
    for (const auto& [identity, entry] : waiting_) {
      diagnostic& found = handed.emplace_back(entry.said);
      if (found.ranks == rank_set{rank_.value_or(0)}) found.ranks.clear();
    }
    handed_ = std::exchange(waiting_, {});
    return pack(handed);
  }

  void settle(const exchanged& all) {
    courier_ = {};
    const auto own = std::exchange(handed_, {});
    if (rank_ != all.first_survivor) return;
    for (const auto& [identity, entry] : own) seen_.erase(identity);
    const tally& handed = all.payloads.at(0);
    for (const rank_set& ranks : handed.ranks_by_kind()) {
      if (handed[ranks.front()].empty()) continue;
      for (diagnostic& found : unpack<std::vector<diagnostic>>(handed[ranks.front()])) {
        if (found.ranks.empty()) found.ranks = ranks;
        collect(found);
      }
    }
    flush();
  }

  /// It needs no lane, which the thread that asks for it may hold.
  void flush() {
    for (const auto& [identity, entry] : std::exchange(waiting_, {})) print(entry.said);
  }

  settings config_;
  std::shared_ptr<const outlet> outlet_;
  std::optional<int> rank_;
  bool has_ended_ = false;  ///< Unwinding may have destroyed what the program's sink uses.
  courier courier_;
  std::vector<deferred_warning> deferred_;
  std::set<std::string> seen_;
  std::map<std::string, waiting> waiting_;
  std::map<std::string, waiting> handed_;  ///< Until they are settled.
};

}  // namespace

logger_actor spawn_logger(caf::actor_system& system, settings config,
                          std::shared_ptr<const outlet> destination) {
  return system.spawn<logger>(std::move(config), std::move(destination));
}

}  // namespace parley::detail
