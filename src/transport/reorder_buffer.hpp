#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "parley/component/transport.hpp"

namespace parley::detail {

/// Blocks for the chunks of a stream. Fresh memory of that size would cost page faults.
class chunk_pool {
 public:
  static constexpr std::size_t chunk_size = std::size_t{128} << 10U;
  using block = std::unique_ptr<std::byte[]>;

  block take() {
    if (spare_.empty()) return std::make_unique_for_overwrite<std::byte[]>(chunk_size);
    block last = std::move(spare_.back());
    spare_.pop_back();
    return last;
  }

  void give_back(block used) {
    if (used && spare_.size() < most_spare) spare_.push_back(std::move(used));
  }

 private:
  static constexpr std::size_t most_spare = 64;

  std::vector<block> spare_;
};

/// Gives a sink one peer's *units*, which are packets and chunks of its stream, once each and in
/// the order of their numbers. They may come in any order, and again. One that comes in its turn
/// is not copied.
class reorder_buffer {
 public:
  /// The part of a chunk that one connection has brought.
  struct chunk_position {
    std::uint64_t number = 0;
    std::size_t size = 0;
    std::size_t done = 0;
    bool is_direct = false;  ///< The last target was the sink's own.
  };

  /// What a unit counts for beside its bytes.
  static constexpr std::size_t overhead = 256;

  reorder_buffer(int peer, chunk_pool& chunks) : peer_(peer), chunks_(chunks) {}

  /// All units before this one have been delivered.
  [[nodiscard]] std::uint64_t expected() const noexcept { return expected_; }

  /// What those count for together.
  [[nodiscard]] std::uint64_t delivered_bytes() const noexcept { return delivered_bytes_; }

  // These return false if the sink expects no stream where there is one.

  bool on_packet(packet_sink& sink, std::uint64_t number, std::uint64_t header,
                 bytes_view payload) {
    if (number != expected_) [[unlikely]] {
      if (number > expected_) early_[number] = {header, std::string{as_text(payload)}};
      return true;
    }
    pass(payload.size());
    sink.on_packet(peer_, header, payload);
    return early_.empty() || deliver_early(sink);
  }

  writable_bytes stream_target(packet_sink& sink, chunk_position& chunk);
  bool on_streamed(packet_sink& sink, chunk_position& chunk, std::size_t bytes);

  /// Delivers nothing more. The sink may call it.
  void close() noexcept { expected_ = UINT64_MAX; }

 private:
  struct early_unit {
    std::uint64_t header = 0;
    std::string payload = {};
    chunk_pool::block chunk = {};
    std::size_t size = 0;    ///< Of a chunk.
    std::size_t filled = 0;  ///< Of that.
  };

  void pass(std::size_t size) noexcept {
    ++expected_;
    delivered_bytes_ += size + overhead;
    streamed_ = 0;
  }

  bool deliver_early(packet_sink& sink);
  void note_streamed(packet_sink& sink, std::size_t bytes, std::size_t chunk_size);

  int peer_;
  chunk_pool& chunks_;
  std::uint64_t expected_ = 0;
  std::uint64_t delivered_bytes_ = 0;
  std::size_t streamed_ = 0;  // of the expected unit
  std::map<std::uint64_t, early_unit> early_;
};

}  // namespace parley::detail
