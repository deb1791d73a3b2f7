#include "transport/shm/cross_copy.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <cerrno>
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

iovec chunk_of(std::uint64_t start, std::size_t total, std::uint32_t index) noexcept {
  const std::size_t size = chunk_size(total);
  const std::size_t offset = index * size;
  return {std::bit_cast<void*>(start + offset), std::min(size, total - offset)};
}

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

/// Zero, or the error of a call that did not move the whole of `chunk`.
int error_of(ssize_t moved, const iovec& chunk) noexcept {
  if (moved < 0) return errno;
  return static_cast<std::size_t>(moved) == chunk.iov_len ? 0 : EFAULT;
}

}  // namespace

cross_read::cross_read(joint_copy& shared, pid_t sender, std::uint64_t source,
                       writable_bytes target) noexcept
    : shared_(shared),
      sender_(sender),
      source_(source),
      target_(target),
      chunks_(static_cast<std::uint32_t>((target.size() - 1) / chunk_size(target.size()) + 1)) {
  shared.source = source;
  shared.target = std::bit_cast<std::uintptr_t>(target.data());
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
      const iovec to =
          chunk_of(std::bit_cast<std::uintptr_t>(target_.data()), target_.size(), *index);
      const iovec from = chunk_of(source_, target_.size(), *index);
      refusal_ = error_of(process_vm_readv(sender_, &to, 1, &from, 1, 0), to);
    }
  }
  // Acquires the bytes that the sender wrote.
  if (claimed_ + shared_.helped.load(std::memory_order_acquire) < chunks_) {
    return index ? outcome::copied_some : outcome::waiting;
  }
  const bool failed = refusal_ != 0 || shared_.help_failed.load(std::memory_order_relaxed);
  return failed ? outcome::failed : outcome::succeeded;
}

help help_with(joint_copy& shared, pid_t receiver) noexcept {
  const auto index = claim(shared, side::back);
  if (!index) return help::not_needed;
  const iovec from = chunk_of(shared.source, shared.size, *index);
  const iovec to = chunk_of(shared.target, shared.size, *index);
  const bool failed = error_of(process_vm_writev(receiver, &from, 1, &to, 1, 0), from) != 0;
  if (failed) shared.help_failed.store(true, std::memory_order_relaxed);
  shared.helped.fetch_add(1, std::memory_order_release);
  return failed ? help::refused : help::given;
}

bool cross_access(pid_t peer, const direct_access& wanted) noexcept {
  const bool writes = wanted.what == direct_access::kind::write;
  const auto local = std::bit_cast<std::uintptr_t>(writes ? wanted.source : wanted.result);
  // One call moves less than 2 GiB.
  for (std::size_t done = 0; done < wanted.size;) {
    const iovec here{std::bit_cast<void*>(local + done), wanted.size - done};
    const iovec there{std::bit_cast<void*>(wanted.remote.address + done), here.iov_len};
    const ssize_t moved =
        (writes ? process_vm_writev : process_vm_readv)(peer, &here, 1, &there, 1, 0);
    if (moved <= 0) return false;
    done += static_cast<std::size_t>(moved);
  }
  return true;
}

}  // namespace parley::detail::shm
