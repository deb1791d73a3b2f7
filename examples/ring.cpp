// Each rank sends numbers to the next one in a ring, and checks what the one before it sent.
#include <iostream>
#include <parley/parley.hpp>
#include <vector>

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const int next = (world.rank() + 1) % world.size();

  const std::vector<double> out(1000, world.rank());
  std::vector<double> in(1000);
  auto sent = world.send(next, out, parley::tag{7});
  const parley::envelope from = world.receive(parley::any_rank, in, parley::tag{7}).get();
  sent.get();

  std::cout << "rank " << world.rank() << " of " << world.size() << " received " << from.bytes
            << " bytes from rank " << from.source << '\n';
  return in == std::vector<double>(1000, from.source) ? 0 : 1;
}
