#include "runtime/lifecycle.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "base/spelling.hpp"
#include "base/timespec.hpp"
#include "collective/collective_group.hpp"
#include "config/runtime_parameters.hpp"
#include "config/settings_sources.hpp"
#include "memory/memory.hpp"
#include "platform/mac.hpp"
#include "runtime/clock_alignment.hpp"
#include "runtime/explanation/counters.hpp"
#include "runtime/shared_settings.hpp"
#include "runtime/terminate_handler.hpp"
#include "window/access_totals.hpp"

namespace parley::detail {
namespace {

/// What follows the introductions in the first exchange. Each exchange costs a round through the
/// launcher.
enum joining_part : std::size_t { ballot_part = introduction_parts, settings_part, memory_part };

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

/// Each rank chooses these alone, and the ballots travel with the first exchange.
bool is_chosen_alone(const framework_rules& rules) {
  return rules.name == bootstrap::framework || rules.name == memory::framework;
}

/// A negotiation costs the start a round through the launcher. All ranks agree on this, since it
/// rests on their shared settings.
bool has_choice_of_algorithms(const settings& config) {
  constexpr std::string_view framework = collective_algorithm::framework;
  return !config.components(framework).names.empty() ||
         std::ranges::count(config.known(), framework, &any_component::framework) > 1;
}

decision decide_from(std::string_view framework, const job& ranks, const rank_values& ballots) {
  election votes{.framework = std::string{framework}, .host_of = ranks.host_of};
  votes.count(ballots);
  return decide(std::move(votes));
}

void list_unused_variables(control& plane, const settings& config) {
  const std::vector<std::string> names = unused_open_mpi_variables(process_environment());
  if (names.empty() || config.verbosity("") < verbosity::selection) return;
  plane.log("", verbosity::selection,
            "these variables have no equivalent in Parley: " + joined(names));
}

}  // namespace

refusal lifecycle::caught_refusal() {
  try {
    throw;
  } catch (const refusal& refused) {
    return refused;
  } catch (...) {
    return {describe(severity::error, {}, {}, caught_finding("job.failed")), false};
  }
}

lifecycle::lifecycle(const options& chosen, const std::vector<any_component>& components) {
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
    if (ranks().rank == 0) list_unused_variables(*plane_, setup_.config);
    open_frameworks();
    go_live();
  } catch (...) {
    refuse(caught_refusal());
  }
}

void lifecycle::begin(const options& chosen) {
  setup_.own_bootstrap = checked_bootstrap(chosen);
  setup_.interface = chosen.interface;
  const auto destination = std::make_shared<log_sink>(setup_.config, chosen.sink);
  try {
    destination->open_file(setup_.config);
    shuffle_.emplace(setup_.config);
    if (const std::string& folder = setup_.config[runtime_parameters::trace_folder];
        !folder.empty()) {
      trace_.emplace(folder, setup_.config[runtime_parameters::trace_buffer].bytes);
    }
  } catch (const failure& failed) {
    bad_setting_ = failed.cause;
  }
  setup_.plane = plane_;
  setup_.pool = pool_;
  // Groups keep the lane beyond the runtime, and it refers to the control plane.
  try {
    setup_.home = {new lane(*plane_), [plane = plane_](const lane* ended) { delete ended; }};
  } catch (const std::system_error&) {
    const diagnostic said = caught_refusal().said;
    destination->write(said);
    throw_failed_start(errc::start_failed, body_text(said));
  }
  plane_->begin(setup_, destination);
}

void lifecycle::join() {
  const auto alone = std::make_shared<rank_setup>(setup_);
  for (const framework_rules& each : frameworks()) {
    if (is_chosen_alone(each)) plane_->add_framework(each.name, config().known(), alone);
  }
  launcher_ = open<bootstrap>();
  plane_->join(launcher_);
  claim_counters_folder();

  introduction self = introduce_this_process(launcher_->rank());
  self.wants_explanation = setup_.config[runtime_parameters::explain];
  self.wants_thorough_probes = setup_.config[runtime_parameters::probe_thorough];
  const ballot cast = plane_->decision_on(bootstrap::framework).value().votes.ballot_of(0);
  std::vector<std::string> parts = pack_introduction(self);
  parts.push_back(pack_ballot(cast));
  parts.push_back(pack_shared_settings(setup_.config, true));
  parts.push_back(pack_ballot(plane_->ballot_on(memory::framework)));
  const rank_table all = plane_->exchange({"joining", std::move(parts), {}, bad_setting_}).payloads;
  require_equal_settings(all.at(settings_part));
  layout_ = make_layout(all, launcher_->rank());
  if (trace_) {
    trace_->head().rank = ranks().rank;
    trace_->head().ranks = ranks().size;
    trace_->head().job = compute_mac(ranks(), mac_purpose::trace, {});
  }
  shuffle_->begin(ranks(), *plane_);
  const failure_service* const failures = launcher_->failures();
  layout_.ranks.keeps_going = failures != nullptr && failures->keeps_going();
  monitor_.emplace(*plane_, layout_, setup_);

  decisions_.push_back(decide_from(bootstrap::framework, ranks(), all.at(ballot_part)));
  decisions_.push_back(decide_from(memory::framework, ranks(), all.at(memory_part)));
  if (const auto& refused = decisions_.back().error) throw refusal(*refused, true);
  layout_.ranks.has_devices = decisions_.back().winners.size() > 1;
}

