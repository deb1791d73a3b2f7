#include "group/retractions.hpp"

#include <algorithm>

#include "group/group_state.hpp"
#include "parley/binding.hpp"
#include "reactor/named_operation.hpp"

namespace parley::detail {
namespace {

struct retraction_notice {
  enum class kind : std::uint64_t { question, dropped, matched };

  kind what;
  std::uint64_t name = 0;
  std::uint32_t context = 0;
  int tag = 0;
};

}  // namespace

retraction_service::retraction_service(lane_context& context) : context_(context) {
  context.engine->on_active(active_channel::retraction, [this](int source, bytes_view payload) {
    on_message(source, payload);
  });
  context.home->retract = [this](const operation& send) { return ask(send); };
}

std::pair<operation*, bool> retraction_service::ask(const operation& send) {
  const std::vector<open_transfer> all = context_.engine->open_transfers();
  const auto found = std::ranges::find(all, &send, &open_transfer::owner);
  if (found == all.end() || !found->unmatched || context_.lost.contains(found->peer)) return {};
  operation* const answered =
      asked_[found->peer].emplace_back(new named_operation(*context_.home, {"cancel"}));
  context_.engine->send_active(
      found->peer, active_channel::retraction,
      encode(retraction_notice{retraction_notice::kind::question, found->name,
                               found->unmatched->context, found->unmatched->tag}));
  return {answered, found->peer == context_.ranks.rank};
}

void retraction_service::on_message(int source, bytes_view payload) {
  using kind = retraction_notice::kind;
  const auto said = decode<retraction_notice>(payload);
  if (!said) return;
  if (said->what != kind::question) {
    std::deque<operation*>& open = asked_[source];
    if (open.empty()) return;
    operation& answered = *open.front();
    open.pop_front();
    return context_.home->complete(answered,
                                   said->what == kind::dropped ? errc::cancelled : errc{});
  }
  const bool is_dropped =
      context_.engine->matching().retract({said->context, source, said->tag}, said->name);
  for (group_state* each : context_.groups()) {
    if (is_dropped && each->owns(said->context)) ++each->received;
  }
  context_.engine->send_active(
      source, active_channel::retraction,
      encode(retraction_notice{is_dropped ? kind::dropped : kind::matched}));
}

// The send itself says what has become of it.
void retraction_service::on_peer_lost(int rank) {
  for (operation* each : std::exchange(asked_[rank], {})) context_.home->complete(*each);
}

void retraction_service::stop() {
  context_.home->retract = nullptr;
  for (const auto& [rank, open] : asked_) on_peer_lost(rank);
}

}  // namespace parley::detail

parley::experimental::pending parley::experimental::pending::retract() const {
  if (done()) return {};
  detail::lane& home = *base_.state()->home;
  const auto [asked, is_own] = [&]() -> std::pair<operation*, bool> {
    const detail::lane::guard held(home);
    if (!home.retract || done()) return {};
    return home.retract(*base_.state());
  }();
  pending answered(asked);
  if (!is_own) return answered;
  answered.wait();
  if (answered.failure() == errc::cancelled) wait();
  return answered;
}
