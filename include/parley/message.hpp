#pragma once

#include <cstddef>

namespace parley {

/// Labels a message, so that a receive can pick it. Valid tags run from 0 to 2³¹−1.
struct tag {
  int value = 0;  ///< The number.

  friend constexpr bool operator==(tag, tag) = default;
};

/// As the source of a receive or probe, matches every sender.
inline constexpr int any_rank = -1;

/// As the tag of a receive or probe, matches every tag.
inline constexpr tag any_tag{-2};

/// As the first parameter of a remote function, tells it who posted or called.
struct caller {
  int rank = 0;  ///< In the function's group.
};

/// Describes a message.
struct envelope {
  int source = 0;         ///< The sender's rank in the group.
  parley::tag tag;        ///< The tag that the sender gave.
  std::size_t bytes = 0;  ///< The size of the message.
};

/// A message together with the storage that it was received into.
template <class Data>
struct message : envelope {
  Data data;  ///< The payload.
};

}  // namespace parley
