#include "transport/striped_copies.hpp"

#include <algorithm>

namespace parley::detail {
namespace {

// A smaller piece takes less time on the wire than a second request does.
constexpr std::size_t least_stripe = std::size_t{32} << 10U;

}  // namespace

void striped_copies::add_rail(link& way, std::size_t number) {
  usable_.push_back(&rails_.emplace_back(*this, way, number));
  std::ranges::sort(usable_, {}, &copy_rail::number);
}

void striped_copies::stop_using(std::size_t number) {
  std::erase_if(usable_, [&](const copy_rail* each) { return each->number == number; });
}

void striped_copies::repeat(std::size_t number) {
  for (copy_rail& each : rails_) {
    if (each.number != number) continue;
    waiting_.insert(waiting_.begin(), each.under_way.begin(), each.under_way.end());
    each.under_way.clear();
  }
}

void striped_copies::start(const direct_access& wanted, copy_observer& observer) {
  copy& whole = copies_.emplace_back(copy{wanted, &observer, wanted.size});
  const std::size_t count =
      std::max<std::size_t>(std::min(usable_.size(), wanted.size / least_stripe), 1);
  const std::size_t share = (wanted.size + count - 1) / count;
  for (std::size_t offset = 0; offset < wanted.size; offset += share) {
    waiting_.push_back({&whole, offset, std::min(share, wanted.size - offset)});
  }
  advance();
}

int striped_copies::advance() {
  int started = 0;
  for (; !waiting_.empty() && !usable_.empty(); ++started) {
    const piece next = waiting_.front();
    waiting_.pop_front();
    begin(next, *usable_[next.size < least_stripe ? 0 : turn_++ % usable_.size()]);
  }
  return started;
}

void striped_copies::begin(piece next, copy_rail& on) {
  direct_access part = next.whole->wanted;
  part.remote.address += next.offset;
  part.size = next.size;
  if (part.source != nullptr) part.source += next.offset;
  if (part.result != nullptr) part.result += next.offset;
  on.under_way.push_back(next);
  if (on.way.access(part, on) == direct_access::outcome::started) return;
  if (std::ranges::count(usable_, &on) == 0) return;  // it has just failed, and keeps the piece

  // The memory cannot be pinned, so it passes through the rail's buffers.
  on.under_way.pop_back();
  const std::size_t limit = on.way.traits.packet_limit;
  if (next.size <= limit) return end(next, false);
  for (std::size_t done = 0; done < next.size; done += limit) {
    waiting_.push_back({next.whole, next.offset + done, std::min(limit, next.size - done)});
  }
}

void striped_copies::copy_rail::on_copied(bool succeeded) {
  const piece done = under_way.front();
  under_way.pop_front();
  all.end(done, succeeded);
}

void striped_copies::end(piece done, bool succeeded) {
  done.whole->left -= done.size;
  done.whole->has_failed |= !succeeded;
  while (!copies_.empty() && copies_.front().left == 0) {
    const copy ended = copies_.front();
    copies_.pop_front();
    ended.observer->on_copied(!ended.has_failed);
  }
}

void striped_copies::close() noexcept {
  usable_.clear();
  for (copy_rail& each : rails_) each.under_way.clear();
  waiting_.clear();
  copies_.clear();
}

}  // namespace parley::detail
