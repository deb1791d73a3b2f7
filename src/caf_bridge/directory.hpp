#pragma once

#include <caf/actor_control_block.hpp>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "parley/promise.hpp"

namespace parley::detail {

/// The actors that one rank has published. Any thread may use it.
class actor_directory {
 public:
  struct entry {
    caf::strong_actor_ptr handle;
    std::set<std::string> interface;
  };

  void publish(const std::string& name, const entry& offered) {
    std::vector<promise<entry>> waiting;
    entry replaced = offered;  // an actor may end with its last handle, so not under the lock
    {
      const std::scoped_lock lock(mutex_);
      std::swap(published_[name], replaced);
      if (auto found = waiting_.extract(name)) waiting = std::move(found.mapped());
    }
    for (promise<entry>& each : waiting) each.set_value(offered);
  }

  future<entry> find(const std::string& name) {
    promise<entry> reply(unreported);
    future<entry> result = reply.get_future();
    const std::scoped_lock lock(mutex_);
    if (const auto found = published_.find(name); found != published_.end()) {
      reply.set_value(found->second);
    } else {
      waiting_[name].push_back(std::move(reply));
    }
    return result;
  }

  void clear() {
    decltype(published_) ended;
    const std::scoped_lock lock(mutex_);
    ended.swap(published_);
    waiting_.clear();
  }

 private:
  std::mutex mutex_;
  std::map<std::string, entry> published_;
  std::map<std::string, std::vector<promise<entry>>> waiting_;
};

}  // namespace parley::detail
