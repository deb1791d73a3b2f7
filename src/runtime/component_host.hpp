#pragma once

#include "config/registry.hpp"
#include "runtime/rank_setup.hpp"
#include "runtime/scheduler.hpp"
#include "selection/local_selection.hpp"
#include "selection/negotiation.hpp"

namespace parley::detail {

/// A component actor's state machine. The component's code runs on the blocking pool, so it may
/// block, hang or throw.
class component_host {
 public:
  component_host(scheduler& host, any_component code, shared_setup setup);

  // These two answer by `probe.timeout`. The probe runs once, and its answer is remembered.
  void prepare(reply<> done);
  void query(reply<named_answer> done);

  /// The job's instance, which it keeps until `release`.
  void activate(reply<activated> done);
  void release() { active_ = {}; }

  /// One that is the asker's own. There is one request for an instance at a time.
  void make(instance_request wanted, reply<activated> done);

 private:
  struct guest;

  [[nodiscard]] duration timeout() const;
  [[nodiscard]] finding overdue() const;
  void set_deadline();
  void conclude(named_answer said);
  void end_preparing();

  scheduler& host_;
  std::shared_ptr<const guest> guest_;
  std::optional<named_answer> known_;
  activated active_;
  int examinations_ = 0;  ///< Tells the deadline of `prepare` from that of the probe.
  reply<> preparing_;
  std::vector<reply<named_answer>> asking_;
  reply<activated> making_;
  int requests_ = 0;  ///< For instances; only the latest can be answered.
};

}  // namespace parley::detail
