#include "support/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <ostream>
#include <stdexcept>

namespace parley::test {
namespace {

using detail::checked;
using detail::descriptor;
using detail::uninterrupted;

/// Sets `reader` and returns the writing end.
descriptor make_pipe(descriptor& reader) {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
  reader = descriptor(ends[0]);
  return descriptor(ends[1]);
}

/// Starts `words` with the given standard streams, and all signals as a new login has them.
pid_t spawn(command words, const std::array<int, 3>& streams) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int target = 0;
  for (const int stream : streams) posix_spawn_file_actions_adddup2(&actions, stream, target++);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  pid_t id = 0;
  const int error =
      posix_spawnp(&id, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words.front());
  return id;
}

command with_environment(const command& words, const process_options& options) {
  if (options.environment.empty()) return words;
  command prefix{"env"};
  for (const auto& [name, value] : options.environment) {
    prefix.push_back(fmt::format("{}={}", name, value));
  }
  return prefix + words;
}

void read_some(descriptor& from, std::string& into) {
  std::array<char, 65536> chunk;
  const auto size = uninterrupted([&] { return ::read(from.get(), chunk.data(), chunk.size()); });
  if (size <= 0) return from.close();
  into.append(chunk.data(), static_cast<std::size_t>(size));
}

}  // namespace

process::process(const command& words, const process_options& options)
    : name_(words.front()),
      deadline_(std::chrono::steady_clock::now() + options.deadline),
      unsent_(options.input),
      keep_input_open_(options.keep_input_open) {
  // Input is a socket, since sending to one need not raise SIGPIPE.
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  input_ = descriptor(ends[0]);
  const descriptor input(ends[1]);
  const descriptor out = make_pipe(out_);
  const descriptor err = make_pipe(err_);
  id_ = spawn(with_environment(words, options), {input.get(), out.get(), err.get()});
  alive_ = descriptor(static_cast<int>(checked(::syscall(SYS_pidfd_open, id_, 0), "pidfd_open")));
}

process::~process() {
  if (id_ == 0) return;
  ::kill(-id_, SIGKILL);
  uninterrupted([&] { return ::waitpid(id_, nullptr, 0); });
}

void process::signal(int number) const {
  if (id_ != 0) checked(::kill(id_, number), "kill");
}

void process::exchange() {
  if (unsent_.empty() && !keep_input_open_) input_.close();
  std::array<pollfd, 4> watched{{{out_.get(), POLLIN, 0},
                                 {err_.get(), POLLIN, 0},
                                 {alive_.get(), POLLIN, 0},
                                 {unsent_.empty() ? -1 : input_.get(), POLLOUT, 0}}};
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now());
  if (left.count() <= 0) {
    throw std::runtime_error(fmt::format("{} missed its deadline\nout:\n{:.4000}\nerr:\n{:.4000}",
                                         name_, result_.out, result_.err));
  }
  if (::poll(watched.data(), watched.size(), static_cast<int>(left.count())) <= 0) return;
  if (watched[0].revents != 0) read_some(out_, result_.out);
  if (watched[1].revents != 0) read_some(err_, result_.err);
  if (watched[2].revents != 0) alive_.close();
  if (watched[3].revents != 0) {
    const auto sent =
        ::send(input_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) unsent_.erase(0, static_cast<std::size_t>(sent));
    if (sent < 0 && errno != EAGAIN) unsent_.clear();
  }
}

const std::string& process::wait_for_output(std::string_view text, std::size_t times) {
  while (occurrences(result_.out, text) < times) {
    if (!out_ && !err_) {
      throw std::runtime_error(fmt::format("{} ended without printing '{}'\nout:\n{}\nerr:\n{}",
                                           name_, text, result_.out, result_.err));
    }
    exchange();
  }
  return result_.out;
}

outcome process::finish() {
  while (out_ || err_ || alive_) exchange();
  if (id_ != 0) {
    int status = 0;
    checked(uninterrupted([&] { return ::waitpid(id_, &status, 0); }), "waitpid");
    id_ = 0;
    result_.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result_.status = WIFSIGNALED(status) ? 128 + result_.signal : WEXITSTATUS(status);
  }
  return result_;
}

std::ostream& operator<<(std::ostream& stream, const outcome& result) {
  return stream << fmt::format("status {}\nout:\n{:.8000}\nerr:\n{:.8000}", result.status,
                               result.out, result.err);
}

outcome run(const command& words, const process_options& options) {
  return process(words, options).finish();
}

command operator+(command front, const command& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::string built(std::string_view relative) {
  return fmt::format("{}/{}", PARLEY_BINARY_DIR, relative);
}

std::string source(std::string_view relative) {
  return fmt::format("{}/{}", PARLEY_SOURCE_DIR, relative);
}

std::string program(std::string_view name) { return built("tests/programs/").append(name); }
std::string example(std::string_view name) { return built("examples/").append(name); }

command parley_command(const command& arguments) {
  return command{built("bin/parley")} + arguments;
}

command parley_run(int ranks, const command& arguments) {
  return parley_command({"run", "-n", std::to_string(ranks)}) + arguments;
}

std::vector<std::string> lines(std::string_view text) {
  std::vector<std::string> found;
  while (!text.empty()) {
    const auto end = text.find('\n');
    found.emplace_back(text.substr(0, end));
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  return found;
}

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace parley::test
