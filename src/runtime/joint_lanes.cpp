#include "runtime/joint_lanes.hpp"

#include <sched.h>

#include "base/signals_blocked.hpp"
#include "collective/start.hpp"
#include "reactor/lane_set.hpp"
#include "runtime/explanation/counters.hpp"
#include "runtime/failure_monitor.hpp"
#include "runtime/joint_bootstrap.hpp"
#include "runtime/shared_settings.hpp"

namespace parley::detail {
namespace {

/// Only the last messages of the barrier matter by then, and a peer may have closed.
constexpr std::chrono::seconds time_to_drain{1};

enum joint_part : std::size_t { shared_settings_part = introduction_parts, devices_part };

/// Says when only the lane's own world is left.
class last_group_watch final : public service {
 public:
  last_group_watch(lane_context& context, std::function<void()> react)
      : context_(context), react_(std::move(react)) {}

  void on_group_dropped(group_state& /*members*/) override {
    if (context_.groups_in_use == 1 && !context_.is_stopped()) react_();
  }

 private:
  lane_context& context_;
  std::function<void()> react_;
};

}  // namespace

class joint_lanes::connection final : public std::enable_shared_from_this<connection>,
                                      private lane_maker {
 public:
  /// `bare` is null if the rank has no lane left. It still joins, so that all ranks fail.
  connection(joint_lanes& owner, lane* bare) : owner_(owner), setup_(owner.setup_), home_(bare) {
    setup_.plane = plane_;
    setup_.own_bootstrap = nullptr;
    setup_.home = {owner.setup_.home, bare};  // the main lane owns the others
    if (bare != nullptr) bare->report_to(plane_);
  }

  void open(const std::shared_ptr<joint_bootstrap>& everyone) {
    plane_->begin_as_guest(owner_.plane_, setup_, [self = weak_from_this()](const diagnostic& why) {
      if (const auto alive = self.lock()) alive->break_off(why);
    });
    plane_->join(everyone);
    const job_layout layout = introduce(*everyone);
    setup_.ranks = layout.ranks;
    const auto shared = std::make_shared<const rank_setup>(setup_);
    for (const framework_rules& each : frameworks()) {
      if (each.name != bootstrap::framework)
        plane_->add_framework(each.name, setup_.config.known(), shared);
    }
    monitor_.emplace(*plane_, layout, setup_);
    auto engine = std::static_pointer_cast<messaging>(plane_->open(messaging::framework));
    const address_book detectors =
        plane_->exchange({"watching hosts", {}, monitor_->address()}).addresses;
    {
      const lane::guard held(*home_);
      context_ = make_lane_context(setup_.home, std::move(engine), nullptr,
                                   {setup_.config, setup_.ranks, *this, nullptr}, *plane_);
      context_->add<last_group_watch>([this] { begin_closing(); });
    }
    world_ = collective_group::make_world(context_, nullptr);
    own_list_->add(context_);
    owner_.listed_->add(context_);
    owner_.progress_.add(*home_, ::sched_getcpu(), *plane_);
    const std::scoped_lock lock(watching_);
    monitor_->start(
        own_list_, std::make_shared<lane_list>(), everyone, detectors,
        [&progress_actors = owner_.progress_] { return progress_actors.is_attentive(); });
  }

  /// For the program. If that fails, the lane closes.
  group first_group() try { return world_->duplicate().get(); } catch (...) {
    const lane::guard held(*home_);
    begin_closing();
    throw;
  }

  /// The program may keep groups on it, so the lane then closes for good.
  void close_with_runtime() {
    const lane::guard held(*home_);
    if (!is_closing_) is_reusable_ = false;
    begin_closing();
  }

  /// Without the lane, at any stage of `open` or after it.
  void dismantle() {
    if (home_ != nullptr) stop_lane();
    {
      const std::scoped_lock lock(watching_);
      monitor_.reset();
    }
    if (context_) {
      owner_.listed_->remove(context_);
      own_list_->remove(context_);
      world_.reset();
      std::exchange(context_, nullptr)->release();
    }
    for (const framework_rules& each : frameworks()) plane_->close(each.name);
    plane_->end();
  }

 private:
  operation* start_duplicate(const group& /*parent*/) override {
    return refuse({errc::lane_failed, "a group of several jobs cannot have a further lane"});
  }

  job_layout introduce(const joint_bootstrap& everyone) {
    contribution mine{"joining", pack_introduction(introduce_this_process(everyone.rank()))};
    mine.payloads.push_back(pack_shared_settings(setup_.config, false));
    mine.payloads.emplace_back(setup_.ranks.has_devices ? "devices" : "");
    if (home_ == nullptr) {
      mine.trouble = {.code = "lane.too_many",
                      .reason = fmt::format("it has {} further lanes already, which is the limit",
                                            lane_set::most_own_lanes),
                      .remedy = "end some connections, on both sides"};
    }
    const rank_table all = plane_->exchange(std::move(mine)).payloads;
    require_equal_settings(all.at(shared_settings_part));
    job_layout layout = make_layout(all, everyone.rank());
    layout.ranks.processes = everyone.processes();
    layout.ranks.has_devices = all.at(devices_part).kinds() != std::vector<std::string>(1);
    return layout;
  }

  // Only a few ranks watch each one. So this hangs up in turn, and the loss reaches all.
  void break_off(const diagnostic& why) {
    const std::scoped_lock lock(watching_);
    if (!monitor_) return;
    plane_->log({}, verbosity::connections, "a lane to another job has failed: " + body_text(why));
    own_list_->post_to_each([](lane_context& each) {
      for (int rank = 0; rank < each.ranks.size; ++rank) {
        if (rank == each.ranks.rank) continue;
        for (const auto& layer : each.services()) layer->on_peer_ended(rank);
        each.lost.add(rank);
      }
    });
    monitor_.reset();
  }

  /// With the lane held.
  void begin_closing() {
    if (std::exchange(is_closing_, true)) return;
    const signals_blocked inherited;
    const auto self = shared_from_this();
    setup_.pool->run(
        [self] { self->close(); },
        [self] { self->owner_.forget(self, self->is_reusable_ ? self->home_ : nullptr); });
  }

  void close() noexcept try {
    owner_.progress_.remove(*home_);
    await([this](std::vector<future_base>& begun) {
      context_->begin_closing();
      context_->begin_step(&service::finish, begun);
      begun.emplace_back(
          start_collective(collective_group::of(*world_), {.kind = collective_kind::barrier}),
          hold::owning);
      context_->leavers.begin_leaving();
    });
    await(
        [this](std::vector<future_base>& begun) {
          context_->leavers.stop();
          context_->is_ending = true;
          context_->begin_step(&service::drain, begun);
        },
        clock::now() + time_to_drain);
    dismantle();
  } catch (...) {
    plane_->abort(1, caught_finding("lane.not_closed"));
  }

  /// Takes a step with the lane held, and waits for what that has begun, however it ends.
  template <class Step>
  void await(Step step, clock::time_point deadline = clock::time_point::max()) {
    std::vector<future_base> begun;
    {
      const lane::guard held(*home_);
      step(begun);
    }
    for (const future_base& each : begun) {
      if (operation* const pending = each.pending())
        home_->wait(*pending, lane::user_code::held_back, deadline);
      if (each.state() != nullptr) each.excuse_failure();
    }
  }

  void keep_counts() {
    counters::lane counted = owner_.count_all_of(*context_);
    counted.unexpected = counted.device.mappings = 0;
    const std::scoped_lock lock(owner_.mutex_);
    owner_.earlier_counts_[home_->number()] = std::move(counted);
  }

  void stop_lane() {
    owner_.progress_.remove(*home_);
    {
      const lane::guard held(*home_);
      if (context_) keep_counts();
      context_ ? context_->stop() : home_->instances().stop_all();
      home_->timers().close();  // their listeners end with the context
    }
    is_reusable_ ? home_->continuations().sweep() : home_->close();
  }

  joint_lanes& owner_;
  std::shared_ptr<control_plane> plane_ = std::make_shared<control_plane>();
  rank_setup setup_;
  lane* home_;
  std::shared_ptr<lane_context> context_;
  std::shared_ptr<lane_list> own_list_ = std::make_shared<lane_list>();
  std::optional<group> world_;

  // The lane guards these two until `is_closing_` is set, and neither changes afterwards.
  bool is_closing_ = false;
  bool is_reusable_ = true;

  std::mutex watching_;  // guards `monitor_`
  std::optional<failure_monitor> monitor_;
};

lane* joint_lanes::take_lane() {
  {
    const std::scoped_lock lock(mutex_);
    if (!bare_lanes_.empty()) {
      lane* const bare = bare_lanes_.back();
      bare_lanes_.pop_back();
      return bare;
    }
  }
  return setup_.home->siblings().add();
}

bool joint_lanes::reserve_lane() {
  lane* const bare = take_lane();
  if (bare != nullptr) forget(nullptr, bare);
  return bare != nullptr;
}

counters::lane joint_lanes::count_all_of(const lane_context& held) const {
  counters::lane counted = count_lane(held);
  const std::scoped_lock lock(mutex_);
  const auto found = earlier_counts_.find(held.home->number());
  if (found != earlier_counts_.end()) add_earlier(counted, found->second);
  return counted;
}

std::map<int, counters::lane> joint_lanes::count() const {
  std::map<int, counters::lane> all;
  listed_->hold_each([&](const lane_context& each) {
    if (!each.is_stopped()) all[each.home->number()] = count_all_of(each);
  });
  const std::scoped_lock lock(mutex_);
  all.insert(earlier_counts_.begin(), earlier_counts_.end());  // of those that are not in use
  return all;
}

group joint_lanes::join(const group& own, experimental::line* to_other) {
  const auto everyone = std::make_shared<joint_bootstrap>(own, to_other);
  lane* const bare = take_lane();
  const auto made = std::make_shared<connection>(*this, bare);
  try {
    made->open(everyone);
  } catch (...) {
    made->dismantle();
    forget(made, bare);
    throw;
  }
  {
    const std::scoped_lock lock(mutex_);
    open_.push_back(made);
  }
  return made->first_group();
}

void joint_lanes::forget(const std::shared_ptr<connection>& closed, lane* bare) {
  const std::scoped_lock lock(mutex_);
  open_.remove(closed);
  if (bare != nullptr) bare_lanes_.push_back(bare);
  if (!open_.empty() || all_closed_ == nullptr) return;
  operation* const awaited = std::exchange(all_closed_, nullptr);
  awaited->home->post([awaited] { awaited->home->complete(*awaited); });
}

void joint_lanes::close_all() {
  std::unique_lock lock(mutex_);
  const auto all = open_;
  lock.unlock();
  for (const auto& each : all) each->close_with_runtime();
}

void joint_lanes::await_closing() {
  operation closed(setup_.home.get());
  {
    const std::scoped_lock lock(mutex_);
    if (open_.empty()) return;
    all_closed_ = &closed;
  }
  setup_.home->wait(closed, lane::user_code::held_back);
}

}  // namespace parley::detail
