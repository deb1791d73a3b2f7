// Leaves objects in place, except that ranks with too much load give their excess to ranks with too
// little. All ranks derive the same transfers from the sums, and each chooses its own objects. Its
// time is in proportion to the objects and conversations.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "parley/component/balancer.hpp"

namespace parley::detail {
namespace {

const parameter<std::int64_t> tolerance{
    .name = "tolerance",
    .default_value = 3,
    .help = "By how many per cent a rank's load may exceed the mean before objects leave it.",
    .minimum = 0,
    .maximum = 1000};

struct transfer {
  int to;
  double amount;
};

/// Pairs the most loaded ranks with the least loaded, and returns the transfers from `rank`.
std::vector<transfer> transfers_from(int rank, std::span<const double> loads, double mean,
                                     double slack) {
  std::vector<int> rising(loads.size());
  std::iota(rising.begin(), rising.end(), 0);
  std::ranges::stable_sort(rising, {},
                           [&](int each) { return loads[static_cast<std::size_t>(each)]; });
  const auto excess_of = [&](int each) { return loads[static_cast<std::size_t>(each)] - mean; };
  std::vector<transfer> own;
  auto taker = rising.begin();
  double room = -excess_of(*taker);
  for (auto giver = rising.rbegin(); giver != rising.rend() && excess_of(*giver) > slack; ++giver) {
    for (double left = excess_of(*giver); left > 0 && room > 0;) {
      const double amount = std::min(left, room);
      if (*giver == rank) own.push_back({*taker, amount});
      left -= amount;
      if ((room -= amount) <= 0) room = -excess_of(*++taker);
    }
  }
  return own;
}

/// Chooses the objects that leave one rank. Heavy ones go first, so that few move; and among those
/// of like weight, the ones that talk more to the target than to the objects that stay.
class selection {
 public:
  explicit selection(const balancer::situation& given)
      : destinations(given.loads.size(), given.rank), given_(given) {
    if (given.conversations.empty()) return;
    first_link_.resize(given.loads.size() + 2);
    const auto for_each_link = [&](auto visit) {
      for (const balancer::conversation& each : given.conversations) {
        // What a partner elsewhere sends is not known here, and is taken to be as much.
        if (each.partner == each.elsewhere) {
          visit(each.object, link{each.partner, each.partner_rank, 2 * each.messages});
        } else if (each.partner != each.object) {
          visit(each.object, link{each.partner, given.rank, each.messages});
          visit(each.partner, link{each.object, given.rank, each.messages});
        }
      }
    };
    for_each_link([&](std::uint32_t object, link /*unused*/) { ++first_link_[object + 2]; });
    std::partial_sum(first_link_.begin(), first_link_.end(), first_link_.begin());
    links_.resize(first_link_.back());
    for_each_link(
        [&](std::uint32_t object, link added) { links_[first_link_[object + 1]++] = added; });
  }

  /// Returns how much of the amount is left, which is negative if it has sent more.
  double send(transfer wanted, double slack) {
    target_ = wanted.to;
    queue_.assign(buckets, {});
    top_ = 0;
    for (auto object = static_cast<std::uint32_t>(destinations.size()); object-- > 0;)
      enqueue(object);
    double left = wanted.amount;
    std::uint32_t best_misfit = balancer::conversation::elsewhere;
    while (left > 0) {
      while (top_ > 0 && queue_[top_].empty()) --top_;
      if (queue_[top_].empty()) break;
      const std::uint32_t object = queue_[top_].back();
      queue_[top_].pop_back();
      if (destinations[object] != given_.rank || bucket_of(object) != top_) continue;
      if (given_.loads[object] <= std::min(left + slack / 2, 2 * left)) {
        left -= given_.loads[object];
        move(object);
      } else if (best_misfit >= destinations.size() ||
                 given_.loads[object] < given_.loads[best_misfit]) {
        best_misfit = object;
      }
    }
    // One that is too heavy still helps, if the target then has less than this rank had.
    if (best_misfit < destinations.size() && destinations[best_misfit] == given_.rank &&
        left > slack && given_.loads[best_misfit] < 2 * left - slack) {
      left -= given_.loads[best_misfit];
      move(best_misfit);
    }
    return left;
  }

  std::vector<int> destinations;

 private:
  struct link {
    std::uint32_t partner;
    int rank;
    float messages;
  };

  // The upper bits of a positive `float` rise with it: eight steps for each doubling.
  static constexpr std::size_t buckets = 1U << 11U;

  [[nodiscard]] std::span<const link> links_of(std::uint32_t object) const {
    if (links_.empty()) return {};
    return {links_.data() + first_link_[object], links_.data() + first_link_[object + 1]};
  }

  [[nodiscard]] std::size_t bucket_of(std::uint32_t object) const {
    float gain = 0;
    float all = 0;
    for (const link& each : links_of(object)) {
      const int rank = each.partner < destinations.size() ? destinations[each.partner] : each.rank;
      gain += rank == target_ ? each.messages : rank == given_.rank ? -each.messages : 0;
      all += each.messages;
    }
    const float score = given_.loads[object] * (1.25F + (all > 0 ? gain / all : 0));
    return (std::bit_cast<std::uint32_t>(score) >> 20U) % buckets;
  }

  // An object whose score changes is added again, and its older entry is passed over.
  void enqueue(std::uint32_t object) {
    if (destinations[object] != given_.rank || given_.loads[object] <= 0) return;
    const std::size_t bucket = bucket_of(object);
    queue_[bucket].push_back(object);
    top_ = std::max(top_, bucket);
  }

  void move(std::uint32_t object) {
    destinations[object] = target_;
    for (const link& each : links_of(object)) {
      if (each.partner < destinations.size()) enqueue(each.partner);
    }
  }

  const balancer::situation& given_;
  std::vector<std::size_t> first_link_;
  std::vector<link> links_;
  std::vector<std::vector<std::uint32_t>> queue_;
  std::size_t top_ = 0;
  int target_ = 0;
};

class refinement final : public balancer {
 public:
  explicit refinement(const activation& given) : per_cent_(given.config[tolerance]) {}

  [[nodiscard]] plan decide(const situation& given) const override {
    const std::span<const double> loads = given.rank_loads;
    const double mean = std::reduce(loads.begin(), loads.end()) / static_cast<double>(loads.size());
    const double slack = mean * static_cast<double>(per_cent_) / 100;
    const auto overloaded =
        std::ranges::count_if(loads, [&](double each) { return each - mean > slack; });
    selection chosen(given);
    double overshoot = 0;
    for (const auto [to, amount] : transfers_from(given.rank, loads, mean, slack)) {
      const double wanted = amount - overshoot;
      overshoot = wanted > 0 ? std::max(-chosen.send({to, wanted}, slack), 0.0) : -wanted;
    }
    return {std::move(chosen.destinations),
            fmt::format("{} of {} ranks had over {} % more than the mean load", overloaded,
                        loads.size(), per_cent_)};
  }

 private:
  std::int64_t per_cent_;
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 10, .merit = "it moves few objects, and keeps together those that talk"};
}

}  // namespace

extern const component<balancer> balancer_refine{
    .name = "refine", .parameters = {&tolerance}, .probe = probe, .activate = make<refinement>};

}  // namespace parley::detail
