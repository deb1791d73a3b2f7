#include "rpc/admission.hpp"

#include <algorithm>

#include "reactor/lane_set.hpp"
#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {
namespace {

using namespace std::chrono_literals;

// The statement that registers a function ends long before, also if its thread never polls.
constexpr duration time_to_settle = 20ms;

// A rank that waits this long, and not for a collective, is taken to wait for the senders.
constexpr duration patience_for_successor = 2s;
constexpr duration look_interval = 100ms;

}  // namespace

void admission::on_registered(slot& function) {
  if (function.registrar == nullptr) new_.push_back(&function);
  function.registrar = __builtin_thread_pointer();
  function.registered_at = clock::now();
  std::erase(behind_, &function);
  owner_.receiving().resume();
  owner_.attend();
}

bool admission::admits(slot& function, const succession& sender) {
  if (function.registrar != nullptr) {
    look_again_at(function.registered_at + time_to_settle);
    return false;
  }
  // What `quiesce` waits for belongs to this round. After a loss the ranks' collectives differ.
  if (!function.history.is_behind(sender, owner_.collectives()) || function.spans_rounds ||
      owner_.quiescing().is_under_way() || owner_.members().loss != errc{}) {
    return true;
  }
  if (std::ranges::count(behind_, &function) == 0) {
    behind_.push_back(&function);
    collectives_ = owner_.collectives();
    serving_since_ = clock::now();
    owner_.attend();
  }
  look_again_at(clock::now() + look_interval);
  return false;
}

// A thread that polls has finished the statement in which it registered.
bool admission::start_new_functions() {
  const auto now = clock::now();
  return std::erase_if(new_, [now](slot* each) {
           if (each->registrar == __builtin_thread_pointer() ||
               now >= each->registered_at + time_to_settle) {
             each->registrar = nullptr;
           }
           return each->registrar == nullptr;
         }) != 0;
}

int admission::poll() {
  bool has_changed = !new_.empty() && start_new_functions();
  if (!behind_.empty() && collectives_ != owner_.collectives()) {
    behind_.clear();
    has_changed = true;
  }
  if (has_changed) owner_.receiving().resume();
  return has_changed ? 1 : 0;
}

bool admission::has_waited_long() {
  const auto now = clock::now();
  const bool is_in_collective = owner_.members().holders > 1;
  if (!owner_.home().siblings().has_been_serving() || is_in_collective) serving_since_ = now;
  return now - serving_since_ >= patience_for_successor;
}

void admission::on_alarm(errc cause) noexcept {
  alarm_.reset();
  if (cause != errc{}) return;
  start_new_functions();
  if (!behind_.empty() && has_waited_long()) {
    for (slot* each : std::exchange(behind_, {})) each->spans_rounds = true;
  }
  owner_.receiving().resume();
  if (!alarm_) behind_.clear();  // nothing waits any more
  owner_.note_progress();
}

void admission::look_again_at(clock::time_point when) {
  if (alarm_ && (*alarm_)->first <= when) return;
  remove_alarm();
  alarm_ = owner_.home().timers().set(when, *this);
}

void admission::stop() noexcept {
  new_.clear();
  behind_.clear();
  remove_alarm();
}

void admission::remove_alarm() noexcept {
  if (alarm_) owner_.home().timers().remove(*std::exchange(alarm_, std::nullopt));
}

}  // namespace parley::detail::rpc
