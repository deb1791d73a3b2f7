// Unbalanced Tree Search (Olivier et al., LCPC 2006): counts the nodes of a tree that is made as it
// is searched. A task covers two levels below a node, and any rank may steal it.
//
//   uts -t 1 -a 3 -d 10 -b 4 -r 19               the tree T1
//   uts -t 0 -b 2000 -q 0.124875 -m 8 -r 42      T3
//   uts --serial ...                             in one thread with no tasks, for comparison
#include <getopt.h>
#include <nettle/sha1.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <iostream>
#include <mutex>
#include <numbers>
#include <parley/parley.hpp>
#include <sstream>
#include <stdexcept>
#include <string>

namespace {

struct node {
  std::array<std::uint8_t, SHA1_DIGEST_SIZE> state;
  int height;
  int children;
};

struct counts {
  void add(const counts& other) {
    nodes += other.nodes;
    leaves += other.leaves;
    depth = std::max(depth, other.depth);
  }

  bool operator==(const counts&) const = default;

  std::int64_t nodes = 0;
  std::int64_t leaves = 0;
  std::int64_t depth = 0;
};

struct tree {
  enum { binomial, geometric, hybrid, balanced };
  enum { linear, exponential, cyclic, fixed };

  [[nodiscard]] node root() const { return make(std::array<std::uint8_t, 16>{}, seed, 0); }
  [[nodiscard]] node child(const node& parent, int index) const {
    return make(parent.state, index, parent.height + 1);
  }

  bool operator==(const tree&) const = default;

  int type = geometric;       // -t
  double branching = 4;       // -b: of the root
  int seed = 0;               // -r
  int shape = linear;         // -a: how a geometric tree's branching falls with the height
  int depth = 6;              // -d
  double chance = 15.0 / 64;  // -q: that a binomial node has children,
  int brood = 4;              // -m: and how many
  double shift = 0.5;         // -f: the part of the depth from which a hybrid tree is binomial

 private:
  [[nodiscard]] node make(std::span<const std::uint8_t> prefix, int number, int height) const {
    std::array<std::uint8_t, 4> big_endian{};
    for (unsigned index = 0; index < 4; ++index) {
      big_endian[index] =
          static_cast<std::uint8_t>(static_cast<unsigned>(number) >> (24 - 8 * index));
    }
    node made{.height = height};
    sha1_ctx hash;
    sha1_init(&hash);
    sha1_update(&hash, prefix.size(), prefix.data());
    sha1_update(&hash, big_endian.size(), big_endian.data());
    sha1_digest(&hash, made.state.size(), made.state.data());

    std::uint32_t random = 0;
    for (const std::uint8_t each : std::span(made.state).last(4)) random = random << 8U | each;
    made.children = children_of(height, (random & 0x7fffffffU) / 0x1p31);
    return made;
  }

  [[nodiscard]] int children_of(int height, double uniform) const {
    constexpr double most = 100;
    if (type == balanced) return height < depth ? static_cast<int>(branching) : 0;
    if (type == binomial && height == 0) return static_cast<int>(branching);
    if (type == binomial || (type == hybrid && height >= shift * depth)) {
      return uniform < chance ? std::min(brood, static_cast<int>(most)) : 0;
    }
    const double mean = mean_children(height);
    if (!(mean > 0)) return 0;
    return static_cast<int>(std::min(std::log(1 - uniform) / std::log(1 - 1 / (1 + mean)), most));
  }

