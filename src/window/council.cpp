#include "window/council.hpp"

#include <algorithm>

#include "collective/choice.hpp"
#include "collective/start.hpp"
#include "window/service.hpp"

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

std::vector<std::string> council::gather(const std::string& mine) {
  std::vector<std::string> texts;
  const auto body = [&](team all) { return gather_texts(all, mine, texts); };
  future<void> gathered;
  {
    const lane::guard held(*members_.home);
    if (members_.home->is_closed()) throw error(errc::closed);
    if (tag_) {
      gathered = {start_aside(members_, {.kind = collective_kind::window}, *tag_, body),
                  hold::borrowing};
    } else {
      tag_ = members_.collectives_started;
      gathered = {start_in_turn(members_, {.kind = collective_kind::window}, body),
                  hold::borrowing};
    }
  }
  gathered.get();
  return texts;
}

election council::vote_on(std::string_view framework) {
  election votes{.framework = std::string{framework}};
  const ballot mine = members_.family->windows->selectors().ballot_on(framework);
  for (const std::string& bytes : gather(pack_ballot(mine))) {
    votes.host_of.push_back(members_.members->host_of(static_cast<int>(votes.host_of.size())));
    votes.add(unpack_ballot(bytes));
  }
  return votes;
}

std::shared_ptr<const decision> council::decide_on(election votes) const {
  auto made = std::make_shared<const decision>(decide(std::move(votes)));
  members_.family->windows->announce(*made, members_.members->job_ranks());
  return made;
}

council::result council::activate(
    std::shared_ptr<const decision> made,
    const std::function<std::vector<attempt>(const decision&)>& try_winners) {
  for (;;) {
    if (made->error) throw refusal(*made->error, true);
    auto round =
        std::make_shared<const activation_round>(tally(gather(pack_attempts(try_winners(*made)))));
    if (round->succeeded()) return {std::move(made), std::move(round)};
    made = decide_on(round->without_failures(made->votes));
  }
}

}  // namespace parley::detail
