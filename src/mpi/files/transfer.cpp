#include "mpi/files/transfer.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>

namespace parley::mpi {
namespace {

// Reading a gap of this size costs about as much as a system call.
constexpr MPI_Offset longest_gap_read = 8 << 10;

// Beyond this, sending an extent to another rank costs more than writing it alone.
constexpr MPI_Offset longest_gathered = 32 << 10;

constexpr MPI_Offset no_offset = INT64_MAX;

std::size_t size_of(const extent& some) noexcept { return static_cast<std::size_t>(some.size); }

/// How many of the first are worth reading in one piece.
std::size_t count_nearby(std::span<const extent> all) noexcept {
  std::size_t count = 1;
  for (; count < all.size(); ++count) {
    const MPI_Offset gap = all[count].offset - all[count - 1].end();
    if (gap < 0 || gap > longest_gap_read || all[count].end() - all[0].offset > file_buffer_size)
      break;
  }
  return count;
}

struct write_outline {
  extent hull;
  MPI_Offset bytes;
  MPI_Offset extents;  ///< Negative unless they ascend.
};

// All ranks come to the same answer.
bool is_worth_gathering(const group& members, std::span<const extent> all, std::size_t bytes) {
  write_outline own{{no_offset, 0}, static_cast<MPI_Offset>(bytes), std::ssize(all)};
  if (!all.empty()) own.hull = {all.front().offset, all.back().end() - all.front().offset};
  const auto overlap = [](const extent& left, const extent& right) {
    return left.end() > right.offset;
  };
  if (std::adjacent_find(all.begin(), all.end(), overlap) != all.end()) own.extents = -1;

  std::vector<write_outline> outlines = members.allgather(own).get();
  MPI_Offset total = 0;
  MPI_Offset extents = 0;
  std::vector<extent> hulls;
  for (const write_outline& each : outlines) {
    if (each.extents < 0) return false;
    total += each.bytes;
    extents += each.extents;
    if (each.extents != 0) hulls.push_back(each.hull);
  }
  std::ranges::sort(hulls, {}, &extent::offset);
  return std::adjacent_find(hulls.begin(), hulls.end(), overlap) != hulls.end() &&
         total / extents <= longest_gathered;
}

struct gathering_room {
  std::array<std::byte, file_buffer_size> stretch;
  std::vector<std::byte> packed = {};  ///< It never shrinks.
};

// Fresh pages cost several times what the write does. So the process keeps one room between writes.
std::mutex spare_room_mutex;
std::unique_ptr<gathering_room> spare_room;

std::unique_ptr<gathering_room> exchange_spare_room(std::unique_ptr<gathering_room> given) {
  const std::scoped_lock held(spare_room_mutex);
  return std::exchange(spare_room, std::move(given));
}

/// In each round, rank `r` writes the `r`th stretch of `file_buffer_size` from the lowest offset
/// that any rank has left.
class gathered_write {
 public:
  gathered_write(const group& members, const descriptor& to, std::span<const extent> all,
                 bytes_view data)
      : members_(members), to_(to), rest_(all), data_(data) {
    if (!room_) room_ = std::make_unique_for_overwrite<gathering_room>();
  }
  gathered_write(const gathered_write&) = delete;
  gathered_write& operator=(const gathered_write&) = delete;
  ~gathered_write() { exchange_spare_room(std::move(room_)); }

  int run() {
    int failure = 0;
    for (;;) {
      const MPI_Offset next = rest_.empty() ? no_offset : rest_.front().offset + taken_;
      const MPI_Offset lowest = members_.allreduce(MPI_Offset{next}, op::min).get();
      if (lowest == no_offset) return failure;
      exchange(lowest / file_buffer_size * file_buffer_size);
      if (failure == 0) failure = write_received();
    }
  }

 private:
  struct share {
    std::size_t extents = 0;
    std::size_t bytes = 0;
  };

  /// Moves what lies in the stretch from `start` on to `sent_`.
  share take_from(MPI_Offset start) {
    share found;
    while (!rest_.empty() && rest_.front().offset + taken_ - start < file_buffer_size) {
      const MPI_Offset offset = rest_.front().offset + taken_;
      const extent part{offset,
                        std::min(rest_.front().size - taken_, file_buffer_size - (offset - start))};
      sent_.push_back(part);
      ++found.extents;
      found.bytes += size_of(part);
      taken_ += part.size;
      if (taken_ == rest_.front().size) {
        rest_ = rest_.subspan(1);
        taken_ = 0;
      }
    }
    return found;
  }

