#include "harness/limits.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <atomic>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "parley/component/descriptor.hpp"

namespace parley::bench {

namespace {

using detail::checked;
using detail::descriptor;

/// A `channel` over a TCP connection on loopback.
class bare_socket {
 public:
  explicit bare_socket(session& pair) : receive_flags_(pair.has_core_each() ? MSG_DONTWAIT : 0) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    descriptor made{checked(::socket(AF_INET, SOCK_STREAM, 0), "socket")};
    if (pair.rank() == 0) {
      checked(::bind(made.get(), generic, length), "bind to loopback");
      checked(::listen(made.get(), 1), "listen");
      checked(::getsockname(made.get(), generic, &length), "getsockname");
    }
    address = pair.agree(address);
    if (pair.rank() == 1) checked(::connect(made.get(), generic, length), "connect to loopback");
    pair.trade(true);
    socket_ = pair.rank() == 1
                  ? std::move(made)
                  : descriptor{checked(::accept(made.get(), nullptr, nullptr), "accept")};
    const int on = 1;
    checked(::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  }

  void send(outgoing data) const {
    while (!data.empty()) {
      data = data.subspan(moved(::send(socket_.get(), data.data(), data.size(), MSG_NOSIGNAL)));
    }
  }

  void receive(incoming data) const {
    while (!data.empty()) {
      data = data.subspan(moved(::recv(socket_.get(), data.data(), data.size(), receive_flags_)));
    }
  }

 private:
  static std::size_t moved(ssize_t result) {
    if (result == 0) throw std::runtime_error("the other rank closed the bare socket");
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    return static_cast<std::size_t>(checked(result, "bare socket"));
  }

  int receive_flags_;
  descriptor socket_;
};

bool share_loopback(session& pair) {
  struct stat network {};
  checked(::stat("/proc/self/ns/net", &network), "/proc/self/ns/net");
  return pair.trade(network.st_ino) == network.st_ino;
}

series copy_speed(session& pair, seconds duration) {
  constexpr std::size_t bytes = 1U << 20U;
  messages from(1, bytes);
  messages to(1, bytes);
  const auto trial = [&](std::uint64_t seed) {
    if (pair.rank() == 1) return 0.0;
    from.fill(seed);
    to.spoil(seed);
    double copied = 0;
    const stopwatch watch;
    while (watch.elapsed() < std::chrono::milliseconds{3}) {
      std::memcpy(to[0].data(), from[0].data(), bytes);
      copied += bytes;
    }
    const double speed = copied / in_ns(watch.elapsed());
    to.check_pattern(seed);
    return speed;
  };
  return {"memcpy", "GB/s", bytes, pair.repeat(trial, duration)};
}

}  // namespace

std::vector<sample> shared_copy(session& pair, const order& asked) {
  const std::size_t bytes = std::max<std::size_t>(asked.bytes, 1);
  void* const start =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) checked(-1, "mmap");
  const std::shared_ptr<void> shared(start, [bytes](void* mapped) { ::munmap(mapped, bytes); });
  messages data(1, bytes);
  std::uint64_t number = 0;
  const auto run = [&](std::size_t steps) {
    for (std::size_t step = 0; step < steps && pair.rank() == 0; ++step) {
      data.stamp(0, ++number);
      std::memcpy(start, data[0].data(), bytes);
      std::atomic_thread_fence(std::memory_order_seq_cst);
    }
    pair.trade(true);
  };
  const auto check = [&](std::uint64_t seed) {
    if (pair.rank() != 0) return;
    std::memcpy(data[0].data(), start, bytes);
    data.check_pattern(seed);
  };
  return pair.time({.prepare = [&](std::uint64_t seed) { data.fill(seed); },
                    .run = run,
                    .check = check,
                    .figure = in_ns},
                   asked.duration);
}

std::vector<series> limits(session& pair, const order& asked) {
  std::vector<series> results{copy_speed(pair, asked.duration)};
  if (pair.ring() == nullptr) {
    pair.note("A cache line and a bare socket are not timed: the ranks cannot share memory.");
    return results;
  }

  const auto exchange = [&](std::size_t steps) { pair.ring()->round_trips(steps); };
  const auto one_way = [](seconds step) { return in_ns(step) / 2; };
  if (pair.has_core_each()) {
    results.push_back(
        {"cache-line", "ns", 8, pair.time({.run = exchange, .figure = one_way}, asked.duration)});
  } else {
    pair.note("A cache line is not timed: the ranks do not have a core each.");
  }

  if (share_loopback(pair)) {
    bare_socket other(pair);
    const std::size_t bytes = std::max<std::size_t>(asked.bytes, 1);
    results.push_back({"socket", "ns", bytes, ping_pong(other, pair, {bytes, asked.duration})});
  } else {
    pair.note("A bare socket is not timed: the ranks do not share a loopback interface.");
  }
  return results;
}

}  // namespace parley::bench
