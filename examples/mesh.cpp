// mesh [STEPS [FOLDER]]
//
// Heat spreads from a moving hot spot, on a mesh of square patches that is finest around the spot.
// With a folder it saves a checkpoint every 20 steps, and goes on from the one that is there.
#include <array>
#include <cmath>
#include <iostream>
#include <map>
#include <numeric>
#include <parley/parley.hpp>
#include <vector>

#include "argument.hpp"

namespace {

constexpr int cells = 16;           // along each side of a patch
constexpr int extent = cells << 6;  // of the whole mesh, in its finest cells; it wraps around
constexpr long heat_per_step = 1'000'000'000;

struct square {
  auto operator<=>(const square&) const = default;  // NOLINT(modernize-use-nullptr): it has none
  int x, y, width;
};

struct deposit {
  int x, y;
  long heat;  // whole numbers, so that any order of the messages gives the same sums
};

deposit hot_spot(int step) {
  const auto along = [](double wave) { return static_cast<int>(extent * (0.5 + 0.3 * wave)); };
  return {along(std::cos(step / 30.0)), along(std::sin(step / 30.0)), heat_per_step};
}

/// The patch that covers a point in that step.
square patch_at(int x, int y, int step) {
  const deposit spot = hot_spot(step);
  square at{0, 0, extent};
  while (at.width > cells &&
         std::hypot(at.x + at.width / 2 - spot.x, at.y + at.width / 2 - spot.y) < 2 * at.width) {
    at.width /= 2;
    at.x += (x - at.x) / at.width * at.width;
    at.y += (y - at.y) / at.width * at.width;
  }
  return at;
}

/// The patches of that step whose first corner lies in `area`.
std::vector<square> patches_in(square area, int step) {
  std::vector<square> found;
  for (int y = area.y; y < area.y + area.width; y += cells) {
    for (int x = area.x; x < area.x + area.width; x += cells) {
      if (const square at = patch_at(x, y, step); at.x == x && at.y == y) found.push_back(at);
    }
  }
  return found;
}

struct patch {
  using self = parley::self<square, patch>;

  void absorb(const self& me, const std::vector<deposit>& all) {
    for (const deposit& each : all) arrived[cell_at(me.key(), each)] += each.heat;
  }

  /// Each cell gives an eighth of its heat to each of its neighbours.
  void diffuse(const self& me, int step) {
    const int pitch = me.key().width / cells;
    std::vector<deposit> leaving;
    for (int cell = 0; cell < cells * cells; ++cell) {
      const long share = heat[cell] / 8;
      heat[cell] -= 4 * share;
      for (const auto& [right, up] : {std::pair{pitch, 0}, {-pitch, 0}, {0, pitch}, {0, -pitch}})
        leaving.push_back(centre_of(me.key(), cell, right, up, share));
    }
    deliver(me, leaving, step);
  }

  void make_successors(const self& me, int step) const {
    for (const square& each : patches_in(me.key(), step)) {
      if (each != me.key()) me.insert(each, patch{});
    }
  }

  void retire_if_replaced(const self& me, int step) {
    if (patch_at(me.key().x, me.key().y, step) == me.key()) return;
    std::vector<deposit> leaving(heat.size());
    for (int cell = 0; cell < cells * cells; ++cell)
      leaving[cell] = centre_of(me.key(), cell, 0, 0, heat[cell] + arrived[cell]);
    deliver(me, leaving, step);
    me.erase(me.key());
  }

  /// Returns all its heat.
  long settle() {
    for (int cell = 0; cell < cells * cells; ++cell) heat[cell] += std::exchange(arrived[cell], 0);
    return std::reduce(heat.begin(), heat.end());
  }

  std::array<long, std::size_t{cells} * cells> heat{};
  std::array<long, std::size_t{cells} * cells> arrived{};

 private:
  static int cell_at(square area, deposit point) {
    return (point.y - area.y) * cells / area.width * cells +
           (point.x - area.x) * cells / area.width;
  }

  static deposit centre_of(square area, int cell, int right, int up, long amount) {
    const int pitch = area.width / cells;
    return {(area.x + cell % cells * pitch + pitch / 2 + right + extent) % extent,
            (area.y + cell / cells * pitch + pitch / 2 + up + extent) % extent, amount};
  }

  static void deliver(const self& me, const std::vector<deposit>& all, int step) {
    std::map<square, std::vector<deposit>> by_patch;
    for (const deposit& each : all) {
      if (each.heat != 0) by_patch[patch_at(each.x, each.y, step)].push_back(each);
    }
    for (const auto& [target, own] : by_patch) me[target].post<&patch::absorb>(own);
  }
};

}  // namespace

int main(int count, char** words) {
  const int steps = argument({words, words + count}, 1, 100, 1, 1'000'000);
  const std::string folder = count > 2 ? words[2] : "";
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const bool is_driver = world.rank() == 0;

  parley::collection<square, patch> mesh(world, "mesh");
  int step = 0;
  if (!folder.empty() && parley::has_checkpoint(folder)) {
    parley::restore(world, folder, mesh, step).get();
  } else if (is_driver) {
    for (const square& each : patches_in({0, 0, extent}, 0)) mesh.insert(each, patch{});
  }

  bool is_right = true;
  long hottest = 0;
  while (step < steps) {
    const deposit spot = hot_spot(step);
    if (is_driver) mesh[patch_at(spot.x, spot.y, step)].post<&patch::absorb>(std::vector{spot});
    world.quiesce().get();
    if (is_driver) mesh.broadcast<&patch::diffuse>(step);
    world.quiesce().get();
    ++step;
    if (is_driver) mesh.broadcast<&patch::make_successors>(step);
    world.quiesce().get();
    if (is_driver) mesh.broadcast<&patch::retire_if_replaced>(step);
    world.quiesce().get();
    if (is_driver)
      is_right &= mesh.reduce<&patch::settle>(parley::op::sum).get() == step * heat_per_step;
    if (step % 10 == 0) mesh.balance().get();
    if (step % 20 == 0 && !folder.empty()) parley::checkpoint(world, folder, mesh, step).get();
  }

  world.quiesce().get();
  mesh.for_each_local([&](const square& /*key*/, const patch& each) {
    hottest = std::max(hottest, std::ranges::max(each.heat));
  });
  hottest = world.allreduce(hottest, parley::op::max).get();
  const std::size_t patches = world.allreduce(mesh.local_size(), parley::op::sum).get();
  is_right &= patches == patches_in({0, 0, extent}, step).size();
  if (is_driver)
    std::cout << step << " steps, " << patches << " patches, the hottest cell has " << hottest
              << (is_right ? ": right\n" : ": WRONG\n");
  return is_right ? 0 : 1;
}
