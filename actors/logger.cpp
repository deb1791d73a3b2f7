// Filters, defers, merges and prints. Nothing else in the library prints.
//
// A late finding goes to rank 0, which waits a moment for the same from other ranks, prints it once
// and only then acknowledges it. A rank that hears nothing prints its finding itself.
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

using due_atom = caf::atom_constant<caf::atom("due")>;
using logger_inbox = logger_actor::extend<caf::reacts_to<due_atom, std::string>>;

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
              return done_atom::value;
            },
            [this](verdict_atom, const decisions& all) { announce(all); },
            [this](report_atom, diagnostic& found) { report(std::move(found)); },
            [this](used_atom, const std::string& carrier, int peer) { note_use(carrier, peer); },
            [this](link_atom, courier& way) {
              courier_ = std::move(way);
              for (const auto& [identity, entry] : waiting_) pass_on(identity, entry.said);
            },
            [this](heard_atom, int source, const std::string& bytes) { hear(source, bytes); },
            [this](hand_over_atom) { return hand_over(); },
            [this](settle_atom, const gathered& all) {
              settle(all.payloads);
              return done_atom::value;
            },
            [this](flush_atom) {
              flush();
              return done_atom::value;
            },
            [this](due_atom, const std::string& identity) { print_waiting(identity); }};
  }

 private:
  struct waiting {
    diagnostic said;
    std::set<int> senders = {};  ///< Those whom rank 0 owes an acknowledgement.
  };

  [[nodiscard]] bool shows(const diagnostic& said, int level) const {
    return level <= config_.verbosity(said.origin);
  }

  void say(diagnostic said, int level) const {
    if (!shows(said, level)) return;
    print(std::move(said));
  }

  void print(diagnostic said) const { outlet_->write(with_rank(std::move(said))); }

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
      if (courier_.send) pass_on(identity, found);
    }
    const auto entry = waiting_.find(identity);
    if (entry == waiting_.end()) return nullptr;
    add_ranks(entry->second.said.ranks, found.ranks);
    return &entry->second;
  }

  void pass_on(const std::string& identity, const diagnostic& found) {
    if (rank_ != 0) courier_.send(0, pack(with_rank(found)));
    delayed_send(this, rank_ == 0 ? wait_for_equal_findings : wait_for_acknowledgement,
                 due_atom::value, identity);
  }

  void hear(int source, const std::string& bytes) try {
    if (rank_ != 0) {
      waiting_.erase(bytes);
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

  void print_waiting(const std::string& identity) {
    const auto entry = waiting_.extract(identity);
    if (!entry) return;
    print(entry.mapped().said);
    for (const int peer : entry.mapped().senders) acknowledge(peer, entry.key());
  }

  std::string hand_over() {
    std::vector<diagnostic> handed;
    if (rank_ != 0) {
      for (const auto& [identity, entry] : std::exchange(waiting_, {})) {
        handed.push_back(with_rank(entry.said));
      }
    }
    return pack(handed);
  }

  void settle(const std::vector<std::string>& handed_by_rank) {
    courier_ = {};
    if (rank_ != 0) return;
    for (const std::string& bytes : handed_by_rank) {
      for (const diagnostic& found : unpack<std::vector<diagnostic>>(bytes)) collect(found);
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
  courier courier_;
  std::vector<deferred_warning> deferred_;
  std::set<std::string> seen_;
  std::map<std::string, waiting> waiting_;
};

}  // namespace

logger_actor spawn_logger(caf::actor_system& system, settings config,
                          std::shared_ptr<const outlet> destination) {
  return system.spawn<logger>(std::move(config), std::move(destination));
}

}  // namespace parley::detail
