// Ranks that call different collectives, with default settings.
#include <functional>
#include <list>
#include <numeric>
#include <set>
#include <thread>

#include "collective/signature.hpp"
#include "job/reference.hpp"
#include "job/tuned_groups.hpp"

namespace parley::test::disagreement_tests {
namespace {

using namespace std::chrono_literals;

/// A group of its own, since a mismatch fails it for good, and buffers that outlive the call.
struct trial {
  group ranks;
  bool is_odd = ranks.rank() == 1;
  std::size_t size = static_cast<std::size_t>(ranks.size());
  numbers in = numbers(20'000);
  numbers out = numbers(20'000);
  std::vector<numbers> parts = std::vector<numbers>(size, numbers(2));
  std::vector<numbers> other_parts = parts;
  future<void> first = {};
  future<void> next = {};
  std::string complaint = {};  ///< Of the first.

  std::span<word> some(std::size_t count) { return std::span(in).first(count); }
  std::span<word> room(std::size_t count) { return std::span(out).first(count); }
};

struct disagreement {
  std::string usual;  ///< What the error says of the other ranks,
  std::string odd;    ///< and of rank 1.
  std::function<future<void>(trial&)> start;
};

template <class Value>
future<void> without_value(future<Value> result) {
  return std::move(result).then([](const Value& /*unused*/) {});
}

std::string mismatch_in(future<void>& result) {
  try {
    result.get();
  } catch (const error& failed) {
    REQUIRE(failed.code() == errc::collective_mismatch);
    return failed.what();
  }
  return {};
}

std::vector<disagreement> disagreements() {
  return {
      {"called allreduce with sum of 8 bytes (8-byte unsigned integers)",
       "rank 1 called allreduce with max of 8 bytes",
       [](trial& t) {
         return t.is_odd ? t.ranks.allreduce(t.some(1), t.room(1), op::max)
                         : t.ranks.allreduce(t.some(1), t.room(1), op::sum);
       }},
      {"(4-byte signed integers)", "(4-byte floating-point numbers)",
       [](trial& t) {
         return t.is_odd ? without_value(t.ranks.allreduce(1.0F, op::sum))
                         : without_value(t.ranks.allreduce(1, op::sum));
       }},
      {"with sum of 8 bytes", "rank 1 called allreduce with a user's operation",
       [](trial& t) {
         return t.is_odd ? t.ranks.allreduce(t.some(1), t.room(1), compose)
                         : t.ranks.allreduce(t.some(1), t.room(1), op::sum);
       }},
      {"with sum of 8 bytes", "rank 1 called allreduce with sum of 160000 bytes",
       [](trial& t) {
         const std::size_t count = t.is_odd ? 20'000 : 1;
         return t.ranks.allreduce(t.some(count), t.room(count), op::sum);
       }},
      {"called barrier", "rank 1 called allreduce with sum of 0 bytes",
       [](trial& t) {
         return t.is_odd ? t.ranks.allreduce(t.some(0), t.room(0), op::sum) : t.ranks.barrier();
       }},
      {"called broadcast of 8 bytes from root 0", "rank 1 called broadcast of 8 bytes from root 1",
       [](trial& t) { return t.ranks.broadcast(t.is_odd ? 1 : 0, t.room(1)); }},
      {"from root 0", "rank 1 called broadcast of 160000 bytes from root 1",
       [](trial& t) { return t.ranks.broadcast(t.is_odd ? 1 : 0, t.out); }},
      {"from root 1", "rank 1 called broadcast of 8 bytes from root 0",
       [](trial& t) { return t.ranks.broadcast(t.is_odd ? 0 : 1, t.room(1)); }},
      {"called broadcast of 8 bytes", "rank 1 called broadcast of 0 bytes",
       [](trial& t) { return t.ranks.broadcast(0, t.room(t.is_odd ? 0 : 1)); }},
      {"called scan", "rank 1 called exclusive_scan",
       [](trial& t) {
         return t.is_odd ? t.ranks.exclusive_scan(t.some(1), t.room(1), op::sum)
                         : t.ranks.scan(t.some(1), t.room(1), op::sum);
       }},
      {"called barrier", "rank 1 called quiesce",
       [](trial& t) { return t.is_odd ? t.ranks.quiesce() : t.ranks.barrier(); }},
      {"called split", "rank 1 called duplicate",
       [](trial& t) { return without_value(t.is_odd ? t.ranks.duplicate() : t.ranks.split(0)); }},
      {"for rank 0, which expects 16", "rank 1 called gather with 8 bytes",
       [](trial& t) { return t.ranks.gather(0, t.some(t.is_odd ? 1 : 2), t.parts); }},
      {"for rank 0, which expects 16", "rank 1 called alltoall with 24 bytes",
       [](trial& t) {
         if (t.is_odd) t.other_parts[0].resize(3);
         return t.ranks.alltoall(t.other_parts, t.parts);
       }},
      {"other sizes of the parts", "rank 1 called allgather of a list",
       [](trial& t) {
         t.parts[t.is_odd ? 0 : 1].resize(3);
         return t.ranks.allgather(t.some(2), t.parts);
       }},
      {"called reduce with sum", "rank 1 called barrier",
       [](trial& t) {
         // Rank 1 skips one, after a thousand that agree.
         for (std::size_t index = 0; index < 1000; ++index) {
           t.ranks.broadcast(0, t.room(index % 2)).get();
         }
         return t.is_odd ? t.ranks.barrier() : t.ranks.reduce(0, t.some(1), t.room(1), op::sum);
       }},
  };
}

}  // namespace

TEST_CASE("ranks whose calls differ are all told both sides, by the next collective at the latest",
          "[.disagreeing][hosts]") {
  const group world = circle().world;
  const std::vector<disagreement> all = disagreements();
  const bool has_met = GENERATE(false, true);  // and so has shared memory, if it can
  std::list<trial> trials;
  for (std::size_t index = 0; index < all.size(); ++index) {
    trials.push_back({has_met ? in_shared_memory(world) : world.duplicate().get()});
    if (has_met) trials.back().ranks.barrier().get();
  }
  auto each = all.begin();
  for (trial& t : trials) t.first = each++->start(t);
  for (trial& t : trials) {
    t.complaint = mismatch_in(t.first);
    t.next = t.ranks.barrier();
  }
  each = all.begin();
  for (trial& t : trials) {
    const std::string next = mismatch_in(t.next);
    REQUIRE_THAT(next, mentions(each->usual) && mentions(each->odd));
    REQUIRE((t.complaint.empty() || t.complaint == next));
    ++each;
  }

  // Messages still work in such a group, and so does making another from it.
  std::vector<int> everybody(static_cast<std::size_t>(world.size()));
  std::iota(everybody.begin(), everybody.end(), 0);
  const group fresh = trials.front().ranks.subgroup(everybody).get();
  REQUIRE(fresh.allreduce(1, op::sum).get() == world.size());
}

TEST_CASE("every kind, built-in operation and type has a short hash of its own", "[.disagreeing]") {
  using namespace detail;
  std::multiset<std::uint32_t> hashes;
  const auto add_each_width = [&](collective_kind kind, builtin which, number_kind number,
                                  std::initializer_list<std::size_t> widths) {
    for (const std::size_t width : widths) {
      const collective_call call{
          .kind = kind, .element_size = width, .combine = builtin_reduction(which, number, width)};
      hashes.insert(call_signature::of_plain(call, 16).short_hash());
    }
  };
  for (int kind = 0; kind <= static_cast<int>(collective_kind::shrink); ++kind) {
    const auto called = static_cast<collective_kind>(kind);
    const bool reduces = called == collective_kind::reduce_scatter ||
                         (called >= collective_kind::reduce && called < collective_kind::gather);
    if (!reduces) hashes.insert(call_signature::of_plain({.kind = called}, 16).short_hash());
    for (int index = 0; reduces && index <= static_cast<int>(builtin::bit_xor); ++index) {
      const auto which = static_cast<builtin>(index);
      add_each_width(called, which, number_kind::unsigned_integer, {1, 2, 4, 8});
      add_each_width(called, which, number_kind::signed_integer, {1, 2, 4, 8});
      add_each_width(called, which, number_kind::floating, {4, 8, 16});
    }
  }
  REQUIRE(std::set(hashes.begin(), hashes.end()).size() == hashes.size());
}

TEST_CASE("a mismatch is found while the program only polls", "[.disagreeing]") {
  const bool has_met = GENERATE(false, true);
  const group ranks = has_met ? in_shared_memory(circle().world) : circle().world.duplicate().get();
  if (has_met) ranks.barrier().get();
  word data = 0;
  future<void> result = ranks.rank() == 0 ? ranks.allreduce(data, data, op::sum) : ranks.barrier();
  while (!result.ready()) std::this_thread::sleep_for(1ms);
  REQUIRE_THAT(mismatch_in(result), mentions("rank 0 called allreduce") && mentions("barrier"));
}

TEST_CASE("a rank that is late, or calls a fence from another thread, is no mismatch",
          "[.disagreeing]") {
  const group world = circle().world;
  auto shared = window<word>::allocate(world, 1);
  const auto fence = [&] { shared.fence().get(); };
  const auto meet = [&] { world.barrier().get(); };
  std::thread late([&] {
    std::this_thread::sleep_for(700ms);
    world.rank() == 0 ? meet() : fence();
  });
  world.rank() == 0 ? fence() : meet();
  late.join();
  shared.close().get();
  REQUIRE(world.allreduce(1, op::sum).get() == world.size());
}

}  // namespace parley::test::disagreement_tests
