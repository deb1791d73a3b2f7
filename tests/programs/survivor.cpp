// Jobs in which something happens to a rank. All check their data, and exit with 3 if it is wrong.
//
//   works ROUNDS     does some of everything, and starts again among the survivors after a loss
//   outlives         waits in barriers until a rank is lost, and prints how many are left
//   sleeps           never calls Parley again
//   waits            waits for a receive from the last rank, and prints when that fails
//   numbers COUNT    every rank sends that many numbered messages to every other
//   stops SECONDS    rank 1 is stopped that long, with a full connection and one that is being made
//   computes SECONDS the same, but it stays outside Parley
//   hangs            each of four ranks waits for something else that never comes
//   forks            forks, and calls `system`, between transfers
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <parley/parley.hpp>
#include <string>
#include <thread>
#include <vector>

#include "reports.hpp"

namespace {

using namespace std::chrono_literals;
using parley::group;
using numbers = std::vector<int>;

using parley::test::expect;
using parley::test::say;

/// Returns false if a rank was lost.
bool survives(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const parley::error& failed) {
    if (failed.code() != parley::errc::rank_lost) throw;
    return false;
  }
}

void swap_with_neighbours(const group& ranks, std::size_t count, int round) {
  const int next = (ranks.rank() + 1) % ranks.size();
  const int previous = (ranks.rank() + ranks.size() - 1) % ranks.size();
  const numbers out(count, round + ranks.rank());
  auto forward = ranks.send(next, out, parley::tag{1});
  auto backward = ranks.send(previous, out, parley::tag{2});
  expect(ranks.receive<numbers>(previous, parley::tag{1}).get().data ==
             numbers(count, round + previous),
         "ring");
  expect(ranks.receive<numbers>(next, parley::tag{2}).get().data == numbers(count, round + next),
         "ring");
  forward.get();
  backward.get();
}

