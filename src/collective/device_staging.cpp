#include "collective/device_staging.hpp"

#include <algorithm>

#include "collective/device_steps.hpp"
#include "collective/start.hpp"
#include "device/service.hpp"

namespace parley::detail {
namespace {

// Above this size an allreduce divides the folds among the ranks, unless it is told otherwise.
constexpr std::size_t longest_folded_by_all = std::size_t{16} << 10U;

template <class Byte>
void ignore_buffer(collective_buffer<Byte>& buffer) {
  buffer = {.is_list = buffer.is_list};
}

}  // namespace

void device_staging::call_range::replace(writable_bytes copy) const noexcept {
  input != nullptr ? void(*input = copy) : void(*output = copy);
  *shape = nullptr;
}

template <class Byte>
void device_staging::add_ranges(collective_buffer<Byte>& buffer, std::vector<const layout*>& shapes,
                                bool is_read, bool is_written) {
  const auto add = [&](std::span<Byte>& range, const layout*& shape) {
    call_range made{nullptr, nullptr, &shape, is_read, is_written};
    if constexpr (std::is_const_v<Byte>) {
      made.input = &range;
    } else {
      made.output = &range;
    }
    made.given.view = {const_cast<std::byte*>(range.data()), range.size(), shape, buffer.memory};
    ranges_.push_back(made);
  };
  if (!buffer.is_list) return add(buffer.whole, buffer.shape);
  shapes.resize(buffer.list.size());
  if (buffer.shapes != nullptr) std::copy_n(buffer.shapes, shapes.size(), shapes.begin());
  buffer.shapes = shapes.data();
  for (std::size_t index = 0; index < shapes.size(); ++index)
    add(buffer.list[index], shapes[index]);
}

void device_staging::list_ranges(team all) {
  using enum collective_kind;
  collective_call& call = all.run->call();
  const bool is_root = all.rank == call.root;
  if (!is_root && (call.kind == reduce || call.kind == gather)) ignore_buffer(call.output);
  if (!is_root && call.kind == scatter) ignore_buffer(call.input);
  // The program's buffer may be read-only in these cases.
  const bool keeps_output =
      (is_root && call.kind == broadcast) || (all.rank == 0 && call.kind == exclusive_scan) ||
      (is_root && call.kind == scatter && !all.has_failed() &&
       is_same(view_of(call.output), input_parts::of(call.input, all.size).view(all.rank)));
  add_ranges(call.input, input_shapes_, true, false);
  add_ranges(call.output, output_shapes_, is_root && call.kind == broadcast, !keeps_output);
}

void device_staging::locate_ranges(team all, device_steps& steps) try {
  for (call_range& each : ranges_) {
    if (all.has_failed()) return;
    each.given = steps.devices.queue.locate(each.given.view);
    if (each.given.is_on_device() && steps.context == nullptr)
      steps.context = &each.given.context();
  }
} catch (...) {
  steps.fail(step_outcome::caught());
}

bool device_staging::suits_the_device(const collective_call& call,
                                      const device_context* context) const {
  if (context == nullptr) return false;
  if (call.combine.fold == nullptr) return true;
  return device_arithmetic(call) && std::ranges::all_of(ranges_, [&](const call_range& each) {
           const buffer_view& view = each.given.view;
           const bool is_aligned =
               std::bit_cast<std::uintptr_t>(view.origin) % call.element_size == 0;
           return view.size == 0 || (view.is_on_device() && &each.given.context() == context &&
                                     (is_aligned || !view.is_one_run()));
         });
}

void device_staging::stage(team all, device_steps& steps, call_range& each, device_context* where) {
  const writable_bytes room = steps.scratch(where, each.given.view.size);
  each.replace(room);
  if (all.has_failed() || room.empty()) return;
  const located_buffer copy = steps.devices.queue.classify(buffer_view(room));
  if (each.is_read) steps.start_copy(copy, each.given);
  if (each.is_written) results_.emplace_back(each.given, copy);
}

// A round would have the CPU do that.
void device_staging::copy_own_part(team all, device_steps& steps) {
  const collective_call& call = all.run->call();
  if (call.kind != collective_kind::alltoall && all.rank != call.root) return;
  const auto own = static_cast<std::size_t>(all.rank);
  call_range& from = ranges_[call.input.is_list ? own : 0];
  call_range& to = ranges_[call.output.is_list ? ranges_.size() - call.output.list.size() + own
                                               : ranges_.size() - 1];
  if (to.is_written && !is_same(to.given.view, from.given.view))
    steps.start_copy(to.given, from.given);
  for (call_range* each : {&from, &to}) {
    each->replace({});
    each->given = {};
  }
}

settling device_staging::begin(team all, use wanted, std::size_t longest_posted) {
  collective_call& call = all.run->call();
  device_steps& steps = all.run->use_devices();
  list_ranges(all);
  locate_ranges(all, steps);

  const bool has_lists =
      call.kind != collective_kind::alltoall || (call.input.is_list && call.output.is_list);
  const bool stays = !all.has_failed() && suits_the_device(call, steps.context) &&
                     (wanted == use::messages || (longest_posted != SIZE_MAX && has_lists));
  const bool is_in_area = stays && wanted == use::shared_area;
  const bool is_overwritten = is_in_area && call.kind == collective_kind::alltoall &&
                              is_in_place(input_parts::of(call.input, all.size),
                                          output_parts::of(call.output, all.size), all.size);
  if (is_in_area) copy_own_part(all, steps);
  for (call_range& each : ranges_) {
    const buffer_view& view = each.given.view;
    if (stays && (!is_in_area || view.size > longest_posted)) {
      if (!view.is_one_run() || (is_overwritten && each.is_read)) {
        stage(all, steps, each, view.is_on_device() ? &each.given.context() : nullptr);
      }
    } else if (view.is_on_device() || !view.is_one_run() || is_overwritten) {
      stage(all, steps, each, nullptr);
    }
  }
  // No layout is left, and the marks of the program's buffers have served.
  call.input.shapes = call.output.shapes = nullptr;
  call.input.memory = call.output.memory = memory_kind::host;
  steps.may_delegate = call.kind == collective_kind::allreduce &&
                       call.input.whole.size() > longest_folded_by_all &&
                       all.run->members().tuning.allreduce == algorithm::automatic;
  all.run->has_device_steps = stays;
  return all.settle();
}

settling device_staging::end(team all) {
  for (const auto& [to, from] : results_) {
    if (!all.has_failed()) all.run->use_devices().start_copy(to, from);
  }
  return all.settle();
}

}  // namespace parley::detail
