// A balancer that starts afresh: the heaviest object goes to the rank with the least load so far.
#include <algorithm>
#include <parley/component.hpp>

namespace {

using namespace parley::experimental;

class greedy final : public balancer {
 public:
  [[nodiscard]] bool wants_all_loads() const override { return true; }

  // Every rank makes the same plan, and keeps its own part of it.
  [[nodiscard]] plan decide(const situation& given) const override {
    std::vector<std::tuple<float, int, std::size_t>> objects;
    for (int rank = 0; rank < std::ssize(given.all_loads); ++rank) {
      for (std::size_t number = 0; number < given.all_loads[rank].size(); ++number)
        objects.emplace_back(given.all_loads[rank][number], rank, number);
    }
    std::ranges::sort(objects, std::greater<>{});

    plan made{std::vector<int>(given.loads.size()),
              "the heaviest object goes to the lightest rank"};
    std::vector<double> sums(given.rank_loads.size());
    for (const auto& [load, rank, number] : objects) {
      const auto lightest = std::ranges::min_element(sums);
      *lightest += load;
      if (rank == given.rank) made.destinations[number] = static_cast<int>(lightest - sums.begin());
    }
    return made;
  }
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 5, .merit = "it gives the most even loads"};
}

const component<balancer> declared{.name = "greedy", .probe = probe, .activate = make<greedy>};

}  // namespace

PARLEY_COMPONENT(declared);
