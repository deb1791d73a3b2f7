// An origin's side of the accesses that have a GPU's memory at either end.
#include "window/device_accesses.hpp"

#include "reactor/refusals.hpp"
#include "window/perform.hpp"
#include "window/service.hpp"
#include "window/state.hpp"

namespace parley::detail {

step_callback device_accesses::open(int rank, operation& pending, bool has_result) {
  const std::uint64_t number = ++last_number_;
  targets_[rank].in_order.emplace(number, nullptr);
  return
      [=, self = shared_from_this(), complete = completing(pending)](const step_outcome& outcome) {
        target& to = self->targets_[rank];
        if (outcome.has_failed() && !has_result) to.failed_write = outcome.code;
        to.in_order.erase(number);
        complete(outcome);
        self->settle(rank);
      };
}

operation* device_accesses::flush(int rank) {
  const auto found = targets_.find(rank);
  if (found == targets_.end()) return nullptr;
  auto* const flushing = new operation(&home_);
  found->second.in_order.emplace(++last_number_, flushing);
  settle(rank);
  return flushing;
}

// Completing an operation may start another, so each leaves the list first.
void device_accesses::settle(int rank) {
  for (auto found = targets_.find(rank); found != targets_.end(); found = targets_.find(rank)) {
    auto& [in_order, failed_write] = found->second;
    if (in_order.empty() && failed_write == errc{}) return void(targets_.erase(found));
    if (in_order.empty() || in_order.begin()->second == nullptr) return;
    home_.complete(*in_order.extract(in_order.begin()).mapped(), std::exchange(failed_write, {}));
  }
}

std::vector<int> device_accesses::targets() const {
  std::vector<int> ranks;
  ranks.reserve(targets_.size());
  for (const auto& [rank, each] : targets_) ranks.push_back(rank);
  return ranks;
}

bool device_accesses::is_busy_with(int rank) const {
  const auto found = targets_.find(rank);
  return found != targets_.end() && !found->second.in_order.empty();
}

operation* window_state::begin_with_device(int rank, const access& wanted) {
  device_requests& requests = all_windows.requests_with_devices();
  device_service& devices = requests.devices;
  const part& target = part_of(rank);
  // The atomics on a host's part must all take the same way, in their order.
  const bool is_hosts_atomic = is_atomic(wanted.kind) && target.memory == memory_kind::host;
  device_requests::origin_buffers own;
  device_requests::origin_buffers staged;
  try {
    own.operands = devices.queue.locate({wanted.source, operand_bytes(wanted.kind, wanted.bytes),
                                         wanted.source_shape, wanted.source_memory});
    own.results = devices.queue.locate({wanted.result, wanted.has_result() ? wanted.bytes : 0,
                                        wanted.result_shape, wanted.result_memory});
    if (is_hosts_atomic) {
      staged = {host_scratch(own.operands.view.size), host_scratch(own.results.view.size)};
      devices.copier.read_now(staged.operands.view.run(), own.operands);
    }
  } catch (...) {
    return refuse(step_outcome::caught().as_error());
  }

  if (!device_accesses_) device_accesses_ = std::make_shared<device_accesses>(*members.home);
  has_device_accesses_.store(true, std::memory_order_relaxed);
  auto* const pending = new operation(members.home.get());
  const step_callback done = device_accesses_->open(rank, *pending, wanted.has_result());
  if (is_hosts_atomic) {
    const access on_host{wanted.kind,
                         wanted.how,
                         wanted.offset,
                         wanted.bytes,
                         staged.operands.view.origin,
                         staged.results.view.origin,
                         wanted.target_shape};
    const bool is_mapped = target.mapped != nullptr && !has_device_atomics;
    if (is_mapped) perform(target.mapped + wanted.offset, on_host, guard_of(rank));
    follow_step(is_mapped ? nullptr : begin_on_host(rank, on_host),
                [&devices, own, staged, done](const step_outcome& outcome) {
                  outcome.has_failed() ? done(outcome)
                                       : devices.copier.copy(own.results, staged.results, done);
                });
  } else if (target.mapped != nullptr) {
    const located_buffer there({target.mapped + wanted.offset, wanted.bytes, wanted.target_shape});
    wanted.has_result() ? devices.copier.copy(own.results, there, done)
                        : devices.copier.copy(there, own.operands, done);
  } else {
    requests.submit(members.job_rank(rank), target.id, wanted, own, done);
  }
  return pending;
}

}  // namespace parley::detail
