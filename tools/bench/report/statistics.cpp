#include "report/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace parley::bench {

namespace {

constexpr double tolerance = 1.3;

double factor_between(double first, double second) {
  return std::max(first, second) / std::min(first, second);
}

double exchange_of(const sample& taken) { return (taken.before_ns + taken.after_ns) / 2; }

double quantile(std::span<const double> sorted, double part) {
  const double position = part * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], position - std::floor(position));
}

/// The longest stretch of `sorted` whose ends are alike.
std::span<const double> densest(std::span<const double> sorted) {
  std::span<const double> best;
  std::size_t first = 0;
  for (std::size_t last = 0; last < sorted.size(); ++last) {
    while (!alike(sorted[first], sorted[last])) ++first;
    if (last - first >= best.size()) best = sorted.subspan(first, last - first + 1);
  }
  return best;
}

/// `candidates` must not be empty. A candidate of 0 is infinitely far away.
double nearest(std::span<const double> candidates, double value) {
  return *std::min_element(candidates.begin(), candidates.end(), [&](double left, double right) {
    return factor_between(left, value) < factor_between(right, value);
  });
}

}  // namespace

summary summarise(std::vector<double> values) {
  if (values.empty()) return {};
  std::sort(values.begin(), values.end());
  return {.count = values.size(),
          .minimum = values.front(),
          .lower_quartile = quantile(values, 0.25),
          .median = quantile(values, 0.5),
          .upper_quartile = quantile(values, 0.75),
          .maximum = values.back()};
}

std::vector<double> values_of(std::span<const sample> samples) {
  std::vector<double> values;
  values.reserve(samples.size());
  for (const sample& each : samples) values.push_back(each.value);
  return values;
}

bool alike(double first, double second) {
  return first > 0 && second > 0 && factor_between(first, second) < tolerance;
}

bool is_steady(const sample& taken) { return alike(taken.before_ns, taken.after_ns); }

placements::placements(std::span<const sample> samples) {
  std::vector<double> left;
  for (const sample& each : samples) {
    if (is_steady(each)) left.push_back(exchange_of(each));
  }
  std::sort(left.begin(), left.end());

  // Splitting at gaps would let a few strays chain two clusters together. So take the densest
  // cluster out, with all that is like it, until only strays are left.
  const std::size_t fewest = std::max<std::size_t>(3, left.size() * 3 / 100);
  for (auto cluster = densest(left); cluster.size() >= fewest; cluster = densest(left)) {
    const double centre = quantile(cluster, 0.5);
    centres_.push_back(centre);
    std::erase_if(left, [&](double exchange) { return alike(exchange, centre); });
  }
  std::sort(centres_.begin(), centres_.end());
}

std::vector<double> placements::select(std::span<const sample> samples, std::size_t index) const {
  const double centre = centres_.at(index);
  std::vector<double> values;
  for (const sample& each : samples) {
    const double exchange = exchange_of(each);
    if (is_steady(each) && alike(exchange, centre) && nearest(centres_, exchange) == centre) {
      values.push_back(each.value);
    }
  }
  return values;
}

std::vector<double> select_by_likeness(std::span<const double> values,
                                       std::span<const double> guides, std::size_t index) {
  std::vector<double> selected;
  for (const double value : values) {
    if (alike(nearest(guides, value), guides[index])) selected.push_back(value);
  }
  return selected;
}

}  // namespace parley::bench
