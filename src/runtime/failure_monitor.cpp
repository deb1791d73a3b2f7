#include "runtime/failure_monitor.hpp"

#include "base/signals_blocked.hpp"
#include "reactor/lane_set.hpp"

namespace parley::detail {
namespace {

constexpr std::chrono::milliseconds time_to_see_a_poll{20};

/// The membership actor keeps it, also after the monitor has ended.
class lane_informer final : public loss_handler {
 public:
  lane_informer(std::shared_ptr<const lane_list> lanes, std::weak_ptr<failure_detector> detector)
      : lanes_(std::move(lanes)), detector_(std::move(detector)) {}

 private:
  void mark_failed(int rank, bool is_confirmed) override {
    const auto first = lanes_->at(0);
    if (!first || rank == first->ranks.rank) return;
    if (is_confirmed) {
      if (const auto watching = detector_.lock()) watching->forget(rank);
      first->home->siblings().note_loss();
    }
    lanes_->for_each([rank](const lane_context& each) {
      for (const auto& layer : each.services()) layer->on_peer_ended(rank);
    });
    lanes_->post_to_each([rank](lane_context& each) { each.lost.add(rank); });
  }

  void ping(int peer) override {
    if (const auto watching = detector_.lock()) watching->ping(peer);
  }

  void on_shrinking(std::uint64_t group, int lost) override {
    lanes_->post_to_each([=](lane_context& each) { each.lost.on_shrinking(group, lost); });
  }

  void on_survivors(std::uint64_t group, const rank_values& proposals) override {
    lanes_->post_to_each([=](lane_context& each) { each.lost.on_survivors(group, proposals); });
  }

  std::shared_ptr<const lane_list> lanes_;
  std::weak_ptr<failure_detector> detector_;
};

}  // namespace

failure_monitor::failure_monitor(control_plane& plane, const job_layout& everyone,
                                 const rank_setup& setup)
    : plane_(plane), ranks_(everyone.ranks) {
  if (ranks_.size == 1 && hang_signal_in(setup.config) == 0) return;
  detector_ = std::make_shared<failure_detector>(ranks_, everyone.hosts, setup.config,
                                                 setup.reporter_for("bootstrap"));
}

failure_monitor::~failure_monitor() {
  if (listener_.joinable()) listener_.join();
  if (detector_) detector_->stop();
}

void failure_monitor::start(std::shared_ptr<const lane_list> lanes,
                            std::shared_ptr<const lane_list> joint,
                            std::shared_ptr<bootstrap> launcher, address_book addresses,
                            std::function<bool()> has_progress_actors) {
  lanes_ = std::move(lanes);
  joint_lanes_ = std::move(joint);
  plane_.go_live(std::make_shared<lane_informer>(lanes_, detector_));
  if (detector_) {
    detector_->start(
        {.on_lost = [this](rank_set peers,
                           finding cause) { plane_.lost(std::move(peers), std::move(cause)); },
         .on_alive = [this](int peer) { plane_.alive(peer); },
         .is_attentive = [this, has_actors = std::move(
                                    has_progress_actors)] { return has_actors() || is_polling(); },
         .on_signal = [this] { on_report_wanted(); }},
        std::move(addresses), launcher->failures() == nullptr);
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

bool failure_monitor::is_polling() const {
  bool has_sleeper = false;
  const auto count_polls = [&] {
    std::uint64_t polls = 0;
    has_sleeper = false;
    for (const auto& list : {lanes_, joint_lanes_}) {
      list->hold_each([&](const lane_context& each) {
        polls += each.home->polling().application_polls();
        has_sleeper = has_sleeper || each.home->waiting().has_sleeper();
      });
    }
    return polls;
  };
  const std::uint64_t before = count_polls();
  std::this_thread::sleep_for(time_to_see_a_poll);
  return count_polls() != before || has_sleeper;
}

void failure_monitor::on_report_wanted() {
  diagnostic report{.severity = severity::warning, .code = "job.waiting"};
  report.summary = is_polling() ? "waits in Parley" : "is busy outside Parley";
  bool has_stopped = false;
  lanes_->hold_each([&](const lane_context& each) {
    has_stopped = has_stopped || each.is_stopped();
    if (has_stopped) return;
    if (each.leavers.is_leaving())
      report.summary = "has ended its runtime, and waits for the others";
    const int number = each.home->number();
    for (const std::string& line : each.describe_waits()) {
      report.details.push_back(number == 0 ? line : fmt::format("{}, on lane {}", line, number));
    }
  });
  if (has_stopped) return;
  joint_lanes_->hold_each([&](const lane_context& each) {
    if (each.is_stopped()) return;
    if (each.leavers.is_leaving()) {
      report.details.emplace_back("the end of a connection to another job");
      return;
    }
    for (const std::string& line : each.describe_waits())
      report.details.push_back(line + ", on a lane to another job");
  });
  report.summary += report.details.empty() ? ", with nothing pending" : ", with this pending";
  plane_.say(std::move(report), verbosity::normal);
  plane_.flush_briefly();
}

}  // namespace parley::detail
