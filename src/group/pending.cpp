#include <sched.h>

#include <algorithm>

#include "group/group_state.hpp"
#include "parley/binding.hpp"
#include "parley/when.hpp"

namespace parley::experimental {
namespace {

// A program that polls in a loop would otherwise keep the rank that it waits for off the CPU.
void yield_if_crowded(detail::lane& home) {
  if (home.waiting().policy().spin == detail::duration::zero()) ::sched_yield();
}

[[gnu::always_inline]] inline void poll_politely(detail::lane& home) {
  if (home.waiting().progress(detail::lane::user_code::runs) == 0) yield_if_crowded(home);
}

// They outlast a round trip within a host.
constexpr int polls_before_joining = 256;

}  // namespace

bool pending::poll() const {
  if (!done()) poll_politely(*base_.state()->home);
  return done();
}

void pending::wait_for_any(std::span<const pending* const> some) {
  if (some.size() == 1) return some.front()->wait();
  // Joining them costs far more than a look at each.
  const auto unfinished = std::ranges::find_if_not(some, &pending::done);
  detail::lane* const home =
      unfinished != some.end() ? (*unfinished)->base_.state()->home : nullptr;
  // A trace shows only what waits below.
  for (int polls = 0; home != nullptr && !detail::trace::is_on() && polls < polls_before_joining;
       ++polls) {
    const int work = home->waiting().poll_briefly();
    if ((work != 0 || polls == 0) && std::ranges::any_of(some, &pending::done)) return;
    if (home->continuations().is_due()) break;
    if (work == 0) yield_if_crowded(*home);
  }
  std::vector<const detail::future_base*> bases;
  bases.reserve(some.size());
  for (const pending* each : some) bases.push_back(&each->base_);
  future<void>(detail::start_joining(bases, detail::quorum::any, nullptr), detail::hold::borrowing)
      .get();
}

void poll(const group& members) { poll_politely(*detail::group_state::of(members).home); }

void run_due_code(const group& members) {
  detail::waiter& waiting = detail::group_state::of(members).home->waiting();
  if (waiting.has_user_code()) waiting.follow_up(detail::lane::user_code::runs);
}

bool may_have_message(const group& members, int source, tag label) {
  const detail::group_state& state = detail::group_state::of(members);
  const detail::match_key wanted{state.user_context,
                                 source == any_rank ? source : state.job_rank(source), label.value};
  detail::lane& home = *state.home;
  int work = 0;
  {
    const detail::lane::guard held(home);
    if (home.is_closed()) return true;
    detail::matcher& matching = state.engine->matching();
    if (matching.would_answer(wanted)) return true;
    home.polling().count_application_poll();
    work = home.polling().poll_once();
    if (work != 0 && matching.would_answer(wanted)) return true;
  }
  if (work + home.waiting().follow_up(detail::lane::user_code::runs) == 0) yield_if_crowded(home);
  return false;
}

}  // namespace parley::experimental
