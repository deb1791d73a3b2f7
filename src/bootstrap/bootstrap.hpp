#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/component.hpp"
#include "parley/other_jobs.hpp"
#include "selection/rank_values.hpp"

namespace parley::detail {

/// A launcher's table of values by rank and key.
class launcher_store {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// A key is written once, and can be read after the next `barrier` or `bootstrap::gather`.
  virtual void put(const std::string& key, std::string_view value, time_point deadline) = 0;
  virtual void barrier(time_point deadline) = 0;

  /// Any thread may call it, also while another waits in a barrier.
  virtual std::string get(int rank, const std::string& key, time_point deadline) = 0;

 protected:
  ~launcher_store() = default;
};

/// A launcher that sees every rank's death itself, and whose word on who is lost is final: `parley
/// run`. Any thread may call it, and no call waits. Ranks are the job's.
class failure_service {
 public:
  /// What it has to say, one thing at a time.
  class listener {
   public:
    /// Its process has ended.
    virtual void on_lost(int rank) = 0;

    /// A member of the group has called `shrink`, and `lost` is one that the group has lost.
    virtual void on_shrinking(std::uint64_t group, int lost) = 0;

    /// The proposals of the group's members, in order; empty for one that is lost or has left.
    virtual void on_survivors(std::uint64_t group, rank_values proposals) = 0;

    /// Return once the report is out.
    virtual void on_report_wanted() = 0;

   protected:
    ~listener() = default;
  };

  /// Whether the job goes on after a loss.
  [[nodiscard]] virtual bool keeps_going() const = 0;

  /// Has `ranks` killed, unless this rank is being killed itself.
  virtual void accuse(const std::vector<int>& ranks, const std::string& why) = 0;

  /// Joins the group's next agreement on its survivors. An empty `value` only begins it.
  virtual void propose(std::uint64_t group, const std::vector<int>& members,
                       const std::string& value) = 0;

  /// The program has learnt of the first so many losses. Any that no rank's has fails the job.
  virtual void acknowledge(int losses) = 0;

 protected:
  ~failure_service() = default;
};

/// The way into a job: who this process is, and a slow channel to all other ranks.
///
/// It uses no lane. Calls that wait throw `failure` if the launcher is gone or the deadline passes.
/// `abort` may come from any thread at any moment.
class bootstrap : public instance {
 public:
  static constexpr std::string_view framework = "bootstrap";
  using time_point = launcher_store::time_point;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Collective, and from one thread at a time. Returns a list of values for each of `mine`, of
  /// which there is at least one. The values of a lost rank are empty.
  virtual rank_table gather(const std::vector<std::string>& mine, time_point deadline) = 0;

  /// Null if there is none.
  virtual launcher_store* store() { return nullptr; }
  virtual failure_service* failures() { return nullptr; }

  /// Whether `listen` has anything to wait for.
  [[nodiscard]] virtual bool has_launcher() const { return false; }

  /// The start is over, and `listen` follows.
  virtual void go_live() {}

  /// Runs on a thread of its own, from the end of the start until `leave`. Throws `failure` when
  /// the launcher is gone.
  virtual void listen(failure_service::listener& /*told*/) {}

  // See `parley/other_jobs.hpp`. Any thread may call these.

  virtual void spawn(const std::vector<experimental::program>& /*programs*/,
                     const std::string& /*parent_port*/, time_point /*deadline*/) {
    throw needs_launcher();
  }
  virtual std::string parent_port(time_point /*deadline*/) { return {}; }
  virtual std::optional<int> program_number(time_point /*deadline*/) { return std::nullopt; }
  virtual bool publish(const std::string& /*name*/, const std::string& /*port*/,
                       time_point /*deadline*/) {
    throw needs_launcher();
  }
  virtual bool unpublish(const std::string& /*name*/, time_point /*deadline*/) {
    throw needs_launcher();
  }
  virtual std::optional<std::string> look_up(const std::string& /*name*/, time_point /*deadline*/) {
    throw needs_launcher();
  }

  /// Tells the launcher that this rank has left in good order. From then on `parley run` passes on
  /// the rank's exit status without a message of its own.
  virtual void leave() = 0;

  /// Asks the launcher to end the job with `status`. The caller has already said why.
  virtual void abort(int status) noexcept = 0;

 private:
  static failure needs_launcher() {
    return failure({.code = "bootstrap.no_launcher",
                    .reason = "only a launcher starts jobs and keeps names, and this job has none",
                    .remedy = "start the program with `parley run`"});
  }
};

}  // namespace parley::detail
