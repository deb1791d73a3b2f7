#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "base/intrusive_list.hpp"

namespace parley::detail {

/// Free runs of memory, each within one `Extent`, by size and by age. Neighbours in an extent join.
/// A request is served only from the extents of its `tier`.
template <class Extent>
class free_runs {
 public:
  struct run {
    Extent* home;
    std::byte* start;
    std::size_t size;
  };

  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

  void add(run freed) {
    if (const auto next = runs_.find(freed.start + freed.size);
        next != runs_.end() && next->second.home == freed.home) {
      freed.size += remove(next->first).size;
    }
    if (auto before = runs_.lower_bound(freed.start); before != runs_.begin()) {
      const run& earlier = (--before)->second;
      if (earlier.home == freed.home && earlier.start + earlier.size == freed.start) {
        freed = {freed.home, earlier.start, earlier.size + freed.size};
        remove(freed.start);
      }
    }
    by_size_.insert(key_of(freed));
    by_age_.template append<&entry::ages>(runs_.emplace(freed.start, entry{freed}).first->second);
    bytes_ += freed.size;
  }

  /// The start of the smallest run that is large enough. It allocates nothing.
  std::optional<run> take(int tier, std::size_t size) noexcept {
    const auto best = by_size_.lower_bound({tier, size, nullptr});
    if (best == by_size_.end() || std::get<int>(*best) != tier) return std::nullopt;
    std::byte* const start = std::get<std::byte*>(*best);
    if (std::get<std::size_t>(*best) == size) return remove(start);
    auto sized = by_size_.extract(best);
    auto placed = runs_.extract(start);
    run& rest = placed.mapped();
    placed.key() = rest.start += size;
    rest.size -= size;
    sized.value() = key_of(rest);
    by_size_.insert(std::move(sized));
    runs_.insert(std::move(placed));
    bytes_ -= size;
    return run{rest.home, start, size};
  }

  /// That which has gone longest without growing. There must be one.
  run take_oldest() noexcept { return remove(by_age_.first->start); }

  /// There must be a run that starts there.
  run remove(std::byte* start) noexcept {
    const auto found = runs_.extract(start);
    entry& ended = found.mapped();
    by_size_.erase(key_of(ended));
    by_age_.template erase<&entry::ages>(ended);
    bytes_ -= ended.size;
    return {ended.home, ended.start, ended.size};
  }

 private:
  struct entry : run {
    typename intrusive_list<entry>::links ages = {};
  };
  using size_key = std::tuple<int, std::size_t, std::byte*>;

  static size_key key_of(const run& each) noexcept {
    return {each.home->tier, each.size, each.start};
  }

  std::map<std::byte*, entry> runs_;
  std::set<size_key> by_size_;
  intrusive_list<entry> by_age_;
  std::size_t bytes_ = 0;
};

}  // namespace parley::detail
