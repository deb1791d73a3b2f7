#include <algorithm>

#include "config/runtime_parameters.hpp"
#include "device/service.hpp"
#include "reactor/lane_set.hpp"
#include "reactor/named_operation.hpp"
#include "runtime/explanation/explanation.hpp"
#include "runtime/lifecycle.hpp"
#include "task/background.hpp"

namespace parley::detail {
namespace {

/// In a handler.
void report_lost_counters(control_plane& plane) {
  plane.say(describe(severity::error, {}, {}, caught_finding("counters.not_written")),
            verbosity::normal);
  fail_at_exit();
}

}  // namespace

void lifecycle::leave() noexcept {
  if (program_span_ != nullptr) trace::end(*program_span_);
  try {
    own_lanes_->close();
    end_user_code();
    joint_lanes_->await_closing();
    pool_->keep_threads(true);
    progress_->dismiss();
    // The threads that talk to the launcher need the core more than a spin does.
    lanes_->hold_each([](lane_context& each) { each.home->waiting().set_policy({}); });
    take_step(&service::finish, clock::time_point::max());
    if (layout_.explains) explain();
    if (trace_ && ranks().hosts > 1) meet("comparing clocks", {});
    compare_clocks(&trace::part_header::at_end);
    plane_->settle(meet("leaving", plane_->hand_over()));
    write_counters();
    lanes_->hold_each([](lane_context& each) { each.leavers.stop(); });
    take_step(&service::drain, clock::now() + setup_.config[runtime_parameters::start_timeout]);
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
void lifecycle::end_user_code() {
  lanes_->hold_each([](lane_context& each) { each.begin_closing(); });
  joint_lanes_->listed()->hold_each([](lane_context& each) { each.begin_closing(); });
  stop_background();
  joint_lanes_->close_all();
  // Discarding waits for the collectives that were begun, and so for ranks that may ask.
  lanes_->hold_each([](lane_context& each) { each.leavers.begin_leaving(); });
  for (lane* each : home()->siblings().all()) each->continuations().discard();
}

// A post or a dropped operation may have failed while this rank waited for the others.
void lifecycle::collect_last_failures() {
  lane_set& lanes = home()->siblings();
  for (lane* each : lanes.all()) {
    each->waiting().progress(lane::user_code::held_back);
    each->continuations().discard();
  }
  failure_service* const failures = launcher_->failures();
  if (failures != nullptr && lanes.losses_seen() > 0) failures->acknowledge(lanes.losses_seen());
}

exchanged lifecycle::meet(std::string step, std::string payload, bool is_last) {
  lane& driven = *home();
  named_operation met(driven, {"end of the job"});
  gathered all;
  plane_->part({std::move(step), {std::move(payload)}}, is_last, [&](gathered result) {
    all = std::move(result);  // the inbox's lock releases it
    driven.post([&] { driven.complete(met); });
  });
  driven.wait(met, lane::user_code::held_back);
  if (all.refused) throw refusal{*all.refused};
  return std::move(all.result);
}

// All lanes begin the step before this waits for any, since their peers may wait in another order.
void lifecycle::take_step(future_base (service::*step)(), clock::time_point deadline) {
  std::vector<future_base> begun;
  lanes_->hold_each([&](lane_context& each) { each.begin_step(step, begun); });
  for (const future_base& each : begun) {
    operation* const pending = each.pending();
    if (pending == nullptr || pending->home->wait(*pending, lane::user_code::held_back, deadline))
      continue;
    throw failure({.code = "job.never_idle",
                   .reason = "transfers were still under way long after all ranks had ended",
                   .remedy = "wait for large sends to finish, or raise start.timeout"});
  }
}

void lifecycle::explain() {
  std::vector<std::uint64_t> bytes_sent(static_cast<std::size_t>(ranks().size));
  std::vector<std::uint64_t> device_bytes(device_way_names.size());
  std::vector<balance_record> balances;
  lanes_->hold_each([&](const lane_context& each) {
    std::ranges::copy(each.get<object_service>().balances(), std::back_inserter(balances));
    for (std::size_t way = 0; way < device_bytes.size(); ++way) {
      device_bytes[way] += each.get<device_service>().receiver.counts()[way].bytes;
    }
    for (int peer = 0; peer < ranks().size; ++peer) {
      bytes_sent[static_cast<std::size_t>(peer)] += each.engine->traffic().with(peer).sent.bytes;
    }
  });
  std::string mine;
  {
    const lane::guard held(*home());
    observation seen = observe(engine(), bytes_sent, ranks(), decisions_);
    seen.device_bytes = std::move(device_bytes);
    seen.balances = std::move(balances);
    mine = pack_observation(seen);
  }
  const exchanged all = meet("explaining", std::move(mine));
  if (ranks().rank != all.first_survivor) return;
  explanation whole = assemble_explanation(verdict(), all.payloads.at(0), setup_.config.all());
  whole.interface = setup_.interface;
  const bool json = setup_.config[runtime_parameters::log_format] == "json";
  plane_->say({.severity = severity::explanation, .text = json ? to_json(whole) : to_text(whole)},
              verbosity::silent);
}

void lifecycle::write_counters() try {
  if (counters_) counters_->write(count(), ranks());
} catch (const std::runtime_error&) {
  report_lost_counters(*plane_);
}

void lifecycle::remove_earlier_counters(int first_survivor) try {
  if (counters_) counters_->remove_earlier(ranks(), first_survivor);
} catch (const std::runtime_error&) {
  report_lost_counters(*plane_);
}

void lifecycle::dismantle(bool in_good_order) {
  if (progress_) progress_->dismiss();
  lanes_->hold_each([](lane_context& each) { each.stop(); });
  if (!context_) {
    const lane::guard held(*home());
    home()->instances().stop_all();
  }
  lane_set& lanes = home()->siblings();
  for (lane* each : lanes.all()) each->close();
  // What fails on one lane may end a future of another.
  while (lanes.deliver_all()) {
    for (lane* each : lanes.all()) each->continuations().discard();
  }
  stop_background();
  lanes_->for_each([](lane_context& each) { each.release(); });
  engine_.reset();
  algorithms_.reset();
  own_lanes_.reset();
  joint_lanes_.reset();
  progress_.reset();
  driver_.reset();
  for (const framework_rules& each : frameworks()) {
    if (each.name != bootstrap::framework) plane_->close(each.name);
  }
  plane_->flush();
  if (launcher_) in_good_order ? launcher_->leave() : launcher_->abort(1);
  monitor_.reset();
  launcher_.reset();
  pool_->dismiss();
  plane_->end();
}

}  // namespace parley::detail
