#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "control_plane.hpp"
#include "outfit.hpp"

namespace parley::detail {

/// A rank's progress policy: an instance for each lane, and the actors that drive them. Any thread
/// may call it, without a lane.
///
/// An actor's lanes change only while it is stopped, so it shares nothing with those who change
/// them.
class progress_crew {
 public:
  /// `device` is that of traffic to other hosts. `setup` must outlive it.
  progress_crew(control_plane& plane, const rank_setup& setup, std::string policy,
                std::string device);

  /// Takes over the main lane's instance, which has started.
  void add_first(outfit& driven, std::shared_ptr<progress> running);

  /// Throws `failure`.
  void add(outfit& driven, int makers_cpu);

  /// Throws `failure`, and then nothing has changed.
  void change_to(const std::string& policy);

  void pause();
  void resume();

  /// Pauses for good.
  void dismiss();

  /// Whether an actor looks after every lane.
  [[nodiscard]] bool is_attentive() const noexcept { return is_attentive_; }

  void count(counters& into) const;

 private:
  struct post {
    outfit* driven;
    std::shared_ptr<progress> policy;
    int makers_cpu;
  };

  std::shared_ptr<progress> make_for(const outfit& driven, const std::string& policy);
  void assign(std::size_t number);
  void hire(int makers_cpu);
  void stop_actors();
  void start_actors();

  control_plane& plane_;
  const rank_setup& setup_;
  std::string device_;
  std::atomic<bool> is_attentive_{false};

  mutable std::mutex mutex_;  // guards the rest; it is taken before a lane
  std::string policy_;
  std::vector<post> posts_;
  std::deque<rota> rotas_;
  bool is_paused_ = false;
  bool is_dismissed_ = false;
};

}  // namespace parley::detail
