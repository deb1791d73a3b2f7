#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <random>

#include "patterns/trial.hpp"

// Exchanges between the neighbours of a grid or a mesh. The grid is periodic, so the other rank is
// the neighbour on every side.
namespace parley::bench::patterns {

/// Posts all receives, writes and sends each part, and waits for all.
class halo {
 public:
  explicit halo(std::vector<int> counts)
      : counts_(std::move(counts)),
        out_(std::reduce(counts_.begin(), counts_.end())),
        in_(out_),
        requests_(2 * counts_.size()) {}

  void exchange(const trial& job, MPI_Comm among = MPI_COMM_WORLD) {
    MPI_Request* next = requests_.data();
    for_each_part([&](int side, int first, int count) {
      MPI_Irecv(in_.at(first), count, MPI_DOUBLE, job.peer, side, among, next++);
    });
    for_each_part([&](int side, int first, int count) {
      job.write(out_.part(first, count), side);
      MPI_Isend(out_.at(first), count, MPI_DOUBLE, job.peer, side, among, next++);
    });
    wait_for_all(requests_);
    for_each_part([&](int side, int first, int count) { job.check(in_.part(first, count), side); });
  }

 private:
  void for_each_part(auto visit) const {
    for (int side = 0, first = 0; const int count : counts_) {
      visit(side++, std::exchange(first, first + count), count);
    }
  }