void lifecycle::open_frameworks() {
  setup_.ranks = ranks();
  setup_.thorough = layout_.thorough;
  const auto shared = std::make_shared<const rank_setup>(setup_);
  for (const framework_rules& each : frameworks()) {
    if (!is_chosen_alone(each)) plane_->add_framework(each.name, config().known(), shared);
  }
  try {
    driver_ = open<progress>();
    engine_ = open<messaging>();
    if (has_choice_of_algorithms(config())) algorithms_ = open<collective_algorithm>();
    // A named component may load a library, which is safest before the threads are busy.
    if (!setup_.config.components(window::framework).names.empty()) {
      static_cast<void>(plane_->ballot_on(window::framework));
    }
    if (layout_.thorough) {
      for (const framework_rules& each : frameworks()) {
        if (!is_chosen_alone(each)) plane_->survey(each.name);
      }
    }
  } catch (const refusal&) {
    collect_decisions();
    throw;
  }
  collect_decisions();
}

void lifecycle::collect_decisions() {
  for (const framework_rules& each : frameworks()) {
    if (is_chosen_alone(each)) continue;
    std::optional<decision> made = plane_->decision_on(each.name);
    if (!made) continue;
    if (engine_) made->error.reset();  // The job found a way without that framework.
    decisions_.push_back(*std::move(made));
  }
  plane_->announce(decisions_);
}

const decision* lifecycle::decision_on(std::string_view framework) const {
  const auto found = std::ranges::find_if(
      decisions_, [&](const decision& made) { return made.votes.framework == framework; });
  return found != decisions_.end() ? &*found : nullptr;
}

void lifecycle::go_live() {
  const address_book detectors =
      ranks().hosts > 1 ? plane_->exchange({"watching hosts", {}, monitor_->address()}).addresses
                        : address_book{};
  own_lanes::recipe chosen{std::make_shared<decision>(*decision_on(messaging::framework))};
  if (engine().uses_transports())
    chosen.transports = std::make_shared<decision>(*decision_on(transport::framework));
  progress_ = std::make_shared<progress_manager>(
      *plane_, setup_, decision_on(progress::framework)->winners_on(ranks().rank).at(0),
      network_device_in(decisions_, ranks().rank));
  own_lanes_.emplace(*plane_, setup_, launcher_->failures(), std::move(chosen), *lanes_,
                     *progress_);
  joint_lanes_.emplace(*plane_, setup_, *progress_);
  {
    const lane::guard held(*home());
    context_ = make_lane_context(home(), engine_, nullptr, own_lanes_->surroundings(), *plane_);
    lanes_->add(context_);
    engine().on_active(active_channel::diagnostics, [this](int source, bytes_view payload) {
      plane_->heard(source, std::string{as_text(payload)});
    });
  }
  plane_->link([context = context_.get()](int peer, const std::string& bytes) {
    context->home->post([context, peer, bytes] {
      try {
        if (!context->is_stopped())
          context->engine->send_active(peer, active_channel::diagnostics,
                                       std::as_bytes(std::span{bytes}));
      } catch (const failure&) {
        // No acknowledgement will come, so the finding is printed where it was made.
      }
    });
  });
  pool_->keep_threads(false);
  progress_->add_first(*home(), driver_);
  monitor_->start(lanes_, joint_lanes_->listed(), launcher_, detectors,
                  [progress_actors = std::weak_ptr(progress_)] {
                    const auto alive = progress_actors.lock();
                    return alive && alive->is_attentive();
                  });
  compare_clocks(&trace::part_header::at_start);
  reset_window_accesses();
  program_span_ = trace::add({.what = trace::kind::program});
}

void lifecycle::compare_clocks(trace::clock_sample trace::part_header::*into) {
  if (trace_) trace_->head().*into = trace::compare_clocks(*home(), engine(), ranks());
}

void lifecycle::refuse(refusal refused) {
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

counters lifecycle::count() const {
  counters counted;
  progress_->count(counted);  // first, so that each lane that it names is listed by now
  counted.windows = count_window_accesses();
  counted.cpu_time = used_time(CLOCK_PROCESS_CPUTIME_ID);
  const auto place_of = [&](int lane_number) -> counters::lane& {
    const auto number = static_cast<std::size_t>(lane_number);
    counted.lanes.resize(std::max(counted.lanes.size(), number + 1));
    return counted.lanes[number];
  };
  lanes_->hold_each([&](const lane_context& each) {
    if (!each.is_stopped()) place_of(each.home->number()) = count_lane(each);
  });
  for (auto& [number, each] : joint_lanes_->count()) place_of(number) = std::move(each);
  for (const counters::progress_actor& each : counted.progress_actors) {
    std::ranges::for_each(each.lanes, place_of);  // one between jobs may still be opening
  }
  return counted;
}

void lifecycle::claim_counters_folder() try {
  const std::string& folder = setup_.config[runtime_parameters::counters_folder];
  if (folder.empty() || bad_setting_) return;
  // The folder itself is that of the job which the user has started.
  const std::string parent =
      launcher_->parent_port(clock::now() + config()[runtime_parameters::start_timeout]);
  counters_.emplace(parent.empty()
                        ? folder
                        : fmt::format("{}/spawned-{:08x}", folder,
                                      static_cast<std::uint32_t>(std::hash<std::string>{}(parent))),
                    launcher_->rank());
} catch (const failure& failed) {
  bad_setting_ = failed.cause;
}

group lifecycle::make_world() const {
  return collective_group::make_world(context_, algorithms_.get());
}

verdict lifecycle::verdict() const {
  parley::verdict whole{.hosts = layout_.hosts};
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
