#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "harness/series.hpp"

namespace parley::bench {

struct summary {
  std::size_t count = 0;  ///< If 0, so are the others.
  double minimum = 0;
  double lower_quartile = 0;
  double median = 0;
  double upper_quartile = 0;
  double maximum = 0;
};

/// Quantiles are interpolated between neighbouring values.
summary summarise(std::vector<double> values);

std::vector<double> values_of(std::span<const sample> samples);

/// Whether two positive figures differ by less than 30 %.
bool alike(double first, double second);

/// Whether the sample is bracketed, and the cores stayed where they were while it was taken.
bool is_steady(const sample& taken);

/// The ways in which two ranks were placed on the hardware, each known by the time of a bare
/// exchange. Only figures from one placement can be compared.
class placements {
 public:
  /// Finds the clusters among the steady samples. Those with under 3 % of them are strays.
  explicit placements(std::span<const sample> samples);

  /// In rising order.
  [[nodiscard]] const std::vector<double>& exchange_ns() const { return centres_; }

  /// The values of those steady samples that were taken in the placement numbered `index`.
  [[nodiscard]] std::vector<double> select(std::span<const sample> samples,
                                           std::size_t index) const;

 private:
  std::vector<double> centres_;
};

/// For a program that cannot be bracketed. `guides` holds the median of a similar program in each
/// placement, or 0. Returns those `values` whose nearest guide is like that of placement `index`:
/// all of them if the placement does not matter, and otherwise one cluster.
std::vector<double> select_by_likeness(std::span<const double> values,
                                       std::span<const double> guides, std::size_t index);

}  // namespace parley::bench
