#pragma once

#include <caf/actor_control_block.hpp>
#include <caf/message_id.hpp>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

namespace parley::detail {

/// The requests of this rank's actors that other ranks have not answered. Any thread may use it.
class open_requests {
 public:
  struct request {
    caf::weak_actor_ptr sender;
    caf::message_id id;
    int rank;
    caf::actor_id target;
  };

  /// Returns false if that rank has gone.
  [[nodiscard]] bool add(request sent) {
    const std::scoped_lock lock(mutex_);
    if (gone_.contains(sent.rank)) return false;
    if (all_.size() >= prune_at_) {
      std::erase_if(all_, [](const auto& each) { return each.second.sender->strong_refs == 0; });
      prune_at_ = 2 * all_.size() + least_pruned;
    }
    const key place = key_of(sent.sender->id(), sent.id);
    all_.insert_or_assign(place, std::move(sent));
    return true;
  }

  /// `id` is that of the request or of its response.
  void remove(caf::actor_id sender, caf::message_id id) {
    const std::scoped_lock lock(mutex_);
    all_.erase(key_of(sender, id));
  }

  /// Takes out those to that rank, which will answer no more.
  std::vector<request> give_up_on(int rank) {
    std::vector<request> failed;
    const std::scoped_lock lock(mutex_);
    gone_.insert(rank);
    std::erase_if(all_, [&](const auto& each) {
      if (each.second.rank == rank) failed.push_back(each.second);
      return each.second.rank == rank;
    });
    return failed;
  }

  /// Calls `visit` for each whose sender lives.
  template <class Visit>
  void for_each(Visit visit) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& [place, each] : all_) {
      if (each.sender->strong_refs != 0) visit(each);
    }
  }

 private:
  using key = std::pair<caf::actor_id, std::uint64_t>;

  static constexpr std::size_t least_pruned = 1024;

  static key key_of(caf::actor_id sender, caf::message_id id) {
    return {sender, id.request_id().integer_value()};
  }

  mutable std::mutex mutex_;  // guards the rest; taken after the lane
  std::map<key, request> all_;
  std::set<int> gone_;
  std::size_t prune_at_ = least_pruned;
};

}  // namespace parley::detail
