#include "vigil.hpp"

#include "core/signals_blocked.hpp"
#include "group/waits.hpp"

namespace parley::detail {
namespace {

constexpr std::chrono::milliseconds time_to_see_a_poll{20};

}  // namespace

vigil::vigil(control_plane& plane, const roster& everyone, const rank_setup& setup)
    : plane_(plane), ranks_(everyone.ranks) {
  if (ranks_.size == 1 && hang_signal_in(setup.config) == 0) return;
  lookout_ = std::make_shared<lookout>(ranks_, everyone.hosts, setup.config,
                                       setup.reporter_for("bootstrap"));
}

vigil::~vigil() {
  if (listener_.joinable()) listener_.join();
  if (lookout_) lookout_->stop();
}

void vigil::attach(const rank_services& services, overseer* judge) {
  services_ = services;
  losses_ = std::make_shared<losses>(services, judge);
  departures_.emplace(services, ranks_.rank);
}

void vigil::start(std::shared_ptr<bootstrap> launcher, address_book addresses,
                  bool has_progress_actor) {
  plane_.go_live(
      {.write_off =
           [home = services_.home, lost = losses_, own = ranks_.rank](const rank_set& peers) {
             const lane::guard held(*home);
             for (const int peer : peers) {
               if (peer != own) lost->add(peer);
             }
           },
       .sound =
           [watcher = std::weak_ptr(lookout_)](int peer) {
             if (const auto alive = watcher.lock()) alive->sound(peer);
           }});
  if (lookout_) {
    lookout_->start(
        {.on_lost = [this](rank_set peers,
                           finding cause) { plane_.lost(std::move(peers), std::move(cause)); },
         .on_no_excuse = [this](int peer) { plane_.no_excuse(peer); },
         .is_attentive = [=, this] { return has_progress_actor || is_polling(); },
         .on_signal = [this] { on_report_wanted(); }},
        std::move(addresses), launcher->overseen_by() == nullptr);
  }
  if (!launcher->has_launcher()) return;
  launcher->go_live();
  const signals_blocked inherited;
  listener_ = std::thread([this, launcher = std::move(launcher)] {
    try {
      launcher->listen(*this);
    } catch (...) {
      plane_.end_job_now(1,
                         describe(severity::error, {}, {},
                                  {.code = "job.launcher_gone", .reason = "the launcher is gone"}));
    }
  });
}

void vigil::detach() {
  if (!losses_) return;
  departures_->stop();
  losses_->stop();
}

void vigil::on_lost(int rank) {
  plane_.confirmed(rank, !ranks_.keeps_going);
  if (rank == ranks_.rank) return;
  lookout_->forget(rank);
  const lane::guard held(*services_.home);
  losses_->add(rank);
}

void vigil::on_shrinking(std::uint64_t group, int lost) {
  const lane::guard held(*services_.home);
  losses_->on_shrinking(group, lost);
}

void vigil::on_survivors(std::uint64_t group, tally proposals) {
  const lane::guard held(*services_.home);
  losses_->on_survivors(group, std::move(proposals));
}

bool vigil::is_polling() const {
  lane& home = *services_.home;
  const std::uint64_t polls = home.application_polls();
  std::this_thread::sleep_for(time_to_see_a_poll);
  const lane::guard held(home);
  return home.has_sleeper() || home.application_polls() != polls;
}

void vigil::on_report_wanted() {
  diagnostic report{.severity = severity::warning, .code = "job.waiting"};
  const bool waits = is_polling();
  {
    const lane::guard held(*services_.home);
    if (losses_->is_stopped()) return;
    report.details = describe_waits(services_);
    report.summary = departures_->is_leaving() ? "has ended its runtime, and waits for the others"
                     : waits                   ? "waits in Parley"
                                               : "is busy outside Parley";
  }
  report.summary += report.details.empty() ? ", with nothing pending" : ", with this pending";
  plane_.say(std::move(report), verbosity::normal);
  plane_.flush();
}

}  // namespace parley::detail
