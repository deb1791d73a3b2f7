#include <sched.h>

#include "group/group_state.hpp"
#include "parley/binding.hpp"
#include "parley/when.hpp"

namespace parley::experimental {
namespace {

// A program that polls in a loop would otherwise keep the rank that it waits for off the CPU.
void poll_politely(detail::lane& home) {
  if (home.waiting().progress(detail::lane::user_code::runs) == 0 &&
      home.waiting().policy().spin == detail::duration::zero())
    ::sched_yield();
}

}  // namespace

bool pending::poll() const {
  if (!done()) poll_politely(*base_.state()->home);
  return done();
}

void pending::wait_for_any(std::span<const pending* const> some) {
  if (some.size() == 1) return some.front()->wait();
  std::vector<const detail::future_base*> bases;
  bases.reserve(some.size());
  for (const pending* each : some) bases.push_back(&each->base_);
  future<void>(detail::start_joining(bases, detail::quorum::any, nullptr), detail::hold::borrowing)
      .get();
}

void poll(const group& members) { poll_politely(*detail::group_state::of(members).home); }

}  // namespace parley::experimental