  template <class T>
  static std::vector<std::span<T>> cut(std::span<T> whole, const std::vector<share>& shares,
                                       std::size_t share::*size) {
    std::vector<std::span<T>> parts;
    parts.reserve(shares.size());
    for (const share& each : shares)
      parts.push_back(std::exchange(whole, whole.subspan(each.*size)).first(each.*size));
    return parts;
  }

  static std::size_t total_of(const std::vector<share>& shares, std::size_t share::*size) {
    return std::transform_reduce(shares.begin(), shares.end(), std::size_t{0}, std::plus(),
                                 std::mem_fn(size));
  }

  void exchange(MPI_Offset start) {
    sent_.clear();
    std::vector<share> given(static_cast<std::size_t>(members_.size()));
    for (share& each : given) {
      each = take_from(start);
      if (!rest_.empty()) start += file_buffer_size;
    }
    std::vector<share> awaited(given.size());
    members_.alltoall(given, awaited).get();
    received_.resize(total_of(awaited, &share::extents));
    const auto own = static_cast<std::size_t>(members_.rank());
    awaited[own].bytes = 0;  // they need not travel
    room_->packed.resize(std::max(room_->packed.size(), total_of(awaited, &share::bytes)));

    const auto lists_out = cut(std::span<const extent>(sent_), given, &share::extents);
    auto lists_in = cut(std::span(received_), awaited, &share::extents);
    members_.alltoall(lists_out, lists_in).get();
    auto data_out = cut(data_, given, &share::bytes);
    const bytes_view kept = std::exchange(data_out[own], {});
    auto data_in = cut(std::span(room_->packed), awaited, &share::bytes);
    members_.alltoall(data_out, data_in).get();
    data_ = data_.subspan(total_of(given, &share::bytes));
    for (std::size_t rank = 0; rank < given.size(); ++rank)
      place(lists_in[rank], rank == own ? kept : data_in[rank]);
  }

  std::byte* place_of(MPI_Offset offset) {
    return room_->stretch.data() + offset % file_buffer_size;
  }

  void place(std::span<const extent> some, bytes_view packed) {
    for (const extent& each : some) {
      std::memcpy(place_of(each.offset), packed.data(), size_of(each));
      packed = packed.subspan(size_of(each));
    }
  }

  int write_received() {
    std::ranges::stable_sort(received_, {}, &extent::offset);
    for (auto each = received_.begin(); each != received_.end();) {
      extent joined = *each;
      for (; each != received_.end() && each->offset <= joined.end(); ++each)
        joined.size = std::max(joined.size, each->end() - joined.offset);
      const int failure = to_.write(joined.offset, {place_of(joined.offset), size_of(joined)});
      if (failure != 0) return failure;
    }
    return 0;
  }

  const group& members_;
  const descriptor& to_;
  std::span<const extent> rest_;
  MPI_Offset taken_ = 0;  // of the first of those
  bytes_view data_;       // likewise what is left
  std::vector<extent> sent_;
  std::vector<extent> received_;
  std::unique_ptr<gathering_room> room_ = exchange_spare_room(nullptr);
};

}  // namespace

std::size_t read_extents(const descriptor& from, std::span<const extent> all, writable_bytes room) {
  std::vector<std::byte> ahead;
  std::size_t filled = 0;
  while (!all.empty()) {
    const std::span<const extent> some = all.first(count_nearby(all));
    all = all.subspan(some.size());
    const MPI_Offset start = some.front().offset;
    if (some.size() == 1) {
      const std::size_t found = from.read(start, room.subspan(filled, size_of(some.front())));
      filled += found;
      if (found < size_of(some.front())) break;
      continue;
    }
    ahead.resize(static_cast<std::size_t>(some.back().end() - start));
    const MPI_Offset end = start + static_cast<MPI_Offset>(from.read(start, ahead));
    for (const extent& each : some) {
      const auto found =
          static_cast<std::size_t>(std::clamp<MPI_Offset>(end - each.offset, 0, each.size));
      std::memcpy(room.data() + filled, ahead.data() + (each.offset - start), found);
      filled += found;
      if (found < size_of(each)) return filled;
    }
  }
  return filled;
}

int write_extents(const descriptor& to, std::span<const extent> all, bytes_view data) {
  for (const extent& each : all) {
    if (const int failure = to.write(each.offset, data.first(size_of(each)))) return failure;
    data = data.subspan(size_of(each));
  }
  return 0;
}

void free_gathering_room() { exchange_spare_room(nullptr); }

int write_together(const group& members, const descriptor& to, std::span<const extent> all,
                   bytes_view data) {
  return is_worth_gathering(members, all, data.size())
             ? gathered_write(members, to, all, data).run()
             : write_extents(to, all, data);
}

}  // namespace parley::mpi
