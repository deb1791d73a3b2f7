#pragma once

#include <deque>
#include <vector>

#include "parley/component/transport.hpp"

namespace parley::detail {

/// Each rail has bits of its own in a key, and looks at no others.
inline remote_memory with_rail(remote_memory whole, remote_memory part) noexcept {
  return {part.address, whole.key | part.key};
}

/// The direct reads and writes to one peer, in pieces on several rails. They end in order.
class striped_copies {
 public:
  /// The rail is connected. Small copies take the one with the lowest number.
  void add_rail(link& way, std::size_t number);

  /// It has failed, and is closed.
  void stop_using(std::size_t number);

  /// The peer has closed it too, so no write can still land. What it had is done again.
  void repeat(std::size_t number);

  void start(const direct_access& wanted, copy_observer& observer);

  /// Starts the pieces that have had no rail. Returns their number.
  int advance();

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }

  /// The rails are closed. No observer is called from now on.
  void close() noexcept;

 private:
  struct copy {
    direct_access wanted;
    copy_observer* observer;
    std::size_t left;  ///< Bytes.
    bool has_failed = false;
  };

  struct piece {
    copy* whole;
    std::size_t offset;
    std::size_t size;
  };

  struct copy_rail final : copy_observer {
    copy_rail(striped_copies& owner, link& given, std::size_t place)
        : all(owner), way(given), number(place) {}
    void on_copied(bool succeeded) override;

    striped_copies& all;
    link& way;
    std::size_t number;
    std::deque<piece> under_way;
  };

  void begin(piece next, copy_rail& on);
  void end(piece done, bool succeeded);

  std::deque<copy_rail> rails_;
  std::vector<copy_rail*> usable_;
  std::size_t turn_ = 0;
  std::deque<copy> copies_;
  std::deque<piece> waiting_;
};

}  // namespace parley::detail
