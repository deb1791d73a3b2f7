#include "process/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "harness/series.hpp"

namespace parley::bench {

namespace {

using detail::checked;

command with_inherited(const command& environment) {
  command all = environment;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view inherited = *each;
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    const auto replaces = [&](const std::string& given) { return given.starts_with(name); };
    if (std::none_of(environment.begin(), environment.end(), replaces)) all.emplace_back(inherited);
  }
  return all;
}

std::vector<char*> pointers_to(const command& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const command& words, const command& environment, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  pid_t id = 0;
  const int error = posix_spawnp(&id, words.front().c_str(), &actions, &attributes,
                                 pointers_to(words).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words.front());
  return id;
}

}  // namespace

child::child(const command& words, const command& environment)
    : name_(words.front().substr(words.front().rfind('/') + 1)),
      output_(checked(::memfd_create("output", MFD_CLOEXEC), "memfd_create")),
      id_(spawn(words, with_inherited(environment), output_.get())),
      alive_(static_cast<int>(checked(::syscall(SYS_pidfd_open, id_, 0), "pidfd_open"))) {}

child::~child() {
  if (id_ == 0) return;
  // A launcher needs a moment to end its ranks, which are in groups of their own.
  ::kill(-id_, SIGTERM);
  if (!ends_within(seconds{3})) ::kill(-id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

bool child::ends_within(seconds limit, int interruption) const {
  std::array<pollfd, 2> watched{{{alive_.get(), POLLIN, 0}, {interruption, POLLIN, 0}}};
  detail::uninterrupted(
      [&] { return ::poll(watched.data(), watched.size(), static_cast<int>(in_ms(limit))); });
  return watched[0].revents != 0;
}

int child::reap() {
  int status = 0;
  checked(::waitpid(std::exchange(id_, 0), &status, 0), "waitpid");
  return status;
}

std::string child::output() const {
  const off_t end = checked(::lseek(output_.get(), 0, SEEK_END), "lseek");
  const off_t size = std::min<off_t>(end, 16 << 20);
  std::string text(static_cast<std::size_t>(size), '\0');
  checked(::pread(output_.get(), text.data(), text.size(), end - size), "pread");
  return text;
}

std::string child::finish(seconds limit) {
  std::string failure = fmt::format("took more than {:.0f} s", limit.count());
  if (ends_within(limit)) {
    const int status = reap();
    if (status == 0) return output();
    failure = WIFEXITED(status) ? fmt::format("ended with status {}", WEXITSTATUS(status))
                                : fmt::format("died of signal {}", WTERMSIG(status));
  }
  std::string said = without_series(output());
  std::replace(said.begin(), said.end(), '\n', ' ');
  throw std::runtime_error(fmt::format("{} {}: {:.400}", name_, failure, said));
}

}  // namespace parley::bench
