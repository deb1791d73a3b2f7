// Jobs for the tests of messaging/ucx. Each mode prints what the tests look at, or fails.
#include <dirent.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <iostream>
#include <map>
#include <numeric>
#include <parley/parley.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

// One size for each way that a message takes: at once, copied, as UCX likes, and by rendezvous.
const std::vector<std::size_t> sizes{8, 4 << 10, 32 << 10, 256 << 10};

void expect(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error(std::string{"untrue: "} + claim);
}

std::vector<int> pattern(std::size_t bytes, int first) {
  std::vector<int> numbers(bytes / sizeof(int));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

void exchange(const parley::group& world) {
  const int next = (world.rank() + 1) % world.size();
  for (const std::size_t size : sizes) {
    auto sent = world.send(next, pattern(size, world.rank()));
    const auto got = world.receive<std::vector<int>>(parley::any_rank).get();
    expect(got.data == pattern(size, got.source), "the data arrived unchanged");
    sent.get();
  }
}

void ring() {
  const parley::runtime runtime;
  exchange(runtime.world());
}

/// Each message finds its receiver asleep, so a lost wake-up is a hang.
void naps() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  const int other = 1 - world.rank();
  for (int round = 0; round < 300; ++round) {
    if (round % 2 == world.rank()) {
      std::this_thread::sleep_for(round % 20 * 100us);
      world.send(other, round).get();
    } else {
      expect(world.receive<int>(other).get().data == round, "the rounds came in order");
    }
  }
}

/// What a library could change behind the program's back.
std::set<std::string> process_state() {
  std::set<std::string> state;
  for (char** variable = environ; *variable != nullptr; ++variable) state.insert(*variable);
  const auto number = [](auto* pointer) {
    return std::to_string(reinterpret_cast<std::uintptr_t>(pointer));
  };
  for (int signal = 1; signal < SIGRTMIN - 2; ++signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    state.insert("signal " + std::to_string(signal) + ": " + number(action.sa_handler));
  }
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  state.insert("alternate stack: " + number(stack.ss_sp));
  return state;
}

void guest() {
  for (const int signal : {SIGHUP, SIGFPE}) static_cast<void>(std::signal(signal, [](int) {}));
  const std::set<std::string> before = process_state();
  {
    const parley::runtime runtime;
    exchange(runtime.world());
    expect(process_state() == before, "the process is as it was, while the runtime lives");
  }
  expect(process_state() == before, "the process is as it was, afterwards");
}

std::size_t entries_of(const char* folder) {
  DIR* const listing = opendir(folder);
  expect(listing != nullptr, "the folder can be read");
  std::size_t count = 0;
  while (readdir(listing) != nullptr) ++count;  // NOLINT(concurrency-mt-unsafe): its own listing
  closedir(listing);
  return count;
}

/// Without a launcher, one runtime may follow another.
void twice() {
  const std::size_t descriptors = entries_of("/proc/self/fd");
  const std::size_t threads = entries_of("/proc/self/task");
  for (int time = 0; time < 2; ++time) {
    ring();
    expect(entries_of("/proc/self/fd") == descriptors, "no descriptor is left");
    // A joined thread may still be listed for a moment. One that is left makes this hang.
    while (entries_of("/proc/self/task") > threads) std::this_thread::sleep_for(1ms);
  }
}

void print_file(const char* name) { std::cout << std::ifstream{name}.rdbuf() << std::endl; }

void libraries() {
  const parley::runtime runtime;
  print_file("/proc/self/maps");
}

void sockets() {
  const parley::runtime runtime;
  exchange(runtime.world());
  print_file("/proc/self/net/tcp");
  runtime.world().barrier().get();
}

/// Rank 0 sends 8 MiB on a lane of its own, and prints the devices that it says it used.
void bulk() {
  const parley::runtime runtime;
  const parley::group apart = runtime.world().duplicate(parley::own_lane).get();
  if (apart.rank() == 0) apart.send(1, pattern(8 << 20, 0)).get();
  if (apart.rank() == 1) apart.receive<std::vector<int>>(0).get();
  apart.barrier().get();
  if (apart.rank() == 0) std::cout << "devices: " << runtime.path_to(1).device << std::endl;
}

/// Ends with messages of every kind that nobody receives, within the credit and beyond it.
void leftovers() {
  std::vector<parley::future<void>> waiting;
  {
    const parley::runtime runtime;
    const parley::group world = runtime.world();
    for (int copy = 0; copy < 40; ++copy) {
      for (int peer = 0; peer < world.size(); ++peer) {
        for (const std::size_t size : sizes) waiting.push_back(world.send(peer, pattern(size, 0)));
      }
    }
  }
  for (std::size_t index = sizes.size() - 1; index < waiting.size(); index += sizes.size()) {
    try {
      waiting[index].get();
      expect(false, "a large message that nobody received has failed");
    } catch (const parley::error& failed) {
      expect(failed.code() == parley::errc::closed, "it failed as closed");
    }
  }
}

/// Rank 1 shuts its own TCP connections down, as a failing network would, and both ranks live on.
void cut() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  exchange(world);
  world.barrier().get();
  for (int number = 0; world.rank() == 1 && number < 256; ++number) {
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    const bool is_connected = getpeername(number, reinterpret_cast<sockaddr*>(&peer), &size) == 0;
    if (is_connected && peer.sin_family == AF_INET) shutdown(number, SHUT_RDWR);
  }
  world.receive<int>(1 - world.rank()).get();
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> modes{
      {"ring", ring},           {"naps", naps},       {"guest", guest},
      {"libraries", libraries}, {"sockets", sockets}, {"leftovers", leftovers},
      {"twice", twice},         {"cut", cut},         {"bulk", bulk}};
  try {
    modes.at(count == 2 ? arguments[1] : "")();
  } catch (const parley::error&) {
    return 1;  // Parley has printed the cause.
  }
}
