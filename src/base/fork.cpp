#include "base/fork.hpp"

#include <pthread.h>

#include <map>
#include <mutex>

#include "parley/error.hpp"

namespace parley::detail {
namespace {

std::mutex child_actions_mutex;  // held across a fork
std::map<const void*, std::function<void()>> child_actions;

void run_child_actions() {
  for (const auto& [owner, action] : child_actions) action();
  child_actions_mutex.unlock();
}

// At load, so that the program's own handlers find the child's side done.
[[maybe_unused]] const int child_actions_installed = ::pthread_atfork(
    [] { child_actions_mutex.lock(); }, [] { child_actions_mutex.unlock(); }, run_child_actions);

}  // namespace

bool is_forked_child = false;

void run_in_child(const void* owner, std::function<void()> action) {
  const std::scoped_lock lock(child_actions_mutex);
  child_actions[owner] = std::move(action);
}

void cancel_in_child(const void* owner) noexcept {
  const std::scoped_lock lock(child_actions_mutex);
  child_actions.erase(owner);
}

void refuse_forked_child() {
  if (is_forked_child) throw error(errc::closed);
}

}  // namespace parley::detail
