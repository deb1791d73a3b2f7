#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "parley/error.hpp"

// What the ranks of a task graph tell each other. A task's *owner* has submitted it, and schedules
// it. The *holder* of a value has computed it. Ranks are the group's.
namespace parley::detail {

/// Of a task, or of the value that one attempt at it has made.
struct graph_name {
  // NOLINTNEXTLINE(modernize-use-nullptr): it is mistaken about this operator
  friend auto operator<=>(const graph_name&, const graph_name&) = default;

  std::int64_t owner = 0;
  std::uint64_t number = 0;  ///< Never the same twice in the owner's process.
};

struct value_place {
  graph_name name;
  std::int64_t holder = 0;
  std::uint64_t size = 0;
};

struct task_failure {
  [[nodiscard]] remote_error as_error() const { return {code, text, rank}; }

  errc code{};
  int rank = 0;
  std::string text;
};

struct task_order {
  std::uint64_t types = 0;
  std::uint64_t number = 0;  ///< For the value.
  std::vector<value_place> inputs;
};

struct task_report {
  static constexpr int none_lost = -1;

  value_place result = {};
  std::optional<task_failure> failure = {};
  int lost_holder = none_lost;  ///< The task has not run, since that one had an input.
};

}  // namespace parley::detail
