#include "device/folds.hpp"

namespace parley::detail {

device_folds::device_folds(lane_context& context, device_queue& queue, device_mappings& mappings)
    : context_(context),
      queue_(queue),
      mappings_(mappings),
      notices_(context, active_channel::device_fold) {
  notices_.listen([this](int peer, const fold_notice& said) {
    said.buffers.empty() ? on_answer(said) : on_request(peer, said);
  });
}

void device_folds::fold(const operands& given, step_callback done) {
  device_context& device = given.out.context();
  const auto work = [&] {
    device.fold(given.how, given.left.view.origin, given.right.view.origin, given.out.view.origin,
                given.out.view.size);
  };
  queue_.submit(
      device, device_context::direction::within, work,
      [done = std::move(done), kept = given](const step_outcome& outcome) { done(outcome); });
}

void device_folds::delegate(int peer, const operands& given, step_callback done) {
  if (context_.is_stopped() || context_.lost.contains(peer)) return fold(given, std::move(done));
  fold_notice wish{.id = ++last_id_, .operation = given.how.operation, .type = given.how.type};
  std::vector<std::shared_ptr<void>> exports;
  for (const located_buffer* each : {&given.left, &given.right, &given.out}) {
    auto exported = mappings_.export_to(peer, *each, exports);
    if (!exported) return fold(given, std::move(done));
    wish.buffers.push_back(*std::move(exported));
  }
  delegated_.emplace(wish.id, delegation{peer, given, std::move(done), std::move(exports)});
  notices_.tell(peer, wish);
}

void device_folds::on_request(int peer, const fold_notice& wish) {
  device_context* const device = mappings_.context_for(peer);
  std::vector<located_buffer> mapped;
  for (const exported_buffer& each : wish.buffers) {
    if (device == nullptr || each.device != device->identity()) break;
    if (auto found = mappings_.map(peer, *device, each)) mapped.push_back(*std::move(found));
  }
  if (mapped.size() != 3) return notices_.tell(peer, {.id = wish.id, .is_refused = true});
  fold({{wish.operation, wish.type}, mapped[0], mapped[1], mapped[2]},
       [this, peer, id = wish.id](const step_outcome& outcome) {
         notices_.tell(peer, {.id = id, .failure = outcome.code, .cause = outcome.cause});
       });
}

void device_folds::on_answer(const fold_notice& said) {
  const auto asked = delegated_.extract(said.id);
  if (!asked) return;
  const delegation& ended = asked.mapped();
  said.is_refused ? fold(ended.given, ended.done) : ended.done({said.failure, said.cause});
}

void device_folds::abandon(int peer, errc cause) {
  for (const auto& [id, each] : std::map(delegated_)) {
    if (peer == any_rank || each.peer == peer) on_answer({.id = id, .failure = cause});
  }
}

}  // namespace parley::detail
