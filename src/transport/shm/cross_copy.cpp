#include "transport/shm/cross_copy.hpp"

#include <algorithm>
#include <bit>
#include <optional>

namespace parley::detail::shm {
namespace {

// A chunk must be worth its system call, and short enough not to hold up the lane.
constexpr std::size_t least_chunk = std::size_t{16} << 10U;
constexpr std::size_t largest_chunk = std::size_t{256} << 10U;
constexpr std::size_t page_size = 4096;

constexpr std::size_t chunk_size(std::size_t total) noexcept {
  const std::size_t half = (total + 2 * page_size - 1) / (2 * page_size) * page_size;
  return std::clamp(half, least_chunk, largest_chunk);
}

// What a sender copies lies in its cache, and must travel again when it is read. For a plain copy
// that costs more than the help saves, unless the message outgrows the receiver's own cache.
std::uint32_t chunks_in(std::size_t total, bool is_mapped) noexcept {
  if (is_mapped && total <= 2 * largest_chunk) return 1;
  return static_cast<std::uint32_t>((total - 1) / chunk_size(total) + 1);
}

struct chunk {
  chunk(std::size_t total, std::uint32_t index) noexcept
      : offset(index * chunk_size(total)), size(std::min(chunk_size(total), total - offset)) {}

  std::size_t offset;
  std::size_t size;
};

enum class side : bool { front, back };

// A claim acquires the description of the copy, which then stands until the chunk has ended.
std::optional<std::uint32_t> claim(joint_copy& shared, side from) noexcept {
  auto left = shared.unclaimed.load(std::memory_order_relaxed);
  while (left.first < left.end) {
    auto rest = left;
    const std::uint32_t index = from == side::front ? rest.first++ : --rest.end;
    if (shared.unclaimed.compare_exchange_weak(left, rest, std::memory_order_acquire)) return index;
  }
  return std::nullopt;
}

}  // namespace

cross_read::cross_read(joint_copy& shared, peer_memory& sender, remote_memory source,
                       writable_bytes target, std::uint64_t target_key) noexcept
    : shared_(shared),
      sender_(sender),
      source_(source),
      target_(target),
      chunks_(chunks_in(target.size(), sender.is_in_arena(source, target.size()))) {
  shared.source = source.address;
  shared.target = std::bit_cast<std::uintptr_t>(target.data());
  shared.target_key = target_key;
  shared.size = target.size();
  shared.helped.store(0, std::memory_order_relaxed);
  shared.help_failed.store(false, std::memory_order_relaxed);
  // The first chunk is this side's from the start.
  shared.unclaimed.store({1, chunks_}, std::memory_order_release);
}

cross_read::outcome cross_read::advance() noexcept {
  const auto index = claimed_ == 0 ? std::optional(0U) : claim(shared_, side::front);
  if (index) {
    ++claimed_;
    if (refusal_ == 0) {
      const chunk part(target_.size(), *index);
      refusal_ = sender_.read(chunks_ == 1 ? target_ : target_.subspan(part.offset, part.size),
                              {source_.address + part.offset, source_.key});
    }
  }
  // Acquires the bytes that the sender wrote.
  if (claimed_ + shared_.helped.load(std::memory_order_acquire) < chunks_) {
    return index ? outcome::copied_some : outcome::waiting;
  }
  const bool failed = refusal_ != 0 || shared_.help_failed.load(std::memory_order_relaxed);
  return failed ? outcome::failed : outcome::succeeded;
}

help help_with(joint_copy& shared, peer_memory& receiver) noexcept {
  const auto index = claim(shared, side::back);
  if (!index) return help::not_needed;
  const chunk part(shared.size, *index);
  const bytes_view from{std::bit_cast<const std::byte*>(shared.source + part.offset), part.size};
  const bool failed = receiver.write({shared.target + part.offset, shared.target_key}, from) != 0;
  if (failed) shared.help_failed.store(true, std::memory_order_relaxed);
  shared.helped.fetch_add(1, std::memory_order_release);
  return failed ? help::refused : help::given;
}

}  // namespace parley::detail::shm
