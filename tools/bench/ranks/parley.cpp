// The workloads on Parley.

#include "ranks/parley_communicator.hpp"
#include "ranks/serve.hpp"

int main(int argc, char** argv) try {
  parley::runtime runtime;
  parley::bench::parley_communicator other(runtime);
  try {
    parley::bench::serve(other, {argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    runtime.abort(1);
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
