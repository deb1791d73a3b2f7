// A job that does nothing until rank 0 reads a command, so that a test can look at it in between.
// Rank 0 prints `ready` at the start and after each command, until the input ends.
//
//   ask RANK   sends that rank a window of 64 numbers, and checks the sum that it returns
//   both A B   sends to two ranks before it waits for either
//   chat RANK  asks it 100 times without a break
//   cut        resets rank 0's TCP connections, as a firewall might
//   end        ends the job
#include <netinet/in.h>
#include <sys/socket.h>

#include <iostream>
#include <numeric>
#include <parley/parley.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int window = 64;
constexpr parley::tag question{1};
constexpr parley::tag farewell{2};

void ask(const parley::group& world, const std::vector<int>& peers) {
  std::vector<int> numbers(window);
  std::iota(numbers.begin(), numbers.end(), 1);
  std::vector<parley::future<void>> sends;
  for (const int peer : peers) {
    for (const int& number : numbers) {
      sends.push_back(world.send(peer, std::span{&number, 1}, question));
    }
  }
  for (auto& send : sends) send.get();
  for (const int peer : peers) {
    std::vector<int> sum(1);
    world.receive(peer, sum).get();
    if (sum[0] != window * (window + 1) / 2) throw std::runtime_error("the sum is wrong");
  }
}

void reset_connections() {
  for (int socket = 0; socket < 1024; ++socket) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    if (::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) != 0) continue;
    const sockaddr nowhere{.sa_family = AF_UNSPEC};
    if (peer.ss_family == AF_INET && ::connect(socket, &nowhere, sizeof nowhere) != 0) std::abort();
  }
}

void lead(const parley::group& world) {
  std::string command;
  while (std::cout << "ready" << std::endl && std::cin >> command && command != "end") {
    int peer = 0;
    if (command == "ask" && std::cin >> peer) ask(world, {peer});
    if (command == "chat" && std::cin >> peer) {
      for (int round = 0; round < 100; ++round) ask(world, {peer});
    }
    if (int other = 0; command == "both" && std::cin >> peer >> other) ask(world, {peer, other});
    if (command == "cut") reset_connections();
  }
  for (int peer = 1; peer < world.size(); ++peer) {
    world.send(peer, std::vector{0}, farewell).get();
  }
}

void follow(const parley::group& world) {
  std::vector<int> number(1);
  int sum = 0;
  while (world.receive(0, number, parley::any_tag).get().tag == question) {
    sum += number[0];
    if (number[0] == window) world.send(0, std::vector{std::exchange(sum, 0)}).get();
  }
}

}  // namespace

int main() {
  const parley::runtime runtime;
  const parley::group world = runtime.world();
  if (world.rank() == 0) {
    lead(world);
  } else {
    follow(world);
  }
}
