// Every collective, by every algorithm, against a serial reference.
#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <thread>

#include "job/reference.hpp"
#include "job/tuned_groups.hpp"

namespace parley::test {
namespace {

namespace knobs = detail::collective_parameters;
using namespace std::chrono_literals;

numbers joined(const std::vector<numbers>& parts) {
  numbers whole;
  for (const numbers& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

/// A part for each rank. Uneven ones are empty for some ranks.
struct layout {
  [[nodiscard]] std::size_t count_for(int seed) const {
    return is_uneven ? count * static_cast<std::size_t>((seed + 1) % 3) : count;
  }
  [[nodiscard]] numbers part(int seed) const { return numbers_of(seed, count_for(seed)); }

  [[nodiscard]] std::vector<numbers> parts(int first = 0, int stride = 1) const {
    std::vector<numbers> all(static_cast<std::size_t>(ranks));
    for (int rank = 0; rank < ranks; ++rank) {
      all[static_cast<std::size_t>(rank)] = part(first + rank * stride);
    }
    return all;
  }

  int ranks;
  std::size_t count;
  bool is_uneven = false;
};

std::vector<numbers> blank(std::vector<numbers> parts) {
  for (numbers& part : parts) part.assign(part.size(), 0);
  return parts;
}

/// Runs `body` in groups of all sizes up to the job's, with each of a parameter's algorithms, and
/// with counts that are nothing, fewer than the ranks, uneven, and more than one packet.
void for_each_case(const detail::parameter<std::string>* algorithms,
                   const std::function<void(const group&, std::size_t)>& body) {
  const group world = circle().world;
  for (int cut = 0; cut <= world.size() / 2; ++cut) {
    const group ranks = world.split(world.rank() < cut ? 1 : 0, -world.rank()).get();
    for (const std::string_view name : algorithms ? algorithms->choices : knobs::barrier.choices) {
      const group tuned = algorithms ? with_setting(ranks, algorithms, std::string(name)) : ranks;
      for (const std::size_t count : {0, 1, 67, 2100}) {
        if (count > 67 && ranks.size() > 5 && cut > 1) continue;
        CAPTURE(ranks.size(), ranks.rank(), name, count);
        body(tuned, count);
      }
      if (algorithms == nullptr) break;
    }
    // Without this, a test machine with few cores would see only the choices for crowds.
    const group spacious = ranks.duplicate().get();
    detail::collective_group::of(spacious).tuning.is_crowded = false;
    detail::collective_group::of(spacious).tuning.shared_kinds = 0;
    for (const std::size_t count : {0, 1, 6, 67}) {
      CAPTURE(ranks.size(), ranks.rank(), count);
      body(spacious, count);
    }
    for (const bool is_crowded : {false, true}) {
      const group shared = in_shared_memory(ranks);
      detail::collective_group::of(shared).tuning.is_crowded = is_crowded;
      // In a slot, in a ring, in several rounds, and more than a ring holds.
      for (const std::size_t count : {0, 1, 67, 2100, 35'001}) {
        if ((count > 67 && ranks.size() > 5 && cut > 1) || (count > 2100 && ranks.size() > 3))
          continue;
        CAPTURE(ranks.size(), ranks.rank(), is_crowded, count);
        body(shared, count);
      }
    }
  }
}

std::set<int> roots_of(const group& ranks) { return {0, ranks.size() / 2, ranks.size() - 1}; }

}  // namespace

TEST_CASE("no rank leaves a barrier before the last has entered it", "[collectives]") {
  for_each_case(&knobs::barrier, [](const group& ranks, std::size_t count) {
    const int last = static_cast<int>(count) % ranks.size();
    future<void> passed;
    if (ranks.rank() == last) {
      for (int other = 1; other < ranks.size(); ++other) ranks.receive<int>(any_rank).get();
      passed = ranks.barrier();
    } else {
      passed = ranks.barrier();
      REQUIRE_FALSE(passed.wait_for(200us));
      ranks.send(last, 0).get();
    }
    passed.get();
  });
}

TEST_CASE("a collective with no data waits for no other rank", "[collectives]") {
  const group ranks = circle().world;
  const auto call_all = [&] {
    std::vector<int> none;
    ranks.broadcast(0, none).get();
    ranks.allreduce(none, none, op::sum).get();
    ranks.allreduce(none, none, std::plus<int>()).get();
    ranks.alltoall(std::vector<int>(), none).get();
  };
  if (detail::collective_group::of(ranks).tuning.check) return call_all();
  if (ranks.rank() > 0) ranks.receive<int>(ranks.rank() - 1).get();
  call_all();
  if (ranks.rank() + 1 < ranks.size()) ranks.send(ranks.rank() + 1, 0).get();
  REQUIRE(ranks.allreduce(1, op::sum).get() == ranks.size());
}

TEST_CASE("a broadcast copies the root's buffer", "[collectives]") {
  for_each_case(&knobs::broadcast, [](const group& ranks, std::size_t count) {
    for (const int root : roots_of(ranks)) {
      numbers data = numbers_of(ranks.rank(), count);
      ranks.broadcast(root, data).get();
      REQUIRE(data == numbers_of(root, count));
    }
  });
}

TEST_CASE("reduce combines in the order of the ranks, also in place", "[collectives]") {
  for_each_case(&knobs::reduce, [](const group& ranks, std::size_t count) {
    for (const int root : roots_of(ranks)) {
      const bool is_root = ranks.rank() == root;
      numbers mine = numbers_of(ranks.rank(), count);
      numbers sums(is_root ? count : 0);
      ranks.reduce(root, mine, sums, op::sum).get();
      ranks.reduce(root, mine, mine, compose).get();
      if (is_root) REQUIRE(sums == serially(add, ranks.size(), count));
      REQUIRE(mine ==
              (is_root ? serially(compose, ranks.size(), count) : numbers_of(ranks.rank(), count)));
    }
  });
}

TEST_CASE("allreduce combines in the order of the ranks, also in place", "[collectives]") {
  for_each_case(&knobs::allreduce, [](const group& ranks, std::size_t count) {
    const numbers mine = numbers_of(ranks.rank(), count);
    numbers sums(count);
    numbers composed(count);
    ranks.allreduce(mine, sums, op::sum).get();
    ranks.allreduce(mine, composed, compose).get();
    REQUIRE(sums == serially(add, ranks.size(), count));
    REQUIRE(composed == serially(compose, ranks.size(), count));
    REQUIRE(ranks.allreduce(mine, op::sum).get() == sums);
    REQUIRE(ranks.allreduce(mine, compose).get() == composed);
  });
}

TEST_CASE("a floating-point sum has the same bits on all ranks, whoever comes late",
          "[collectives]") {
  for_each_case(&knobs::allreduce, [](const group& ranks, std::size_t count) {
    if (count != 67) return;
    std::vector<double> mine;
    for (const word bits : numbers_of(ranks.rank(), count)) {
      mine.push_back(std::ldexp(static_cast<double>(bits), static_cast<int>(bits >> 59U)));
    }
    std::vector<double> first;
    for (const int late : roots_of(ranks)) {
      if (ranks.rank() == late) std::this_thread::sleep_for(200us);
      const std::vector<double> sums = ranks.allreduce(mine, op::sum).get();
      if (first.empty()) {
        first = sums;
        ranks.broadcast(0, first).get();
      }
      REQUIRE(sums == first);
    }
  });
}

TEST_CASE("scans combine the ranks up to this one", "[collectives]") {
  for_each_case(nullptr, [](const group& ranks, std::size_t count) {
    numbers mine = numbers_of(ranks.rank(), count);
    numbers out(count);
    ranks.scan(mine, out, op::sum).get();
    REQUIRE(out == serially(add, ranks.rank() + 1, count));
    ranks.scan(mine, out, compose).get();
    REQUIRE(out == serially(compose, ranks.rank() + 1, count));
    ranks.exclusive_scan(mine, mine, compose).get();
    REQUIRE(mine == serially(compose, ranks.rank(), count));
  });
}

TEST_CASE("gather puts each rank's input in its part", "[collectives]") {
  for_each_case(&knobs::gather, [](const group& ranks, std::size_t count) {
    const layout even{ranks.size(), count};
    const layout uneven{ranks.size(), count, true};
    for (const int root : roots_of(ranks)) {
      const bool is_root = ranks.rank() == root;
      const numbers expected = is_root ? joined(even.parts()) : numbers{};
      numbers whole(expected.size());
      ranks.gather(root, even.part(ranks.rank()), whole).get();
      REQUIRE(whole == expected);

      const auto expected_list = is_root ? uneven.parts() : std::vector<numbers>{};
      auto list = blank(expected_list);
      ranks.gather(root, uneven.part(ranks.rank()), list).get();
      REQUIRE(list == expected_list);
    }
  });
}

TEST_CASE("scatter gives each rank its part", "[collectives]") {
  for_each_case(&knobs::scatter, [](const group& ranks, std::size_t count) {
    const layout even{ranks.size(), count};
    const layout uneven{ranks.size(), count, true};
    for (const int root : roots_of(ranks)) {
      const bool is_root = ranks.rank() == root;
      numbers mine(count);
      ranks.scatter(root, is_root ? joined(even.parts()) : numbers{}, mine).get();
      REQUIRE(mine == even.part(ranks.rank()));

      mine.assign(uneven.count_for(ranks.rank()), 0);
      ranks.scatter(root, is_root ? uneven.parts() : std::vector<numbers>{}, mine).get();
      REQUIRE(mine == uneven.part(ranks.rank()));
    }
  });
}

TEST_CASE("allgather gives every rank all inputs, also in place", "[collectives]") {
  for_each_case(&knobs::allgather, [](const group& ranks, std::size_t count) {
    const layout even{ranks.size(), count};
    const numbers expected = joined(even.parts());
    numbers whole(expected.size());
    ranks.allgather(even.part(ranks.rank()), whole).get();
    REQUIRE(whole == expected);

    const layout uneven{ranks.size(), count, true};
    auto list = blank(uneven.parts());
    numbers& mine = list[static_cast<std::size_t>(ranks.rank())] = uneven.part(ranks.rank());
    ranks.allgather(mine, list).get();
    REQUIRE(list == uneven.parts());
  });
}

TEST_CASE("alltoall transposes the parts, also in place", "[collectives]") {
  for_each_case(&knobs::alltoall, [](const group& ranks, std::size_t count) {
    const int size = ranks.size();
    const layout even{size, count};
    numbers mine = joined(even.parts(ranks.rank() * size));
    numbers out(mine.size());
    ranks.alltoall(mine, out).get();
    REQUIRE(out == joined(even.parts(ranks.rank(), size)));
    numbers mixed = mine;  // in place on odd ranks alone, which then take another way
    ranks.alltoall(ranks.rank() % 2 == 1 ? mixed : mine, mixed).get();
    REQUIRE(mixed == out);
    ranks.alltoall(mine, mine).get();
    REQUIRE(mine == out);

    auto both = even.parts(ranks.rank() * size);
    ranks.alltoall(both, both).get();
    REQUIRE(joined(both) == out);

    const layout uneven{size, count, true};
    const auto expected = uneven.parts(ranks.rank(), size);
    auto list = blank(expected);
    ranks.alltoall(uneven.parts(ranks.rank() * size), list).get();
    REQUIRE(list == expected);
  });
}

TEST_CASE("reduce_scatter gives each rank the reduction of its part", "[collectives]") {
  for_each_case(&knobs::reduce_scatter, [](const group& ranks, std::size_t count) {
    const int size = ranks.size();
    const int first = ranks.rank() * size;
    numbers whole = joined(layout{size, count}.parts(ranks.rank(), size));
    numbers mine(count);
    ranks.reduce_scatter(whole, mine, compose).get();
    REQUIRE(mine == serially(compose, size, count, first));
    ranks.reduce_scatter(whole, std::span(whole).first(count), op::sum).get();
    whole.resize(count);
    REQUIRE(whole == serially(add, size, count, first));

    const layout uneven{size, count, true};
    std::vector<numbers> list(static_cast<std::size_t>(size));
    for (int owner = 0; owner < size; ++owner) {
      list[static_cast<std::size_t>(owner)] =
          numbers_of(owner * size + ranks.rank(), uneven.count_for(owner));
    }
    mine.assign(uneven.count_for(ranks.rank()), 0);
    ranks.reduce_scatter(list, mine, op::sum).get();
    REQUIRE(mine == serially(add, size, mine.size(), first));
  });
}

TEST_CASE("large collectives are right with the algorithms that they choose", "[collectives]") {
  const group world = circle().world;
  const std::size_t count = scaled(40'001, 9'001);
  const numbers expected = serially(add, world.size(), count);
  numbers data = numbers_of(world.rank(), count);
  REQUIRE(world.allreduce(data, op::sum).get() == expected);
  world.reduce(world.size() - 1, data, data, op::sum).get();
  world.broadcast(world.size() - 1, data).get();
  REQUIRE(data == expected);
}

TEST_CASE("single values travel with their types", "[collectives]") {
  const group world = circle().world;
  const int last = world.size() - 1;
  REQUIRE(world.allreduce(-world.rank(), op::min).get() == -last);
  REQUIRE(world.allreduce(world.rank() * 0.5F, op::max).get() == last * 0.5F);
  REQUIRE(world.allreduce(2.0L, op::product).get() == std::ldexp(2.0L, last));
  REQUIRE(world.allreduce(world.rank() == last, op::logical_or).get());
  REQUIRE_FALSE(world.allreduce(world.rank() != last, op::logical_and).get());
  REQUIRE(world.allreduce(std::array{1, 2}, op::sum).get()[1] == 2 * world.size());
  REQUIRE(world.allgather(std::array{world.rank(), 7}).get().back() == std::array{last, 7});
  int before = 0;
  world.exclusive_scan(2, before, std::plus{}).get();
  REQUIRE(before == 2 * world.rank());
  STATIC_REQUIRE_FALSE(reduction_of<decltype(op::bit_or), double>);
  STATIC_REQUIRE_FALSE(reduction_of<decltype(op::sum), bool>);
}

TEST_CASE("a forced algorithm is the one that runs", "[collectives][one-host]") {
  const group world = circle().world;
  if (detail::group_state::of(world).ranks().hosts > 1) skip("the ranks are on several hosts");
  const auto size = static_cast<std::size_t>(world.size());
  for (const auto& [name, copies] : {std::pair<std::string, std::size_t>{"flat", size - 1},
                                     {"binomial", std::bit_width(size - 1)}}) {
    const group tuned = with_setting(world, &knobs::broadcast, name);
    std::vector<std::byte> data(10'000);  // much more than anything else that is sent meanwhile
    const std::uint64_t before = bytes_sent_by(tuned);
    tuned.broadcast(0, data).get();
    if (world.rank() == 0) REQUIRE((bytes_sent_by(tuned) - before) / data.size() == copies);
  }
}

TEST_CASE("only a host's leader talks to other hosts", "[.hosts]") {
  const group world = circle().world;
  const bool leads = world.split_by_host().get().rank() == 0;
  for (const bool by_host : {true, false}) {
    const group tuned = with_setting(world, &knobs::by_host, by_host);
    numbers data(2000);
    const std::uint64_t before = bytes_sent_by(tuned, true);
    tuned.allreduce(data, data, op::sum).get();
    tuned.broadcast(world.size() - 1, data).get();
    const bool follower_talked = !leads && bytes_sent_by(tuned, true) - before > 4000;
    REQUIRE(world.allreduce(follower_talked, op::logical_or).get() == !by_host);
  }
}

}  // namespace parley::test
