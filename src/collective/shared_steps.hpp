#pragma once

#include <cstring>

#include "collective/shared_area.hpp"

// The steps of a round in a `shared_area`. They are inlined, so that a caller that knows the shape
// of its round keeps only the code for that.
namespace parley::detail {

// The next post is probably as long as the last, and its stamp would have to wait for these lines.
inline constexpr std::size_t longest_claimed_post = 512;

[[gnu::always_inline]] inline void prefetch_to_write(const void* wanted) noexcept {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(wanted));  // the builtin needs -mprfchw to mean it
#else
  __builtin_prefetch(wanted, 1);
#endif
}

constexpr std::size_t aligned_up(std::size_t bytes, std::size_t unit) noexcept {
  return (bytes + unit - 1) & ~(unit - 1);
}

/// Short parts share lines, and long ones begin on one.
constexpr std::size_t start_of_part(std::size_t used, std::size_t size) noexcept {
  return aligned_up(used, size > 64 ? 64 : 8);
}

// A part that ends before `position` has no bytes to copy, and no address there.
[[gnu::always_inline]] inline void pack_piece(const const_buffer_view& from, std::size_t position,
                                              writable_bytes to) noexcept {
  if (to.empty()) return;
  from.is_one_run() ? copy_bytes(to.data(), {from.origin + position, to.size()})
                    : from.pack(position, to);
}

[[gnu::always_inline]] inline void unpack_piece(const buffer_view& to, std::size_t position,
                                                bytes_view from) noexcept {
  if (from.empty()) return;
  to.is_one_run() ? copy_bytes(to.origin + position, from) : to.unpack(position, from);
}

[[gnu::always_inline]] inline void copy_own_piece(const shared_round& round, int rank) noexcept {
  const const_buffer_view from = round.in.view(rank);
  if (from.size == 0) return;
  const buffer_view to = round.out.view(rank);
  if (is_same(from, to)) return;
  if (from.is_one_run()) return unpack_piece(to, round.offset, round.piece_of(from.run()));
  if (to.is_one_run()) return pack_piece(from, round.offset, round.piece_of(to.run()));
  if (round.offset == 0) copy_between(to, from);
}

[[gnu::always_inline]] inline bool shared_area::advance(shared_round& round) noexcept {
  if (!round.has_begun && !begin(round)) return false;
  for (; round.next < round.end; ++round.next) {
    if (round.next == rank_ && !round.rereads_own) {
      if (round.fold != nullptr) combine(round, round.piece_of(round.in[rank_]).data());
      continue;
    }
    const ring& source = rings_[round.next];
    const slot& posted = source.slots[round_ % slot_count];
    // Acquires the post, which stands until this rank has ended the round.
    if (posted.stamp.load(std::memory_order_acquire) == stamp_for(round.tag)) {
      read(round, source, posted.contents);
    } else if ((gone_ & bit_of(round.next)) != 0) [[unlikely]] {
      round.fail(cause_of_going_);
    } else {
      awaited_ = round.next;
      awaited_stamp_ = stamp_for(round.tag);
      return false;
    }
  }
  end(round);
  return true;
}

// Writing.

[[gnu::always_inline]] inline bool shared_area::begin(shared_round& round) noexcept {
  if (round.posts && !post(round)) return false;
  round.has_begun = true;
  prefetch_to_write(&rings_[rank_].slots[(round_ + 1) % slot_count]);
  if (round.fold == nullptr && round.reads(rank_) && !round.has_failed()) {
    copy_own_piece(round, rank_);
  }
  return true;
}

[[gnu::always_inline]] inline bool shared_area::post(const shared_round& round) noexcept {
  extent contents{0, failed};
  const const_buffer_view whole = round.in.whole_view();
  const std::size_t size = round.is_parted ? room_for_parts(round) : round.share_of(whole.size);
  if (round.has_failed() || (!round.is_parted && size > limit_in(round, ranks_))) [[unlikely]] {
    if (take_room(0) == nullptr) return false;
    if (!round.has_failed()) contents = {size, too_large};
  } else {
    std::byte* const start = take_room(size);
    if (start == nullptr) return false;
    round.is_parted ? write_parts(round, start) : pack_piece(whole, round.offset, {start, size});
    contents = extent_of(start, size);
  }
  ring& own = rings_[rank_];
  slot& next = own.slots[round_ % slot_count];
  next.contents = contents;
  next.stamp.store(stamp_for(round.tag), std::memory_order_release);
  if (contents.size > small_copy_limit && contents.size <= longest_claimed_post) {
    const std::size_t end = std::min<std::size_t>(write_offset_ + contents.size, data_size);
    for (std::size_t at = write_offset_; at < end; at += line_size)
      prefetch_to_write(&own.data[at]);
  }
  return true;
}

[[gnu::always_inline]] inline std::size_t shared_area::room_for_parts(
    const shared_round& round) const noexcept {
  std::size_t used = sizeof(extent) * static_cast<std::size_t>(ranks_);
  for (int reader = 0; reader < ranks_; ++reader) {
    const std::size_t size = round.share_of(round.in[reader].size());
    if ((reader == rank_ && !round.rereads_own) || size > limit_in(round, ranks_)) continue;
    used = start_of_part(used, size) + size;
  }
  return used;
}

