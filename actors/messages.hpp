#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/atom.hpp>
#include <caf/typed_actor.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "parley/component/progress.hpp"
#include "parley/counters.hpp"
#include "runtime/component_host.hpp"
#include "runtime/logger.hpp"
#include "runtime/membership.hpp"

// The interfaces of all actors. No message leaves the process, and a failure is a reply like any
// other, since a `caf::error` could not carry a finding.
namespace parley::detail {

/// The reply to a request that has no result.
using done_atom = caf::atom_constant<caf::atom("done")>;

/// See `scheduler`.
struct deferred_call {
  std::function<void()> call;
};

using prepare_atom = caf::atom_constant<caf::atom("prepare")>;
using query_atom = caf::atom_constant<caf::atom("query")>;
using activate_atom = caf::atom_constant<caf::atom("activate")>;
using release_atom = caf::atom_constant<caf::atom("release")>;
using make_atom = caf::atom_constant<caf::atom("make")>;

using component_actor =
    caf::typed_actor<caf::replies_to<prepare_atom>::with<done_atom>,
                     caf::replies_to<query_atom>::with<named_answer>,  // always, by the deadline
                     caf::replies_to<activate_atom>::with<activated>,
                     caf::replies_to<make_atom, instance_request>::with<activated>,  // the asker's
                                                                                     // own
                     caf::replies_to<release_atom>::with<done_atom>>;

using open_atom = caf::atom_constant<caf::atom("open")>;
using survey_atom = caf::atom_constant<caf::atom("survey")>;
using ballot_atom = caf::atom_constant<caf::atom("ballot")>;
using verdict_atom = caf::atom_constant<caf::atom("verdict")>;
using close_atom = caf::atom_constant<caf::atom("close")>;

struct opened {
  std::shared_ptr<instance> front = {};  ///< The winner, or the `transport_router` of several.
  std::optional<refusal> refused = {};
  ballot cast = {};
};

using decisions = std::vector<decision>;

using selector_actor = caf::typed_actor<
    caf::replies_to<open_atom>::with<opened>,    // takes a reference, unless it is refused
    caf::reacts_to<release_atom>,                // gives one back
    caf::replies_to<survey_atom>::with<opened>,  // gathers the answers, and opens nothing
    caf::replies_to<ballot_atom>::with<opened>,  // only this rank's answers
    caf::replies_to<make_atom, instance_request>::with<opened>,  // an instance that is the asker's
    caf::replies_to<verdict_atom>::with<decisions>,              // the latest, if there is one
    caf::replies_to<close_atom>::with<opened>>;                  // whatever references remain

using join_atom = caf::atom_constant<caf::atom("join")>;
using exchange_atom = caf::atom_constant<caf::atom("exchange")>;
using part_atom = caf::atom_constant<caf::atom("part")>;
using live_atom = caf::atom_constant<caf::atom("live")>;
using lost_atom = caf::atom_constant<caf::atom("lost")>;
using confirmed_atom = caf::atom_constant<caf::atom("confirmed")>;
using unanswered_atom = caf::atom_constant<caf::atom("unanswered")>;
using alive_atom = caf::atom_constant<caf::atom("no_excuse")>;

using shrinking_atom = caf::atom_constant<caf::atom("shrinking")>;
using survivors_atom = caf::atom_constant<caf::atom("survivors")>;

/// `membership` says what each means.
using membership_actor =
    caf::typed_actor<caf::reacts_to<join_atom, std::shared_ptr<bootstrap>>,
                     caf::replies_to<exchange_atom, contribution>::with<gathered>,
                     caf::reacts_to<live_atom, std::shared_ptr<loss_handler>>,
                     caf::reacts_to<part_atom, contribution, bool, reply<gathered>>,
                     caf::reacts_to<lost_atom, rank_set, diagnostic>,
                     caf::reacts_to<unanswered_atom, int, diagnostic>,
                     caf::reacts_to<alive_atom, int>, caf::reacts_to<confirmed_atom, int>,
                     caf::reacts_to<shrinking_atom, std::uint64_t, int>,
                     caf::reacts_to<survivors_atom, std::uint64_t, rank_values>>;

using say_atom = caf::atom_constant<caf::atom("say")>;
using fatal_atom = caf::atom_constant<caf::atom("fatal")>;
using report_atom = caf::atom_constant<caf::atom("report")>;
using used_atom = caf::atom_constant<caf::atom("used")>;
using link_atom = caf::atom_constant<caf::atom("link")>;
using heard_atom = caf::atom_constant<caf::atom("heard")>;
using hand_over_atom = caf::atom_constant<caf::atom("hand_over")>;
using settle_atom = caf::atom_constant<caf::atom("settle")>;
using flush_atom = caf::atom_constant<caf::atom("flush")>;

/// `logger` says what each means.
using logger_actor = caf::typed_actor<
    caf::reacts_to<join_atom, int>, caf::reacts_to<say_atom, diagnostic, int>,
    caf::replies_to<fatal_atom, diagnostic>::with<done_atom>,
    caf::reacts_to<verdict_atom, decisions>, caf::reacts_to<report_atom, diagnostic>,
    caf::reacts_to<used_atom, std::string, int>, caf::reacts_to<link_atom, log_forwarder>,
    caf::reacts_to<heard_atom, int, std::string>,
    caf::replies_to<hand_over_atom>::with<std::string>,
    caf::replies_to<settle_atom, exchanged>::with<done_atom>,
    caf::replies_to<flush_atom>::with<done_atom>>;

using add_atom = caf::atom_constant<caf::atom("add")>;
using remove_atom = caf::atom_constant<caf::atom("remove")>;
using policy_atom = caf::atom_constant<caf::atom("policy")>;
using pause_atom = caf::atom_constant<caf::atom("pause")>;
using resume_atom = caf::atom_constant<caf::atom("resume")>;
using count_atom = caf::atom_constant<caf::atom("count")>;
using stop_atom = caf::atom_constant<caf::atom("stop")>;

struct lane_and_policy {
  lane* home;
  std::shared_ptr<progress> policy = {};
};

/// `progress_loop` says what each means. Any message wakes it.
using progress_actor =
    caf::typed_actor<caf::reacts_to<add_atom, lane_and_policy>,
                     caf::replies_to<remove_atom, lane_and_policy>::with<done_atom>,
                     caf::replies_to<policy_atom, lane_and_policy>::with<done_atom>,
                     caf::replies_to<pause_atom>::with<done_atom>, caf::reacts_to<resume_atom>,
                     caf::replies_to<count_atom>::with<counters::progress_actor>,
                     caf::replies_to<stop_atom>::with<done_atom>>;

}  // namespace parley::detail

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::diagnostic)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::activated)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::instance_request)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::contribution)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::log_forwarder)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::decisions)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::gathered)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::counters::progress_actor)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::deferred_call)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::exchanged)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::lane_and_policy)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::rank_values)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::reply<parley::detail::gathered>)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::shared_ptr<parley::detail::loss_handler>)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::opened)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(parley::detail::named_answer)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::shared_ptr<parley::detail::bootstrap>)
