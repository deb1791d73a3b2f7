#include "device/service.hpp"

#include "memory/parameters.hpp"
#include "reactor/peer_failure.hpp"

namespace parley::detail {

device_service::device_service(lane_context& context, local_selection& selectors)
    : queue(*context.home, selectors),
      scratch(*context.home, queue),
      copier(queue, scratch, context.config[memory_parameters::staging].bytes),
      mappings(context, queue),
      sender(context, copier, mappings),
      receiver(context, copier, mappings, sender),
      folds(context, queue, mappings),
      home_(*context.home),
      messages_(context, queue, copier, sender, receiver) {
  record_channel<transfer_notice>(context, active_channel::device_transfer)
      .listen([this](int peer, const transfer_notice& said) {
        said.what < transfer_notice::kind::pushed ? sender.on_notice(peer, said)
                                                  : receiver.on_notice(peer, said);
      });
  queue.on_busy = [this] {
    wants_poll = true;
    if (home_.waiting().has_sleeper()) home_.waiting().wake_sleepers();  // its nap is too long now
  };
  wants_poll = false;
  home_.add(*this);
  home_.instances().start(member_, {});
}

int device_service::poll() {
  const int work = queue.poll() + messages_.poll();
  wants_poll = queue.is_waiting() || messages_.next_due() != clock::time_point::max();
  return work;
}

duration device_service::arm() {
  if (messages_.next_due() == clock::time_point::max()) return queue.longest_nap();
  return std::clamp<duration>(messages_.next_due() - clock::now(), {}, queue.longest_nap());
}

bool device_service::is_idle() const noexcept {
  return !queue.has_own_work() && receiver.is_idle() && folds.is_idle();
}

counters::device_traffic device_service::count() const {
  counters::device_traffic counted{.mappings_opened = mappings.opened(),
                                   .mappings = mappings.held()};
  for (std::size_t index = 0; index < receiver.counts().size(); ++index) {
    const auto way = static_cast<device_way>(index);
    counters::traffic& sum = way == device_way::mapped   ? counted.mapped
                             : way == device_way::direct ? counted.direct
                                                         : counted.staged;
    sum.messages += receiver.counts()[index].messages;
    sum.bytes += receiver.counts()[index].bytes;
  }
  return counted;
}

void device_service::describe_waits(wait_report& report) const {
  if (queue.is_waiting()) report.waits.push_back({"work on a GPU"});
}

void device_service::abandon(int peer, errc cause) {
  sender.abandon(peer, cause);
  receiver.abandon(peer, cause);
  folds.abandon(peer, cause);
}

void device_service::on_peer_lost(int rank) {
  abandon(rank, loss_of(rank));
  mappings.lose(rank);
}

void device_service::stop_transfers() {
  queue.stop();
  copier.stop();
  abandon(any_rank, errc::closed);
  mappings.stop();
  scratch.stop();
  home_.remove(*this);
}

void device_service::release() {
  copier.release();
  queue.release();
}

}  // namespace parley::detail
