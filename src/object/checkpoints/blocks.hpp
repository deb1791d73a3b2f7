#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "object/quiet_point.hpp"

// What checkpoints in a folder and in memory share. A *block* holds whole records of one part.
namespace parley::detail {

struct part_label {
  std::string name;
  std::string type;
};

struct record_block {
  std::uint32_t part;  ///< Its place among the labels.
  bytes_view records;
};

/// Of the point's parts, in their order.
std::vector<part_label> labels_of(const quiet_point& point);

/// Hands all of this rank's records to `take`.
void save_blocks(const quiet_point& point, const std::function<void(record_block)>& take);

/// Gives the next block, which is valid until the next call; or none at the end.
using block_source = std::function<std::optional<record_block>()>;

/// Sends the records of each rank's `source` to their homes. If all goes well on all ranks, they
/// then replace the contents of the point's parts. `saved` are the labels of the blocks.
task<> restore_blocks(quiet_point& point, std::vector<part_label> saved, block_source source);

}  // namespace parley::detail
