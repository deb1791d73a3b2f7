#include "transport/verbs/module/buffer_pool.hpp"

#include "base/shared_file.hpp"

namespace parley::detail::verbs {
namespace {

constexpr std::size_t buffers_in_a_further_slab = 128;

}  // namespace

buffer_pool::buffer_pool(const open_port& port, pinner& pins, std::size_t size, std::size_t count)
    : pins_(pins), access_(IBV_ACCESS_LOCAL_WRITE | port.relaxed()), size_(size) {
  if (auto too_low = check_locked_memory(count * size)) throw failure(*too_low);
  if (!grow(count)) port.check(errno, "pin buffers");
}

bool buffer_pool::grow(std::size_t count) {
  if (buffers_.size() + count >= UINT16_MAX) return false;
  const std::size_t bytes = in_whole_pages(count * size_);
  slab added;
  added.memory.reset(static_cast<std::byte*>(std::aligned_alloc(size_of_page(), bytes)));
  if (added.memory) added.region = pins_.pin({added.memory.get(), bytes}, access_);
  if (!added.region) return false;
  for (std::size_t index = 0; index < count; ++index) {
    free_.push_back(static_cast<std::uint16_t>(buffers_.size()));
    buffers_.push_back({.addr = std::bit_cast<std::uintptr_t>(added.memory.get() + index * size_),
                        .length = static_cast<std::uint32_t>(size_),
                        .lkey = added.region->lkey});
  }
  slabs_.push_back(std::move(added));
  return true;
}

std::optional<std::uint16_t> buffer_pool::take() {
  if (free_.empty() && !grow(buffers_in_a_further_slab)) return std::nullopt;
  const std::uint16_t last = free_.back();
  free_.pop_back();
  return last;
}

std::vector<std::uint16_t> buffer_pool::cut(std::uint16_t whole, std::uint32_t size) {
  const ibv_sge all = buffers_[whole];
  std::vector<std::uint16_t> numbers;
  for (std::uint32_t offset = 0; offset + size <= all.length; offset += size) {
    numbers.push_back(static_cast<std::uint16_t>(buffers_.size()));
    buffers_.push_back({.addr = all.addr + offset, .length = size, .lkey = all.lkey});
  }
  return numbers;
}

}  // namespace parley::detail::verbs