void do_everything(const group& ranks, int rounds) {
  const int next = (ranks.rank() + 1) % ranks.size();
  int posts = 0;
  const auto size_of = ranks.function("size", [](const numbers& given) { return given.size(); });
  const auto count = ranks.function("count", [&posts] { ++posts; });
  numbers cells(1000);
  auto table = parley::window<int>::over(ranks, cells);
  for (int round = 0; round < rounds; ++round) {
    swap_with_neighbours(ranks, round % 4 == 0 ? 100'000 : 10, round);
    expect(ranks.allreduce(numbers(5000, 1), std::plus<>{}).get() == numbers(5000, ranks.size()),
           "allreduce");
    expect(size_of.call(next, numbers(30'000)).get() == 30'000, "call");
    for (int post = 0; post < 100; ++post) count.post(next);
    ranks.quiesce().get();
    expect(posts == (round + 1) * 100, "posts");
    table.put(next, 0, numbers(cells.size(), round)).get();
    table.fence().get();
    expect(cells == numbers(cells.size(), round), "window");
  }
  table.close().get();
}

// Whoever fails knows of a loss, so a group that stays whole has succeeded on all its ranks.
void works(const group& world, int rounds) {
  for (group ranks = world;;) {
    const bool has_worked = survives([&] { do_everything(ranks, rounds); });
    const int before = ranks.size();
    ranks = parley::experimental::shrink(ranks).get();
    if (ranks.size() < before) continue;
    expect(has_worked, "it failed, though nobody is lost");
    return say(fmt::format("done by {}", before));
  }
}

void outlives(const group& world, int /*unused*/) {
  say("started");
  while (survives([&] { world.barrier().get(); })) std::this_thread::sleep_for(20ms);
  // The ranks of one host are killed together, but not in the same instant.
  std::this_thread::sleep_for(200ms);
  const group survivors = parley::experimental::shrink(world).get();
  say(fmt::format("{} are left", survivors.allreduce(1, std::plus<>{}).get()));
}

void sleeps(const group& /*world*/, int /*unused*/) {
  say("started");
  for (;;) ::pause();
}

void waits(const group& world, int /*unused*/) {
  if (world.rank() == world.size() - 1) say(fmt::format("victim {}", ::getpid()));
  say("started");
  expect(!survives([&] { world.receive<int>(world.size() - 1).get(); }), "a message came");
  say("lost");
}

void count_through(const group& world, int count) {
  for (int first = 0; first < count; first += 50) {
    for (int peer = 0; peer < world.size(); ++peer) {
      for (int number = first; number < first + 50; ++number) {
        (void)world.send(peer, numbers(number % 500 == 0 ? 50'000 : 100, number));
      }
    }
    for (int peer = 0; peer < world.size(); ++peer) {
      for (int number = first; number < first + 50; ++number) {
        const numbers got = world.receive<numbers>(peer).get().data;
        expect(got == numbers(number % 500 == 0 ? 50'000 : 100, number), "order");
      }
    }
  }
  world.barrier().get();
  if (world.rank() == 0) say("ok");
}

void stop_for(std::chrono::seconds time) {
  if (::fork() == 0) {
    ::sleep(static_cast<unsigned>(time.count()));
    ::kill(::getppid(), SIGCONT);
    std::_Exit(0);
  }
  std::raise(SIGSTOP);
}

/// Rank 0 has a connection to rank 1 and fills it. Rank 2 has none until rank 1 is away.
void absent_itself(const group& world, const std::function<void()>& be_away) {
  constexpr int messages = 400;
  const numbers block(8000, 7);
  if (world.rank() == 1) {
    world.receive<int>(0).get();
    world.send(0, 0).get();
    be_away();
    for (const int peer : {0, 2}) {
      for (int index = 0; index < messages; ++index) {
        expect(world.receive<numbers>(peer).get().data == block, "block");
      }
    }
    return say("ok");
  }
  if (world.rank() == 0) {
    world.send(1, 0).get();
    world.receive<int>(1).get();
    world.send(2, 0).get();
  } else {
    world.receive<int>(0).get();
  }
  std::this_thread::sleep_for(100ms);
  for (int index = 0; index < messages; ++index) world.send(1, block).get();
}

void hangs(const group& world, int /*unused*/) {
  const auto absent = world.function(fmt::format("only on {}", world.rank()), [] {});
  world.barrier().get();
  if (world.rank() == 3) world.send(0, 1, parley::tag{8}).get();
  say("started");
  if (world.rank() == 0) world.receive<int>(3, parley::tag{7}).get();
  if (world.rank() == 1) world.allreduce(1, std::plus<>{}).get();
  if (world.rank() == 2) absent.call(0).get();
  const auto sent = world.send(2, numbers(250'000), parley::tag{9});
  for (;;) ::pause();
}

void forks(const group& world, int /*unused*/) {
  for (int round = 0; round < 3; ++round) {
    const numbers out(500'000, round);
    auto sent = world.send((world.rank() + 1) % world.size(), out);
    const pid_t child = ::fork();
    if (child == 0) std::_Exit(0);
    expect(::waitpid(child, nullptr, 0) == child && std::system("true") == 0, "child");
    expect(world.receive<numbers>(parley::any_rank).get().data == out, "ring");
    sent.get();
  }
  if (world.rank() == 0) say("ok");
}

}  // namespace

int main(int count, char** arguments) {
  using seconds = std::chrono::seconds;
  const std::map<std::string, void (*)(const group&, int)> modes{
      {"works", works},
      {"outlives", outlives},
      {"sleeps", sleeps},
      {"waits", waits},
      {"numbers", count_through},
      {"stops", [](const group& world,
                   int time) { absent_itself(world, [=] { stop_for(seconds{time}); }); }},
      {"computes",
       [](const group& world, int time) {
         absent_itself(world, [=] { std::this_thread::sleep_for(seconds{time}); });
       }},
      {"hangs", hangs},
      {"forks", forks}};
  const parley::runtime runtime;
  modes.at(count > 1 ? arguments[1] : "")(runtime.world(), count > 2 ? std::stoi(arguments[2]) : 0);
}
