// cholesky [TILES [TILE SIZE]]
//
// Factors a matrix as L times its transpose, as a graph of tasks on tiles. The ranks own the
// columns of tiles in turn. Each walks the whole graph and submits its own tasks; futures do the
// rest.
#include <chrono>
#include <cmath>
#include <iostream>
#include <map>
#include <numeric>
#include <parley/parley.hpp>
#include <utility>
#include <vector>

#include "argument.hpp"

namespace {

using tile = std::vector<double>;  // by rows
using final_tile = parley::shared_future<tile>;
using position = std::pair<int, int>;

/// Symmetric, and positive definite since its diagonal dominates.
double element(int row, int column) {
  const double distance = std::abs(row - column);
  return row == column ? 4 : 1 / (distance * distance);
}

struct kernels {
  [[nodiscard]] tile make(position at) const {
    tile made;
    for (int row = 0; row < size; ++row) {
      for (int column = 0; column < size; ++column) {
        made.push_back(element(at.first * size + row, at.second * size + column));
      }
    }
    return made;
  }

  /// Of two rows, over their first `length` columns.
  [[nodiscard]] double dot(const tile& left, int left_row, const tile& right, int right_row,
                           int length) const {
    const auto start = left.begin() + left_row * size;
    return std::transform_reduce(start, start + length, right.begin() + right_row * size, 0.0);
  }

  [[nodiscard]] tile factor(tile own) const {
    for (int row = 0; row < size; ++row) {
      for (int column = 0; column < size; ++column) {
        double& cell = own[row * size + column];
        if (column <= row) cell -= dot(own, row, own, column, column);
        cell = column > row    ? 0
               : column == row ? std::sqrt(cell)
                               : cell / own[column * size + column];
      }
    }
    return own;
  }

  [[nodiscard]] tile solve(tile own, const tile& diagonal) const {
    for (int row = 0; row < size; ++row) {
      for (int column = 0; column < size; ++column) {
        double& cell = own[row * size + column];
        cell = (cell - dot(own, row, diagonal, column, column)) / diagonal[column * size + column];
      }
    }
    return own;
  }

  [[nodiscard]] tile update(tile own, const tile& left, const tile& right) const {
    for (int row = 0; row < size; ++row) {
      for (int column = 0; column < size; ++column)
        own[row * size + column] -= dot(left, row, right, column, size);
    }
    return own;
  }

  int size;
};

/// Returns this rank's tiles of L.
std::map<position, final_tile> factorise(const parley::group& world, int tiles, kernels math) {
  const parley::task_pool pool(world);
  const auto owner_of = [&](int column) { return column % world.size(); };
  std::map<position, parley::future<tile>> unfinished;
  for (int column = world.rank(); column < tiles; column += world.size()) {
    for (int row = column; row < tiles; ++row) {
      unfinished[{row, column}] = pool.run([=] { return math.make({row, column}); });
    }
  }

  std::map<position, final_tile> own;
  for (int step = 0; step < tiles; ++step) {
    // The finished column. Its tile in a row is needed by the columns after it, up to that row.
    std::map<int, final_tile> panel;
    for (int row = step; row < tiles; ++row) {
      const parley::tag label{step * tiles + row};
      const int readers = std::min(row - step, world.size() - 1);
      if (const int owner = owner_of(step); owner != world.rank()) {
        if ((world.rank() - owner + world.size()) % world.size() > readers) continue;
        const auto unwrap = [](parley::message<tile> received) { return std::move(received.data); };
        panel[row] =
            pool.run(parley::priority::high, unwrap, world.receive<tile>(owner, label)).share();
        continue;
      }
      auto before = std::move(unfinished[{row, step}]);
      const auto factor = [=](tile cells) { return math.factor(std::move(cells)); };
      const auto solve = [=](tile cells, const tile& diagonal) {
        return math.solve(std::move(cells), diagonal);
      };
      own[{row, step}] = panel[row] =
          (row == step ? pool.run(parley::priority::high, factor, std::move(before))
                       : pool.run(parley::priority::high, solve, std::move(before), panel[step]))
              .share();
      for (int reader = 1; reader <= readers; ++reader) {
        const auto send = [=, to = owner_of(step + reader)](const tile& done) {
          static_cast<void>(world.send(to, tile(done), label));
        };
        pool.spawn(parley::priority::high, send, panel[row]);
      }
    }

    for (auto& [at, cells] : unfinished) {
      if (at.second <= step) continue;
      const auto update = [=](tile old, const tile& left, const tile& right) {
        return math.update(std::move(old), left, right);
      };
      cells = pool.run(update, std::move(cells), panel[at.first], panel[at.second]);
    }
  }
  world.quiesce().get();
  return own;
}

/// How far L Lᵀ x is from A x, relative to that, for one arbitrary x.
double residual(const parley::group& world, const std::map<position, final_tile>& own, int tiles,
                int size) {
  const int order = tiles * size;
  const auto times_factor = [&](const std::vector<double>& in, bool is_transposed) {
    std::vector<double> out(in.size());
    for (const auto& [at, done] : own) {
      const tile& cells = done.get();
      for (int index = 0; index < size * size; ++index) {
        const int row = at.first * size + index / size;
        const int column = at.second * size + index % size;
        out[is_transposed ? column : row] += cells[index] * in[is_transposed ? row : column];
      }
    }
    return world.allreduce(std::move(out), parley::op::sum).get();
  };

  std::vector<double> x(order);
  for (int index = 0; index < order; ++index) x[index] = std::sin(index + 1);
  const std::vector<double> got = times_factor(times_factor(x, true), false);
  double error = 0;
  double norm = 0;
  for (int row = 0; row < order; ++row) {
    double expected = 0;
    for (int column = 0; column < order; ++column) expected += element(row, column) * x[column];
    error = std::hypot(error, got[row] - expected);
    norm = std::hypot(norm, expected);
  }
  return error / norm;
}

}  // namespace

int main(int count, char** words) {
  const int tiles = argument({words, words + count}, 1, 16, 1, 256);
  const int size = argument({words, words + count}, 2, 96, 1, 1024);
  const parley::runtime runtime;
  const parley::group world = runtime.world();

  world.barrier().get();
  const auto start = std::chrono::steady_clock::now();
  const auto own = factorise(world, tiles, {size});
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  const double distance = residual(world, own, tiles, size);
  const bool is_right = distance < 1e-13;
  if (world.rank() == 0) {
    std::cout << "order " << tiles * size << (is_right ? ", right" : ", WRONG") << ": residual "
              << distance << '\n'
              << std::pow(tiles * size, 3) / 3 / took.count() / 1e9 << " GFLOP/s\n";
  }
  return is_right ? 0 : 1;
}
