#include "bootstrap/pmi/connection.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>

namespace parley::detail::pmi {
namespace {

using namespace std::chrono_literals;

failure launcher_gone() {
  return failure({.code = "pmi.launcher_gone", .reason = "the launcher closed its connection"});
}

void wait_for_input(int socket, connection::time_point deadline) {
  const auto now = std::chrono::steady_clock::now();
  if (now >= deadline) {
    throw failure({.code = "pmi.timeout",
                   .reason = "not all ranks arrived in time",
                   .remedy = "See that every rank starts its runtime, or raise start.timeout."});
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(
      std::min<std::chrono::nanoseconds>(deadline - now, 1h));
  pollfd watched{.fd = socket, .events = POLLIN};
  ::poll(&watched, 1, static_cast<int>(left.count()));  // Whatever woke it, the caller looks again.
}

}  // namespace

failure bad_reply(std::string_view reply) {
  return failure({.code = "pmi.bad_reply",
                  .reason = fmt::format("the launcher answered '{:.200}'", reply),
                  .remedy = "Use a launcher that serves PMI-1, such as `srun --mpi=pmi2`."});
}

bool connection::send(std::string line) {
  const std::lock_guard lock(sending_);
  return send_line(socket_.get(), std::move(line));
}

message connection::receive(std::string_view command, time_point deadline) {
  for (;;) {
    if (auto reply = inbox_.next()) {
      if ((*reply)["cmd"] != command || reply->number("rc").value_or(0) != 0) {
        throw bad_reply(reply->line());
      }
      return *std::move(reply);
    }
    wait_for_input(socket_.get(), deadline);
    if (inbox_.receive(socket_.get()) == inbox::arrival::end) throw launcher_gone();
  }
}

message connection::request(std::string line, std::string_view reply, time_point deadline) {
  if (!send(std::move(line))) throw launcher_gone();
  return receive(reply, deadline);
}

descriptor dial(std::string_view address) {
  const auto unreachable = [&](std::string_view cause) {
    return failure(
        {.code = "pmi.unreachable",
         .reason = fmt::format("the launcher at PMI_PORT={} is out of reach: {}", address, cause)});
  };
  const auto colon = address.rfind(':');
  if (colon == std::string_view::npos) throw unreachable("that is not host:port");
  const std::string host(address.substr(0, colon));
  const std::string port(address.substr(colon + 1));

  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &wanted, &first)) {
    throw unreachable(::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);

  int error = 0;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    descriptor socket(::socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const auto connect = [&] { return ::connect(socket.get(), each->ai_addr, each->ai_addrlen); };
    if (socket && uninterrupted(connect) == 0) return socket;
    error = errno;
  }
  throw unreachable(std::generic_category().message(error));
}

}  // namespace parley::detail::pmi
