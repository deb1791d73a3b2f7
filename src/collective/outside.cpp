#include "collective/outside.hpp"

#include <fmt/format.h>

#include "collective/start.hpp"
#include "parley/component/collective.hpp"

namespace parley::detail {
namespace {

collective_shape shape_in(const collective_group& members, const collective_call& call) noexcept {
  const call_signature called = call_signature::of(call);
  return {.kind = call.kind,
          .ranks = members.size,
          .hosts = static_cast<int>(members.members->leaders().size()),
          .root = call.root,
          .bytes = called.size,
          .has_lists = called.has(call_signature::has_list),
          .commutes = call.combine.commutes};
}

// In the other kinds, at most this rank's own part is in place, and may be read-only there.
bool overwrites_its_input(const collective_call& call, int ranks) noexcept {
  if (call.kind != collective_kind::alltoall && call.combine.fold == nullptr) return false;
  if (call.kind == collective_kind::alltoall)
    return is_in_place(input_parts::of(call.input, ranks), output_parts::of(call.output, ranks),
                       ranks);
  const auto overlaps = [&](bytes_view part) { return overlap(part, call.output.whole); };
  return overlaps(call.input.whole) || std::ranges::any_of(call.input.list, overlaps);
}

routine run_outside(team all) {
  if (overwrites_its_input(all.run->call(), all.size)) copy_input(all);
  co_await all.run->members().tuning.outside->run(collective_steps(*all.run));
  co_await all.settle();
}

int checked_member(const collective& run, int rank) {
  if (rank < 0 || rank >= run.members().size) throw no_such_rank(rank, run.members().size);
  return rank;
}

template <class Byte>
std::span<Byte> whole_of(const collective_buffer<Byte>& buffer) {
  if (buffer.is_list) throw error(errc::invalid_argument, "ask for the parts of a list by rank");
  return buffer.whole;
}

template <class Byte>
std::span<Byte> part_for(const collective& run, const collective_buffer<Byte>& buffer, int rank) {
  const int ranks = run.members().size;
  if (buffer.is_list && std::ssize(buffer.list) != ranks)
    throw error(errc::invalid_argument, "only the root has that buffer");
  return parts<Byte>::of(buffer, ranks)[checked_member(run, rank)];
}

}  // namespace

bool is_taken_outside(const collective_group& members, const collective_call& call) noexcept {
  return !call_signature::of(call).moves_nothing() &&
         members.tuning.outside->takes(shape_in(members, call));
}

operation* start_outside(collective_group& members, collective_call&& call) {
  const call_signature called = call_signature::of(call);
  if (called.is_pairwise_list()) count_list(members, call);
  return start_in_turn(members, std::move(call), called, [](team all) {
    // What the engine concludes from the messages of its own algorithms need not hold here.
    all.run->has_pairwise_sizes = false;
    all.run->hears_nobody = all.run->is_outside = true;
    return run_by_messages(all, run_outside);
  });
}

routine collective_algorithm::run(collective_steps steps) const {
  return run_builtin(steps.whole_run()->everyone());
}

bool awaited_steps::await_ready() const noexcept { return settling{run_}.await_ready(); }

void awaited_steps::await_suspend(std::coroutine_handle<> waiting) const noexcept {
  settling{run_}.await_suspend(waiting);
}

void awaited_steps::await_resume() const noexcept { settling{run_}.await_resume(); }

collective_shape collective_steps::shape() const noexcept {
  return shape_in(run_->members(), run_->call());
}

int collective_steps::rank() const noexcept { return run_->members().rank; }

int collective_steps::host_of(int rank) const {
  return run_->members().members->host_of(checked_member(*run_, rank));
}

std::size_t collective_steps::element_size() const noexcept { return run_->call().element_size; }
bytes_view collective_steps::input() const { return whole_of(run_->call().input); }
writable_bytes collective_steps::output() const { return whole_of(run_->call().output); }

bytes_view collective_steps::input(int rank) const {
  return part_for(*run_, run_->call().input, rank);
}

writable_bytes collective_steps::output(int rank) const {
  return part_for(*run_, run_->call().output, rank);
}

writable_bytes collective_steps::scratch(std::size_t bytes) const {
  return run_->everyone().scratch(bytes);
}

void collective_steps::send(int to, bytes_view data) const {
  run_->everyone().send(checked_member(*run_, to), data);
}

void collective_steps::receive(int from, writable_bytes room) const {
  run_->everyone().receive(checked_member(*run_, from), room);
}

awaited_steps collective_steps::fold(bytes_view left, bytes_view right, writable_bytes out) const {
  if (run_->everyone().has_failed()) return settle();  // its buffers may not fit together
  if (run_->call().combine.fold == nullptr)
    throw error(errc::invalid_argument, "this collective has no operation to fold with");
  if (left.size() != out.size() || right.size() != out.size() || out.size() % element_size() != 0) {
    throw error(errc::size_mismatch,
                fmt::format("fold got {}, {} and {} bytes, of elements that have {}", left.size(),
                            right.size(), out.size(), element_size()));
  }
  static_cast<void>(run_->everyone().fold(left, right, out));
  return settle();
}

void collective_steps::copy(writable_bytes to, bytes_view from) const {
  if (to.size() < from.size() && !run_->everyone().has_failed()) {
    throw error(errc::size_mismatch,
                fmt::format("copy got {} bytes, and room for {}", from.size(), to.size()));
  }
  run_->everyone().copy(to, from);
}

}  // namespace parley::detail