[[gnu::always_inline]] inline void shared_area::write_parts(const shared_round& round,
                                                            std::byte* start) const noexcept {
  std::size_t used = sizeof(extent) * static_cast<std::size_t>(ranks_);
  for (int reader = 0; reader < ranks_; ++reader) {
    if (reader == rank_ && !round.rereads_own) continue;
    const const_buffer_view part = round.in.view(reader);
    const std::size_t size = round.share_of(part.size);
    extent entry{size, too_large};
    if (size <= limit_in(round, ranks_)) {
      used = start_of_part(used, size);
      pack_piece(part, round.offset, {start + used, size});
      entry = extent_of(start + used, size);
      used += size;
    }
    std::memcpy(start + sizeof(extent) * static_cast<std::size_t>(reader), &entry, sizeof entry);
  }
}

[[gnu::always_inline]] inline shared_area::extent shared_area::extent_of(
    const std::byte* start, std::size_t size) const noexcept {
  return {size, static_cast<std::size_t>(start - reinterpret_cast<std::byte*>(&rings_[rank_]))};
}

// A post takes whole lines, and skips the rest of the ring rather than wrap. It is at most half the
// ring, so it needs only that the others end earlier rounds.
[[gnu::always_inline]] inline std::byte* shared_area::take_room(std::size_t bytes) noexcept {
  const std::size_t length = bytes <= small_copy_limit ? 0 : aligned_up(bytes, line_size);
  const std::size_t skipped = write_offset_ + length > data_size ? data_size - write_offset_ : 0;
  const std::uint64_t end = written_ + skipped + length;
  if (!fits(end)) [[unlikely]] {
    find_slowest_reader();
    awaited_stamp_ = 0;
    if (!fits(end)) return nullptr;
  }
  ring& own = rings_[rank_];
  if (length == 0) return own.slots[round_ % slot_count].payload.data();
  const std::size_t start = write_offset_ + length > data_size ? 0 : write_offset_;
  if (!has_used_data_) [[unlikely]] {
    populate_data();
  }
  written_ = end;
  write_offset_ = start + length;
  return &own.data[start];
}

[[gnu::always_inline]] inline bool shared_area::fits(std::uint64_t end) const noexcept {
  return round_ - ended_by_all_ < slot_count &&
         end - written_before_[ended_by_all_ % slot_count] <= data_size;
}

// Reading. Another process wrote the extents, so they are checked.

[[gnu::always_inline]] inline void shared_area::read(shared_round& round, const ring& source,
                                                     extent contents) const noexcept {
  const auto* const base = reinterpret_cast<const std::byte*>(&source);
  const auto is_inside = [](extent some) {
    return some.offset > too_large && std::size_t{some.offset} + some.size <= sizeof(ring);
  };
  if (round.is_parted && is_inside(contents)) {
    const std::size_t place = sizeof(extent) * static_cast<std::size_t>(rank_);
    if (place + sizeof(extent) > contents.size) return round.fail(errc::collective_mismatch);
    std::memcpy(&contents, base + contents.offset + place, sizeof contents);
  }
  if (contents.offset == too_large) [[unlikely]] {
    round.left_out |= bit_of(round.next);
  } else if (!is_inside(contents)) [[unlikely]] {
    round.fail(errc::collective_mismatch);
  }
  if (round.has_failed()) return;
  const buffer_view room = round.out.view(round.next);
  std::size_t start = contents.offset;
  std::size_t size = contents.size;
  if (round.is_sliced && size == room.size * static_cast<std::size_t>(ranks_)) {
    start += room.size * static_cast<std::size_t>(rank_);
    size = room.size;
  }
  if (size != round.share_of(room.size)) [[unlikely]] {
    round.odd_peer = round.next;
    round.odd_size = size;
    round.fail(errc::collective_mismatch);
  } else if (round.fold != nullptr) {
    combine(round, base + start);
  } else if (contents.offset != too_large) {
    unpack_piece(room, round.offset, {base + start, size});
  }
}

[[gnu::always_inline]] inline void shared_area::combine(shared_round& round,
                                                        const std::byte* operand) const noexcept {
  const std::byte* const left = std::exchange(round.sum, operand);
  if (left == nullptr || round.has_failed()) return;
  const writable_bytes result = round.piece_of(round.out[rank_]);
  round.fold(round.fold_state, left, operand, result.data(), result.size());
  round.sum = result.data();
}

[[gnu::always_inline]] inline void shared_area::end(const shared_round& round) noexcept {
  if (round.sum != nullptr && !round.has_failed()) {  // a lone operand is not in its place yet
    const writable_bytes result = round.piece_of(round.out[rank_]);
    if (result.data() != round.sum) copy_bytes(result.data(), {round.sum, result.size()});
  }
  written_before_[++round_ % slot_count] = written_;
  rings_[rank_].rounds_ended.store(round_, std::memory_order_release);
}

}  // namespace parley::detail
