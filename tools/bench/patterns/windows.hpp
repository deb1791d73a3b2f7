#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "patterns/messages.hpp"

// One-sided communication. Where the two ranks are not in step, steps take turns between two halves
// of a window, so that one rank's next access cannot reach what the other still checks.
namespace parley::bench::patterns {

enum class memory { created, allocated };

/// A window of doubles, which start at 0. Making and destroying it are collective.
class window {
 public:
  window(memory kind, int count) {
    // MPICH 4.0 misplaces the parts unless their sizes are multiples of 16.
    const MPI_Aint bytes = (count + 7) / 8 * MPI_Aint{64};
    if (kind == memory::created || std::getenv("PATTERNS_CREATE_WINDOWS") != nullptr) {
      own_.resize(bytes / sizeof(double));
      start_ = own_.data();
      MPI_Win_create(start_, bytes, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &handle_);
    } else {
      MPI_Win_allocate(bytes, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &start_, &handle_);
      std::fill_n(start_, count, 0);
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
  window(const window&) = delete;
  window& operator=(const window&) = delete;
  ~window() { MPI_Win_free(&handle_); }

  operator MPI_Win() const { return handle_; }

  [[nodiscard]] elements part(int first, int count, std::ptrdiff_t stride = 1) const {
    return {start_ + first, count, stride};
  }

  void put(elements data, int target, int first) const {
    MPI_Put(data.start, data.count, MPI_DOUBLE, target, first, data.count, MPI_DOUBLE, handle_);
  }

  /// Between passive epochs: what either rank stored or flushed before is visible to both.
  void synchronise() const {
    MPI_Win_sync(handle_);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(handle_);
  }

 private:
  std::vector<double> own_;
  double* start_ = nullptr;
  MPI_Win handle_{};
};

/// A window in one passive epoch for all its life, as in a partitioned global address space.
struct open_window : window {
  open_window(memory kind, int count) : window(kind, count) { MPI_Win_lock_all(0, *this); }
  open_window(const open_window&) = delete;
  open_window& operator=(const open_window&) = delete;
  ~open_window() { MPI_Win_unlock_all(*this); }
};

inline int half_for(const trial& job, int count) { return job.step() % 2 * count; }

template <memory Kind, int Puts, int Count>
void fenced_puts(trial& job) {
  constexpr int total = Puts * Count;
  const window ghosts(Kind, 2 * total);
  field out(total);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, ghosts);
  job.time([&] {
    const int half = half_for(job, total);
    job.write(out.all());
    for (int first = 0; first < total; first += Count) {
      ghosts.put(out.part(first, Count), job.peer, half + first);
    }
    MPI_Win_fence(0, ghosts);
    job.check(ghosts.part(half, total));
  });
}

inline void fenced_column(trial& job) {
  constexpr int rows = 512;
  const window grid(memory::created, rows * (rows + 2));
  const datatype column = strided_doubles(rows, rows + 2);
  field out(rows);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, grid);
  job.time([&] {
    const int first = half_for(job, rows + 1);
    job.write(out.all());
    MPI_Put(out.at(), rows, MPI_DOUBLE, job.peer, first, 1, column, grid);
    MPI_Win_fence(0, grid);
    job.check(grid.part(first, rows, rows + 2));
  });
}

/// Post, start, complete and wait, with the neighbour alone.
inline void neighbour_epochs(trial& job) {
  constexpr int count = 256;
  const window ghosts(memory::created, count);
  MPI_Group world{};
  MPI_Group neighbour{};
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &job.peer, &neighbour);
  field out(count);
  job.time([&] {
    MPI_Win_post(neighbour, 0, ghosts);
    job.write(out.all());
    MPI_Win_start(neighbour, 0, ghosts);
    ghosts.put(out.all(), job.peer, 0);
    MPI_Win_complete(ghosts);
    MPI_Win_wait(ghosts);
    job.check(ghosts.part(0, count));
  });
  MPI_Group_free(&neighbour);
  MPI_Group_free(&world);
}

/// Each rank writes its part, and reads `count` of the other's doubles under a lock.
struct locked_reader {
  locked_reader(int doubles, int apart) : count(doubles), stride(apart) {}

  void read(const trial& job) {
    const int half = half_for(job, count * stride);
    MPI_Win_lock(MPI_LOCK_SHARED, job.rank, 0, data);
    job.write(data.part(half, count, stride));
    MPI_Win_unlock(job.rank, data);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, job.peer, 0, data);
    MPI_Get(in.at(), count, MPI_DOUBLE, job.peer, half, stride == 1 ? count : 1,
            stride == 1 ? MPI_DOUBLE : MPI_Datatype{type}, data);
    MPI_Win_unlock(job.peer, data);
    job.check(in.all());
  }

  int count;
  int stride;
  window data{memory::created, 2 * count* stride};
  datatype type = strided_doubles(count, stride);
  field in{count};
};

