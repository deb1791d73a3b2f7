// Usage: MODE=NAME process_life. Exits, forks, limits, exceptions and threads, around a runtime or
// MPI. Each rank prints `ok` if all is well. The mode is a variable, since statics need it too.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <parley/mpi.hpp>
#include <parley/parley.hpp>
#include <thread>

#include "base/environment.hpp"

namespace {

using namespace std::chrono_literals;
using parley::errc;
using parley::group;
using numbers = parley::allocated<int>;

const std::string_view mode = parley::detail::variable("MODE");

void expect(bool holds, const std::string& claim) {
  if (holds) return;
  fmt::print(stderr, "untrue: {}\n", claim);
  std::_Exit(3);
}

template <class Action>
void expect_error(errc code, const std::string& what, Action action) {
  try {
    action();
  } catch (const parley::error& failed) {
    return expect(failed.code() == code, what + " fails, but with: " + failed.what());
  }
  expect(false, what + " fails");
}

// It stays in the stream's buffer until the last `std::ios_base::Init` ends.
void say_ok() { std::cout << "ok\n"; }

int next_of(const group& world) { return (world.rank() + 1) % world.size(); }

bool is_all(std::span<const int> block, int value) {
  return std::ranges::all_of(block, [value](int each) { return each == value; });
}

void pass_round(const group& world, std::size_t count = 100'000) {
  const numbers out(count, 7);
  numbers in(count);
  auto sent = world.send(next_of(world), out);
  world.receive(parley::any_rank, std::span(in)).get();
  sent.get();
  expect(in == out, "the message arrived whole");
}

// Exits.

/// All that a program may keep beside its runtime, and still use as that ends.
struct solver {
  ~solver() {
    pass_round(part);
    expect(twice.call(next_of(part), 4).get() == 8, "a call works");
    cells.fence().get();
    expect(pool.run([] { return 1; }).get() == 1, "a task runs");
    part.duplicate(parley::own_lane).get().barrier().get();
    say_ok();
  }

