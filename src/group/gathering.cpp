#include "group/gathering.hpp"

#include <algorithm>

#include "collective/choice.hpp"
#include "collective/start.hpp"

namespace parley::detail {
namespace {

/// The size of a text, and the text itself if it is short. Most are, and then need only one round.
struct text_card {
  std::uint32_t size;
  std::array<char, 92> text;
};

routine gather_texts(team all, const std::string& mine, std::vector<std::string>& texts) {
  const auto own = static_cast<std::size_t>(all.rank);
  std::vector<text_card> cards(static_cast<std::size_t>(all.size));
  cards[own].size = static_cast<std::uint32_t>(mine.size());
  mine.copy(cards[own].text.data(), cards[own].text.size());
  co_await allgather(all, output_parts(bytes_of(cards), all.size));
  if (all.has_failed()) co_return;

  bool are_whole = true;
  for (const text_card& each : cards) {
    texts.emplace_back(each.text.data(), std::min<std::size_t>(each.size, each.text.size()));
    are_whole = are_whole && each.size <= each.text.size();
  }
  if (are_whole) co_return;
  texts[own] = mine;
  std::vector<writable_bytes> rooms;
  for (std::string& each : texts) {
    each.resize(cards[rooms.size()].size);
    rooms.push_back(bytes_of(each));
  }
  co_await allgather(all, output_parts(rooms));
}

}  // namespace

operation* start_gathering(group_state& members, collective_kind purpose, std::optional<int>& turn,
                           const std::string& mine, std::vector<std::string>& texts) {
  const auto body = [&](team all) { return gather_texts(all, mine, texts); };
  if (turn) return start_aside(members, {.kind = purpose}, *turn, body);
  turn = window_label(members.calls.count());
  if (purpose == collective_kind::window) members.has_had_windows = true;
  call_signature called = call_signature::of_kind(purpose);
  if (purpose == collective_kind::split) called.variant = call_signature::with_own_lane;
  return start_in_turn(members, {.kind = purpose}, called, body);
}

}  // namespace parley::detail
