#include "device/scratch.hpp"

#include <algorithm>
#include <bit>

#include "parley/allocator.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t smallest_scratch_block = std::size_t{64} << 10U;
constexpr duration scratch_patience = std::chrono::seconds{1};

/// At most a quarter more.
std::size_t block_size_for(std::size_t bytes) noexcept {
  const std::size_t unit = std::max(std::bit_floor(bytes) / 4, smallest_scratch_block);
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace

// The allocator keeps its pages, and a peer reads them without the kernel.
located_buffer host_scratch(std::size_t bytes) {
  if (bytes == 0) return {};
  constexpr std::size_t alignment = alignof(std::max_align_t);
  auto* const start = static_cast<std::byte*>(allocate_sharable(bytes, alignment));
  located_buffer made({start, bytes, nullptr});
  made.owner = {start, [bytes](std::byte* block) { free_sharable(block, bytes, alignment); }};
  return made;
}

located_buffer device_scratch::take(device_context& context, std::size_t bytes) {
  if (bytes == 0) return {};
  const std::size_t size = block_size_for(bytes);
  auto found = std::ranges::find_if(blocks_, [&](const block& each) {
    return each.whole.view.size == size && &each.whole.context() == &context && each.is_free();
  });
  if (found == blocks_.end()) {
    const std::shared_ptr<std::byte> memory = context.allocate(size);
    located_buffer whole = queue_.locate({memory.get(), size, nullptr, memory_kind::device});
    whole.owner = memory;
    found = blocks_.insert(found, {std::move(whole)});
  }
  found->was_used = true;
  timer_.set(scratch_patience);
  return found->whole.first(bytes);
}

void device_scratch::review() {
  // One that cannot be released now is better kept than allocated again.
  std::erase_if(blocks_, [](const block& each) {
    return each.is_free() && !each.was_used && !each.whole.context().backlog().is_held_back;
  });
  for (block& each : blocks_) each.was_used = !each.is_free();
  if (!blocks_.empty()) timer_.set(scratch_patience);
}

void device_scratch::stop() noexcept {
  timer_.stop();
  blocks_.clear();
}

}  // namespace parley::detail
