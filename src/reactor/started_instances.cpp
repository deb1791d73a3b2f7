#include "reactor/started_instances.hpp"

#include "reactor/lane.hpp"

namespace parley::detail {
namespace {

/// An instance becomes idle only while its lane is polled. This is the last source of each poll, so
/// it sees that before the lane sleeps again.
class idle_wait final : public operation, private event_source {
 public:
  idle_wait(lane& owner, const std::vector<instance*>& watched)
      : operation(&owner), watched_(watched) {
    owner.add(*this);
  }
  idle_wait(const idle_wait&) = delete;
  idle_wait& operator=(const idle_wait&) = delete;

  // A source must not leave its lane inside a poll.
  ~idle_wait() override {
    const lane::guard held(*home);
    home->remove(*this);
  }

  bool cancel() noexcept override {
    wants_poll = false;
    home->complete(*this, errc::cancelled);
    return true;
  }

 private:
  int poll() override {
    if (!std::ranges::all_of(watched_, &instance::is_idle)) return 0;
    wants_poll = false;
    home->complete(*this);
    return 1;
  }

  const std::vector<instance*>& watched_;
};

}  // namespace

future_base started_instances::drain(lane& home) {
  for (instance* each : newest_first_) each->wind_down();
  return {new idle_wait(home, newest_first_), hold::borrowing};
}

}  // namespace parley::detail