  std::vector<int> counts_;
  field out_;
  field in_;
  std::vector<MPI_Request> requests_;
};

inline void time_halo(trial& job, std::vector<int> counts, MPI_Comm among = MPI_COMM_WORLD) {
  halo sides(std::move(counts));
  job.time([&] { sides.exchange(job, among); });
}

template <int Count>
void two_sided_halo(trial& job) {
  time_halo(job, {Count, Count});
}

/// The 6 faces, 12 edges and 8 corners of a cube with 24 points a side.
inline void cube_halo(trial& job) {
  std::vector<int> counts(6, 24 * 24);
  counts.resize(18, 24);
  counts.resize(26, 1);
  time_halo(job, counts);
}

/// As libraries do it: on a communicator of their own.
inline void split_halo(trial& job) {
  MPI_Comm split{};
  MPI_Comm_split(MPI_COMM_WORLD, 0, job.rank, &split);
  time_halo(job, {32, 32, 32, 32}, split);
  MPI_Comm_free(&split);
}

inline void persistent_halo(trial& job) {
  constexpr int sides = 4;
  constexpr int count = 128;
  field out(sides * count);
  field in(sides * count);
  std::array<MPI_Request, 2 * sides> requests{};
  for (int side = 0; side < sides; ++side) {
    MPI_Recv_init(in.at(side * count), count, MPI_DOUBLE, job.peer, side, MPI_COMM_WORLD,
                  &requests[side]);
    MPI_Send_init(out.at(side * count), count, MPI_DOUBLE, job.peer, side, MPI_COMM_WORLD,
                  &requests[sides + side]);
  }
  job.time([&] {
    job.write(out.all());
    MPI_Startall(2 * sides, requests.data());
    wait_for_all(requests);
    job.check(in.all());
  });
  for (MPI_Request& each : requests) MPI_Request_free(&each);
}

inline void swap_typed(const trial& job, const void* out, void* in, MPI_Datatype type,
                       int count = 1) {
  MPI_Sendrecv(out, count, type, job.peer, 0, in, count, type, job.peer, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

/// Sends the last inner column of a square grid into the other's first column.
inline void swap_column(const trial& job, field& grid, int rows, MPI_Datatype column) {
  job.write(grid.part(rows, rows, rows + 2));
  swap_typed(job, grid.at(rows), grid.at(), column);
  job.check(grid.part(0, rows, rows + 2));
}

inline void column_halo(trial& job) {
  constexpr int rows = 512;
  field grid(rows * (rows + 2));
  const datatype column = strided_doubles(rows, rows + 2);
  job.time([&] { swap_column(job, grid, rows, column); });
}

/// Adaptive codes make their datatypes anew for each exchange.
inline void fresh_type_halo(trial& job) {
  constexpr int rows = 64;
  field grid(rows * (rows + 2));
  job.time([&] { swap_column(job, grid, rows, strided_doubles(rows, rows + 2)); });
}

/// A face of a cube with 64 inner points a side. Across axis 2 its points lie apart, and across
/// axis 1 they lie in rows.
template <int Axis>
void face_halo(trial& job) {
  constexpr int inner = 64;
  constexpr int side = inner + 2;
  field cube(side * side * side);
  const auto face_at = [](int depth) {
    std::array part{inner, inner, inner};
    std::array corner{1, 1, 1};
    part[Axis] = 1;
    corner[Axis] = depth;
    return subarray(std::array{side, side, side}, part, corner);
  };
  const auto line = [&](int plane, int depth) {
    return Axis == 2 ? cube.part((plane * side + 1) * side + depth, inner, side)
                     : cube.part((plane * side + depth) * side + 1, inner);
  };
  const datatype edge = face_at(inner);
  const datatype ghost = face_at(0);
  job.time([&] {
    for (int plane = 1; plane <= inner; ++plane) job.write(line(plane, inner), plane);
    MPI_Sendrecv(cube.at(), 1, edge, job.peer, 0, cube.at(), 1, ghost, job.peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    for (int plane = 1; plane <= inner; ++plane) job.check(line(plane, 0), plane);
  });
}

/// Ghost atoms: some members of each of 1,000 structures.
inline void struct_halo(trial& job) {
  struct atom {
    std::array<double, 3> position;
    std::array<double, 3> force;
    int kind;
  };
  constexpr int count = 1000;
  const std::array lengths{3, 1};
  const std::array<MPI_Aint, 2> offsets{offsetof(atom, position), offsetof(atom, kind)};
  const std::array<MPI_Datatype, 2> types{MPI_DOUBLE, MPI_INT};
  MPI_Datatype members{};
  MPI_Datatype padded{};
  MPI_Type_create_struct(2, lengths.data(), offsets.data(), types.data(), &members);
  MPI_Type_create_resized(members, 0, sizeof(atom), &padded);
  MPI_Type_free(&members);
  const datatype ghost(padded);
  std::vector<atom> out(count);
  std::vector<atom> in(count);
  const auto position_of = [](double first) { return std::array{first, first + 1, first + 2}; };
  job.time([&] {
    const double mine = job.mine();
    for (int index = 0; index < count; ++index) {
      out[index].position = position_of(mine + index);
      out[index].kind = job.step() + index;
    }
    swap_typed(job, out.data(), in.data(), ghost, count);
    const double theirs = job.theirs();
    for (int index = 0; index < count; ++index) {
      job.require(in[index].position == position_of(theirs + index) &&
                  in[index].kind == job.step() + index);
    }
  });
}

/// An unstructured mesh sends scattered cells, and receives its ghost cells in one piece.
inline void indexed_halo(trial& job) {
  constexpr int cells = 20'000;
  constexpr int count = 2000;
  std::vector<int> border(count);
  std::minstd_rand random(1);
  for (int index = 0; index < count; ++index) {
    border[index] = index * (cells / count) + static_cast<int>(random() % (cells / count));
  }
  MPI_Datatype made{};
  MPI_Type_create_indexed_block(count, 1, border.data(), MPI_DOUBLE, &made);
  const datatype scattered(made);
  field mesh(cells);
  field ghosts(count);
  job.time([&] {
    for (double value = job.mine(); const int cell : border) *mesh.at(cell) = value++;
    MPI_Sendrecv(mesh.at(), 1, scattered, job.peer, 0, ghosts.at(), count, MPI_DOUBLE, job.peer, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    job.check(ghosts.all());
  });
}

/// The columns of four fields travel in one message, through `MPI_Pack`.
inline void packed_halo(trial& job) {
  constexpr int rows = 100;
  constexpr int fields = 4;
  constexpr int area = rows * (rows + 2);
  field grids(fields * area);
  const datatype column = strided_doubles(rows, rows + 2);
  int room = 0;
  MPI_Pack_size(fields, column, MPI_COMM_WORLD, &room);
  std::vector<std::byte> out(room);
  std::vector<std::byte> in(room);
  job.time([&] {
    int used = 0;
    for (int each = 0; each < fields; ++each) {
      job.write(grids.part(each * area + rows, rows, rows + 2), each);
      MPI_Pack(grids.at(each * area + rows), 1, column, out.data(), room, &used, MPI_COMM_WORLD);
    }
    swap_typed(job, out.data(), in.data(), MPI_PACKED, used);
    for (int each = 0, read = 0; each < fields; ++each) {
      MPI_Unpack(in.data(), used, &read, grids.at(each * area), 1, column, MPI_COMM_WORLD);
      job.check(grids.part(each * area, rows, rows + 2), each);
    }
  });
}

/// Cannon's matrix product shifts its blocks in place.
inline void shift_in_place(trial& job) {
  constexpr int count = 64 * 64;
  field block(count);
  job.time([&] {
    job.write(block.all());
    MPI_Sendrecv_replace(block.at(), count, MPI_DOUBLE, job.peer, 0, job.peer, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    job.check(block.all());
  });
}

inline void large_shift(trial& job) {
  constexpr int count = 128 << 10;
  field out(count);
  field in(count);
  job.time([&] {
    job.write(out.all());
    swap_typed(job, out.at(), in.at(), MPI_DOUBLE, count);
    job.check(in.all());
  });
}

}  // namespace parley::bench::patterns
