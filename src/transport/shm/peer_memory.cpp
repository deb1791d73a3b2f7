#include "transport/shm/peer_memory.hpp"

#include <sys/uio.h>

#include <bit>
#include <cerrno>

namespace parley::detail::shm {
namespace {

// One call moves less than 2 GiB.
int copy_across(decltype(process_vm_readv) call, pid_t peer, bytes_view local,
                std::uint64_t remote) noexcept {
  while (!local.empty()) {
    const iovec here{const_cast<std::byte*>(local.data()), local.size()};
    const iovec there{std::bit_cast<void*>(remote), local.size()};
    const ssize_t moved = call(peer, &here, 1, &there, 1, 0);
    if (moved <= 0) return moved < 0 ? errno : EFAULT;
    local = local.subspan(static_cast<std::size_t>(moved));
    remote += static_cast<std::uint64_t>(moved);
  }
  return 0;
}

}  // namespace

void peer_memory::map_arena(const descriptor& file, std::uint64_t start) noexcept try {
  arena_.emplace(file).keep_out_of_core_dumps();
  arena_start_ = start;
} catch (const std::system_error&) {
}

std::byte* peer_memory::mapped(std::uint64_t address, std::size_t size) const noexcept {
  if (!arena_) return nullptr;
  const writable_bytes all = arena_->bytes();
  const std::uint64_t offset = address - arena_start_;
  return offset <= all.size() && size <= all.size() - offset ? all.data() + offset : nullptr;
}

int peer_memory::read(writable_bytes to, std::uint64_t from) const noexcept {
  const std::byte* const source = mapped(from, to.size());
  if (source == nullptr) return copy_across(process_vm_readv, process.value_or(0), to, from);
  std::memcpy(to.data(), source, to.size());
  return 0;
}

int peer_memory::write(std::uint64_t to, bytes_view from) const noexcept {
  std::byte* const target = mapped(to, from.size());
  if (target == nullptr) return copy_across(process_vm_writev, process.value_or(0), from, to);
  std::memcpy(target, from.data(), from.size());
  return 0;
}

}  // namespace parley::detail::shm
