// Counts the primes below two million, and finishes although a worker dies on the way.
//
//   parley run -n 4 --keep-going build/examples/resilient
#include <algorithm>
#include <csignal>
#include <deque>
#include <iostream>
#include <parley/parley.hpp>
#include <vector>

namespace {

constexpr int chunks = 40;
constexpr int chunk_size = 50'000;

int primes_in(int chunk) {
  int found = 0;
  for (int number = std::max(2, chunk * chunk_size); number < (chunk + 1) * chunk_size; ++number) {
    int divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) ++divisor;
    found += divisor * divisor > number ? 1 : 0;
  }
  return found;
}

struct ledger {
  std::deque<int> undone;
  int primes = 0;
};

/// Keeps one worker busy, and gives its chunk back if it is lost.
parley::task<> employ(const parley::function<int(int)>& count, int worker, ledger& work) {
  while (!work.undone.empty()) {
    const int chunk = work.undone.front();
    work.undone.pop_front();
    try {
      const int found = co_await count.call(worker, chunk);
      work.primes += found;
    } catch (const parley::error& failed) {
      if (failed.code() != parley::errc::rank_lost) throw;
      work.undone.push_back(chunk);
      co_return;
    }
  }
}

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const auto count = world.function("count", [&](int chunk) {
    if (world.rank() == 2) std::raise(SIGKILL);
    return primes_in(chunk);
  });

  ledger work;
  for (int chunk = 0; chunk < chunks && world.rank() == 0; ++chunk) work.undone.push_back(chunk);
  while (!work.undone.empty()) {
    std::vector<parley::task<>> shifts;
    for (int worker = world.size() - 1; worker >= 0; --worker) {
      shifts.push_back(employ(count, worker, work));
    }
    for (auto& shift : shifts) shift.get();
  }

  // The workers serve their calls while they wait here.
  const parley::group survivors = parley::experimental::shrink(world).get();
  survivors.broadcast(0, work.primes).get();
  if (world.rank() == 0) {
    std::cout << work.primes << " primes, by " << survivors.size() << " of " << world.size()
              << " ranks\n";
  }
  return work.primes == 148'933 ? 0 : 1;
}
