#include "transport/reorder_buffer.hpp"

#include <algorithm>

namespace parley::detail {

writable_bytes reorder_buffer::stream_target(packet_sink& sink, chunk_position& chunk) {
  const std::size_t rest = chunk.size - chunk.done;
  chunk.is_direct = chunk.number == expected_ && chunk.done == streamed_;
  if (chunk.is_direct) {
    const writable_bytes target = sink.stream_target(peer_);
    return target.first(std::min(target.size(), rest));
  }
  early_unit& kept = early_[chunk.number];
  if (!kept.chunk) kept.chunk = chunks_.take();
  kept.size = chunk.size;
  return {kept.chunk.get() + chunk.done, rest};
}

bool reorder_buffer::on_streamed(packet_sink& sink, chunk_position& chunk, std::size_t bytes) {
  chunk.done += bytes;
  if (chunk.is_direct) {
    note_streamed(sink, bytes, chunk.size);
  } else {
    early_unit& kept = early_[chunk.number];
    kept.filled = std::max(kept.filled, chunk.done);
  }
  return deliver_early(sink);
}

void reorder_buffer::note_streamed(packet_sink& sink, std::size_t bytes, std::size_t chunk_size) {
  streamed_ += bytes;
  if (streamed_ == chunk_size) pass(chunk_size);
  sink.on_streamed(peer_, bytes);
}

bool reorder_buffer::deliver_early(packet_sink& sink) {
  while (!early_.empty() && early_.begin()->first <= expected_) {
    const auto node = early_.extract(early_.begin());
    early_unit& unit = node.mapped();
    if (!unit.chunk && node.key() == expected_) {
      pass(unit.payload.size());
      sink.on_packet(peer_, unit.header, std::as_bytes(std::span{unit.payload}));
    }
    // The rest of a chunk then goes straight to the sink.
    while (unit.chunk && node.key() == expected_ && streamed_ < unit.filled) {
      const writable_bytes target = sink.stream_target(peer_);
      if (target.empty()) return false;
      const std::size_t size = std::min(target.size(), unit.filled - streamed_);
      copy_bytes(target.data(), {unit.chunk.get() + streamed_, size});
      note_streamed(sink, size, unit.size);
    }
    chunks_.give_back(std::move(unit.chunk));
  }
  return true;
}

}  // namespace parley::detail
