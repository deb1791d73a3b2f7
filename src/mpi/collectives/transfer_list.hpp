#pragma once

#include <array>
#include <memory_resource>

#include "mpi/point_to_point/transfers.hpp"

namespace parley::mpi {

/// One message of a collective that is nothing but messages.
struct planned_transfer {
  enum class direction : bool { send, receive };

  direction way;
  region data;
  int peer;
  int label;
};

/// Holds the lists of a rank with few peers, so that they need no allocation.
struct list_memory {
  std::array<std::byte, 2048> bytes;
  std::pmr::monotonic_buffer_resource source{bytes.data(), bytes.size()};
};

/// Starts them in their order, and adds those that do not end at once to `open`.
template <class List>
void start_each(std::span<const planned_transfer> all, const group& members, List& open) {
  open.reserve(open.size() + all.size());
  for (const auto& [way, data, peer, label] : all) {
    pending started =
        way == planned_transfer::direction::receive ? receive_in(members, data, peer, label)
        : data.is_plain() ? members.send(peer, bytes_view(data.run()), tag{label})
                          : experimental::send(members, peer, data.view(), tag{label});
    if (!started.is_empty()) open.push_back(std::move(started));
  }
}

/// For a plan that outlives the program's datatypes.
inline std::vector<shared_layout> layouts_of(std::span<const planned_transfer> all) {
  std::vector<shared_layout> kept;
  kept.reserve(all.size());
  for (const planned_transfer& each : all) kept.push_back(each.data.shape->shared_from_this());
  return kept;
}

}  // namespace parley::mpi
