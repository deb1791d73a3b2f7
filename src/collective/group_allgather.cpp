#include "collective/group_allgather.hpp"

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

void group_allgather::begin(std::string mine) {
  mine_ = std::move(mine);
  const auto body = [this](team all) { return gather_texts(all, mine_, texts_); };
  if (tag_) {
    running_ = {start_aside(members_, {.kind = purpose_}, *tag_, body), hold::borrowing};
    return;
  }
  tag_ = window_label(members_.calls.count());
  if (purpose_ == collective_kind::window) members_.has_had_windows = true;
  call_signature called = call_signature::of_kind(purpose_);
  if (purpose_ == collective_kind::split) called.variant = call_signature::with_own_lane;
  running_ = {start_in_turn(members_, {.kind = purpose_}, called, body), hold::borrowing};
}

std::vector<std::string> group_allgather::end() {
  if (operation* const pending = running_.pending()) members_.home->wait(*pending, meanwhile_);
  running_.consume();
  return std::exchange(texts_, {});
}

std::vector<std::string> group_allgather::gather(std::string mine) {
  {
    const lane::guard held(*members_.home);
    if (members_.home->is_closed()) throw error(errc::closed);
    begin(std::move(mine));
  }
  return end();
}

}  // namespace parley::detail
