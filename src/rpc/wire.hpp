#pragma once

#include <cstdint>
#include <cstring>

#include "parley/component/bytes.hpp"

// Remote functions on the wire. A *batch* is one active message: a header, and then records.
namespace parley::detail::rpc {

enum class batch_kind : std::uint16_t {
  requests,
  requests_with_pieces,  ///< Its last record has some.
  replies,
  result,          ///< A lone one: its bytes follow, and `value` is the token of its call.
  credit,          ///< `value` is credit that the receiver gives back.
  wish,            ///< The sender's pool wants tasks, once.
  wish_withdrawn,  ///< It has no pool any more.
  withdrawal,      ///< Refuse the call whose token is `value`, if it has not started.

  // A group with a loss ends on each rank by itself, or may never have formed on some.
  group_query,    ///< Follows the requests in such a group.
  no_such_group,  ///< The answer: none of the sender's requests will run, now or later.
};

struct batch_header {
  std::uint64_t group;
  std::uint32_t value;  ///< For requests, how often the sender's group has quiesced.
  batch_kind kind;
  std::uint16_t credit_step = 0;  ///< Credit goes back once that many `credit_unit`s are owed.
};

inline constexpr std::size_t credit_unit = 256;

/// The credit that a batch of requests takes. One with pieces is acknowledged by itself.
constexpr std::size_t charge_of(const batch_header& head, std::size_t size) noexcept {
  constexpr std::size_t bookkeeping = 192;
  return size + bookkeeping +
         (head.kind == batch_kind::requests_with_pieces ? head.credit_step * credit_unit : 0);
}

enum class record_kind : std::uint8_t {
  define,  ///< What the sender means by `function`: its `succession`, name, a zero and signature.
  thread,  ///< The number of the sender's thread whose records follow.
  posts,   ///< The arguments of one post after another. One with pieces is alone.
  call,    ///< A token, and the arguments.
  task,    ///< The rank that spawned it, and the arguments. It may move on.
  result,  ///< The call's token, and the result.
  result_apart,   ///< The token, and the size of the piece that is the result.
  failure,        ///< The token, an `errc` as 32 bits, and the text.
  task_returned,  ///< A `task` that its taker has no use for. `function` is the receiver's number.
};

struct record_header {
  std::uint32_t size;  ///< Of what follows the header and any token or rank.
  std::uint16_t function;
  record_kind kind;
  std::uint8_t apart = 0;  ///< See `encoded`.
};

constexpr bool has_number(record_kind kind) noexcept {
  return kind != record_kind::define && kind != record_kind::posts;
}

struct record {
  record_header head;
  std::uint32_t number;  ///< The token or the rank.
  bytes_view body;

  [[nodiscard]] std::size_t size() const noexcept {
    return sizeof head + (has_number(head.kind) ? sizeof number : 0) + body.size();
  }
};

/// The record at the start of `bytes`, if it is whole.
inline std::optional<record> first_record(bytes_view bytes) noexcept {
  record found{};
  if (bytes.size() < sizeof found.head) return std::nullopt;
  std::memcpy(&found.head, bytes.data(), sizeof found.head);
  const std::size_t start = found.size();
  if (bytes.size() < start + found.head.size) return std::nullopt;
  if (has_number(found.head.kind)) std::memcpy(&found.number, &bytes[sizeof found.head], 4);
  found.body = bytes.subspan(start, found.head.size);
  return found;
}

inline void write_record(std::byte* to, const record& made) noexcept {
  std::memcpy(to, &made.head, sizeof made.head);
  if (has_number(made.head.kind)) std::memcpy(to + sizeof made.head, &made.number, 4);
  copy_bytes(to + made.size() - made.body.size(), made.body);
}

/// Records keep their order within a *stream*: the replies, or the requests of one thread.
using stream_id = std::uint32_t;
inline constexpr stream_id reply_stream = 0;

/// Pieces are tagged messages, in the order of their stream. The tag differs between groups, so a
/// piece that was left behind never matches in one that has inherited the context.
constexpr int piece_tag(std::uint64_t group, stream_id stream) noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return static_cast<int>(((group * golden_ratio >> 34U) + stream) % (1U << 30U));
}

}  // namespace parley::detail::rpc