template <int Count, int Stride>
void locked_get(trial& job) {
  locked_reader reader(Count, Stride);
  job.time([&] { reader.read(job); });
}

/// A record is read, changed and written back in one short epoch, under an exclusive lock or under
/// `MPI_Win_lock_all`.
template <bool LocksAll>
void locked_update(trial& job) {
  constexpr int count = 8;
  const window records(memory::allocated, count);
  field record(count);
  double last = 0;
  job.time([&] {
    LocksAll ? MPI_Win_lock_all(0, records)
             : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, job.peer, 0, records);
    MPI_Get(record.at(), count, MPI_DOUBLE, job.peer, 0, count, MPI_DOUBLE, records);
    MPI_Win_flush(job.peer, records);
    job.require(is_sequence(record.all(), last, last == 0 ? 0 : 1));
    job.write(record.all());
    last = job.mine();
    records.put(record.all(), job.peer, 0);
    LocksAll ? MPI_Win_unlock_all(records) : MPI_Win_unlock(job.peer, records);
  });
}

/// The data is put and flushed, and a message says that it is there.
inline void notified_put(trial& job) {
  constexpr int count = 512;
  const open_window inbox(memory::created, 2 * count);
  field out(count);
  job.time([&] {
    const int half = half_for(job, count);
    job.write(out.all());
    inbox.put(out.all(), job.peer, half);
    MPI_Win_flush(job.peer, inbox);
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, job.peer, 0, nullptr, 0, MPI_BYTE, job.peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_sync(inbox);
    job.check(inbox.part(half, count));
  });
}

/// A tensor contraction fetches several tiles at once.
inline void tile_gets(trial& job) {
  constexpr int tiles = 8;
  constexpr int count = 512;
  const open_window tensor(memory::allocated, 2 * tiles * count);
  field in(tiles * count);
  std::array<MPI_Request, tiles> requests{};
  job.time([&] {
    const int half = half_for(job, tiles * count);
    job.write(tensor.part(half, tiles * count));
    tensor.synchronise();
    for (int tile = 0; tile < tiles; ++tile) {
      MPI_Rget(in.at(tile * count), count, MPI_DOUBLE, job.peer, half + tile * count, count,
               MPI_DOUBLE, tensor, &requests[tile]);
    }
    wait_for_all(requests);
    job.check(in.all());
  });
}

/// Adds `Calls` blocks to the other rank's part, and flushes.
template <memory Kind, int Calls, int Count>
void accumulates(trial& job) {
  constexpr int total = Calls * Count;
  const open_window sums(Kind, total);
  field out(total);
  double expected = 0;
  const auto add = [&] {
    job.write(out.all());
    for (int call = 0; call < Calls; ++call) {
      const int first = call * 7 % Calls * Count;
      MPI_Accumulate(out.at(first), Count, MPI_DOUBLE, job.peer, first, Count, MPI_DOUBLE, MPI_SUM,
                     sums);
    }
    MPI_Win_flush(job.peer, sums);
    expected += job.theirs();
  };
  job.time(add, [&] {
    sums.synchronise();
    job.require(is_sequence(sums.part(0, total), expected, job.step()));
  });
}

/// Both ranks draw task numbers from a counter on rank 0.
template <memory Kind>
void shared_counter(trial& job) {
  const open_window counter(Kind, 1);
  const auto fetch_and = [&](MPI_Op operation) {
    const std::int64_t one = 1;
    std::int64_t before = 0;
    MPI_Fetch_and_op(&one, &before, MPI_INT64_T, 0, 0, operation, counter);
    MPI_Win_flush(0, counter);
    return before;
  };
  std::int64_t last = -1;
  const auto draw = [&] {
    const std::int64_t drawn = fetch_and(MPI_SUM);
    job.require(std::exchange(last, drawn) < drawn);
  };
  job.time(draw, [&] { job.require(fetch_and(MPI_NO_OP) == 2 * std::int64_t{job.step()}); });
}

/// A distributed hash table claims a slot with a compare-and-swap.
inline void hash_inserts(trial& job) {
  constexpr int slots = 4096;
  const open_window table(memory::allocated, slots);
  job.time([&] {
    const std::int64_t key = job.step();
    const std::int64_t expected = std::max<std::int64_t>(key - slots, 0);
    std::int64_t found = -1;
    MPI_Compare_and_swap(&key, &expected, &found, MPI_INT64_T, job.peer, key * 1237 % slots, table);
    MPI_Win_flush(job.peer, table);
    job.require(found == expected);
  });
}

/// A window is made for one exchange.
inline void window_churn(trial& job) {
  constexpr int count = 128;
  field out(count);
  job.time([&] {
    const window ghosts(memory::created, count);
    job.write(out.all());
    MPI_Win_fence(MPI_MODE_NOPRECEDE, ghosts);
    ghosts.put(out.all(), job.peer, 0);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, ghosts);
    job.check(ghosts.part(0, count));
  });
}

}  // namespace parley::bench::patterns
