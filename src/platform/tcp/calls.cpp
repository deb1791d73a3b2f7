#include "platform/tcp/calls.hpp"

#include <poll.h>

#include <algorithm>
#include <sstream>

#include "base/hash.hpp"
#include "base/local_socket.hpp"
#include "base/spelling.hpp"
#include "parley/component/bytes.hpp"
#include "platform/tcp/options.hpp"

namespace parley::detail::tcp {
namespace {

using call_secret = std::array<std::uint64_t, 2>;

constexpr std::string_view port_prefix = "parley";
constexpr std::size_t longest_port_name = 255;  // what MPICH's ABI and a line of PMI have room for
constexpr std::uint32_t longest_exchange = 1U << 30U;
constexpr std::chrono::seconds time_for_a_proof{10};

failure call_failure(std::string reason) {
  return failure({.code = "port.failed", .reason = std::move(reason)});
}

void await_any(std::span<pollfd> watched, const patience& waiting) {
  constexpr int longest_nap = 10;
  for (int nap = 1; ::poll(watched.data(), watched.size(), nap) <= 0;
       nap = std::min(nap * 2, longest_nap)) {
    if (clock::now() >= waiting.deadline) throw call_failure("nobody has answered in time");
    waiting.meanwhile();
  }
}

/// Sends and receives at once, so that neither end waits for room.
void swap_bytes(int socket, std::string_view out, writable_bytes in, const patience& waiting) {
  const auto moved = [](ssize_t count) -> std::size_t {
    if (count > 0) return static_cast<std::size_t>(count);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    throw call_failure(count == 0 ? "the other end has hung up"
                                  : std::generic_category().message(errno));
  };
  while (!out.empty() || !in.empty()) {
    pollfd one{socket, static_cast<short>((out.empty() ? 0 : POLLOUT) | (in.empty() ? 0 : POLLIN))};
    await_any({&one, 1}, waiting);
    if (!out.empty())
      out.remove_prefix(moved(::send(socket, out.data(), out.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
    if (!in.empty()) in = in.subspan(moved(::recv(socket, in.data(), in.size(), MSG_DONTWAIT)));
  }
}

template <class Number>
Number swap_numbers(int socket, Number mine, const patience& waiting) {
  Number theirs{};
  swap_bytes(socket, as_text(encode(mine)), std::as_writable_bytes(std::span{&theirs, 1}), waiting);
  return theirs;
}

void prove(int socket, const call_secret& secret, std::uint64_t is_caller,
           const patience& waiting) {
  const std::uint64_t mine = random_word();
  const std::uint64_t theirs = swap_numbers(socket, mine, waiting);
  const auto proof = [&](std::vector<std::uint64_t> facts) { return siphash(secret, facts); };
  if (swap_numbers(socket, proof({is_caller, mine, theirs}), waiting) !=
      proof({1 - is_caller, theirs, mine})) {
    throw call_failure("another port is at its address");
  }
}

std::string local_name_for(const call_secret& secret) {
  return fmt::format("parley-{:x}", siphash(secret, {}));
}

descriptor tcp_socket_for(const asio::ip::tcp::endpoint& point) {
  return descriptor(new_socket(point.protocol()));
}

/// Fills in the port of `point`. Empty if it cannot listen there.
descriptor listen_at(asio::ip::tcp::endpoint& point, const connection_manager::options& chosen) {
  descriptor socket = tcp_socket_for(point);
  for (int number = chosen.first_port; number <= chosen.last_port; ++number) {
    point.port(static_cast<std::uint16_t>(number));
    auto size = static_cast<socklen_t>(point.size());
    if (::bind(socket.get(), point.data(), size) != 0) continue;
    checked(::listen(socket.get(), SOMAXCONN), "listen");
    checked(::getsockname(socket.get(), point.data(), &size), "getsockname");
    return socket;
  }
  return {};
}

descriptor dial(const listening_point& wanted, const patience& waiting) {
  const asio::ip::tcp::endpoint point(wanted.address, wanted.port);
  descriptor socket = tcp_socket_for(point);
  if (::connect(socket.get(), point.data(), static_cast<socklen_t>(point.size())) != 0 &&
      errno != EINPROGRESS) {
    throw call_failure(std::generic_category().message(errno));
  }
  pollfd one{socket.get(), POLLOUT};
  await_any({&one, 1}, waiting);  // a failure shows when it is first used
  return socket;
}

struct port_address {
  call_secret secret{};
  std::vector<listening_point> points;
};

port_address read_port_name(std::string name) {
  const failure garbled = call_failure(quoted_briefly(name) + " is no name of a port");
  std::ranges::replace(name, '/', ' ');
  std::istringstream words(name);
  port_address found;
  std::string word;
  words >> word >> std::hex >> found.secret[0] >> found.secret[1] >> std::dec;
  if (!words || word != port_prefix) throw failure(garbled);
  for (std::uint16_t number = 0; words >> word;) {
    asio::error_code problem;
    const asio::ip::address address = asio::ip::make_address(word, problem);
    if (problem || !(words >> number)) throw failure(garbled);
    found.points.push_back({address, number});
  }
  return found;
}

}  // namespace

std::string exchange_on(int socket, std::string_view mine, const patience& waiting) {
  const auto size = swap_numbers(socket, static_cast<std::uint32_t>(mine.size()), waiting);
  if (size > longest_exchange) throw call_failure("the other end is not Parley");
  std::string theirs(size, '\0');
  swap_bytes(socket, mine, std::as_writable_bytes(std::span{theirs}), waiting);
  return theirs;
}

call_taker::call_taker(const settings& config)
    : secret_{random_word(), random_word()},
      name_(fmt::format("{}/{:x}/{:x}", port_prefix, secret_[0], secret_[1])) {
  listeners_.push_back(listen_locally(local_name_for(secret_)));
  for (const local_address& own : allowed_by(config, list_addresses())) {
    if (own.address.is_loopback() ||
        name_.size() + fmt::formatted_size("/{}/65535", own.address.to_string()) >
            longest_port_name)
      continue;
    asio::ip::tcp::endpoint point(own.address, 0);
    descriptor listener = listen_at(point, options_from(config));
    if (!listener) continue;
    listeners_.push_back(std::move(listener));
    name_ += fmt::format("/{}/{}", own.address.to_string(), point.port());
  }
}

descriptor call_taker::accept(const patience& waiting) {
  std::vector<pollfd> watched;
  watched.reserve(listeners_.size());
  for (const descriptor& each : listeners_) watched.push_back({each.get(), POLLIN});
  for (;;) {
    await_any(watched, waiting);
    for (const pollfd& each : watched) {
      descriptor caller(::accept4(each.fd, nullptr, nullptr, socket_flags));
      if (!caller && (errno == EMFILE || errno == ENFILE)) checked(-1, "accept");
      if (!caller) continue;
      try {
        prove(caller.get(), secret_, 0, {waiting.meanwhile, clock::now() + time_for_a_proof});
        return caller;
      } catch (const failure&) {
        // It was a stranger, or has given up.
      }
    }
  }
}

descriptor call(const std::string& name, const settings& config, const patience& waiting) {
  const auto [secret, points] = read_port_name(name);
  if (local_call near = dial_locally(local_name_for(secret)); near.socket) {
    prove(near.socket.get(), secret, 1, waiting);
    return std::move(near.socket);
  }
  std::string causes;
  for (const listening_point& each : points_to_try(points, false, list_addresses())) {
    try {
      descriptor socket =
          dial(each, {waiting.meanwhile, clock::now() + options_from(config).connect});
      prove(socket.get(), secret, 1, waiting);
      return socket;
    } catch (const failure& failed) {
      causes += fmt::format("; at {}: {}", each.address.to_string(), failed.cause.reason);
    }
  }
  throw call_failure("the port is closed, or out of reach" + causes);
}

}  // namespace parley::detail::tcp
