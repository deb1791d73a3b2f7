#pragma once

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// What the strict devices share. STRICT_DEVICE names a profile. A broken rule aborts the rank.
namespace strict {

inline void demand(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "strict device: %s\n", rule);
  std::abort();
}

template <class Profiles>
const auto& chosen_of(const Profiles& all) {
  const char* const name = ::secure_getenv("STRICT_DEVICE");
  const auto found = std::ranges::find_if(
      all, [&](const auto& each) { return name != nullptr && each.name == name; });
  demand(found != all.end(), "STRICT_DEVICE names a profile");
  return *found;
}

/// A kind of costly call. With STRICT_COUNTS set, a rank that has made any says how many as it
/// ends.
class call_count {
 public:
  explicit call_count(const char* calls) noexcept : calls_(calls) {}
  call_count(const call_count&) = delete;
  call_count& operator=(const call_count&) = delete;
  ~call_count() {
    if (count_ != 0 && ::secure_getenv("STRICT_COUNTS") != nullptr) {
      std::fprintf(stderr, "%s: %d\n", calls_, count_.load());
    }
  }

  void add() noexcept { ++count_; }

 private:
  const char* calls_;
  std::atomic<int> count_{0};
};

}  // namespace strict
