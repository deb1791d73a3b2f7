#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <vector>

#include "base/shared_file.hpp"
#include "parley/component/transport.hpp"

namespace parley::detail::shm {

/// Another process's memory. What has a key lies in its arena (`arena::key_of`), whose file is
/// mapped piece by piece as messages use it. The rest is reached with cross-memory attach.
class peer_memory {
 public:
  peer_memory() = default;
  peer_memory(const peer_memory&) = delete;
  peer_memory& operator=(const peer_memory&) = delete;
  ~peer_memory();

  /// If descriptors are scarce it declines, and the other way remains.
  void take_arena(descriptor file) noexcept;

  /// Whether those bytes can be reached without cross-memory attach.
  [[nodiscard]] bool is_in_arena(remote_memory where, std::size_t size) const noexcept;

  // These return zero, or an `errno`.

  [[nodiscard]] int read(writable_bytes to, remote_memory from) noexcept;
  [[nodiscard]] int write(remote_memory to, bytes_view from) noexcept;

  std::optional<pid_t> process;  ///< Known once its ring has come.

 private:
  enum class direction : bool { in, out };

  int copy(direction way, writable_bytes local, remote_memory remote) noexcept;

  /// Null if the process cannot spare the address space.
  std::byte* mapped_piece(std::size_t number) noexcept;

  descriptor arena_;
  std::size_t arena_size_ = 0;
  std::vector<std::unique_ptr<shared_mapping>> pieces_;
};

}  // namespace parley::detail::shm
