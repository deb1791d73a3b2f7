#pragma once

#include "group/lane_context.hpp"

namespace parley::detail {

/// The lowest service: the lane's messaging component, and with it all its instances.
class messaging_service final : public service {
 public:
  explicit messaging_service(lane_context& context);

  void on_peer_lost(int rank) override { context_.engine->lose(rank); }
  void on_interruption(errc cause) override;
  void describe_waits(wait_report& report) const override;
  void list_pending(pending_work& found) const override;
  future_base drain() override { return context_.home->instances().drain(*context_.home); }
  void stop() override { context_.home->instances().stop_all(); }

 private:
  lane_context& context_;
};

}  // namespace parley::detail
