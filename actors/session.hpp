#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "control_plane.hpp"
#include "explanation/counters_folder.hpp"
#include "membership/introduction.hpp"
#include "messaging/messaging.hpp"
#include "own_lanes.hpp"
#include "parley/group.hpp"
#include "parley/options.hpp"
#include "trace/recorder.hpp"
#include "vigil.hpp"

namespace parley::detail {

/// One process's time in a job: the order of the steps that start and end it.
class session {
 public:
  /// Collective. Throws `parley::error` once some rank has printed the cause.
  session(const options& chosen, const std::vector<any_component>& components);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session() = default;

  /// Collective, and the last call. Ends the job if it cannot be done.
  void leave() noexcept;

  [[nodiscard]] control_plane& plane() const { return *plane_; }
  [[nodiscard]] const std::shared_ptr<lane>& home() const { return setup_.home; }
  [[nodiscard]] const job& ranks() const { return roster_.ranks; }

  /// Call it once.
  [[nodiscard]] group make_world() const;

  /// Only with the lane held and open.
  [[nodiscard]] messaging& engine() const { return *first_->engine; }

  [[nodiscard]] parley::verdict verdict() const;
  [[nodiscard]] parley::counters count() const;
  [[nodiscard]] progress_crew& crew() const { return *crew_; }
  [[nodiscard]] const settings& config() const { return setup_.config; }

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
  void wait_until_idle();
  void collect_last_failures();
  void explain();
  void claim_counters_folder();
  void write_counters();
  void remove_earlier_counters(int first_survivor);
  void dismantle(bool in_good_order);

  /// Null if the framework was neither opened nor surveyed.
  [[nodiscard]] const decision* decision_on(std::string_view framework) const;

  template <class Interface>
  std::shared_ptr<Interface> open() {
    return std::static_pointer_cast<Interface>(plane_->open(Interface::framework));
  }

  std::optional<trace::recording> trace_;
  std::optional<counters_folder> counters_;
  std::shared_ptr<control_plane> plane_ = std::make_shared<control_plane>();
  std::shared_ptr<errand_threads> helpers_ = std::make_shared<errand_threads>();
  rank_setup setup_;
  std::optional<finding> bad_setting_;
  roster roster_;
  std::vector<decision> decisions_;
  std::shared_ptr<bootstrap> launcher_;
  std::shared_ptr<progress> driver_;
  std::shared_ptr<outfit> first_ = std::make_shared<outfit>();
  std::shared_ptr<outfits> outfits_ = std::make_shared<outfits>();
  std::shared_ptr<progress_crew> crew_;
  std::optional<own_lanes> own_lanes_;
  std::optional<vigil> vigil_;
};

}  // namespace parley::detail
