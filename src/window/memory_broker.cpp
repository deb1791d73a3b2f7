#include "window/memory_broker.hpp"

#include <fcntl.h>

#include "reactor/named_operation.hpp"

namespace parley::detail {

memory_broker::memory_broker(lane& home, const job& ranks, reporter log)
    : lane_(home), bell_(ranks, std::move(log)), address_(bell_.address()) {
  wants_poll = false;
  bell_.set_addresses([this](int peer) { return addresses_.at(peer); });
  lane_.descriptors().watch(bell_.get(), *this);
  lane_.add(*this);
}

memory_broker::~memory_broker() {
  lane_.remove(*this);
  lane_.descriptors().forget(bell_.get());
  for (const auto& [label, each] : awaited_) lane_.complete(*each.arrival, errc::closed);
}

void memory_broker::give(int peer, const std::string& address, std::uint64_t label,
                         const descriptor& file) {
  addresses_[peer] = address;
  bell_.ring(peer, descriptor(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0)), label);
  wants_poll = wants_poll || bell_.owes();
}

operation* memory_broker::await(std::uint64_t label, descriptor& file) {
  if (auto found = early_.extract(label)) {
    file = std::move(found.mapped());
    return nullptr;
  }
  wants_poll = true;  // the lane looks at descriptors too seldom
  return awaited_.emplace(label, awaited{new named_operation(lane_, {"make_window"}), &file})
      .first->second.arrival;
}

void memory_broker::give_up(std::uint64_t label, errc cause) noexcept {
  if (const auto found = awaited_.extract(label)) lane_.complete(*found.mapped().arrival, cause);
}

int memory_broker::poll() {
  bell_.pay_what_is_owed();
  int work = 0;
  while (auto given = bell_.answer()) {
    ++work;
    if (const auto found = awaited_.extract(given->label)) {
      *found.mapped().file = std::move(given->file);
      lane_.complete(*found.mapped().arrival);
    } else {
      early_.emplace(given->label, std::move(given->file));
    }
  }
  wants_poll = bell_.owes() || !awaited_.empty();
  return work;
}

duration memory_broker::arm() { return bell_.owes() ? std::chrono::milliseconds{1} : no_limit; }

}  // namespace parley::detail
