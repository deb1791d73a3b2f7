// bfs [LOG2 OF THE VERTICES]
//
// Searches a Kronecker graph breadth first, a level for each quiesce, and validates the tree by the
// rules of Graph500.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <parley/parley.hpp>
#include <random>
#include <vector>

#include "argument.hpp"

namespace {

using vertex = std::uint32_t;

constexpr int unreached = -1;
constexpr std::int64_t edges_per_vertex = 16;

/// The vertices of one rank: every `size`th, from its own number on.
class graph {
 public:
  struct entry {
    std::vector<vertex> neighbours;
    int level = unreached;
    vertex parent = 0;
  };

  graph(const parley::group& world, unsigned scale)
      : rank_(static_cast<vertex>(world.rank())),
        size_(static_cast<vertex>(world.size())),
        entries_(((std::size_t{1} << scale) + size_ - 1) / size_) {
    const auto connect = world.function(
        "connect", [this](vertex from, vertex to) { at(from).neighbours.push_back(to); });
    std::mt19937_64 random(rank_);
    for (std::int64_t edge = rank_; edge < edges_per_vertex << scale; edge += size_) {
      vertex from = 0;
      vertex to = 0;
      for (unsigned bit = 0; bit < scale; ++bit) {
        const auto percent = random() % 100;  // the quadrants have 57, 19, 19 and 5
        from = 2 * from + (percent >= 76 ? 1 : 0);
        to = 2 * to + ((percent >= 57 && percent < 76) || percent >= 95 ? 1 : 0);
      }
      connect.post(owner_of(from), from, to);
      connect.post(owner_of(to), to, from);
    }
    world.quiesce().get();
  }

  [[nodiscard]] int owner_of(vertex any) const { return static_cast<int>(any % size_); }
  entry& at(vertex own) { return entries_[own / size_]; }
  [[nodiscard]] const std::vector<entry>& entries() const { return entries_; }
  [[nodiscard]] vertex name_of(const entry& own) const {
    return static_cast<vertex>(&own - entries_.data()) * size_ + rank_;
  }

 private:
  vertex rank_;
  vertex size_;
  std::vector<entry> entries_;
};

/// Returns the number of levels.
int search(const parley::group& world, graph& part, vertex root) {
  std::vector<vertex> found;
  const auto reach = world.function("reach", [&](vertex next, vertex parent, int level) {
    graph::entry& reached = part.at(next);
    if (reached.level != unreached) return;
    reached.level = level;
    reached.parent = parent;
    found.push_back(next);
  });

  if (world.rank() == 0) reach.post(part.owner_of(root), root, root, 0);
  for (int level = 0;; ++level) {
    world.quiesce().get();
    // The next level's posts can run only from here on, since this rank has seen the quiesce.
    const std::vector<vertex> frontier = std::exchange(found, {});
    if (world.allreduce(frontier.size(), parley::op::sum).get() == 0) return level;
    for (const vertex from : frontier) {
      for (const vertex to : part.at(from).neighbours)
        reach.post(part.owner_of(to), to, from, level + 1);
    }
  }
}

/// Each edge spans at most one level, or is unreached. Each parent is a neighbour one level up.
std::int64_t count_errors(const parley::group& world, graph& part, vertex root) {
  std::int64_t errors = 0;
  const auto compare = world.function("compare", [&](vertex own, int other_level, bool is_child) {
    const int level = part.at(own).level;
    const bool is_right =
        (level == unreached) == (other_level == unreached) &&
        (is_child ? other_level == level + 1 : std::abs(other_level - level) <= 1);
    errors += is_right ? 0 : 1;
  });
  for (const graph::entry& each : part.entries()) {
    const bool is_root = part.name_of(each) == root;
    if (is_root != (each.level == 0)) ++errors;
    if (each.level > 0 && std::ranges::count(each.neighbours, each.parent) == 0) ++errors;
    for (const vertex other : each.neighbours) {
      compare.post(part.owner_of(other), other, each.level, each.level > 0 && other == each.parent);
    }
  }
  world.quiesce().get();
  return world.allreduce(errors, parley::op::sum).get();
}

}  // namespace

int main(int count, char** words) {
  const auto scale = static_cast<unsigned>(argument({words, words + count}, 1, 18, 1, 30));
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  constexpr vertex root = 0;
  graph part(world, scale);

  const auto start = std::chrono::steady_clock::now();
  const int levels = search(world, part, root);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  std::array<std::size_t, 2> reached{};  // vertices, and ends of edges
  for (const graph::entry& each : part.entries()) {
    if (each.level == unreached) continue;
    ++reached[0];
    reached[1] += each.neighbours.size();
  }
  const auto [vertices, ends] = world.allreduce(reached, parley::op::sum).get();
  const std::int64_t errors = count_errors(world, part, root);
  if (world.rank() == 0) {
    std::cout << vertices << " vertices in " << levels << " levels, " << errors << " errors\n"
              << static_cast<double>(ends) / 2 / took.count() / 1e6 << " million edges a second\n";
  }
  return errors == 0 ? 0 : 1;
}
