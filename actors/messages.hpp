#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caf_adapter.hpp"
#include "parley/component/progress.hpp"
#include "parley/counters.hpp"
#include "runtime/component_host.hpp"
#include "runtime/logger.hpp"
#include "runtime/membership.hpp"

// The interfaces of all actors. No message leaves the process, and a failure is a reply like any
// other, since a `caf::error` could not carry a finding.
namespace parley::detail {

/// The reply to a request that has no result.
using done_atom = atom<"done">;

/// See `scheduler`.
struct deferred_call {
  std::function<void()> call;
};

using prepare_atom = atom<"prepare">;
using query_atom = atom<"query">;
using activate_atom = atom<"activate">;
using release_atom = atom<"release">;
using make_atom = atom<"make">;

using component_actor =
    caf::typed_actor<answers<done_atom, prepare_atom>,
                     answers<named_answer, query_atom>,  // always, by the deadline
                     answers<activated, activate_atom>,
                     answers<activated, make_atom, instance_request>,  // the asker's own
                     answers<done_atom, release_atom>>;

using open_atom = atom<"open">;
using survey_atom = atom<"survey">;
using ballot_atom = atom<"ballot">;
using verdict_atom = atom<"verdict">;
using close_atom = atom<"close">;

struct opened {
  std::shared_ptr<instance> front = {};  ///< The winner, or the `transport_router` of several.
  std::optional<refusal> refused = {};
  ballot cast = {};
};

using decisions = std::vector<decision>;

using selector_actor =
    caf::typed_actor<answers<opened, open_atom>,    // takes a reference, unless it is refused
                     takes<release_atom>,           // gives one back
                     answers<opened, survey_atom>,  // gathers the answers, and opens nothing
                     answers<opened, ballot_atom>,  // only this rank's answers
                     answers<opened, make_atom, instance_request>,  // an instance that is the
                                                                    // asker's
                     answers<decisions, verdict_atom>,              // the latest, if there is one
                     answers<opened, close_atom>>;                  // whatever references remain

using join_atom = atom<"join">;
using exchange_atom = atom<"exchange">;
using part_atom = atom<"part">;
using live_atom = atom<"live">;
using lost_atom = atom<"lost">;
using confirmed_atom = atom<"confirmed">;
using unanswered_atom = atom<"unanswered">;
using alive_atom = atom<"alive">;

using shrinking_atom = atom<"shrinking">;
using survivors_atom = atom<"survivors">;

/// `membership` says what each means.
using membership_actor = caf::typed_actor<
    takes<join_atom, std::shared_ptr<bootstrap>>, answers<gathered, exchange_atom, contribution>,
    takes<live_atom, std::shared_ptr<loss_handler>>,
    takes<part_atom, contribution, bool, reply<gathered>>, takes<lost_atom, rank_set, diagnostic>,
    takes<unanswered_atom, int, diagnostic>, takes<alive_atom, int>, takes<confirmed_atom, int>,
    takes<shrinking_atom, std::uint64_t, int>, takes<survivors_atom, std::uint64_t, rank_values>>;

using say_atom = atom<"say">;
using fatal_atom = atom<"fatal">;
using report_atom = atom<"report">;
using used_atom = atom<"used">;
using link_atom = atom<"link">;
using heard_atom = atom<"heard">;
using hand_over_atom = atom<"hand_over">;
using settle_atom = atom<"settle">;
using flush_atom = atom<"flush">;

/// `logger` says what each means.
using logger_actor =
    caf::typed_actor<takes<join_atom, int>, takes<say_atom, diagnostic, int>,
                     answers<done_atom, fatal_atom, diagnostic>, takes<verdict_atom, decisions>,
                     takes<report_atom, diagnostic>, takes<used_atom, std::string, int>,
                     takes<link_atom, log_forwarder>, takes<heard_atom, int, std::string>,
                     answers<std::string, hand_over_atom>,
                     answers<done_atom, settle_atom, exchanged>, answers<done_atom, flush_atom>>;

using add_atom = atom<"add">;
using remove_atom = atom<"remove">;
using policy_atom = atom<"policy">;
using pause_atom = atom<"pause">;
using resume_atom = atom<"resume">;
using count_atom = atom<"count">;
using stop_atom = atom<"stop">;

struct lane_and_policy {
  lane* home;
  std::shared_ptr<progress> policy = {};
};

/// `progress_loop` says what each means. Any message wakes it.
using progress_actor =
    caf::typed_actor<takes<add_atom, lane_and_policy>,
                     answers<done_atom, remove_atom, lane_and_policy>,
                     answers<done_atom, policy_atom, lane_and_policy>,
                     answers<done_atom, pause_atom>, takes<resume_atom>,
                     answers<counters::progress_actor, count_atom>, answers<done_atom, stop_atom>>;

using all_message_types =
    message_types<done_atom, prepare_atom, query_atom, activate_atom, release_atom, make_atom,
                  open_atom, survey_atom, ballot_atom, verdict_atom, close_atom, join_atom,
                  exchange_atom, part_atom, live_atom, lost_atom, confirmed_atom, unanswered_atom,
                  alive_atom, shrinking_atom, survivors_atom, say_atom, fatal_atom, report_atom,
                  used_atom, link_atom, heard_atom, hand_over_atom, settle_atom, flush_atom,
                  add_atom, remove_atom, policy_atom, pause_atom, resume_atom, count_atom,
                  stop_atom, diagnostic, activated, instance_request, contribution, log_forwarder,
                  decisions, gathered, counters::progress_actor, deferred_call, exchanged,
                  lane_and_policy, rank_values, reply<gathered>, std::shared_ptr<loss_handler>,
                  opened, named_answer, std::shared_ptr<bootstrap>, rank_set>;

}  // namespace parley::detail

PARLEY_DECLARE_MESSAGE_TYPES(parley::detail::all_message_types);
