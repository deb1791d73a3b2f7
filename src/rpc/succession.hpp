#pragma once

#include <algorithm>
#include <cstdint>

// A routine that is called again registers its function again, on each rank at its own time. These
// tell which of a target's registrations a sender's stands for. They count the group's collectives,
// since all ranks begin those in one order.
namespace parley::detail::rpc {

/// What a sender says of its registration.
struct succession {
  std::uint64_t earliest =
      0;  ///< A registration that began before this moment is of an earlier round.
  std::uint64_t collectives = 0;  ///< How many the sender had begun when it registered.
};

/// The registrations of one name on this rank.
class registration_history {
 public:
  void begin(std::uint32_t collectives) noexcept {
    const std::uint64_t now = moment_of(collectives);
    const bool is_first = !has_any_;
    has_any_ = true;
    // The count of collectives wraps, and then nothing earlier compares.
    own_ = {is_first || now < ended_ ? 0 : std::max(begun_ + 1, ended_), collectives};
    begun_ = std::max(now, own_.earliest);
  }

  void end(std::uint32_t collectives) noexcept { ended_ = moment_of(collectives); }

  [[nodiscard]] const succession& own() const noexcept { return own_; }

  /// Whether the sender has registered again, and this rank may be about to. It would have done so
  /// before it began a collective that the sender had not.
  [[nodiscard]] bool is_behind(const succession& sender, std::uint32_t collectives) const noexcept {
    return begun_ < sender.earliest && collectives <= sender.collectives;
  }

 private:
  // The lower half counts the registrations between two collectives.
  static std::uint64_t moment_of(std::uint32_t collectives) noexcept {
    return std::uint64_t{collectives} << 32U;
  }

  bool has_any_ = false;
  std::uint64_t begun_ = 0;
  std::uint64_t ended_ = 0;
  succession own_;
};

}  // namespace parley::detail::rpc
