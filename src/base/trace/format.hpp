#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// A part of a trace: the file in which one rank records. It is a `part_header` in the first block,
// and then blocks that each belong to one thread. Times are nanoseconds of the rank's monotonic
// clock.
namespace parley::detail::trace {

inline constexpr std::string_view part_suffix = ".part";
inline constexpr std::array<char, 12> signature{"ParleyTrace"};
inline constexpr std::uint32_t format_version = 1;
inline constexpr std::size_t block_size = 4096;

/// At `time`, rank 0's clock was `ahead` of this one. All zero if it was not measured.
struct clock_sample {
  std::int64_t time;
  std::int64_t ahead;
  std::int64_t round_trips;  ///< Their sum on the way to rank 0, which is twice the largest error.
};

struct part_header {
  std::array<char, 12> signed_as;
  std::uint32_t version;
  std::int32_t rank;  ///< Negative until the process has joined its job.
  std::int32_t ranks;
  std::uint64_t job;
  std::uint64_t blocks_taken;   ///< May exceed those of the file.
  std::uint64_t dropped;        ///< Records that found no room.
  std::int64_t calendar_ahead;  ///< The system clock's lead on the monotonic one.
  clock_sample at_start;
  clock_sample at_end;
  std::array<char, 64> host;
  std::array<char, 64> clock;               ///< Equal for ranks that read the same clock.
  std::array<std::uint64_t, 256> lane_ids;  ///< By number. Equal on all ranks that share the lane.
};
static_assert(sizeof(part_header) <= block_size);

/// Records follow it, up to the first of kind `none` or the end of the block.
struct block_head {
  std::int64_t thread;
  std::array<char, 16> thread_name;
};

enum class kind : std::uint8_t {
  none,
  // From `time` until `value`, or for good if that is zero. The text is the name.
  user,
  task,
  function,
  wait,  ///< With a text, `peer` is the rank waited for or negative, and `bytes` a tag plus one.
  // `value` is the message's number among its like between the two ranks, times 2^32, plus its tag.
  send,
  eager_arrival,
  announced_arrival,
  active_send,
  active_arrival,
  // `value` pairs these.
  fetch_begin,
  fetch_end,
  request,  ///< The text is its sender, its receiver and its name, on a line each.
  reply,
  // The thread has taken over the lane.
  owner,
  // Spans too.
  program,     ///< From the end of the runtime's start to the beginning of its end.
  collective,  ///< The text is 8 bytes that are the same on all its ranks, and then the name.
  // The text is the name.
  mark,
  value,  ///< `value` has the bits of a `double`.
};

/// Its text follows it, padded to a multiple of 8 bytes.
struct record {
  std::int64_t time;
  std::int64_t value;
  std::uint64_t bytes;
  std::int32_t peer;
  std::uint16_t text_size;
  std::uint8_t lane;
  kind what;

  [[nodiscard]] static constexpr std::size_t size_with(std::size_t text) noexcept {
    return sizeof(record) + (text + 7) / 8 * 8;
  }
};

}  // namespace parley::detail::trace