  [[nodiscard]] double mean_children(int height) const {
    const double part = static_cast<double>(height) / depth;
    if (height == 0) return branching;
    switch (shape) {
      case linear: return branching * (1 - part);
      case exponential: return branching * std::pow(height, -std::log(branching) / std::log(depth));
      case cyclic:
        return part > 5 ? 0 : std::pow(branching, std::sin(2 * std::numbers::pi * height / depth));
      default: return height < depth ? branching : 0;
    }
  }
};

const std::array<std::pair<tree, counts>, 5> published{{
    {{.type = 1, .branching = 4, .seed = 19, .shape = 3, .depth = 10}, {4130071, 3305118, 10}},
    {{.type = 1, .branching = 6, .seed = 502, .shape = 2, .depth = 16}, {4117769, 2342762, 81}},
    {{.type = 0, .branching = 2000, .seed = 42, .chance = 0.124875, .brood = 8},
     {4112897, 3599034, 1572}},
    {{.type = 2, .branching = 6, .seed = 1, .depth = 16}, {4132453, 3108986, 134}},
    {{.type = 1, .branching = 4, .seed = 34, .depth = 20}, {4147582, 2181318, 20}},
}};

/// Counts `parent`'s children, and passes on those that have their own.
template <class Descend>
void expand(const tree& shape, const node& parent, counts& found, Descend descend) {
  for (int index = 0; index < parent.children; ++index) {
    const node next = shape.child(parent, index);
    next.children == 0 ? static_cast<void>(++found.leaves) : descend(next);
  }
  found.nodes += parent.children;
  found.depth = std::max<std::int64_t>(found.depth, parent.height + 1);
}

counts search_serially(const tree& shape, const node& root) {
  counts found;
  for (std::vector<node> stack{root}; !stack.empty();) {
    const node next = stack.back();
    stack.pop_back();
    expand(shape, next, found, [&](const node& inner) { stack.push_back(inner); });
  }
  return found;
}

counts search(const parley::group& world, const tree& shape, const node& root) {
  struct alignas(64) tally : counts {};
  std::deque<tally> tallies;  // one for each thread
  std::mutex tallies_mutex;
  const auto new_tally = [&]() -> counts& {
    const std::scoped_lock lock(tallies_mutex);
    return tallies.emplace_back();
  };

  const parley::task_pool pool(world);
  const parley::function<void(node)> visit = world.function(
      "visit",
      [&](node parent) {
        thread_local counts& mine = new_tally();
        const auto spawn = [&](const node& next) { pool.spawn(parley::any_rank, visit, next); };
        expand(shape, parent, mine, [&](const node& child) { expand(shape, child, mine, spawn); });
      },
      on(pool));
  if (world.rank() == 0) pool.spawn(parley::any_rank, visit, root);
  world.quiesce().get();

  counts here;
  counts everywhere;
  for (const counts& each : tallies) here.add(each);
  for (const counts& each : world.allgather(here).get()) everywhere.add(each);
  return everywhere;
}

template <class Number>
void read(int flag, Number& value, double least, double most) {
  const char* const end = optarg + std::strlen(optarg);
  const auto [stop, failed] = std::from_chars(optarg, end, value);
  if (failed == std::errc{} && stop == end && value >= least && value <= most) return;
  std::ostringstream text;
  text << '-' << static_cast<char>(flag) << " needs a number from " << least << " to " << most
       << ", not '" << optarg << "'";
  throw std::invalid_argument(text.str());
}

tree read_flags(int count, char** words, bool& is_serial) {
  const std::array<option, 2> long_flags{{{"serial", no_argument, nullptr, 's'}}};
  const std::invalid_argument usage(
      "the flags are -t -b -r -a -d -q -m -f, each with a number, and --serial");
  constexpr double large = 1e6;
  tree shape;
  opterr = 0;
  for (int flag = 0;
       (flag = getopt_long(count, words, "t:b:r:a:d:q:m:f:", long_flags.data(), nullptr)) != -1;) {
    switch (flag) {
      case 't': read(flag, shape.type, 0, 3); break;
      case 'b': read(flag, shape.branching, 0, large); break;
      case 'r': read(flag, shape.seed, INT32_MIN, INT32_MAX); break;
      case 'a': read(flag, shape.shape, 0, 3); break;
      case 'd': read(flag, shape.depth, 0, large); break;
      case 'q': read(flag, shape.chance, 0, 1); break;
      case 'm': read(flag, shape.brood, 0, large); break;
      case 'f': read(flag, shape.shift, 0, 1); break;
      case 's': is_serial = true; break;
      default: throw std::invalid_argument(usage);
    }
  }
  if (optind != count) throw std::invalid_argument(usage);
  return shape;
}

}  // namespace

int main(int count, char** words) {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  bool is_serial = false;
  tree shape;
  try {
    shape = read_flags(count, words, is_serial);
  } catch (const std::invalid_argument& wrong) {
    if (world.rank() == 0) std::cerr << "uts: " << wrong.what() << '\n';
    return 2;
  }

  world.barrier().get();
  const auto start = std::chrono::steady_clock::now();
  const node root = shape.root();
  counts found{.nodes = 1, .leaves = root.children == 0 ? 1 : 0};
  if (root.children > 0)
    found.add(is_serial ? search_serially(shape, root) : search(world, shape, root));
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;

  const auto known = std::ranges::find(published, shape, &std::pair<tree, counts>::first);
  const bool is_wrong = known != published.end() && known->second != found;
  if (world.rank() == 0) {
    std::cout << found.nodes << " nodes, depth " << found.depth << ", " << found.leaves
              << " leaves";
    if (known != published.end()) std::cout << (is_wrong ? ", NOT" : ",") << " as published";
    std::cout << '\n'
              << static_cast<double>(found.nodes) / took.count() / 1e6
              << " million nodes a second\n";
  }
  return is_wrong ? 1 : 0;
}
