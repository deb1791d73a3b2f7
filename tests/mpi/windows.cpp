#include <algorithm>
#include <array>
#include <complex>
#include <cstring>

#include "suite.hpp"

namespace suite {
namespace {

enum class flavour { created, allocated, dynamic, from_alloc_mem };

constexpr std::array flavours{flavour::created, flavour::allocated, flavour::dynamic,
                              flavour::from_alloc_mem};

constexpr int length = 32768;

/// A window whose displacements count bytes.
struct test_window {
  explicit test_window(flavour kind) : is_dynamic(kind == flavour::dynamic) {
    constexpr MPI_Aint bytes = length * sizeof(int);
    MPI_Aint own_start = 0;
    if (kind == flavour::from_alloc_mem) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &given);
    if (given != nullptr) part = given;
    if (kind == flavour::created || given != nullptr)
      MPI_Win_create(part, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (kind == flavour::allocated)
      MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &win);
    if (is_dynamic) {
      MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
      MPI_Win_attach(win, part, bytes);
      MPI_Get_address(part, &own_start);
    }
    MPI_Allgather(&own_start, 1, MPI_AINT, starts.data(), 1, MPI_AINT, MPI_COMM_WORLD);
  }
  test_window(const test_window&) = delete;
  test_window& operator=(const test_window&) = delete;

  ~test_window() {
    if (is_dynamic) MPI_Win_detach(win, part);
    MPI_Win_free(&win);
    if (given != nullptr) MPI_Free_mem(given);
  }

  /// Returns this rank's part, and clears it.
  std::vector<int> take() const {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    std::vector<int> contents(part, part + length);
    std::fill_n(part, length, 0);
    MPI_Win_unlock(rank, win);
    MPI_Barrier(MPI_COMM_WORLD);
    return contents;
  }

