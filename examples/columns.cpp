// Each rank gives a column of its matrix to the rank on its left: first in a message, and then
// through a window.
#include <iostream>
#include <numeric>
#include <parley/parley.hpp>
#include <span>
#include <vector>

namespace {

constexpr std::size_t rows = 1000;
constexpr std::size_t columns = 6;

std::vector<double> matrix_of(int rank) {
  std::vector<double> matrix(rows * columns);
  std::iota(matrix.begin(), matrix.end(), 1e6 * rank);
  return matrix;
}

int wrong_in_last_column(std::span<const double> matrix, int source) {
  const std::vector<double> theirs = matrix_of(source);
  int wrong = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    wrong += matrix[row * columns + columns - 1] != theirs[row * columns + 1] ? 1 : 0;
  }
  return wrong;
}

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const int left = (world.rank() + world.size() - 1) % world.size();
  const int right = (world.rank() + 1) % world.size();
  std::vector<double> matrix = matrix_of(world.rank());

  auto sent = world.send(left, parley::strided(&matrix[1], rows, columns));
  world.receive(right, parley::strided(&matrix[columns - 1], rows, columns)).get();
  sent.get();

  auto grid = parley::window<double>::allocate(world, rows * columns);
  const parley::section<double> last_column(columns - 1, rows, columns);  // offset, count, stride
  grid.put(left, last_column, parley::strided(&matrix[1], rows, columns)).get();
  grid.fence().get();

  const int mine = wrong_in_last_column(matrix, right) + wrong_in_last_column(grid.local(), right);
  const int wrong = world.allreduce(mine, parley::op::sum).get();
  grid.close().get();
  if (world.rank() == 0) std::cout << "2 columns a rank, " << wrong << " errors\n";
  return wrong == 0 ? 0 : 1;
}
