// Heat spreads over a square plate. Each rank owns a band of rows, and computes the inside of its
// band while the edges travel. In the end rank 0 compares the plate with one that it computed
// alone.
//
//   parley run -n 4 heat [SIDE [STEPS]]
#include <cstddef>
#include <iostream>
#include <parley/parley.hpp>
#include <span>
#include <string>
#include <vector>

namespace {

/// Some rows of the plate, between two rows of halo. Beyond the plate it is 0 degrees.
class band {
 public:
  band(std::size_t side, std::size_t first, std::size_t count)
      : rows(count), side_(side), now_((count + 2) * side), next_(now_) {
    for (std::size_t index = 0; index < count * side; ++index) {
      now_[side + index] = static_cast<double>((first * side + index) % 97);
    }
  }

  /// Row 0 and row `rows + 1` are the halo.
  std::span<double> row(std::size_t number) { return {&now_[number * side_], side_}; }
  std::span<double> inside() { return {&now_[side_], rows * side_}; }

  void compute(std::size_t number) {
    for (std::size_t column = 0, at = number * side_; column < side_; ++column, ++at) {
      const double left = column > 0 ? now_[at - 1] : 0;
      const double right = column + 1 < side_ ? now_[at + 1] : 0;
      next_[at] = (left + right + now_[at - side_] + now_[at + side_]) / 4;
    }
  }

  void advance() { now_.swap(next_); }

  const std::size_t rows;

 private:
  std::size_t side_;
  std::vector<double> now_;
  std::vector<double> next_;
};

void step(const parley::group& world, band& mine) {
  std::vector<parley::future<void>> sent;
  std::vector<parley::future<parley::envelope>> halos;
  const auto trade = [&](int neighbour, std::size_t edge, std::size_t halo) {
    if (neighbour < 0 || neighbour == world.size()) return;
    halos.push_back(world.receive(neighbour, mine.row(halo)));
    sent.push_back(world.send(neighbour, mine.row(edge)));
  };
  trade(world.rank() - 1, 1, 0);
  trade(world.rank() + 1, mine.rows, mine.rows + 1);

  for (std::size_t number = 2; number < mine.rows; ++number) mine.compute(number);
  for (auto& each : halos) each.get();
  mine.compute(1);
  mine.compute(mine.rows);
  for (auto& each : sent) each.get();
  mine.advance();
}

}  // namespace

int main(int count, char** arguments) {
  const std::size_t side = count > 1 ? std::stoul(arguments[1]) : 256;
  const int steps = count > 2 ? std::stoi(arguments[2]) : 100;
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const auto ranks = static_cast<std::size_t>(world.size());
  const auto rank = static_cast<std::size_t>(world.rank());
  if (side < ranks) {
    if (rank == 0) std::cerr << "heat: the plate needs a row for each rank\n";
    return rank == 0 ? 2 : 0;
  }
  const auto first_row_of = [&](std::size_t owner) { return side * owner / ranks; };

  band mine(side, first_row_of(rank), first_row_of(rank + 1) - first_row_of(rank));
  for (int done = 0; done < steps; ++done) step(world, mine);

  std::vector<double> plate(rank == 0 ? side * side : 0);
  std::vector<std::span<double>> bands;
  for (std::size_t owner = 0; rank == 0 && owner < ranks; ++owner) {
    bands.emplace_back(&plate[first_row_of(owner) * side],
                       (first_row_of(owner + 1) - first_row_of(owner)) * side);
  }
  world.gather(0, mine.inside(), bands).get();
  if (rank != 0) return 0;

  band whole(side, 0, side);
  for (int done = 0; done < steps; ++done) {
    for (std::size_t number = 1; number <= side; ++number) whole.compute(number);
    whole.advance();
  }
  const bool agrees = plate == std::vector(whole.inside().begin(), whole.inside().end());
  std::cout << steps << " steps " << (agrees ? "agree with" : "DIFFER from") << " one rank's\n";
  return agrees ? 0 : 1;
}
