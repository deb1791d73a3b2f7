#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "device/ways.hpp"
#include "messaging/messaging.hpp"
#include "object/service.hpp"
#include "parley/component/settings.hpp"
#include "platform/rdma_ports.hpp"
#include "selection/decision.hpp"
#include "selection/policy.hpp"

// What `parley explain` and `explain=true` show.
namespace parley::detail {

/// One way that ranks take to peers at one distance.
struct route {
  distance apart = distance::same_rank;
  path way;
  std::uint64_t bytes = 0;  ///< The payload of the tagged messages that were sent over it.
  rank_set ranks;           ///< The senders.
};

/// Every wire of a path, even if it has only one.
std::vector<path::wire> wires_of(const path& way);

/// What only one rank can see.
struct observation {
  std::vector<route> routes;
  std::vector<rdma_port> ports;
  std::vector<std::uint64_t> device_bytes = {};  ///< Received, by `device_way`.
  std::vector<balance_record> balances = {};     ///< Of the groups whose first rank it is.
};

/// Call it with the lane held. `bytes_sent` is by peer, over all lanes. Of the peers that got no
/// traffic it asks about one of each class only, since finding a path may take a connection.
observation observe(messaging& engine, const std::vector<std::uint64_t>& bytes_sent,
                    const job& ranks, const std::vector<decision>& all);

std::string pack_observation(const observation& seen);

struct explanation {
  /// A port as it looks to some ranks, of one host or of many.
  struct port {
    rdma_port seen;
    std::string driver;  ///< `messaging/ucx`, `transport/verbs`, or empty if no path takes it.
    rank_set ranks;
  };

  /// One way that brought ranks the bytes of transfers with a GPU's memory.
  struct device_route {
    std::size_t way;  ///< A `device_way`.
    std::uint64_t bytes = 0;
    rank_set ranks = {};
  };

  verdict agreed;
  std::vector<route> routes;
  std::vector<device_route> device_routes;
  std::vector<port> ports;
  std::vector<setting> changed;  ///< Rank 0's parameters that the user has set.
  std::string interface = {};    ///< What rank 0's program uses, unless that is Parley itself.
  std::vector<balance_record> balances = {};
};

explanation assemble_explanation(verdict agreed, const rank_values& observations,
                                 std::vector<setting> parameters);

/// `ucx → rc_verbs on mlx5_0:1, InfiniBand, 200 Gb/s`; and why not RDMA, if that is a question.
std::string in_words(const route& taken, const explanation& whole);

std::string to_text(const explanation& whole);

/// On one line.
std::string to_json(const explanation& whole);

}  // namespace parley::detail
