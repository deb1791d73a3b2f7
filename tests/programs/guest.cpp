// Checks one way in which a runtime behaves in its host process, and prints `ok` if it does.
#include <dirent.h>
#include <fmt/format.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <map>
#include <optional>
#include <parley/parley.hpp>
#include <set>
#include <thread>

namespace {

using namespace std::chrono_literals;
using names = std::set<std::string>;

void expect(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("untrue: " + claim);
}

names entries_of(const char* folder) {
  names found;
  DIR* const listing = ::opendir(folder);
  while (const dirent* entry = ::readdir(listing)) found.insert(entry->d_name);
  // Not among the threads, whose numbers are as small in a process namespace.
  if (std::string_view(folder).ends_with("/fd")) found.erase(std::to_string(::dirfd(listing)));
  ::closedir(listing);
  return found;
}

/// The threads that have started since the first call.
names new_threads() {
  // A sanitizer starts a thread of its own with the program's first.
  static const names at_first = (std::thread([] {}).join(), entries_of("/proc/self/task"));
  names now = entries_of("/proc/self/task");
  for (const std::string& old : at_first) now.erase(old);
  return now;
}

std::string status_of(const std::string& thread, const std::string& field) {
  std::ifstream status{"/proc/self/task/" + thread + "/status"};
  std::string word;
  while (status >> word && word != field) continue;
  return status >> word ? word : "";
}

/// A thread that has done its work takes a moment to go, and one that has work to fall asleep.
template <class Condition>
void expect_soon(Condition holds, const std::string& claim) {
  const auto deadline = std::chrono::steady_clock::now() + 8s;
  while (!holds()) {
    expect(std::chrono::steady_clock::now() < deadline, claim);
    std::this_thread::sleep_for(1ms);
  }
}

void talk(const parley::group& world) {
  const std::vector<int> numbers(100'000, world.rank());
  auto sent = world.send((world.rank() + 1) % world.size(), numbers);
  const auto got = world.receive<std::vector<int>>(parley::any_rank).get();
  expect(got.data == std::vector<int>(numbers.size(), got.source), "the message is whole");
  sent.get();
}

template <class Action>
void expect_error(parley::errc code, Action action) {
  try {
    action();
  } catch (const parley::error& thrown) {
    return expect(thrown.code() == code, thrown.what());
  }
  expect(false, "it throws");
}

void few_threads() {
  const parley::runtime runtime;
  talk(runtime.world());
  // CAF's worker, clock and printer, the logger, the progress actor, and two that hear the launcher
  // and peers.
  expect_soon([] { return new_threads().size() == 7; }, "it has seven threads");
}

void signals_stay_with_the_program() {
  const parley::runtime runtime;
  expect(std::stoull(status_of(std::to_string(::getpid()), "SigBlk:"), nullptr, 16) == 0,
         "the program's mask is as it was");
  expect(!new_threads().empty(), "it has threads");
  for (const std::string& thread : new_threads()) {
    const std::string mask = status_of(thread, "SigBlk:");
    if (mask.empty() || status_of(thread, "State:").empty()) continue;  // It has just ended.
    for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGPIPE, SIGUSR1, SIGRTMAX}) {
      expect((std::stoull(mask, nullptr, 16) >> (signal - 1) & 1U) != 0, "its threads block all");
    }
  }
}

void bears_interruptions() {
  struct sigaction without_restart {};
  without_restart.sa_handler = [](int /*signal*/) {};
  ::sigaction(SIGALRM, &without_restart, nullptr);
  itimerval often{.it_interval = {.tv_usec = 500}, .it_value = {.tv_usec = 500}};
  ::setitimer(ITIMER_REAL, &often, nullptr);
  {
    const parley::runtime runtime;
    for (int round = 0; round < 20; ++round) talk(runtime.world());
  }
  often = {};
  ::setitimer(ITIMER_REAL, &often, nullptr);
}

