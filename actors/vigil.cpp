#include "vigil.hpp"

#include "core/lane_set.hpp"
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

void vigil::start(std::shared_ptr<const outfits> lanes, std::shared_ptr<bootstrap> launcher,
                  address_book addresses, std::function<bool()> has_progress_actors) {
  lanes_ = std::move(lanes);
  plane_.go_live({.write_off =
                      [all = lanes_, own = ranks_.rank](const rank_set& peers) {
                        all->hold_each([&](outfit& each) {
                          for (const int peer : peers) {
                            if (peer != own) each.layers->lost->add(peer);
                          }
                        });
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
         .is_attentive = [this, has_actors = std::move(
                                    has_progress_actors)] { return has_actors() || is_polling(); },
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

void vigil::on_lost(int rank) {
  plane_.confirmed(rank, !ranks_.keeps_going);
  if (rank == ranks_.rank) return;
  lookout_->forget(rank);
  lanes_->at(0)->home->siblings().note_loss();
  lanes_->hold_each([&](outfit& each) { each.layers->lost->add(rank); });
}

void vigil::on_shrinking(std::uint64_t group, int lost) {
  lanes_->hold_each([&](outfit& each) { each.layers->lost->on_shrinking(group, lost); });
}

void vigil::on_survivors(std::uint64_t group, tally proposals) {
  lanes_->hold_each([&](outfit& each) { each.layers->lost->on_survivors(group, proposals); });
}

bool vigil::is_polling() const {
  bool has_sleeper = false;
  const auto count_polls = [&] {
    std::uint64_t polls = 0;
    has_sleeper = false;
    lanes_->hold_each([&](const outfit& each) {
      polls += each.home->application_polls();
      has_sleeper = has_sleeper || each.home->has_sleeper();
    });
    return polls;
  };
  const std::uint64_t before = count_polls();
  std::this_thread::sleep_for(time_to_see_a_poll);
  return count_polls() != before || has_sleeper;
}

void vigil::on_report_wanted() {
  diagnostic report{.severity = severity::warning, .code = "job.waiting"};
  report.summary = is_polling() ? "waits in Parley" : "is busy outside Parley";
  bool has_stopped = false;
  lanes_->hold_each([&](const outfit& each) {
    has_stopped = has_stopped || each.layers->lost->is_stopped();
    if (has_stopped) return;
    if (each.leavers->is_leaving())
      report.summary = "has ended its runtime, and waits for the others";
    const int number = each.home->number();
    for (const std::string& line : describe_waits(*each.layers)) {
      report.details.push_back(number == 0 ? line : fmt::format("{}, on lane {}", line, number));
    }
  });
  if (has_stopped) return;
  report.summary += report.details.empty() ? ", with nothing pending" : ", with this pending";
  plane_.say(std::move(report), verbosity::normal);
  plane_.flush();
}

}  // namespace parley::detail