  std::vector<int> memory = std::vector<int>(length);
  int* part = memory.data();
  int* given = nullptr;
  bool is_dynamic;
  std::vector<MPI_Aint> starts = std::vector<MPI_Aint>(size);
  MPI_Win win = MPI_WIN_NULL;
};

void between_fences(const test_window& all) {
  const random_type type(2);
  const std::vector<int> out = pattern(type.elements, rank);
  std::vector<int> back(out.size());
  MPI_Win_fence(MPI_MODE_NOPRECEDE, all.win);
  MPI_Put(out.data(), type.elements, MPI_INT, next, all.starts[next], 1, type.handle, all.win);
  MPI_Win_fence(0, all.win);
  MPI_Get(back.data(), type.elements, MPI_INT, next, all.starts[next], 1, type.handle, all.win);
  MPI_Win_fence(0, all.win);
  MPI_Accumulate(out.data(), type.elements, MPI_INT, 0, all.starts[0], 1, type.handle, MPI_SUM,
                 all.win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, all.win);
  EXPECT(back == out);
  note(all.take());
}

/// Against messages to oneself, which tell where a datatype's elements lie.
void with_types_on_both_sides(const test_window& all) {
  const auto copy = [](const int* from, int count, MPI_Datatype type, int* to, int to_count,
                       MPI_Datatype to_type) {
    MPI_Sendrecv(from, count, type, 0, 0, to, to_count, to_type, 0, 0, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
  };
  std::vector<int> model(length);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, all.win);
  for (int round = 0; round < 8; ++round) {
    const random_type type(draw(1, 2));
    const int count = draw(1, round % 2 == 0 ? 3 : length / std::max(type.extent, 3));
    const int total = count * type.elements;
    MPI_Datatype spaced;
    MPI_Type_vector(total, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    const std::vector<int> out = pattern(2 * total + 1, rank + round);
    std::vector<int> old(out.size());
    std::vector<int> expected(out.size());
    copy(model.data(), count, type.handle, expected.data(), 1, spaced);
    std::vector<int> sums = out;
    if (round % 4 < 2) {
      MPI_Get_accumulate(out.data(), 1, spaced, old.data(), 1, spaced, next, all.starts[next],
                         count, type.handle, MPI_BXOR, all.win);
      for (std::size_t at = 0; at < sums.size(); ++at) sums[at] ^= expected[at];
    } else {
      MPI_Get(old.data(), 1, spaced, next, all.starts[next], count, type.handle, all.win);
      MPI_Win_flush(next, all.win);
      MPI_Put(out.data(), 1, spaced, next, all.starts[next], count, type.handle, all.win);
    }
    copy(sums.data(), 1, spaced, model.data(), count, type.handle);
    MPI_Type_free(&spaced);
    MPI_Win_flush(next, all.win);
    EXPECT(old == expected);
  }
  std::vector<int> found(length);
  MPI_Get(found.data(), length, MPI_INT, next, all.starts[next], length, MPI_INT, all.win);
  MPI_Win_unlock(next, all.win);
  EXPECT(found == model);
  all.take();
}

/// Each sum adds the same to both halves, so they differ only in a number that is torn.
void with_complex_numbers(const test_window& all) {
  using number = std::complex<double>;
  constexpr int rounds = 20;
  const std::vector<number> steps(1100, {1, 1});
  const int count = static_cast<int>(steps.size());
  number seen;
  MPI_Win_lock_all(0, all.win);
  for (int round = 0; round < rounds; ++round) {
    MPI_Accumulate(steps.data(), count, MPI_C_DOUBLE_COMPLEX, 0, all.starts[0], count,
                   MPI_C_DOUBLE_COMPLEX, MPI_SUM, all.win);
    MPI_Get_accumulate(steps.data(), 1, MPI_C_DOUBLE_COMPLEX, &seen, 1, MPI_C_DOUBLE_COMPLEX, 0,
                       all.starts[0], 1, MPI_C_DOUBLE_COMPLEX, MPI_SUM, all.win);
    MPI_Win_flush_local(0, all.win);
    EXPECT(seen.real() == seen.imag() && seen.real() > 2 * round);
  }
  MPI_Win_unlock_all(all.win);
  const std::vector<int> contents = all.take();
  std::array<double, 4> sums{};
  std::memcpy(sums.data(), contents.data(), sizeof sums);
  EXPECT(rank != 0 || (sums[1] == 2 * rounds * size && sums[3] == rounds * size));
}

void between_neighbours(const test_window& all) {
  std::array<MPI_Group, 3> groups{};
  MPI_Win_get_group(all.win, &groups[0]);
  MPI_Group_incl(groups[0], 1, &previous, &groups[1]);
  MPI_Group_incl(groups[0], 1, &next, &groups[2]);
  MPI_Win_post(groups[1], 0, all.win);
  MPI_Win_start(groups[2], 0, all.win);
  MPI_Put(&rank, 1, MPI_INT, next, all.starts[next], 1, MPI_INT, all.win);
  MPI_Win_complete(all.win);
  MPI_Win_wait(all.win);
  EXPECT(all.part[0] == previous);
  for (MPI_Group& each : groups) MPI_Group_free(&each);
  note(all.take());
}

void under_locks(const test_window& all) {
  constexpr int rounds = 5;
  const MPI_Aint start = all.starts[0];
  for (int round = 0, value = 0; round < rounds; ++round) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, all.win);
    MPI_Request request;
    MPI_Rget(&value, 1, MPI_INT, 0, start, 1, MPI_INT, all.win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    ++value;
    MPI_Put(&value, 1, MPI_INT, 0, start, 1, MPI_INT, all.win);
    MPI_Win_unlock(0, all.win);
  }
  const int one = 1;
  const int zero = 0;
  const long double step = 1;
  const std::array pair{(rank * 2) % 3 + 1, rank};
  std::array<int, 4> before{};
  MPI_Win_lock_all(0, all.win);
  for (int round = 0; round < rounds; ++round) {
    MPI_Fetch_and_op(&one, &before[0], MPI_INT, 0, start + 4, MPI_SUM, all.win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, start + 8, 1, MPI_INT, MPI_LOR, all.win);
    MPI_Accumulate(&step, 1, MPI_LONG_DOUBLE, 0, start + 32, 1, MPI_LONG_DOUBLE, MPI_SUM, all.win);
    MPI_Win_flush(0, all.win);
  }
  MPI_Compare_and_swap(&one, &zero, &before[1], MPI_INT, 0, start + 12, all.win);
  MPI_Get_accumulate(pair.data(), 1, MPI_2INT, &before[2], 1, MPI_2INT, 0, start + 16, 1, MPI_2INT,
                     MPI_MAXLOC, all.win);
  MPI_Win_unlock_all(all.win);
  MPI_Allreduce(MPI_IN_PLACE, &before[1], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(before[1] == size - 1);
  std::vector<int> contents = all.take();
  long double sum = 0;
  std::memcpy(&sum, &contents[8], sizeof sum);
  contents.resize(6);
  EXPECT(rank != 0 || contents == std::vector{rounds * size, rounds * size, 1, 1, 3, 1});
  EXPECT(rank != 0 || sum == rounds * size);
}

void shared_memory() {
  MPI_Comm host;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int place = 0;
  MPI_Comm_rank(host, &place);
  int* own = nullptr;
  MPI_Win win;
  MPI_Win_allocate_shared(16 * sizeof(int), sizeof(int), MPI_INFO_NULL, host, &own, &win);
  MPI_Win_fence(0, win);
  *own = 100 + place;
  MPI_Win_fence(0, win);
  int* first = nullptr;
  MPI_Aint bytes = 0;
  int unit = 0;
  MPI_Win_shared_query(win, 0, &bytes, &unit, &first);
  EXPECT(*first == 100 && first + 16 * place == own && bytes == 16 * unit);
  MPI_Win_free(&win);
  MPI_Comm_free(&host);
}

}  // namespace

void windows() {
  for (const flavour kind : flavours) {
    const test_window all(kind);
    all.take();
    between_fences(all);
    with_complex_numbers(all);
    between_neighbours(all);
    under_locks(all);
  }
  shared_memory();
}

void typed_accesses() {
  for (const flavour kind : flavours) {
    const test_window all(kind);
    all.take();
    with_types_on_both_sides(all);
  }
}

}  // namespace suite
