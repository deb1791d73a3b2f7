#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

namespace parley::tool {

/// The groups whose ranks are agreeing on who has survived. The launcher alone decides, so all get
/// the same answer whoever dies meanwhile.
class agreements {
 public:
  enum class presence { present, leaving, lost };

  using roll_call = std::function<presence(int rank)>;
  using notifier = std::function<void(int rank, const std::string& fields)>;

  /// Joins the oldest of the group's agreements that `rank` is not in. `group` is as on the wire.
  /// An empty `value` only begins it.
  void propose(const std::string& group, std::vector<int> members, int rank, std::string value);

  /// Sends the notices that have become due.
  void advance(const roll_call& presence_of, const notifier& notify);

 private:
  struct agreement {
    std::string group;
    std::vector<int> members;
    std::map<int, std::string> proposals = {};
    bool has_warned = false;
  };

  /// Returns whether it has ended.
  static bool advance(agreement& one, const roll_call& presence_of, const notifier& notify);

  std::list<agreement> open_;
};

}  // namespace parley::tool
