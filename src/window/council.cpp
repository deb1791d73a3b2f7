#include "window/council.hpp"

#include "group/gathering.hpp"
#include "window/service.hpp"

namespace parley::detail {

std::vector<std::string> council::gather(const std::string& mine) {
  std::vector<std::string> texts;
  future<void> gathered;
  {
    const lane::guard held(*members_.home);
    if (members_.home->is_closed()) throw error(errc::closed);
    gathered = {start_gathering(members_, collective_kind::window, tag_, mine, texts),
                hold::borrowing};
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
