// The model: a lock that was given up is not held, and each notification is taken once, in order.
#include "job/generated/program.hpp"

namespace parley::test::generated {
namespace {

window<word> any_window(episode& here, std::span<word> own_memory) {
  return here.common.one_in(2) ? window<word>::allocate(here.ranks, own_memory.size())
                               : window<word>::over(here.ranks, own_memory);
}

}  // namespace

void lock_impatiently(episode& here) {
  std::array<word, 2> memory{};
  auto cells = any_window(here, memory);
  const int owner = here.common.below(here.ranks.size());
  word added = 0;
  for (int count = here.own.below(10); count > 0; --count) {
    if (!get_or_give_up(cells.lock(owner), here.own, false)) continue;
    word value = 0;
    cells.get(owner, 0, value).get();
    here.dawdle();
    static_cast<void>(cells.put(owner, 0, value + 1));
    static_cast<void>(cells.accumulate(owner, 1, 1, op::sum));
    cells.unlock(owner).get();
    ++added;
  }
  cells.fence().get();
  const word total = here.ranks.allreduce(added, op::sum).get();
  cells.lock(owner).get();  // hangs if one is left held
  std::array<word, 2> found{};
  cells.get(owner, 0, found).get();
  cells.unlock(owner).get();
  REQUIRE(found == std::array{total, total});
  cells.close().get();
}

void notify_impatient_ranks(episode& here) {
  std::array<word, 8> memory{};
  auto cells = any_window(here, memory);
  std::size_t taken = 0;
  for (std::size_t sent = 0; taken < memory.size() || sent < memory.size();) {
    if (sent < memory.size() && here.own.one_in(2)) {
      static_cast<void>(cells.put_and_notify(here.next(), sent, here.number + sent));
      ++sent;
    }
    if (taken == memory.size()) continue;
    auto got = get_or_give_up(cells.receive_notification(here.previous()), here.own, false);
    if (!got && !experimental::lost_ranks(here.ranks).empty()) here.ranks.barrier().get();
    if (!got) continue;
    REQUIRE(got->get().offset == taken);
    REQUIRE(cells.local()[taken] == here.number + taken);
    ++taken;
  }
  cells.close().get();
}

}  // namespace parley::test::generated
