// Making groups, messages inside them, and what is left when they are gone.
#include <algorithm>
#include <numeric>
#include <optional>
#include <thread>

#include "group/group_state.hpp"
#include "job/job.hpp"

namespace parley::test {
namespace {

/// The world's rank of each member.
std::vector<int> members_of(const group& ranks) {
  return ranks.allgather(this_runtime().world().rank()).get();
}

std::vector<int> all_ranks_backwards(const group& ranks) {
  std::vector<int> all(static_cast<std::size_t>(ranks.size()));
  std::iota(all.rbegin(), all.rend(), 0);
  return all;
}

counters::traffic sent_by(const group& ranks) {
  const detail::group_state& state = detail::group_state::of(ranks);
  const detail::lane::guard held(*state.home);
  counters::traffic total;
  for (int peer = 0; peer < state.ranks().size; ++peer) {
    total.messages += state.engine->traffic().with(peer).sent.messages;
    total.bytes += state.engine->traffic().with(peer).sent.bytes;
  }
  return total;
}

bool has_ended(const group& parent, std::uint64_t id) {
  const detail::group_state& state = detail::group_state::of(parent);
  const detail::lane::guard held(*state.home);
  return state.context->find_group(id) == nullptr;
}

}  // namespace

TEST_CASE("the messages that end a group have two numbers, whatever its size", "[collectives]") {
  const group world = circle().world;
  std::optional<group> brief = world.duplicate().get();
  const std::uint64_t id = detail::group_state::of(*brief).id;
  const counters::traffic before = sent_by(world);
  brief.reset();
  while (!has_ended(world, id)) {
    this_runtime().progress();
    std::this_thread::yield();
  }
  const counters::traffic after = sent_by(world);
  REQUIRE((after.messages > before.messages) == (world.size() > 1));
  REQUIRE(after.bytes - before.bytes <= 8 * (after.messages - before.messages));
}

TEST_CASE("no rank of a large subgroup sends more than a record for each member", "[collectives]") {
  const group world = circle().world;
  std::vector<int> list = all_ranks_backwards(world);
  std::rotate(list.begin(), list.begin() + world.size() / 3, list.end());
  const counters::traffic before = sent_by(world);
  const group made = world.subgroup(list).get();
  const counters::traffic after = sent_by(world);
  REQUIRE(members_of(made) == list);
  if (world.size() <= 8) return;
  REQUIRE(after.bytes - before.bytes <= 20 * list.size() + 8 * (after.messages - before.messages));

  if (world.rank() == 1) std::swap(list[0], list[1]);
  REQUIRE(failure_of(world.subgroup(list)) == errc::collective_mismatch);
}

TEST_CASE("split sorts the ranks by colour, key and rank", "[collectives]") {
  const group world = circle().world;
  const auto key_of = [](int rank) { return -(rank / 4); };
  const group part = world.split(-(world.rank() % 2), key_of(world.rank())).get();
  std::vector<int> expected;
  for (int rank = world.rank() % 2; rank < world.size(); rank += 2) expected.push_back(rank);
  std::ranges::stable_sort(expected, {}, key_of);
  REQUIRE(members_of(part) == expected);
  REQUIRE(expected.at(static_cast<std::size_t>(part.rank())) == world.rank());
  REQUIRE(members_of(part.duplicate().get()) == expected);
  REQUIRE(failure_of(part.send(part.size(), 0)) == errc::invalid_rank);
}

TEST_CASE("split_by_host gives the ranks that share memory", "[collectives]") {
  const group world = circle().world;
  const std::vector<int> here = members_of(world.split_by_host().get());
  const verdict chosen = this_runtime().verdict();
  REQUIRE(std::ranges::count(chosen.hosts, here, &verdict::host::ranks) == 1);
}

TEST_CASE("only the listed ranks make a subgroup, and several are made at once", "[collectives]") {
  const group world = circle().world;
  const std::vector<int> all = all_ranks_backwards(world);
  std::vector<std::pair<std::vector<int>, future<group>>> making;
  for (std::ptrdiff_t size = world.size(); size > 0; --size) {
    const std::vector<int> list(all.begin(), all.begin() + size);
    if (world.rank() >= list.back()) making.emplace_back(list, world.subgroup(list));
  }
  for (auto& [list, made] : making) REQUIRE(members_of(made.get()) == list);

  const int self = world.rank();
  REQUIRE(failure_of(world.subgroup({self, world.size()})) == errc::invalid_rank);
  REQUIRE(failure_of(world.subgroup({self, self})) == errc::invalid_argument);
  REQUIRE(failure_of(world.subgroup({})) == errc::invalid_argument);
  REQUIRE(failure_of(world.subgroup({self}, any_tag)) == errc::invalid_tag);
}

TEST_CASE("traffic in one group never matches in another, and envelopes carry its ranks",
          "[collectives]") {
  const auto [world, next, previous] = circle();
  const group twin = world.duplicate().get();
  const group mirror = world.subgroup(all_ranks_backwards(world)).get();
  const int last = world.size() - 1;

  auto in_twin = twin.receive<int>(any_rank, any_tag);
  auto early = mirror.receive<int>(any_rank, tag{1});
  auto seen = mirror.probe(any_rank, tag{2});
  world.barrier().get();
  world.send(next, 10).get();
  for (const int label : {1, 2, 3}) mirror.send(last - next, 20 + label, tag{label}).get();

  const message<int> first = early.get();
  REQUIRE((first.source == last - previous && first.data == 21));
  REQUIRE(seen.get().source == last - previous);
  int second = 0;
  REQUIRE(mirror.receive(last - previous, second, tag{2}).get().source == last - previous);
  REQUIRE(second == 22);
  char too_small = 0;
  REQUIRE(failure_of(mirror.receive(any_rank, too_small, any_tag)) == errc::truncated);
  REQUIRE(world.receive<int>(any_rank, any_tag).get().data == 10);
  REQUIRE(in_twin.cancel());
  REQUIRE(failure_of(in_twin) == errc::cancelled);
}

TEST_CASE("operations keep their group alive", "[collectives]") {
  const auto [world, next, previous] = circle();
  future<message<int>> received;
  future<int> sum;
  {
    const group brief = world.duplicate().get();
    received = brief.receive<int>(previous);
    sum = brief.allreduce(1, op::sum);
    static_cast<void>(brief.send(next, world.rank()));
  }
  REQUIRE(sum.get() == world.size());
  REQUIRE(received.get().data == previous);
}

TEST_CASE("a group's contexts serve again, and its unreceived messages never reach the next",
          "[collectives]") {
  const auto [world, next, previous] = circle();
  std::vector<std::uint32_t> contexts;
  for (int round = 0; round < 20; ++round) {
    const group brief = world.duplicate().get();
    contexts.push_back(detail::group_state::of(brief).user_context);
    static_cast<void>(brief.send(next, int{round}));
    REQUIRE(brief.receive<int>(any_rank, any_tag).get().data == round);
    // These leave when the other ranks may have dropped the group already.
    if (world.rank() == round % world.size())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    static_cast<void>(brief.send(next, -1));
    static_cast<void>(brief.send(next, pattern(0, 20'000)));
  }
  std::ranges::sort(contexts);
  REQUIRE(std::ranges::adjacent_find(contexts) != contexts.end());
}

TEST_CASE("threads make and use groups side by side", "[collectives]") {
  const group world = circle().world;
  std::array<int, 3> sums{};
  {
    std::vector<std::jthread> threads;
    for (std::size_t index = 0; index < sums.size(); ++index) {
      threads.emplace_back([&, index] {
        const auto label = static_cast<int>(index);
        const group own = world.subgroup(all_ranks_backwards(world), tag{label}).get();
        for (int round = 0; round < 5; ++round) {
          sums[index] += own.duplicate().get().allreduce(label, std::plus{}).get();
        }
      });
    }
  }
  REQUIRE(sums == std::array{0, 5 * world.size(), 10 * world.size()});
}

TEST_CASE("a rank can be in 65,536 groups, and the next is refused on all ranks",
          "[.most-groups]") {
  const group world = circle().world;
  std::vector<group> held;
  while (held.size() < 65'534) held.push_back(world.duplicate().get());
  if (world.rank() == 0) held.push_back(world.subgroup({0}).get());
  try {
    world.duplicate().get();
    FAIL("it was made");
  } catch (const error& refused) {
    REQUIRE(refused.code() == errc::too_many_groups);
    REQUIRE(std::string_view(refused.what()).starts_with("rank 0 is in 65536 already"));
  }
  REQUIRE(failure_of(world.subgroup(all_ranks_backwards(world))) == errc::too_many_groups);
  REQUIRE(held[65'533].allreduce(1, op::sum).get() == world.size());
  held.pop_back();
  REQUIRE(world.duplicate().get().size() == world.size());
  held.clear();
  world.barrier().get();
}

}  // namespace parley::test
