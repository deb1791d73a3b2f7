#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <system_error>

#include "base/shared_file.hpp"
#include "transport/shm/ring.hpp"

namespace parley::detail::shm {

/// A page on which the writers of a rank's long-silent rings say that they have written, so that
/// the rank need not look at each of those rings.
class board {
 public:
  static constexpr std::size_t capacity = 64 * 64;

  /// These two throw `std::system_error`.
  static descriptor make_file() { return make_shared_file(sizeof(page)); }
  explicit board(const descriptor& file) : memory_(file) {
    if (memory_.bytes().size() < sizeof(page)) {
      throw std::system_error(std::make_error_code(std::errc::bad_message), "the board's file");
    }
  }

  /// Returns whether the reader must be woken. The reader raises its flag before it takes the
  /// marks, and all these steps are sequentially consistent, so one of the two sees the other.
  bool mark(std::size_t place) noexcept {
    shared().marks[place / 64] |= std::uint64_t{1} << place % 64;
    shared().summary |= std::uint64_t{1} << place / 64;
    return shared().reader_sleeps && shared().reader_sleeps.exchange(false);
  }

  template <class Visit>
  void take_marks(Visit visit) {
    if (shared().summary == 0) return;
    for (std::uint64_t words = shared().summary.exchange(0); words != 0; words &= words - 1) {
      const auto word = static_cast<std::size_t>(std::countr_zero(words));
      for (std::uint64_t bits = shared().marks[word].exchange(0); bits != 0; bits &= bits - 1) {
        visit(word * 64 + static_cast<std::size_t>(std::countr_zero(bits)));
      }
    }
  }

  void set_sleeping(bool sleeps) noexcept { shared().reader_sleeps = sleeps; }

 private:
  struct page {
    std::atomic<bool> reader_sleeps;
    std::atomic<std::uint64_t> summary;  // a bit for each word of `marks`
    std::array<std::atomic<std::uint64_t>, capacity / 64> marks;
  };

  [[nodiscard]] page& shared() const noexcept {
    return *reinterpret_cast<page*>(memory_.bytes().data());
  }

  shared_mapping memory_;
};

}  // namespace parley::detail::shm
