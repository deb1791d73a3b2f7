#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace parley::test {

/// A merged trace. Reading it checks what a viewer relies on: the slices of a track nest, and each
/// arrow has both of its ends.
struct trace_file {
  struct slice {
    int rank = 0;
    std::string track;
    std::string name;
    std::string category;
    std::int64_t begin = 0;  ///< In nanoseconds.
    std::int64_t end = 0;
    nlohmann::json arguments;
  };

  struct arrow {
    slice from;
    slice to;
  };

  explicit trace_file(const std::string& text);

  [[nodiscard]] std::vector<slice> slices_of(int rank, std::string_view category) const;

  /// Those of the tagged messages with that tag.
  [[nodiscard]] std::vector<arrow> arrows_of(int tag) const;

  nlohmann::json facts;
  std::vector<slice> slices;
  std::vector<arrow> arrows;
  std::vector<nlohmann::json> values;
};

}  // namespace parley::test
