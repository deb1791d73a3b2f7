#include "runtime/joint_bootstrap.hpp"

#include <algorithm>

#include "base/archive.hpp"
#include "platform/mac.hpp"

namespace parley::detail {
namespace {

/// What the rank with the line tells its group.
struct relayed {
  std::string text;
  bool is_failure = false;
};

}  // namespace

template <>
inline constexpr auto fields_of<relayed> = std::tuple{&relayed::text, &relayed::is_failure};

joint_bootstrap::joint_bootstrap(const group& own, experimental::line* to_other)
    : own_(collective_group::of(own), collective_kind::split, lane::user_code::held_back),
      line_(to_other) {
  const group_state& members = own_.members();
  const std::uint64_t process = process_of(members.ranks(), members.ranks().rank);
  // The lot decides which group goes first, since one process may be in both.
  auto sides = gather_sides(pack(std::vector{random_word(), process}));
  goes_first_ = sides[0].front() < sides[1].front();
  rank_ = own.rank() + (goes_first_ ? 0 : static_cast<int>(sides[1].size()));
  for (const std::string& each : in_order(std::move(sides)))
    processes_.push_back(unpack<std::vector<std::uint64_t>>(each).at(1));
}

std::array<std::vector<std::string>, 2> joint_bootstrap::gather_sides(std::string mine) {
  std::vector<std::string> ours = own_.gather(std::move(mine));
  std::string heard;
  try {
    if (line_ != nullptr) heard = pack(relayed{line_->exchange(pack(ours))});
  } catch (const std::exception& failed) {
    heard = pack(relayed{failed.what(), true});
  }
  std::vector<std::string> told = own_.gather(std::move(heard));
  std::erase(told, std::string{});
  if (told.size() != 1) throw error(errc::invalid_argument, "exactly one rank must give a line");
  const auto [text, is_failure] = unpack<relayed>(told.front());
  if (is_failure) throw failure({.code = "port.failed", .reason = text});
  return {std::move(ours), unpack<std::vector<std::string>>(text)};
}

std::vector<std::string> joint_bootstrap::in_order(
    std::array<std::vector<std::string>, 2> sides) const {
  if (!goes_first_) sides[0].swap(sides[1]);
  sides[0].insert(sides[0].end(), sides[1].begin(), sides[1].end());
  return std::move(sides[0]);
}

// A process that has gone has hung up, so this needs no deadline.
rank_table joint_bootstrap::gather(const std::vector<std::string>& mine, time_point /*deadline*/) {
  rank_table all;
  for (const std::string& each : in_order(gather_sides(pack_table(table_of(mine)))))
    append(all, unpack_table(each, 1));
  return all;
}

}  // namespace parley::detail
