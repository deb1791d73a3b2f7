// A promise turns the result of the program's own thread into a future, which a coroutine awaits.
#include <exception>
#include <iostream>
#include <parley/parley.hpp>
#include <thread>
#include <utility>

namespace {

/// Stands for work that blocks, such as reading a file.
int read_input() { return 7; }

parley::task<int> sum_over_ranks(parley::group world, parley::future<int> input) {
  const int mine = co_await std::move(input);
  co_return co_await world.allreduce(mine, parley::op::sum);
}

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();

  parley::promise<int> promise;
  parley::future<int> input = promise.get_future();
  const std::jthread reader([promise = std::move(promise)]() mutable {
    try {
      promise.set_value(read_input());
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
  });
  const int sum = sum_over_ranks(world, std::move(input)).get();

  if (world.rank() == 0) std::cout << "the inputs add up to " << sum << '\n';
  return sum == 7 * world.size() ? 0 : 1;
}