  parley::runtime runtime;
  numbers block = numbers(100'000);
  group part = runtime.world().duplicate().get();
  parley::function<int(int)> twice = part.function(
      "twice", [](int value) { return 2 * value; }, on(parley::background));
  parley::window<int> cells = parley::window<int>::allocate(part, 10);
  parley::task_pool pool{part, {.threads = 1}};
};

const std::unique_ptr<solver> made_before_main =
    mode == "global" ? std::make_unique<solver>() : nullptr;
std::unique_ptr<solver> made_in_main;

MPI_Comm kept_comm;
MPI_Win kept_win;
int* kept_block;

void make_a_mistake() {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(MPI_Send(&length, 1, MPI_INT, 99, 0, kept_comm), text.data(), &length);
  expect(std::string_view(text.data()).starts_with("MPI_Send: dest is 99"), "the cause is kept");
}

void start_mpi() {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_dup(MPI_COMM_WORLD, &kept_comm);
  MPI_Comm_set_errhandler(kept_comm, MPI_ERRORS_RETURN);
  int* part = nullptr;
  MPI_Win_allocate(4, 4, MPI_INFO_NULL, kept_comm, &part, &kept_win);
  MPI_Win_set_errhandler(kept_win, MPI_ERRORS_RETURN);
  MPI_Alloc_mem(100'000, MPI_INFO_NULL, &kept_block);
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  make_a_mistake();
}

void finish_mpi() {
  make_a_mistake();
  MPI_Allreduce(MPI_IN_PLACE, kept_block, 20'000, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Win_free(&kept_win);
  MPI_Comm_free(&kept_comm);
  MPI_Free_mem(kept_block);
  MPI_Finalize();
  say_ok();
}

void ends_on_another_thread() {
  made_in_main = std::make_unique<solver>();
  std::thread([] { made_in_main.reset(); }).join();
}

void task_exits() {
  static const parley::runtime runtime;
  auto exited = parley::after(1ms).then(on(parley::background), [] { std::exit(5); });
  runtime.world().receive<int>(0).get();
}

// Forks.

/// Runs `in_child` there only after `afterwards` has run here.
template <class InChild, class Afterwards>
void fork_and_wait(InChild in_child, Afterwards afterwards) {
  std::array<int, 2> ends{};
  expect(::pipe(ends.data()) == 0, "there is a pipe");
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(20);
    ::close(ends[1]);
    char nothing = 0;
    expect(::read(ends[0], &nothing, 1) == 0, "the parent has gone on");
    in_child();
    std::exit(0);
  }
  afterwards();
  for (const int end : ends) ::close(end);
  int status = -1;
  ::waitpid(child, &status, 0);
  expect(status == 0, fmt::format("the child ended well, and not with {}", status));
}

void child_has_own_memory() {
  const parley::runtime runtime;
  auto cells = parley::window<int>::allocate(runtime.world(), 5000);
  numbers small(10'000, 1);
  numbers large(1'000'000, 1);
  numbers freed(500'000, 1);
  std::ranges::fill(cells.local(), 1);
  const std::array<std::span<int>, 3> all{small, large, cells.local()};
  fork_and_wait(
      [&] {
        expect(is_all(freed, 1), "what the parent has freed is still there");
        for (const auto each : all) {
          expect(is_all(each, 1), "the child has the contents of the fork");
          std::ranges::fill(each, 3);
        }
        fork_and_wait([&] { expect(is_all(large, 3), "and so has its own child"); }, [] {});
        small = numbers(20'000, 3);
        large = numbers();
      },
      [&] {
        for (const auto each : all) std::ranges::fill(each, 2);
        freed = numbers();
      });
  for (const auto each : all) expect(is_all(each, 2), "the parent's memory is its own");
  cells.fence().get();
  pass_round(runtime.world());
  say_ok();
}

void child_gets_errors() {
  std::optional<parley::runtime> runtime{std::in_place};
  const group world = runtime->world();
  const group side = world.duplicate(parley::own_lane).get();
  int posts = 0;
  const auto count = world.function("count", [&](int /*unused*/) { ++posts; });
  auto cells = parley::window<int>::allocate(world, 1);
  const parley::task_pool pool(world, {.threads = 1});
  const int next = next_of(world);
  const int rounds = 20;

  // It often holds a lane or the allocator at the moment of a fork.
  std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const numbers block(10'000);
      auto sent = side.send(side.rank(), block);
      side.receive<numbers>(side.rank()).get();
    }
  });
  for (int round = 0; round < rounds; ++round) {
    auto awaited = world.receive<int>(parley::any_rank);
    auto never = world.receive<int>(next, parley::tag{1});
    for (int post = 0; post < 1000; ++post) count.post(next, 0);  // earns the bias
    fork_and_wait(
        [&] {
          const auto fails = [](const char* what, auto action) {
            expect_error(errc::closed, what, action);
          };
          for (int post = 0; post < 600; ++post) fails("post", [&] { count.post(next, 0); });
          fails("call", [&] { count.call(next, 0).get(); });
          fails("send", [&] { world.send(next, -1).get(); });
          fails("send on a lane", [&] { side.send(next, -1).get(); });
          fails("barrier", [&] { world.barrier().get(); });
          fails("put", [&] { cells.put(next, 0, 1).get(); });
          fails("close", [&] { cells.close().get(); });
          fails("spawn", [&] { pool.spawn([] {}); });
          fails("run", [&] { pool.run([] {}).get(); });
          fails("after", [&] { parley::after(1ms).get(); });
          fails("progress", [&] { runtime->progress(); });
          fails("counters", [&] { static_cast<void>(runtime->counters()); });
          fails("get", [&] { never.get(); });
          fails("within", [&] { std::move(never).within(1ms).get(); });
          expect_error(errc::already_running, "a runtime", [] { const parley::runtime own; });
          expect(is_all(numbers(10'000, 1), 1), "it can allocate");
          awaited = {};
          cells = {};
          runtime.reset();
        },
        [] {});
    world.send(next, round).get();
    expect(awaited.get().data == round, "no child has sent or received");
    world.barrier().get();
  }
  world.quiesce().get();
  expect(posts == rounds * 1000 && cells.local()[0] == 0, "no child has posted or put");
  say_ok();
}

void mpi_child_gets_errors() {
  start_mpi();
  int value = 0;
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, kept_comm, &request);
  MPI_Win_lock_all(0, kept_win);
  fork_and_wait(
      [&] {
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        MPI_Request other;
        for (const int code :
             {MPI_Isend(&value, 1, MPI_INT, 1, 0, kept_comm, &other), MPI_Barrier(MPI_COMM_WORLD),
              MPI_Wait(&request, MPI_STATUS_IGNORE),
              MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, kept_win), MPI_Win_free(&kept_win)}) {
          expect(code == MPI_ERR_OTHER, "a call fails");
        }
        expect(MPI_Free_mem(kept_block) == MPI_SUCCESS && MPI_Finalize() == MPI_SUCCESS, "it ends");
      },
      [] {});
  fork_and_wait(
      [] {
        const pid_t child = ::fork();
        if (child == 0) MPI_Abort(MPI_COMM_WORLD, 9);
        int status = 0;
        ::waitpid(child, &status, 0);
        expect(WEXITSTATUS(status) == 9, "an abort ends only the child");
      },
      [] {});
  MPI_Win_unlock_all(kept_win);
  MPI_Cancel(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  finish_mpi();
}

// Limits.

std::size_t mapped_mebibytes() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * static_cast<std::size_t>(::getpagesize()) >> 20U;
}

// For `ulimit -v` of 1 GiB, where the message is more than a rank maps of its peers.
void leaves_address_space() {
  const parley::runtime runtime;
  pass_round(runtime.world());
  pass_round(runtime.world(), 18'000'000);
  expect(mapped_mebibytes() < 300, fmt::format("{} MiB are little", mapped_mebibytes()));
  say_ok();
}

void starts_many_threads() {
  const parley::runtime runtime;
  const parley::task_pool pool(runtime.world(), {.threads = 1000});
}

// Exceptions.

void throws_past_runtime() try {
  const parley::runtime runtime;
  if (runtime.world().rank() == runtime.world().size() - 1) throw std::runtime_error("no mesh");
  runtime.world().barrier().get();
} catch (const std::runtime_error& thrown) {
  if (mode == "rethrows") throw;
  std::cerr << thrown.what() << '\n';
  if (mode == "lingers") ::pause();
  if (mode == "returns-7") std::exit(7);
}

// Threads. Each waits until well after the other ranks have been found to have left.

constexpr auto long_after_the_others = 4500ms;

void waits_for_itself() {
  const parley::runtime runtime;
  const group world = runtime.world();
  const group side = mode == "from-pool" ? world.duplicate(parley::own_lane).get() : world;
  if (world.rank() != 0) return say_ok();
  const auto send = [&] { static_cast<void>(world.send(0, 1)); };
  const auto send_late = [&] {
    std::this_thread::sleep_for(long_after_the_others);
    send();
  };
  const parley::task_pool pool(side, {.threads = 1});
  std::jthread other;
  parley::future<void> step;
  if (mode == "from-thread") other = std::jthread(send_late);
  if (mode == "from-pool") pool.spawn(send_late);
  if (mode == "from-background") step = parley::after(1ms).then(on(parley::background), send_late);
  if (mode == "from-timer") step = parley::after(long_after_the_others).then(send);
  if (mode == "from-nobody") {
    other = std::jthread([] { std::this_thread::sleep_for(long_after_the_others); });
    expect_error(errc::rank_left, "it", [&] { world.receive<int>(parley::any_rank).get(); });
  } else {
    world.receive<int>(parley::any_rank).get();
  }
  say_ok();
}

void mpi_waits_in_vain() {
  int value = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &value);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  std::thread(::pause).detach();
  MPI_Comm_rank(MPI_COMM_WORLD, &value);
  expect(value != 0 || MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                                MPI_STATUS_IGNORE) != MPI_SUCCESS,
         "the receive fails");
  MPI_Finalize();
  say_ok();
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  const std::map<std::string_view, void (*)()> modes{
      {"global", [] {}},
      {"pointer", [] { made_in_main = std::make_unique<solver>(); }},
      {"local-static", [] { static const solver kept; }},
      {"other-thread", ends_on_another_thread},
      {"handler-before", [] { std::atexit(finish_mpi), start_mpi(); }},
      {"handler-after", [] { start_mpi(), std::atexit(finish_mpi); }},
      {"task-exits", task_exits},
      {"exits", [] { solver().pool.run([] { std::exit(5); }).get(); }},
      {"child-memory", child_has_own_memory},
      {"child-calls", child_gets_errors},
      {"child-mpi", mpi_child_gets_errors},
      {"address-space", leaves_address_space},
      {"many-threads", starts_many_threads},
      {"returns-0", throws_past_runtime},
      {"returns-7", throws_past_runtime},
      {"rethrows", throws_past_runtime},
      {"lingers", throws_past_runtime},
      {"from-thread", waits_for_itself},
      {"from-pool", waits_for_itself},
      {"from-background", waits_for_itself},
      {"from-timer", waits_for_itself},
      {"from-nobody", waits_for_itself},
      {"funneled", mpi_waits_in_vain}};
  modes.at(mode)();
}
