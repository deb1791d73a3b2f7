// cholesky [TILES [TILE SIZE]]
//
// Factors a matrix as L times its transpose, as a graph of tasks on tiles. Rank 0 submits them all,
// and the ranks take the columns of tiles in turn. Under `--keep-going` it outlasts any other rank.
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

using matrix = std::map<position, parley::remote<tile>>;

struct cholesky_tasks {
  cholesky_tasks(const parley::task_graph& graph, kernels math) {
    const parley::task_options usual{.repeatable = true};
    const parley::task_options urgent{.repeatable = true, .level = parley::priority::high};
    make = graph.define(
        "make", [=](position at) { return math.make(at); }, usual);
    factor = graph.define(
        "factor", [=](tile own) { return math.factor(std::move(own)); }, urgent);
    solve = graph.define(
        "solve",
        [=](tile own, const tile& diagonal) { return math.solve(std::move(own), diagonal); },
        urgent);
    update = graph.define(
        "update",
        [=](tile own, const tile& left, const tile& right) {
          return math.update(std::move(own), left, right);
        },
        usual);
  }

  /// Returns the tiles of L, long before they are computed.
  [[nodiscard]] matrix submit(int tiles, int ranks) const {
    matrix a;
    for (int column = 0; column < tiles; ++column) {
      for (int row = column; row < tiles; ++row)
        a[{row, column}] = make.submit(column % ranks, {row, column});
    }
    for (int k = 0; k < tiles; ++k) {
      a[{k, k}] = factor.submit(k % ranks, a[{k, k}]);
      for (int row = k + 1; row < tiles; ++row)
        a[{row, k}] = solve.submit(k % ranks, a[{row, k}], a[{k, k}]);
      for (int column = k + 1; column < tiles; ++column) {
        for (int row = column; row < tiles; ++row)
          a[{row, column}] =
              update.submit(column % ranks, a[{row, column}], a[{row, k}], a[{column, k}]);
      }
    }
    return a;
  }

  parley::task_type<tile(position)> make;
  parley::task_type<tile(tile)> factor;
  parley::task_type<tile(tile, const tile&)> solve;
  parley::task_type<tile(tile, const tile&, const tile&)> update;
};

/// How far L Lᵀ x is from A x, relative to that, for one arbitrary x.
double residual(const matrix& factors, int tiles, int size) {
  const int order = tiles * size;
  const auto times_factor = [&](const std::vector<double>& in, bool is_transposed) {
    std::vector<double> out(in.size());
    for (const auto& [at, done] : factors) {
      const tile cells = done.get();
      for (int index = 0; index < size * size; ++index) {
        const int row = at.first * size + index / size;
        const int column = at.second * size + index % size;
        out[is_transposed ? column : row] += cells[index] * in[is_transposed ? row : column];
      }
    }
    return out;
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

  const parley::task_pool pool(world);
  const parley::task_graph graph(world, on(pool));
  const cholesky_tasks tasks(graph, {size});
  world.barrier().get();

  bool is_right = true;
  if (world.rank() == 0) {
    const auto start = std::chrono::steady_clock::now();
    const matrix factors = tasks.submit(tiles, world.size());
    factors.rbegin()->second.where().get();  // the last tile needs all the others
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

    const double distance = residual(factors, tiles, size);
    is_right = distance < 1e-13;
    std::cout << "order " << tiles * size << (is_right ? ", right" : ", WRONG") << ": residual "
              << distance << '\n'
              << std::pow(tiles * size, 3) / 3 / took.count() / 1e9 << " GFLOP/s\n";
  }
  // The others work while they wait here. Unlike `quiesce`, this does not fail when one is lost.
  parley::experimental::shrink(world).get();
  return is_right ? 0 : 1;
}
