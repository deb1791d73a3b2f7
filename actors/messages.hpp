#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/atom.hpp>
#include <caf/typed_actor.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.hpp"
#include "loss_handling.hpp"
#include "membership/exchange.hpp"
#include "selection/decision.hpp"
#include "selection/local_selection.hpp"

// The interfaces of all actors. No message leaves the process, and a failure is a reply like any
// other, since a `caf::error` could not carry a finding.
namespace parley::detail {

/// The reply to a request that has no result.
using done_atom = caf::atom_constant<caf::atom("done")>;

using prepare_atom = caf::atom_constant<caf::atom("prepare")>;
using query_atom = caf::atom_constant<caf::atom("query")>;
using activate_atom = caf::atom_constant<caf::atom("activate")>;
using release_atom = caf::atom_constant<caf::atom("release")>;
using make_atom = caf::atom_constant<caf::atom("make")>;

struct activated {
  std::shared_ptr<instance> made = {};  ///< Null if it failed.
  std::string address = {};
  std::optional<finding> failed = {};
  std::optional<refusal> beneath = {};  ///< Set too if a framework that it needs did not open.
};

using component_actor =
    caf::typed_actor<caf::replies_to<prepare_atom>::with<done_atom>,
                     caf::replies_to<query_atom>::with<named_answer>,  // always, by the deadline
                     caf::replies_to<activate_atom>::with<activated>,
                     caf::replies_to<make_atom, commission>::with<activated>,  // the asker's own
                     caf::replies_to<release_atom>::with<done_atom>>;

using open_atom = caf::atom_constant<caf::atom("open")>;
using survey_atom = caf::atom_constant<caf::atom("survey")>;
using ballot_atom = caf::atom_constant<caf::atom("ballot")>;
using verdict_atom = caf::atom_constant<caf::atom("verdict")>;
using close_atom = caf::atom_constant<caf::atom("close")>;

struct opened {
  std::shared_ptr<instance> front = {};  ///< The winner, or the `fabric` of several.
  std::optional<refusal> refused = {};
  ballot cast = {};
};

using decisions = std::vector<decision>;

using selector_actor = caf::typed_actor<
    caf::replies_to<open_atom>::with<opened>,    // takes a reference, unless it is refused
    caf::reacts_to<release_atom>,                // gives one back
    caf::replies_to<survey_atom>::with<opened>,  // gathers the answers, and opens nothing
    caf::replies_to<ballot_atom>::with<opened>,  // only this rank's answers
    caf::replies_to<make_atom, commission>::with<opened>,  // an instance that is the asker's
    caf::replies_to<verdict_atom>::with<decisions>,        // the latest, if there is one
    caf::replies_to<close_atom>::with<done_atom>>;         // whatever references remain

using join_atom = caf::atom_constant<caf::atom("join")>;
using exchange_atom = caf::atom_constant<caf::atom("exchange")>;
using part_atom = caf::atom_constant<caf::atom("part")>;
using live_atom = caf::atom_constant<caf::atom("live")>;
using lost_atom = caf::atom_constant<caf::atom("lost")>;
using confirmed_atom = caf::atom_constant<caf::atom("confirmed")>;
using unanswered_atom = caf::atom_constant<caf::atom("unanswered")>;
using no_excuse_atom = caf::atom_constant<caf::atom("no_excuse")>;

struct gathered {
  exchanged result = {};
  std::optional<refusal> refused = {};
};

using membership_actor = caf::typed_actor<
    caf::reacts_to<join_atom, std::shared_ptr<bootstrap>>,           // until then, a job of one
    caf::replies_to<exchange_atom, contribution>::with<gathered>,    // by `start.timeout`
    caf::reacts_to<live_atom, loss_handling>,                        // the start is over
    caf::replies_to<part_atom, contribution, bool>::with<gathered>,  // true for the last meeting
    caf::reacts_to<lost_atom, rank_set, diagnostic>,                 // as this rank sees it
    caf::reacts_to<confirmed_atom, int>,                             // as the launcher does
    caf::reacts_to<unanswered_atom, int, diagnostic>,                // see `control::unanswered`
    caf::reacts_to<no_excuse_atom, int>>;                            // see `lookout`

using say_atom = caf::atom_constant<caf::atom("say")>;
using fatal_atom = caf::atom_constant<caf::atom("fatal")>;
using report_atom = caf::atom_constant<caf::atom("report")>;
using used_atom = caf::atom_constant<caf::atom("used")>;
using link_atom = caf::atom_constant<caf::atom("link")>;
using heard_atom = caf::atom_constant<caf::atom("heard")>;
using hand_over_atom = caf::atom_constant<caf::atom("hand_over")>;
using settle_atom = caf::atom_constant<caf::atom("settle")>;
using flush_atom = caf::atom_constant<caf::atom("flush")>;

/// Takes bytes to the logger of another rank, where they arrive with `heard_atom`.
struct courier {
  std::function<void(int peer, const std::string& bytes)> send;
};

/// A diagnostic that names no ranks gets this one's.
using logger_actor = caf::typed_actor<
    caf::reacts_to<join_atom, int>,                            // this process's rank
    caf::reacts_to<say_atom, diagnostic, int>,                 // prints it, from that verbosity
    caf::replies_to<fatal_atom, diagnostic>::with<done_atom>,  // prints what waits, and then this
    caf::reacts_to<verdict_atom, decisions>,                   // draws the consequences
    caf::reacts_to<report_atom, diagnostic>,                   // prints it once for the job
    caf::reacts_to<used_atom, std::string, int>,               // a component, and its new peer
    caf::reacts_to<link_atom, courier>,                        // the way to other ranks is open
    caf::reacts_to<heard_atom, int, std::string>,              // the source, and its bytes
    caf::replies_to<hand_over_atom>::with<std::string>,        // what has not been acknowledged
    caf::replies_to<settle_atom, gathered>::with<done_atom>,   // that of all ranks; ends the link
    caf::replies_to<flush_atom>::with<done_atom>>;             // prints here whatever waits

using stop_atom = caf::atom_constant<caf::atom("stop")>;

/// Follow the request with `rota::interrupt`.
using progress_actor = caf::typed_actor<caf::replies_to<stop_atom>::with<done_atom>>;

}  // namespace parley::detail

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::diagnostic)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::activated)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::commission)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::contribution)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::courier)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::decisions)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::gathered)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::loss_handling)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::opened)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::named_answer)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::shared_ptr<parley::detail::bootstrap>)
