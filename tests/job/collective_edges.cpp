// Collectives in flight, in the background, with users' code, and called wrongly.
#include <thread>

#include "collective/start.hpp"
#include "job/reference.hpp"

namespace parley::test {
namespace {

using namespace std::chrono_literals;

std::string complaint_of(future<void> result, errc expected = errc::collective_mismatch) {
  try {
    result.get();
  } catch (const error& failed) {
    REQUIRE(failed.code() == expected);
    return failed.what();
  }
  return "no failure";
}

bool says(const std::string& complaint, const std::string& part) {
  UNSCOPED_INFO(complaint);
  return complaint.find(part) != std::string::npos;
}

}  // namespace

TEST_CASE("many collectives are in flight at once, and are awaited in any order", "[collectives]") {
  const group world = circle().world;
  std::vector<future<numbers>> results;
  const auto count_for = [](std::size_t index) { return index % 4 == 0 ? 3000 : index; };
  for (std::size_t index = 0; index < 12; ++index) {
    numbers mine = numbers_of(world.rank(), count_for(index));
    results.push_back(index % 3 == 0 ? world.allreduce(std::move(mine), compose)
                                     : world.allreduce(std::move(mine), op::sum));
    static_cast<void>(world.barrier());
  }
  for (std::size_t turn = 0; turn < results.size(); ++turn) {
    const std::size_t index = (turn * 5 + static_cast<std::size_t>(world.rank())) % results.size();
    REQUIRE(results[index].get() ==
            serially(index % 3 == 0 ? compose : add, world.size(), count_for(index)));
  }
  world.barrier().get();
}

TEST_CASE("a reduction completes while the application does not call Parley",
          "[collectives][background]") {
  const group world = circle().world;
  std::atomic<bool> has_ended = false;
  struct witness final : detail::attachment {
    explicit witness(std::atomic<bool>& given) : flag(given) {}
    errc finish(const envelope& /*received*/) noexcept override {
      flag = true;
      return {};
    }
    std::atomic<bool>& flag;
  };
  numbers data = numbers_of(world.rank(), 9'001);
  auto call = detail::describe_call(detail::collective_kind::allreduce, 0, data, data, op::sum);
  call.keeper = std::make_unique<witness>(has_ended);
  future<void> result;
  {
    detail::collective_group& state = detail::collective_group::of(world);
    const detail::lane::guard held(*state.home);
    result = {detail::start_collective(state, std::move(call)), detail::hold::borrowing};
  }
  while (!has_ended) std::this_thread::sleep_for(1ms);
  result.get();
  REQUIRE(data == serially(add, world.size(), data.size()));
}

TEST_CASE("a user's operation runs on the application's thread, also if its future is dropped",
          "[collectives]") {
  const group world = circle().world;
  bool strayed = false;
  const auto watched = [&, home = std::this_thread::get_id()](word left, word right) {
    strayed = strayed || std::this_thread::get_id() != home;
    static_cast<void>(this_runtime().path_to(0));  // which would deadlock if the lane were held
    return compose(left, right);
  };
  const numbers mine = numbers_of(world.rank(), 3);
  for (const auto pause : {0ms, 5ms}) {
    numbers out(mine.size());
    {
      const future<void> dropped = world.allreduce(mine, out, watched);
      std::this_thread::sleep_for(pause);
    }
    REQUIRE(out == serially(compose, world.size(), mine.size()));
  }
  const auto drop_inside = [&] { static_cast<void>(world.allreduce(word{1}, watched)); };
  world.barrier().then(drop_inside).get();
  REQUIRE_FALSE(strayed);
}

TEST_CASE("an operation that throws fails the reduction wherever its result was needed",
          "[collectives][two-ranks]") {
  const group world = circle().world;
  if (world.size() == 1) skip("it needs two ranks");
  auto result =
      world.allreduce(1, [](int /*left*/, int /*right*/) -> int { throw error(errc::cancelled); });
  const errc outcome = failure_of(result);
  REQUIRE((outcome == errc::cancelled || outcome == errc::collective_mismatch));
  REQUIRE(world.allreduce(outcome == errc::cancelled, op::logical_or).get());
}

TEST_CASE("bad arguments fail the collective, say why, and leave the group usable",
          "[collectives]") {
  const group world = circle().world;
  const auto size = static_cast<std::size_t>(world.size());
  numbers two(2);
  numbers odd(2 * size + 1);
  std::vector<numbers> long_list(size + 1, two);
  const auto refusal = [](future<void> result) {
    return complaint_of(std::move(result), errc::invalid_argument);
  };
  REQUIRE(says(complaint_of(world.broadcast(-1, two), errc::invalid_rank), "no root -1"));
  REQUIRE(says(refusal(world.allreduce(two, odd, op::sum)), "the input has 16 bytes"));
  REQUIRE(says(refusal(world.scan(odd, two, op::sum)), "and the output 16"));
  REQUIRE(says(refusal(world.allgather(two, odd)), "not 16 for each"));
  REQUIRE(says(refusal(world.allgather(two, long_list)), "is a list of"));
  REQUIRE(says(refusal(world.alltoall(odd, two)), "alltoall: the"));
  REQUIRE(says(refusal(world.reduce_scatter(odd, two, op::sum)), "the input has"));
  long_list.pop_back();
  REQUIRE(says(refusal(world.allgather(odd, long_list)), "this rank's part of the output"));

  // Only the root can see this one.
  const errc outcome = failure_of(world.scatter(0, odd, two));
  REQUIRE(outcome == (world.rank() == 0 ? errc::invalid_argument : errc::collective_mismatch));
  REQUIRE(world.allreduce(1, op::sum).get() == world.size());
}

TEST_CASE("ranks that give different sizes fail, and overrun no buffer", "[.disagreeing]") {
  const group world = circle().world;
  const auto size = static_cast<std::size_t>(world.size());
  const std::size_t odd_count = GENERATE(3, 9);
  const std::size_t count = world.rank() == 0 ? odd_count : 5;
  std::vector<numbers> rooms(3, numbers(size * count + 16, 77));
  const auto out = [&](std::size_t which) {
    return std::span(rooms[which]).subspan(8, size * count);
  };
  const numbers in(size * count, 1);
  const auto part = std::span(in).first(count);
  const std::array groups{world.duplicate().get(), world.duplicate().get(),
                          world.duplicate().get()};
  std::array results{groups[0].allgather(part, out(0)),
                     groups[1].allreduce(part, out(1).first(count), op::sum),
                     groups[2].alltoall(in, out(2))};
  for (auto& each : results) REQUIRE(failure_of(each) == errc::collective_mismatch);
  for (const numbers& room : rooms) {
    REQUIRE(std::count(room.begin(), room.begin() + 8, 77) == 8);
    REQUIRE(std::count(room.end() - 8, room.end(), 77) == 8);
  }
}

TEST_CASE("more collectives are in flight than a tag can count", "[.disagreeing][many]") {
  const group world = circle().world;
  const int count = static_cast<int>(scaled(70'000, 33'000));
  std::vector<future<int>> results;
  results.reserve(static_cast<std::size_t>(count));
  // The last rank holds up all of the others' until they have begun.
  if (world.rank() == world.size() - 1) world.receive<int>(0).get();
  for (int index = 0; index < count; ++index) {
    results.push_back(index % 3 == 0 ? world.allreduce(index + world.rank(), op::max)
                                     : world.allreduce(index + world.rank(), op::min));
  }
  if (world.rank() == 0) world.send(world.size() - 1, 0).get();
  int wrong = 0;
  for (int index = 0; auto& each : results) {
    wrong += each.get() != index + (index % 3 == 0 ? world.size() - 1 : 0) ? 1 : 0;
    ++index;
  }
  REQUIRE(wrong == 0);
}

TEST_CASE("with check=true every rank is told how the calls differ", "[.checked]") {
  const group world = circle().world;
  const bool is_odd = world.rank() == 1;
  numbers data(is_odd ? 100'000 : 1);
  word one = 1;
  REQUIRE(says(complaint_of(is_odd ? world.barrier() : world.broadcast(0, one)),
               "different kinds: rank 0 broadcast, and rank 1 barrier"));
  REQUIRE(says(
      complaint_of(is_odd ? world.duplicate().then([](const group& /*made*/) {}) : world.barrier()),
      "rank 1 split or duplicate"));
  REQUIRE(says(complaint_of(world.broadcast(is_odd ? 99 : 0, one)),
               "different roots: rank 0 gave 0, and rank 1 gave 99"));
  REQUIRE(says(complaint_of(world.allreduce(data, data, op::sum)),
               "different sizes: rank 0 gave 8 bytes, and rank 1 gave 800000"));
  REQUIRE(says(complaint_of(is_odd ? world.allreduce(one, one, op::max)
                                   : world.allreduce(one, one, op::sum)),
               "different operations"));

  std::vector<numbers> list(static_cast<std::size_t>(world.size()), numbers(1));
  numbers whole(list.size());
  REQUIRE(says(complaint_of(world.gather(0, data, list)),
               "rank 1 has 800000 bytes for rank 0, which expects 8"));
  REQUIRE(says(complaint_of(world.scatter(0, list, data)),
               "rank 0 has 8 bytes for rank 1, which expects 800000"));
  REQUIRE(says(complaint_of(is_odd ? world.allgather(one, list) : world.allgather(one, whole)),
               "rank 1 gave allgather a list of parts"));
  REQUIRE(world.allreduce(1, op::sum).get() == world.size());
}

}  // namespace parley::test
