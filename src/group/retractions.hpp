#pragma once

#include <deque>
#include <map>

#include "group/lane_context.hpp"

namespace parley::detail {

/// Takes back sends that wait for a receive. Only the target knows whether one has matched, so the
/// sender asks it, behind the message. The answers of a target come in the order of the questions.
class retraction_service final : public service {
 public:
  explicit retraction_service(lane_context& context);

  void on_peer_lost(int rank) override;
  void stop() override;

 private:
  std::pair<operation*, bool> ask(const operation& send);
  void on_message(int source, bytes_view payload);

  lane_context& context_;
  std::map<int, std::deque<operation*>> asked_;  // by target
};

}  // namespace parley::detail
