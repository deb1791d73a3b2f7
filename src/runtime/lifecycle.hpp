#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/trace/recorder.hpp"
#include "messaging/messaging.hpp"
#include "parley/component/collective.hpp"
#include "parley/group.hpp"
#include "parley/options.hpp"
#include "runtime/control_plane.hpp"
#include "runtime/explanation/counters_folder.hpp"
#include "runtime/failure_monitor.hpp"
#include "runtime/introduction.hpp"
#include "runtime/joint_lanes.hpp"
#include "runtime/own_lanes.hpp"
#include "runtime/shuffle_setting.hpp"

namespace parley::detail {

/// One process's time in a job: the order of the steps that start it (startup.cpp) and end it
/// (shutdown.cpp).
class lifecycle {
 public:
  /// Collective. Throws `parley::error` once some rank has printed the cause.
  lifecycle(const options& chosen, const std::vector<any_component>& components);
  lifecycle(const lifecycle&) = delete;
  lifecycle& operator=(const lifecycle&) = delete;
  ~lifecycle() = default;

  /// That of this process's runtime, or null.
  static lifecycle* current() noexcept;

  /// Collective, and the last call. Ends the job if it cannot be done.
  void leave() noexcept;

  [[nodiscard]] control_plane& plane() const { return *plane_; }
  [[nodiscard]] const std::shared_ptr<lane>& home() const { return setup_.home; }
  [[nodiscard]] const job& ranks() const { return layout_.ranks; }

  /// Call it once.
  [[nodiscard]] group make_world() const;

  /// Only with the lane held and open.
  [[nodiscard]] messaging& engine() const { return *engine_; }

  [[nodiscard]] parley::verdict verdict() const;
  [[nodiscard]] parley::counters count() const;
  [[nodiscard]] progress_manager& progress_actors() const { return *progress_; }
  [[nodiscard]] const settings& config() const { return setup_.config; }
  [[nodiscard]] bootstrap& launcher() const { return *launcher_; }
  [[nodiscard]] joint_lanes& lanes_to_other_jobs() { return *joint_lanes_; }

 private:
  void begin(const options& chosen);
  void join();
  void open_frameworks();
  void collect_decisions();
  void go_live();
  void compare_clocks(trace::clock_sample trace::part_header::*into);
  [[noreturn]] void refuse(refusal refused);

  /// Waits for all ranks while this thread drives the lane, and returns what each brought.
  exchanged meet(std::string step, std::string payload, bool is_last = false);
  void end_user_code();
  void take_step(future_base (service::*step)(), clock::time_point deadline);
  void collect_last_failures();
  void explain();
  void claim_counters_folder();
  void write_counters();
  void remove_earlier_counters(int first_survivor);
  void dismantle(bool in_good_order);

  /// In a handler.
  static refusal caught_refusal();

  /// Null if the framework was neither opened nor surveyed.
  [[nodiscard]] const decision* decision_on(std::string_view framework) const;

  template <class Interface>
  std::shared_ptr<Interface> open() {
    return std::static_pointer_cast<Interface>(plane_->open(Interface::framework));
  }

  std::optional<trace::recording> trace_;
  trace::record* program_span_ = nullptr;
  std::optional<counters_folder> counters_;
  std::optional<shuffle_setting> shuffle_;
  std::shared_ptr<control_plane> plane_ = std::make_shared<control_plane>();
  std::shared_ptr<blocking_threads> pool_ = std::make_shared<blocking_threads>();
  rank_setup setup_;
  std::optional<finding> bad_setting_;
  job_layout layout_;
  std::vector<decision> decisions_;
  std::shared_ptr<bootstrap> launcher_;
  std::shared_ptr<progress> driver_;
  std::shared_ptr<messaging> engine_;
  std::shared_ptr<collective_algorithm> algorithms_;  // null if there is nothing to choose
  std::shared_ptr<lane_context> context_;             // of the main lane
  std::shared_ptr<lane_list> lanes_ = std::make_shared<lane_list>();
  std::shared_ptr<progress_manager> progress_;
  std::optional<own_lanes> own_lanes_;
  std::optional<joint_lanes> joint_lanes_;
  std::optional<failure_monitor> monitor_;
};

}  // namespace parley::detail
