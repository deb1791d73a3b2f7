#pragma once

#include <cereal/types/array.hpp>

#include "base/archive.hpp"
#include "group/lane_context.hpp"
#include "memory/memory.hpp"
#include "platform/peer_arenas.hpp"

// What ranks tell each other about buffers on devices.
namespace parley::detail {

/// A layout on its way to another process.
struct layout_record {
  static layout_record of(const layout* shape) {
    if (shape == nullptr) return {};
    return {shape->loops(), shape->pieces(), shape->extent()};
  }

  /// Null for one run.
  [[nodiscard]] std::shared_ptr<const layout> rebuild() const {
    return loops.empty() ? nullptr : std::make_shared<layout>(loops, pieces, extent);
  }

  std::vector<layout::loop> loops;
  std::vector<layout::piece> pieces;
  std::int64_t extent = 0;
};

/// A buffer that another rank of the host can map.
struct exported_buffer {
  device_identity device;
  export_handle handle;
  std::uint64_t allocation;
  std::uint64_t allocation_size;
  std::uint64_t offset;  ///< Of the origin, modulo 2^64.
  std::uint64_t size;
  layout_record shape;
};

/// Bytes that wait at their owner until another rank fetches them.
struct device_ticket {
  std::uint64_t id = 0;
  bool is_on_device = false;
  bool may_go_directly = false;  ///< The messaging component can take them as they lie.
  std::uint64_t longest_chunk = 0;
  std::optional<exported_buffer> exported = {};
};

/// One step of the transfer `id`, which its sender has numbered.
struct transfer_notice {
  enum class kind : std::uint8_t {
    // From the receiver.
    push,           ///< Copy the first `size` bytes into `room`.
    want_message,   ///< Send the chunk with the tag `argument`.
    want_directly,  ///< The same, without staging it.
    want_staged,    ///< Leave the chunk in your pinned memory.
    emptied,        ///< That chunk has been read.
    taken,

    // From the sender.
    pushed,
    not_mapped,  ///< It cannot push.
    filled,      ///< The chunk lies at `argument` in `staging`, which has `size` bytes in all.
    failed,      ///< With the `errc` in `argument`, for `cause`. No chunk follows.
  };

  kind what;
  std::uint64_t id;
  std::uint64_t position = 0;
  std::uint64_t size = 0;
  std::int64_t argument = 0;
  std::optional<exported_buffer> room = {};
  arena_address staging = {};
  std::string cause = {};
};

template <>
inline constexpr auto fields_of<layout_record> =
    std::tuple{&layout_record::loops, &layout_record::pieces, &layout_record::extent};
template <>
inline constexpr auto fields_of<layout::loop> = std::tuple{
    &layout::loop::offset, &layout::loop::stride, &layout::loop::count, &layout::loop::size,
    &layout::loop::end,    &layout::loop::kind,   &layout::loop::first, &layout::loop::parts};
template <>
inline constexpr auto fields_of<layout::piece> =
    std::tuple{&layout::piece::offset, &layout::piece::end};
template <>
inline constexpr auto fields_of<arena_address> =
    std::tuple{&arena_address::device, &arena_address::inode, &arena_address::offset,
               &arena_address::process, &arena_address::file};
template <>
inline constexpr auto fields_of<exported_buffer> =
    std::tuple{&exported_buffer::device,     &exported_buffer::handle,
               &exported_buffer::allocation, &exported_buffer::allocation_size,
               &exported_buffer::offset,     &exported_buffer::size,
               &exported_buffer::shape};
template <>
inline constexpr auto fields_of<device_ticket> =
    std::tuple{&device_ticket::id, &device_ticket::is_on_device, &device_ticket::may_go_directly,
               &device_ticket::longest_chunk, &device_ticket::exported};
template <>
inline constexpr auto fields_of<transfer_notice> =
    std::tuple{&transfer_notice::what,    &transfer_notice::id,       &transfer_notice::position,
               &transfer_notice::size,    &transfer_notice::argument, &transfer_notice::room,
               &transfer_notice::staging, &transfer_notice::cause};

/// Sends and takes the records of one active channel, with the lane held.
template <class Record>
class record_channel {
 public:
  record_channel(lane_context& context, active_channel channel) noexcept
      : context_(context), channel_(channel) {}

  void listen(std::function<void(int source, Record&)> handler) const {
    const auto take = [&context = context_, handler = std::move(handler)](int source,
                                                                          bytes_view payload) {
      std::optional<Record> said;
      try {
        said = unpack<Record>(as_text(payload));
      } catch (const failure& garbled) {
        return context.home->plane().lost(memory::framework, source, garbled.cause);
      }
      handler(source, *said);
    };
    context_.engine->on_active(channel_, take);
  }

  void tell(int peer, const Record& said) const {
    if (context_.is_stopped() || context_.lost.contains(peer)) return;
    const std::string bytes = pack(said);
    context_.engine->send_active(peer, channel_, std::as_bytes(std::span{bytes}));
  }

 private:
  lane_context& context_;
  active_channel channel_;
};

/// Of the messages that carry chunks.
constexpr match_key chunk_key(int peer, std::int64_t tag) noexcept {
  return {static_cast<std::uint32_t>(traffic::device), peer, static_cast<int>(tag)};
}

}  // namespace parley::detail
