#pragma once

#include <optional>
#include <vector>

#include "memory/cuda/module/gates.hpp"
#include "memory/cuda/module/kernels.hpp"
#include "memory/cuda/module/stall_watch.hpp"

namespace parley::detail::cuda_module {

/// Tells whether a context still lives. The program may destroy or reset it at any time, and its
/// handle must then not be used. But the driver may be asked about any address, so Parley keeps a
/// few bytes there and looks for those.
struct context_life {
  [[nodiscard]] bool is_alive() const noexcept { return buffer_id_at(witness) == witness_id; }

  handle context;
  std::uintptr_t witness;
  std::uint64_t witness_id;
};

/// All lanes share it, since making one waits for the program's streams.
class cuda_context final : public device_context {
 public:
  /// With that context current.
  cuda_context(handle context, std::shared_ptr<releaser> releases, stall_watch& stalls);
  cuda_context(const cuda_context&) = delete;
  cuda_context& operator=(const cuda_context&) = delete;
  ~cuda_context();

  [[nodiscard]] const context_life& life() const noexcept { return life_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] gate_set& gates() const noexcept { return *gates_; }

  /// For the stream with that id. The caller records its event.
  stream_mark unrecorded_mark(std::uint64_t stream);

  [[nodiscard]] const device_identity& identity() const noexcept override { return identity_; }
  void copy(direction way, const buffer_view& to, std::size_t to_position,
            const const_buffer_view& from, std::size_t from_position, std::size_t bytes) override;
  void fold(arithmetic how, const std::byte* left, const std::byte* right, std::byte* out,
            std::size_t bytes) override;
  void copy_now(std::byte* to, const std::byte* from, std::size_t bytes) override;
  stream_mark mark(direction way) override;
  bool has_passed(const stream_mark& awaited) override;
  void discard(const stream_mark& unwanted) noexcept override;
  [[nodiscard]] release_backlog backlog() const noexcept override { return releases_->backlog(); }
  std::shared_ptr<std::byte> allocate(std::size_t bytes) override;
  std::shared_ptr<std::byte> map(const export_handle& theirs, std::size_t bytes) override;
  std::shared_ptr<std::byte> pin(std::shared_ptr<std::byte> start, std::size_t bytes) override;
  export_handle export_of(const device_allocation& own) override;

 private:
  struct own_stream {
    handle stream = nullptr;
    std::uint64_t id = 0;
  };

  struct entered {
    stall_watch::visit watched;
    context_scope current;
  };

  /// Throws unless the context lives.
  [[nodiscard]] entered enter() const;
  [[nodiscard]] handle living_context() const;
  [[nodiscard]] const own_stream& stream_for(direction way) const noexcept {
    return streams_[static_cast<std::size_t>(way)];
  }

  /// Owns `start`, and keeps `kept` until `release` has run.
  std::shared_ptr<std::byte> owning(std::byte* start, std::size_t bytes,
                                    const driver_function<void*>& release,
                                    std::shared_ptr<void> kept = {}) const;

  std::shared_ptr<releaser> releases_;
  stall_watch& stalls_;
  context_life life_;
  int device_ = 0;
  device_identity identity_{};
  std::array<own_stream, 3> streams_;
  std::shared_ptr<gate_set> gates_ = std::make_shared<gate_set>(releases_);
  std::mutex mutex_;  // guards the rest
  std::vector<handle> spare_events_;
  kernel_set kernels_;
};

}  // namespace parley::detail::cuda_module
