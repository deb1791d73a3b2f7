#pragma once

#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/spelling.hpp"
#include "parley/component/finding.hpp"
#include "parley/diagnostic.hpp"

namespace parley::detail {

/// Rising, and without repeats.
using rank_set = std::vector<int>;

void add_ranks(rank_set& set, const rank_set& more);
bool includes(const rank_set& set, int rank);

/// `0-3,7`.
std::string rank_ranges(const rank_set& ranks);

/// `rank 3`, `ranks 0-3,7`.
std::string name_ranks(const rank_set& ranks);

diagnostic describe(severity level, rank_set ranks, std::string origin, finding found);

/// One diagnostic for what several ranks found: the first, with the others' words as details.
diagnostic merge(const std::vector<diagnostic>& all);

/// Without the severity, on several lines, with no final line end.
std::string body_text(const diagnostic& said);
std::string to_text(const diagnostic& said);
std::string to_json(const diagnostic& said);
std::string_view name_of(severity level);

/// What the exception being handled says: its own finding if it is a `failure`.
finding caught_finding(std::string code);

/// The job cannot start. If `agreed`, all ranks throw the same one and are still in step.
class refusal : public failure {
 public:
  refusal(diagnostic given, bool by_all)
      : failure({.code = given.code, .reason = given.summary, .remedy = given.remedy}),
        said(std::move(given)),
        agreed(by_all) {}

  diagnostic said;
  bool agreed;
};

}  // namespace parley::detail
