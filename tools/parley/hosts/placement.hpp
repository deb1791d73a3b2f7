#pragma once

#include <limits>
#include <string>
#include <vector>

namespace parley::tool {

/// A *slot* is room for one rank.
struct host_slots {
  std::string name;
  int slots = 1;
  int most = std::numeric_limits<int>::max();  ///< Of the ranks, however many the job has.
};

struct dealing_rule {
  int per_host = 0;        ///< If not zero, it takes the place of each host's slots.
  bool is_cyclic = false;  ///< Neighbouring ranks go to different hosts.
  bool may_oversubscribe = true;
};

/// Hands out the slots of some hosts to ranks.
class slot_pool {
 public:
  slot_pool(std::vector<host_slots> hosts, const dealing_rule& rule);

  [[nodiscard]] int slots() const;

  /// The name of each rank's host. Ranks fill the slots in order, and any further ones are shared
  /// out in proportion. Throws if the rule or a host's limit forbids that.
  [[nodiscard]] std::vector<std::string> deal(int ranks) const;

 private:
  std::vector<host_slots> hosts_;
  dealing_rule rule_;
};

}  // namespace parley::tool
