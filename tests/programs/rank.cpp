// A rank that joins its job, and lives or ends as its argument says. Rank 1 is the odd one out.
#include <fmt/format.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <parley/parley.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/environment.hpp"

namespace {

void say(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

void wait_for_ever(const parley::group& world) {
  std::vector<int> never(1);
  world.receive(parley::any_rank, never, parley::tag{1}).get();
}

int end_badly(const std::string& mode) {
  parley::runtime runtime;
  const parley::group world = runtime.world();
  world.barrier().get();
  if (world.rank() != 1) wait_for_ever(world);
  say("last words");
  if (mode == "killed") std::raise(SIGKILL);
  if (mode == "exits") std::_Exit(0);
  if (mode == "aborts") runtime.abort(42);
  throw std::runtime_error("out of ideas");
}

int start_twice() {
  { const parley::runtime first; }
  const parley::runtime second;
  return 0;
}

int act(const std::string& mode, const std::string& argument) {
  if (mode == "twice") return start_twice();
  if (mode == "killed" || mode == "exits" || mode == "aborts" || mode == "throws") {
    return end_badly(mode);
  }
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  say(fmt::format("rank {} of {}", world.rank(), world.size()));
  if (mode == "waits") wait_for_ever(world);
  if (mode == "starts") say(std::system(argument.c_str()) == 0 ? "child ran" : "child failed");
  return mode == "returns" && world.rank() == 1 ? parley::detail::whole_number(argument).value()
                                                : 0;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    return act(count > 1 ? arguments[1] : "", count > 2 ? arguments[2] : "");
  } catch (const std::exception& error) {
    say(fmt::format("caught: {}", error.what()));
    return 9;
  }
}