void sleeps_when_idle() {
  const parley::runtime runtime;
  talk(runtime.world());
  const auto switches = [] {
    std::string all;
    for (const std::string& thread : new_threads()) {
      all += status_of(thread, "State:") + status_of(thread, "voluntary_ctxt_switches:") +
             status_of(thread, "nonvoluntary_ctxt_switches:");
    }
    return all;
  };
  expect_soon(
      [&] {
        const std::string before = switches();
        std::this_thread::sleep_for(300ms);
        return switches() == before;
      },
      "no thread of Parley's wakes");
}

void leaves_nothing_behind() {
  const names descriptors = entries_of("/proc/self/fd");
  const auto on_terminate = std::get_terminate();
  {
    const parley::runtime runtime;
    talk(runtime.world());
  }
  names left = entries_of("/proc/self/fd");
  for (const std::string& old : descriptors) left.erase(old);
  expect(left.empty(), "no descriptor is left");
  expect(std::get_terminate() == on_terminate, "the terminate handler is as it was");
  expect_soon([] { return new_threads().empty(); }, "no thread is left");
}

void one_runtime_at_a_time() {
  const parley::runtime runtime;
  expect_error(parley::errc::already_running, [] { const parley::runtime second; });
  talk(runtime.world());
}

void starts_after_a_failed_start() {
  expect_error(parley::errc::invalid_setting, [] {
    const parley::runtime failed({.settings = {{"verbose", "loud"}}, .sink = [](const auto&) {}});
  });
  expect_error(parley::errc::start_failed, [] {
    const parley::runtime failed({.settings = {{"transport", "^self"}, {"verbose", "-1"}}});
  });
  for (int round = 0; round < 3; ++round) {
    const parley::runtime runtime;
    talk(runtime.world());
  }
}

void child_may_destroy_it() {
  std::optional<parley::runtime> runtime{std::in_place};
  talk(runtime->world());
  const pid_t child = ::fork();
  if (child == 0) {
    runtime.reset();
    ::_exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  expect(status == 0, "the child ended well");
  talk(runtime->world());
}

void sink_gets_all() {
  std::vector<parley::diagnostic> heard;
  parley::verdict agreed;
  {
    const parley::runtime runtime({.settings = {{"messaging.verbose", "10"}},
                                   .sink = [&](const auto& said) { heard.push_back(said); }});
    agreed = runtime.verdict();
    expect(runtime.path_to(0).transport == "self", "a rank reaches itself by self");
    expect_error(parley::errc::invalid_rank, [&] { static_cast<void>(runtime.path_to(1)); });
  }
  expect(heard.at(0).origin == "messaging/native" && heard[0].ranks == std::vector{0} &&
             heard[0].text.starts_with("parley: rank 0: messaging/native chosen"),
         "the sink heard of the winner");
  expect(agreed.frameworks.at(2).candidates.size() == heard.size(), "and of each other candidate");
}

void sink_throws() {
  const parley::runtime runtime({.settings = {{"messaging.native.verbose", "10"}},
                                 .sink = [](const auto&) { throw std::runtime_error("full"); }});
}

void rank_1_throws() {
  const parley::runtime runtime;
  if (runtime.world().rank() == 1) throw std::runtime_error("out of ideas");
}

void keeps_own_terminate_handler() {
  std::set_terminate([] { std::_Exit(33); });
  const parley::runtime runtime;
  throw std::runtime_error("for the program's handler");
}

}  // namespace

int main(int /*count*/, char** arguments) {
  new_threads();
  const std::map<std::string, void (*)()> checks{{"threads", few_threads},
                                                 {"signals", signals_stay_with_the_program},
                                                 {"interruptions", bears_interruptions},
                                                 {"idle", sleeps_when_idle},
                                                 {"leaks", leaves_nothing_behind},
                                                 {"nested", one_runtime_at_a_time},
                                                 {"again", starts_after_a_failed_start},
                                                 {"fork", child_may_destroy_it},
                                                 {"sink", sink_gets_all},
                                                 {"sink-throws", sink_throws},
                                                 {"throws", rank_1_throws},
                                                 {"own-handler", keeps_own_terminate_handler}};
  checks.at(arguments[1])();
  fmt::print("ok\n");
}
