#include "base/threads.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <set>

#include "base/old_glibc.hpp"
#include "parley/binding.hpp"

namespace parley::detail {
namespace {

std::mutex threads_mutex;  // guards the two lists
std::set<pid_t> own_threads;
std::vector<pid_t> threads_of_the_start;
std::atomic<bool> are_calls_serialised{false};

struct own_thread_entry {
  own_thread_entry() {
    const std::scoped_lock lock(threads_mutex);
    own_threads.insert(thread_id());
  }
  ~own_thread_entry() {
    const std::scoped_lock lock(threads_mutex);
    own_threads.erase(thread_id());
  }
};

/// Whether it has the mask of `signals_blocked`. The program may have started a thread at the same
/// time, or have got the id of one that has ended.
bool blocks_all_but_faults(pid_t thread) {
  std::ifstream status(fmt::format("/proc/self/task/{}/status", thread));
  std::uint64_t mask = 0;
  for (std::string word; status >> word && word != "SigBlk:";) {
  }
  status >> std::hex >> mask;
  const auto blocks = [mask](unsigned signal) { return (mask >> (signal - 1) & 1U) != 0; };
  return blocks(SIGTERM) && blocks(SIGWINCH) && !blocks(SIGSEGV);
}

}  // namespace

void note_own_thread() { thread_local const own_thread_entry entry; }

std::vector<pid_t> list_threads() try {
  std::vector<pid_t> all;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    all.push_back(std::stoi(entry.path().filename()));
  }
  std::ranges::sort(all);
  return all;
} catch (const std::filesystem::filesystem_error&) {
  return {};
}

void note_own_threads_since(const std::vector<pid_t>& earlier) {
  std::vector<pid_t> added;
  if (!earlier.empty()) {
    std::ranges::set_difference(list_threads(), earlier, std::back_inserter(added));
  }
  const std::scoped_lock lock(threads_mutex);
  threads_of_the_start = std::move(added);
}

bool has_one_application_thread() {
  return std::ranges::count_if(list_threads(), std::not_fn(blocks_all_but_faults)) == 1;
}

bool may_other_threads_call() {
  if (are_calls_serialised) return false;
  const std::vector<pid_t> all = list_threads();
  const std::scoped_lock lock(threads_mutex);
  return all.empty() || !std::ranges::all_of(all, [](pid_t each) {
           return each == thread_id() || own_threads.contains(each) ||
                  (std::ranges::binary_search(threads_of_the_start, each) &&
                   blocks_all_but_faults(each));
         });
}

}  // namespace parley::detail

void parley::experimental::set_calls_serialised(bool are_serialised) noexcept {
  detail::are_calls_serialised = are_serialised;
}
