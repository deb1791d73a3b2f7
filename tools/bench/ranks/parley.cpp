// The workloads on Parley. With `--among-idle` first, ranks 0 and 1 run them while all others wait.

#include <thread>

#include "ranks/parley_communicator.hpp"
#include "ranks/serve.hpp"

namespace parley::bench {
namespace {

void serve_among_idle(runtime& job, std::span<char*> arguments) {
  const group world = job.world();
  for (int peer = 0; peer < world.size(); ++peer) world.send(peer, peer).get();
  for (int peer = 0; peer < world.size(); ++peer) world.receive<int>(peer).get();
  world.barrier().get();
  if (world.rank() < 2) {
    // The others poll, and then compare their calls, before they are idle.
    std::this_thread::sleep_for(std::chrono::milliseconds{700});
    // With more ranks than cores the launcher binds none.
    confine_to({allowed_cores().at(static_cast<std::size_t>(world.rank()))});
    parley_communicator pair(job, 2);
    serve(pair, arguments);
  }
  int over = 1;
  world.broadcast(0, over).get();
}

}  // namespace
}  // namespace parley::bench

int main(int argc, char** argv) try {
  parley::runtime runtime;
  parley::bench::parley_communicator other(runtime);
  try {
    if (argc > 1 && argv[1] == std::string_view("--among-idle")) {
      parley::bench::serve_among_idle(runtime, {argv + 2, argv + argc});
    } else {
      parley::bench::serve(other, {argv + 1, argv + argc});
    }
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    runtime.abort(1);
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
