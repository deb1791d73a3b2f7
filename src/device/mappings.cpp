#include "device/mappings.hpp"

#include <algorithm>
#include <bit>

#include "memory/parameters.hpp"

namespace parley::detail {
namespace {

constexpr duration export_review_interval = std::chrono::milliseconds{10};

// Without this an idle rank would never stop looking.
constexpr duration export_lifetime = std::chrono::seconds{2};

}  // namespace

device_mappings::device_mappings(lane_context& context, device_queue& queue)
    : context_(context),
      queue_(queue),
      withdrawals_(context, active_channel::device_mapping),
      timer_(*context.home, [this] { review(); }),
      shares_device_memory_(context.config[memory_parameters::sharing] == "device") {
  withdrawals_.listen([this](int peer, std::uint64_t id) {
    mappings_.erase(mappings_.lower_bound({peer, id, nullptr}),
                    mappings_.lower_bound({peer, id + 1, nullptr}));
  });
}

bool device_mappings::shares_with(int peer) const noexcept {
  return shares_device_memory_ && peer != context_.ranks.rank &&
         context_.ranks.shares_host_with(peer);
}

std::optional<exported_buffer> device_mappings::export_to(
    int peer, const located_buffer& own, std::vector<std::shared_ptr<void>>& holds) try {
  const device_allocation& whole = own.allocation;
  if (!own.is_on_device() || !whole.is_exportable || !shares_with(peer)) return std::nullopt;
  auto found = exports_.find(whole.base);
  if (found == exports_.end() || found->second->allocation.id != whole.id) {
    // Whatever lay here has been freed. Peers hear of that before they hear of this one.
    found = exports_.lower_bound(whole.base + whole.size);
    while (found != exports_.begin()) {
      const device_allocation& earlier = std::prev(found)->second->allocation;
      if (earlier.base + earlier.size <= whole.base) break;
      found = withdraw(std::prev(found));
    }
    found = exports_.emplace_hint(
        found, whole.base,
        std::make_shared<own_export>(own_export{whole, own.context().export_of(whole)}));
  }
  own_export& known = *found->second;
  known.peers.insert(peer);
  known.last_use = clock::now();
  holds.push_back(found->second);
  timer_.set(export_review_interval);
  return exported_buffer{.device = own.context().identity(),
                         .handle = known.handle,
                         .allocation = whole.id,
                         .allocation_size = whole.size,
                         .offset = std::bit_cast<std::uintptr_t>(own.view.origin) - whole.base,
                         .size = own.view.size,
                         .shape = layout_record::of(own.view.shape)};
} catch (const error&) {
  return std::nullopt;
}

device_mappings::export_table::iterator device_mappings::withdraw(export_table::iterator ended) {
  for (const int peer : ended->second->peers) withdrawals_.tell(peer, ended->second->allocation.id);
  return exports_.erase(ended);
}

void device_mappings::review() {
  const auto now = clock::now();
  for (auto next = exports_.begin(); next != exports_.end();) {
    own_export& each = *next->second;
    if (next->second.use_count() > 1) each.last_use = now;
    const bool stays =
        now - each.last_use < export_lifetime && queue_.component().is_live(each.allocation);
    next = stays ? std::next(next) : withdraw(next);
  }
  if (!exports_.empty()) timer_.set(export_review_interval);
}

std::optional<located_buffer> device_mappings::map(int peer, device_context& context,
                                                   const exported_buffer& theirs) {
  if (!mappings_.contains({peer, theirs.allocation, &context}) && has_full_backlog(context))
    return std::nullopt;
  const auto [found, is_new] = mappings_.try_emplace({peer, theirs.allocation, &context});
  found->second.last_use = ++uses_;
  try {
    if (is_new) {
      found->second.start = context.map(theirs.handle, theirs.allocation_size);
      found->second.size = theirs.allocation_size;
      ++opened_;
    }
  } catch (const error& refused) {
    if (context_.config.verbosity(memory::framework) >= verbosity::connections) {
      context_.home->plane().log(memory::framework, verbosity::connections, refused.what());
    }
  }
  const std::shared_ptr<std::byte> start = found->second.start;
  if (is_new) evict();
  if (!start) return std::nullopt;
  last_contexts_[peer] = &context;
  located_buffer mapped;
  mapped.shape = theirs.shape.rebuild();
  mapped.view = {
      std::bit_cast<std::byte*>(std::bit_cast<std::uintptr_t>(start.get()) + theirs.offset),
      theirs.size, mapped.shape.get(), memory_kind::device};
  mapped.allocation.context = &context;
  mapped.owner = start;
  return mapped;
}

// A program may always have some stream waiting. Its transfers then slow down, and leak nothing.
bool device_mappings::has_full_backlog(const device_context& context) const {
  const release_backlog dropped = context.backlog();
  return dropped.count != 0 &&
         (std::cmp_greater_equal(dropped.count, context_.config[memory_parameters::mappings]) ||
          dropped.bytes >= context_.config[memory_parameters::mapped_size].bytes);
}

// A transfer that is under way keeps its mapping by itself.
void device_mappings::evict() {
  const auto most = static_cast<std::size_t>(context_.config[memory_parameters::mappings]);
  const std::size_t room = context_.config[memory_parameters::mapped_size].bytes;
  std::erase_if(mappings_, [room](const auto& each) { return each.second.size > room; });
  std::size_t total = 0;
  for (const auto& [key, each] : mappings_) total += each.size;
  while (mappings_.size() > most || total > room) {
    const auto oldest = std::ranges::min_element(
        mappings_, {}, [](const auto& each) { return each.second.last_use; });
    total -= oldest->second.size;
    mappings_.erase(oldest);
  }
}

std::shared_ptr<std::byte> device_mappings::map_staging(int peer, device_context& context,
                                                        const arena_address& where,
                                                        std::size_t size) try {
  const auto [found, is_new] = stagings_.try_emplace({peer, where.inode, &context});
  if (is_new) {
    if (auto mapped = peer_arenas().map(where, size)) found->second = context.pin(mapped, size);
  }
  return found->second;
} catch (const error&) {
  return nullptr;
}

device_context* device_mappings::context_for(int peer) const {
  const auto found = last_contexts_.find(peer);
  return found != last_contexts_.end() ? found->second : nullptr;
}

std::uint64_t device_mappings::held() const noexcept {
  return static_cast<std::uint64_t>(std::ranges::count_if(
      mappings_, [](const auto& each) { return each.second.start != nullptr; }));
}

void device_mappings::lose(int peer) {
  const auto is_theirs = [peer](const auto& each) { return std::get<0>(each.first) == peer; };
  std::erase_if(mappings_, is_theirs);
  std::erase_if(stagings_, is_theirs);
}

void device_mappings::stop() noexcept {
  timer_.stop();
  exports_.clear();
  mappings_.clear();
  stagings_.clear();
}

}  // namespace parley::detail
