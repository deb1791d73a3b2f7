#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/component.hpp"

namespace parley::detail {

/// A strategy for `collection::balance`. It runs on every rank, and places that rank's objects.
class balancer : public instance {
 public:
  static constexpr std::string_view framework = "balancer";
  using interface_type = balancer;

  /// The posts and calls from the methods of one object here to one other object. They are sampled.
  struct conversation {
    static constexpr std::uint32_t elsewhere = UINT32_MAX;

    std::uint32_t object;
    std::uint32_t partner;  ///< Its number, if it lives on this rank.
    int partner_rank;
    float messages;
  };

  struct situation {
    int rank;
    std::span<const double> rank_loads;  ///< The sum for each rank.
    std::span<const float> loads;        ///< Of this rank's objects, which are numbered from 0.
    std::span<const conversation> conversations;
    std::span<const std::vector<float>>
        all_loads;  ///< Each rank's `loads`, if it `wants_all_loads`.
  };

  struct plan {
    std::vector<int> destinations;  ///< A rank for each of this rank's objects.
    std::string reason;             ///< For `explain` and the trace.
  };

  /// Every rank then gets a number for each object of the job.
  [[nodiscard]] virtual bool wants_all_loads() const { return false; }

  /// It must not wait in Parley. If it throws on any rank, nothing moves.
  [[nodiscard]] virtual plan decide(const situation& given) const = 0;
};

}  // namespace parley::detail
