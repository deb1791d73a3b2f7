#include "session.hpp"

#include <algorithm>
#include <future>

#include "call/service.hpp"
#include "core/archive.hpp"
#include "core/collective_parameters.hpp"
#include "core/lane_set.hpp"
#include "core/runtime_parameters.hpp"
#include "core/settings_sources.hpp"
#include "core/signals_blocked.hpp"
#include "core/spelling.hpp"
#include "core/started_instances.hpp"
#include "explanation/counters.hpp"
#include "explanation/explanation.hpp"
#include "group/group_state.hpp"
#include "last_resort.hpp"
#include "parley/component/lane.hpp"
#include "task/background.hpp"
#include "trace/clock_alignment.hpp"

namespace parley::detail {
namespace {

using namespace std::chrono_literals;

/// Nothing signals that an instance has become idle, so a rank that waits for it looks this often.
constexpr duration idle_check_interval = 200us;

using setting_list = std::vector<std::string>;

/// What follows the introductions in the first exchange. Each exchange costs a round through the
/// launcher.
enum joining_part : std::size_t { ballot_part = introduction_parts, settings_part };

/// The settings with which ranks that differ would wait for each other for ever, as `name=value`.
setting_list shared_settings(const settings& config) {
  const std::vector<any_parameter> shared = collective_parameters::all();
  setting_list found;
  found.emplace_back(config[runtime_parameters::trace_folder].empty() ? "no trace.folder"
                                                                      : "a trace.folder");
  for (const setting& each : config.all()) {
    if (std::ranges::count(shared, each.declared) > 0)
      found.push_back(each.name + '=' + each.value);
  }
  return found;
}

void require_equal_settings(const tally& lists) {
  if (lists.kinds().size() == 1) return;
  const auto first = unpack<setting_list>(lists.kinds()[0]);
  const auto other = unpack<setting_list>(lists.kinds()[1]);
  const auto [expected, given] = std::ranges::mismatch(first, other);
  const int rank = lists.ranks_by_kind()[1].front();
  throw refusal(describe(severity::error, {rank}, {},
                         {.code = "setting.differs",
                          .reason = "it has " + *given + ", and rank 0 has " + *expected,
                          .remedy = "give all ranks the same value"}),
                true);
}

std::shared_ptr<const custom_bootstrap> checked_bootstrap(const options& chosen) {
  if (!chosen.bootstrap) return nullptr;
  const auto& [rank, size, allgather] = *chosen.bootstrap;
  if (!allgather) throw error(errc::invalid_argument, "options::bootstrap has no allgather");
  if (rank < 0 || rank >= size) {
    throw error(errc::invalid_argument,
                fmt::format("options::bootstrap has rank {} and size {}", rank, size));
  }
  return std::make_shared<custom_bootstrap>(*chosen.bootstrap);
}

/// The first that a winner offered for the traffic to other hosts.
std::string network_device_in(const std::vector<decision>& all, int rank) {
  for (const decision& made : all) {
    for (const std::string& winner : made.winners_on(rank)) {
      for (const device& each : made.votes.ballot_of(rank).offer_of(winner)->devices) {
        if (each.link != "loopback" && each.link != "memory") return each.name;
      }
    }
  }
  return {};
}

void list_unused_variables(control& plane, const settings& config) {
  const std::vector<std::string> names = unused_open_mpi_variables(process_environment());
  if (names.empty() || config.verbosity("") < verbosity::selection) return;
  plane.log("", verbosity::selection,
            "these variables have no equivalent in Parley: " + joined(names));
}

/// In a handler.
void report_lost_counters(control_plane& plane) {
  plane.say(describe(severity::error, {}, {}, caught_finding("counters.not_written")),
            verbosity::normal);
  fail_at_exit();
}

refusal caught_refusal() {
  try {
    throw;
  } catch (const refusal& refused) {
    return refused;
  } catch (...) {
    return {describe(severity::error, {}, {}, caught_finding("job.failed")), false};
  }
}

}  // namespace

session::session(const options& chosen, const std::vector<any_component>& components) {
  // A rank with a bad setting still joins, so that the job gets one error and nobody waits.
  try {
    setup_.config = load_settings(
        {.program = chosen.settings, .reads_open_mpi_variables = chosen.reads_open_mpi_variables},
        components);
  } catch (const failure& failed) {
    bad_setting_ = failed.cause;
  }
  begin(chosen);
  try {
    join();
    if (chosen.reads_open_mpi_variables && ranks().rank == 0)
      list_unused_variables(*plane_, setup_.config);
    open_frameworks();
    go_live();
  } catch (...) {
    refuse(caught_refusal());
  }
}

void session::begin(const options& chosen) {
  setup_.own_bootstrap = checked_bootstrap(chosen);
  const auto destination = std::make_shared<outlet>(setup_.config, chosen.sink);
  try {
    destination->open_file(setup_.config);
    if (const std::string& folder = setup_.config[runtime_parameters::trace_folder];
        !folder.empty()) {
      trace_.emplace(folder, setup_.config[runtime_parameters::trace_buffer].bytes);
    }
  } catch (const failure& failed) {
    bad_setting_ = failed.cause;
  }
  setup_.plane = plane_;
  setup_.helpers = helpers_;
  setup_.started = std::make_shared<started_instances>();
  // Groups keep the lane beyond the runtime, and it refers to the control plane.
  try {
    setup_.home = {new lane(*plane_), [plane = plane_](const lane* ended) { delete ended; }};
  } catch (const std::system_error&) {
    const diagnostic said = caught_refusal().said;
    destination->write(said);
    throw_failed_start(errc::start_failed, body_text(said));
  }
  first_->home = setup_.home;
  first_->started = setup_.started;
  outfits_->add(first_);
  plane_->begin(setup_, destination);
}

void session::join() {
  plane_->add_framework(bootstrap::framework, config().known(),
                        std::make_shared<rank_setup>(setup_));
  launcher_ = open<bootstrap>();
  plane_->join(launcher_);
  claim_counters_folder();

  introduction self = introduce_this_process(launcher_->rank());
  self.wants_explanation = setup_.config[runtime_parameters::explain];
  self.wants_thorough_probes = setup_.config[runtime_parameters::probe_thorough];
  const ballot cast = plane_->decision_on(bootstrap::framework).value().votes.ballot_of(0);
  std::vector<std::string> parts = pack_introduction(self);
  parts.push_back(pack_ballot(cast));
  parts.push_back(pack(shared_settings(setup_.config)));
  const census all = plane_->exchange({"joining", std::move(parts), {}, bad_setting_}).payloads;
  require_equal_settings(all.at(settings_part));
  roster_ = make_roster(all, launcher_->rank());
  if (trace_) trace_->identify(ranks());
  const overseer* const judge = launcher_->overseen_by();
  roster_.ranks.keeps_going = judge != nullptr && judge->keeps_going();
  vigil_.emplace(*plane_, roster_, setup_);

  // Each rank chose its way in alone; the verdict shows the choices of all.
  election votes{.framework = std::string{bootstrap::framework}, .host_of = ranks().host_of};
  votes.count(all.at(ballot_part));
  decisions_.push_back(decide(std::move(votes)));
}

void session::open_frameworks() {
  setup_.ranks = ranks();
  setup_.thorough = roster_.thorough;
  const auto shared = std::make_shared<const rank_setup>(setup_);
  for (const framework_rules& each : frameworks()) {
    if (each.name != bootstrap::framework)
      plane_->add_framework(each.name, config().known(), shared);
  }
  try {
    driver_ = open<progress>();
    first_->engine = open<messaging>();
    // A named component may load a library, which is safest before the threads are busy.
    if (!setup_.config.components(window::framework).names.empty()) {
      static_cast<void>(plane_->ballot_on(window::framework));
    }
    if (roster_.thorough) {
      for (const framework_rules& each : frameworks()) plane_->survey(each.name);
    }
  } catch (const refusal&) {
    collect_decisions();
    throw;
  }
  collect_decisions();
}

void session::collect_decisions() {
  for (const framework_rules& each : frameworks()) {
    if (each.name == bootstrap::framework) continue;
    std::optional<decision> made = plane_->decision_on(each.name);
    if (!made) continue;
    if (first_->engine) made->error.reset();  // The job found a way without that framework.
    decisions_.push_back(*std::move(made));
  }
  plane_->announce(decisions_);
}

const decision* session::decision_on(std::string_view framework) const {
  const auto found = std::ranges::find_if(
      decisions_, [&](const decision& made) { return made.votes.framework == framework; });
  return found != decisions_.end() ? &*found : nullptr;
}

void session::go_live() {
  const address_book lookouts =
      ranks().hosts > 1 ? plane_->exchange({"watching hosts", {}, vigil_->address()}).addresses
                        : address_book{};
  const auto winner_of = [this](std::string_view framework) {
    return decision_on(framework)->winners_on(ranks().rank).at(0);
  };
  own_lanes::recipe chosen{winner_of(messaging::framework)};
  if (engine().uses_transports())
    chosen.transports = std::make_shared<decision>(*decision_on(transport::framework));
  crew_ = std::make_shared<progress_crew>(*plane_, setup_, winner_of(progress::framework),
                                          network_device_in(decisions_, ranks().rank));
  own_lanes_.emplace(*plane_, setup_, launcher_->overseen_by(), std::move(chosen), *outfits_,
                     *crew_);
  {
    const lane::guard held(*home());
    first_->attach(own_lanes_->surroundings());
    engine().on_active(active_channel::diagnostics, [this](int source, bytes_view payload) {
      plane_->heard(source, {reinterpret_cast<const char*>(payload.data()), payload.size()});
    });
  }
  plane_->link([this](int peer, const std::string& bytes) {
    const lane::guard held(*home());
    if (home()->is_closed()) return;
    try {
      engine().send_active(peer, active_channel::diagnostics, std::as_bytes(std::span{bytes}));
    } catch (const failure&) {
      // No acknowledgement will come, so the finding is printed where it was made.
    }
  });
  helpers_->keep_threads(false);
  crew_->add_first(*first_, driver_);
  vigil_->start(outfits_, launcher_, lookouts, [crew = std::weak_ptr(crew_)] {
    const auto alive = crew.lock();
    return alive && alive->is_attentive();
  });
  compare_clocks(&trace::part_header::at_start);
}

void session::compare_clocks(trace::clock_sample trace::part_header::*into) {
  if (trace_) trace_->head().*into = trace::compare_clocks(*home(), engine(), ranks());
}

void session::refuse(refusal refused) {
  diagnostic& said = refused.said;
  if (!launcher_) {
    if (bad_setting_) said = describe(severity::error, {}, {}, *bad_setting_);
    said.ranks.clear();
    refused.agreed = false;
  }
  if (!refused.agreed || said.ranks.front() == launcher_->rank()) {
    plane_->say(said, verbosity::normal);
  }
  plane_->flush();
  if (refused.agreed) {
    // The first rank to exit may end the job, so none does before the error is out.
    try {
      launcher_->gather({""}, clock::now() + setup_.config[runtime_parameters::start_timeout]);
    } catch (const std::exception&) {
      refused.agreed = false;
    }
  }
  dismantle(refused.agreed);
  const bool is_setting = said.code.starts_with("setting.") || said.code.starts_with("log.");
  throw_failed_start(is_setting ? errc::invalid_setting : errc::start_failed, body_text(said));
}

void session::leave() noexcept {
  try {
    own_lanes_->close();
    end_user_code();
    helpers_->keep_threads(true);
    crew_->dismiss();
    // The threads that talk to the launcher need the core more than a spin does.
    outfits_->hold_each([](outfit& each) { each.home->set_wait_policy({}); });
    for (std::size_t index = 0; outfit* const each = outfits_->at(index); ++index) {
      each->layers->comparison.finish();
    }
    if (roster_.explains) explain();
    if (trace_ && ranks().hosts > 1) meet("comparing clocks", {});
    compare_clocks(&trace::part_header::at_end);
    plane_->settle(meet("leaving", plane_->hand_over()));
    write_counters();
    wait_until_idle();
    const exchanged last = meet("closing connections", plane_->hand_over(), true);
    plane_->settle(last);
    remove_earlier_counters(last.first_survivor);
    collect_last_failures();
    dismantle(true);
  } catch (...) {
    plane_->end_job(1, caught_refusal().said);
  }
}

// Other ranks may be waiting for calls that will never run here, so those fail before any meeting.
void session::end_user_code() {
  outfits_->hold_each([](outfit& each) { each.layers->calls->begin_closing(); });
  stop_background();
  // Discarding waits for the collectives that were begun, and so for ranks that may ask.
  outfits_->hold_each([](outfit& each) { each.leavers->begin_leaving(); });
  for (lane* each : home()->siblings().all()) each->continuations().discard();
}

// A post or a dropped operation may have failed while this rank waited for the others.
void session::collect_last_failures() {
  lane_set& lanes = home()->siblings();
  for (lane* each : lanes.all()) {
    each->progress(lane::user_code::held_back);
    each->continuations().discard();
  }
  overseer* const judge = launcher_->overseen_by();
  if (judge != nullptr && lanes.losses_seen() > 0) judge->acknowledge(lanes.losses_seen());
}

exchanged session::meet(std::string step, std::string payload, bool is_last) {
  lane& driven = *home();
  operation met(&driven);
  std::future<exchanged> all;
  {
    const signals_blocked inherited;
    all = std::async(std::launch::async, [&] {
      std::packaged_task parting([&] { return plane_->part({step, {payload}}, is_last); });
      parting();
      const lane::guard held(driven);
      driven.complete(met);
      return parting.get_future().get();
    });
  }
  driven.wait(met, lane::user_code::held_back);
  return all.get();
}

void session::wait_until_idle() {
  lane& driven = *home();
  outfits_->hold_each([](outfit& each) { each.wind_down(); });
  const auto is_idle = [&] {
    bool are_all = true;
    outfits_->hold_each([&](outfit& each) { are_all = are_all && each.started->are_idle(); });
    return are_all;
  };
  const auto deadline = clock::now() + setup_.config[runtime_parameters::start_timeout];
  for (operation never(&driven); !is_idle();) {
    if (clock::now() > deadline) {
      throw failure({.code = "job.never_idle",
                     .reason = "transfers were still under way long after all ranks had ended",
                     .remedy = "wait for large sends to finish, or raise start.timeout"});
    }
    driven.wait(never, lane::user_code::held_back, clock::now() + idle_check_interval);
  }
}

void session::explain() {
  std::vector<std::uint64_t> bytes_sent(static_cast<std::size_t>(ranks().size));
  outfits_->hold_each([&](const outfit& each) {
    for (int peer = 0; peer < ranks().size; ++peer) {
      bytes_sent[static_cast<std::size_t>(peer)] += each.engine->traffic().with(peer).sent.bytes;
    }
  });
  std::string mine;
  {
    const lane::guard held(*home());
    mine = pack_observation(observe(engine(), bytes_sent, ranks(), decisions_));
  }
  const exchanged all = meet("explaining", std::move(mine));
  if (ranks().rank != all.first_survivor) return;
  const explanation whole =
      assemble_explanation(verdict(), all.payloads.at(0), setup_.config.all());
  const bool json = setup_.config[runtime_parameters::log_format] == "json";
  plane_->say({.severity = severity::explanation, .text = json ? to_json(whole) : to_text(whole)},
              verbosity::silent);
}

counters session::count() const {
  counters counted;
  outfits_->hold_each([&](const outfit& each) {
    const auto number = static_cast<std::size_t>(each.home->number());
    counted.lanes.resize(std::max(counted.lanes.size(), number + 1));
    counted.lanes[number] = count_lane(*each.layers);
  });
  crew_->count(counted);
  return counted;
}

void session::claim_counters_folder() try {
  const std::string& folder = setup_.config[runtime_parameters::counters_folder];
  if (!folder.empty() && !bad_setting_) counters_.emplace(folder, launcher_->rank());
} catch (const failure& failed) {
  bad_setting_ = failed.cause;
}

void session::write_counters() try {
  if (counters_) counters_->write(count(), ranks());
} catch (const std::runtime_error&) {
  report_lost_counters(*plane_);
}

void session::remove_earlier_counters(int first_survivor) try {
  if (counters_) counters_->remove_earlier(ranks(), first_survivor);
} catch (const std::runtime_error&) {
  report_lost_counters(*plane_);
}

void session::dismantle(bool in_good_order) {
  if (crew_) crew_->dismiss();
  outfits_->hold_each([](outfit& each) { each.stop(); });
  lane_set& lanes = home()->siblings();
  for (lane* each : lanes.all()) each->close();
  // What fails on one lane may end a future of another.
  while (lanes.deliver_all()) {
    for (lane* each : lanes.all()) each->continuations().discard();
  }
  stop_background();
  for (std::size_t index = 0; outfit* const each = outfits_->at(index); ++index) each->release();
  own_lanes_.reset();
  crew_.reset();
  driver_.reset();
  for (const framework_rules& each : frameworks()) {
    if (each.name != bootstrap::framework) plane_->close(each.name);
  }
  plane_->flush();
  if (launcher_) in_good_order ? launcher_->leave() : launcher_->abort(1);
  vigil_.reset();
  launcher_.reset();
  helpers_->dismiss();
  plane_->end();
}

group session::make_world() const { return group_state::make_world(first_->layers); }

verdict session::verdict() const {
  parley::verdict whole{.hosts = roster_.hosts};
  for (const framework_rules& each : frameworks()) {
    verdict::framework& entry = whole.frameworks.emplace_back();
    entry.name = each.name;
    for (const decision& made : decisions_) {
      if (made.votes.framework != each.name) continue;
      entry.open = made.open;
      entry.candidates = candidates_of(made);
    }
  }
  return whole;
}

}  // namespace parley::detail
