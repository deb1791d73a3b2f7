// Remote functions, a coroutine, and an Asio program that awaits a call.
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/io_context.hpp>
#include <asio/use_awaitable.hpp>
#include <chrono>
#include <iostream>
#include <map>
#include <parley/asio.hpp>
#include <parley/parley.hpp>
#include <string>

using namespace std::chrono_literals;

namespace {

using squaring = parley::function<int(int)>;

parley::task<int> sum_of_squares(const squaring& square, int rank) {
  const auto [nine, sixteen] = co_await when_all(square.call(rank, 3), square.call(rank, 4));
  co_return nine + sixteen + co_await square.call(rank, 5).within(60s);
}

asio::awaitable<void> from_asio(const squaring& square, int rank, int& result) {
  result = co_await parley::async_get(square.call(rank, 6), asio::use_awaitable);
}

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const int next = (world.rank() + 1) % world.size();

  std::map<std::string, int> votes;
  const auto vote = world.function("vote", [&](const std::string& name) { ++votes[name]; });
  const auto square = world.function(
      "square", [](int x) { return x * x; }, on(parley::background));

  vote.post(0, "Ada");                          // no reply; small posts travel in batches
  const int four = square.call(next, 2).get();  // or co_await it, or .then(...)
  world.quiesce().get();                        // all posts, and all that they caused, have run

  const int fifty = sum_of_squares(square, next).get();

  int thirty_six = 0;
  asio::io_context context;
  asio::co_spawn(context, from_asio(square, next, thirty_six), asio::detached);
  context.run();

  world.quiesce().get();
  if (world.rank() == 0) std::cout << votes["Ada"] << " votes\n";

  {
    const parley::hold_functions held;  // `vote` changes the table that this loop walks
    for (const auto& [name, count] : votes) vote.post(next, name + "'s deputy");
  }
  world.quiesce().get();
  return four == 4 && fifty == 50 && thirty_six == 36 ? 0 : 1;
}
