#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collective/collective_group.hpp"
#include "parley/detail/collective_call.hpp"

namespace parley::detail {

/// Blocking allgathers of texts, among ranks that make a window or a lane.
///
/// The first takes a turn among the group's collectives, whose tag then marks those that follow. So
/// other collectives may come between them.
class group_allgather {
 public:
  group_allgather(collective_group& members, collective_kind purpose,
                  lane::user_code meanwhile) noexcept
      : members_(members), purpose_(purpose), meanwhile_(meanwhile) {}

  [[nodiscard]] collective_group& members() const noexcept { return members_; }

  /// Known once the first has begun.
  [[nodiscard]] int tag() const { return tag_.value(); }

  /// What each rank gave. Without the lane. Throws `parley::error`.
  std::vector<std::string> gather(std::string mine);

  /// The two halves of that. The first needs the lane held and open.
  void begin(std::string mine);
  std::vector<std::string> end();

 private:
  collective_group& members_;
  collective_kind purpose_;
  lane::user_code meanwhile_;
  std::optional<int> tag_;
  std::string mine_;
  std::vector<std::string> texts_;
  future_base running_;  // which borrows these two
};

}  // namespace parley::detail
