#include "bootstrap/pmi/connection.hpp"

#include <fmt/format.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "bootstrap/stored_bootstrap.hpp"

namespace parley::detail::pmi {
namespace {

using namespace std::chrono_literals;

failure launcher_gone() {
  return failure({.code = "pmi.launcher_gone", .reason = "the launcher closed its connection"});
}

/// The time to `deadline`, in a range that every way of waiting takes.
std::chrono::milliseconds time_left(connection::time_point deadline) {
  const auto now = std::chrono::steady_clock::now();
  if (now >= deadline) throw ranks_are_late("pmi.timeout");
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::min<std::chrono::nanoseconds>(deadline - now, 24h));
}

}  // namespace

bool connection::send(std::string line) {
  const std::lock_guard lock(sending_);
  return send_line(socket_.get(), std::move(line));
}

std::deque<message>& connection::queue_for(std::string_view command) {
  if (command == extension::notice) return notices_;
  return command == "barrier_out" ? barriers_ : replies_;
}

void connection::read_for_all(std::unique_lock<std::mutex>& lock, time_point deadline) {
  const auto patience = static_cast<int>(time_left(deadline).count());
  has_reader_ = true;
  lock.unlock();
  pollfd watched{.fd = socket_.get(), .events = POLLIN};
  ::poll(&watched, 1, patience);  // Whatever woke it, the caller looks again.
  lock.lock();
  has_reader_ = false;
  is_gone_ = inbox_.receive(socket_.get()) == inbox::arrival::end;
  while (auto line = inbox_.next()) {
    const std::string_view command = (*line)["cmd"];
    if (command == "finalize_ack") notices_.emplace_back(fmt::format("cmd={}", extension::notice));
    queue_for(command).push_back(*std::move(line));
  }
  arrived_.notify_all();
}

message connection::receive(std::string_view command, time_point deadline) {
  message next = receive_any(command, deadline);
  if (next.is_failure()) throw bad_reply(next.line());
  return next;
}

message connection::receive_any(std::string_view command, time_point deadline) {
  std::unique_lock lock(receiving_);
  std::deque<message>& queue = queue_for(command);
  while (queue.empty()) {
    if (is_gone_) throw launcher_gone();
    if (has_reader_) {
      arrived_.wait_for(lock, time_left(deadline));
    } else {
      read_for_all(lock, deadline);
    }
  }
  message next = std::move(queue.front());
  queue.pop_front();
  if (next["cmd"] != command) throw bad_reply(next.line());
  return next;
}

// Slurm takes what one read gives it for one command, so it must have read the last.
void connection::send_in_turn(std::string line, time_point deadline) {
  for (int unread = 0;
       is_in_barrier_ && ::ioctl(socket_.get(), SIOCOUTQ, &unread) == 0 && unread > 0;) {
    std::this_thread::sleep_for(std::min<std::chrono::microseconds>(time_left(deadline), 100us));
  }
  if (!send(std::move(line))) throw launcher_gone();
}

message connection::request(std::string line, std::string_view reply, time_point deadline) {
  const std::lock_guard lock(asking_);
  send_in_turn(std::move(line), deadline);
  return receive(reply, deadline);
}

message connection::attempt(std::string line, std::string_view reply, time_point deadline) {
  const std::lock_guard lock(asking_);
  send_in_turn(std::move(line), deadline);
  return receive_any(reply, deadline);
}

message connection::enter_barrier(std::string line, time_point deadline) {
  {
    const std::lock_guard lock(asking_);
    send_in_turn(std::move(line), deadline);
    is_in_barrier_ = true;
  }
  message released = receive("barrier_out", deadline);
  is_in_barrier_ = false;
  return released;
}

void connection::hang_up() noexcept { ::shutdown(socket_.get(), SHUT_RDWR); }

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
