#pragma once

#include "transport/shm/peer_memory.hpp"
#include "transport/shm/ring.hpp"

// Copies a large message straight from its sender's memory to its receiver's. One core cannot do
// that at the memory's speed, so the message is cut into chunks: the receiver takes them from the
// front, and the sender, if it happens to be polling, from the back. The receiver never waits for a
// chunk that the sender has not begun.
namespace parley::detail::shm {

/// The receiver's side of one message. A ring has one at a time.
class cross_read {
 public:
  enum class outcome { copied_some, waiting, succeeded, failed };

  cross_read(joint_copy& shared, peer_memory& sender, remote_memory source, writable_bytes target,
             std::uint64_t target_key = 0) noexcept;

  /// Whether the sender could take a part.
  [[nodiscard]] bool has_parts() const noexcept { return chunks_ > 1; }

  /// Copies the next chunk. After `succeeded` or `failed`, neither process touches the target.
  outcome advance() noexcept;

  /// Why the kernel refused this process, or zero.
  [[nodiscard]] int refusal() const noexcept { return refusal_; }

 private:
  joint_copy& shared_;
  peer_memory& sender_;
  remote_memory source_;
  writable_bytes target_;
  std::uint32_t chunks_;
  std::uint32_t claimed_ = 0;
  int refusal_ = 0;
};

enum class help { not_needed, given, refused };

/// The sender's side: copies one chunk, if any is left.
help help_with(joint_copy& shared, peer_memory& receiver) noexcept;

}  // namespace parley::detail::shm
