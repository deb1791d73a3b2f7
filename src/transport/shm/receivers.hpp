#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "reactor/alarms.hpp"
#include "transport/shm/board.hpp"
#include "transport/shm/segment.hpp"

namespace parley::detail::shm {

/// A peer's ring to this rank.
struct ring_receiver {
  enum class stage : std::uint8_t {
    polled,
    dormant,  ///< It is looked at only in a survey.
    parking,  ///< The same, and its `reader_sleeps` stays up.
    parked,   ///< It is not looked at until its writer marks the board.
  };

  ring_receiver(int writer, const descriptor& file, std::size_t place_on_board)
      : memory(file),
        reader(memory.shared(), memory.data_size()),
        peer(writer),
        place(place_on_board) {}

  segment memory;
  ring_reader reader;
  int peer;
  ring_writer* way_back = nullptr;  ///< Null until this rank sends to the peer.
  std::size_t place;
  stage now = stage::polled;
  bool was_offered_board = false;
  std::uint32_t position_at_last_survey = 0;
  int silent_surveys = 0;
  clock::time_point parking_since;
};

/// The rings to this rank. What it costs to poll, survey and arm them depends only on those that
/// have lately had a packet.
class receiver_set {
 public:
  /// Hands the board's file, and a place on it, to a peer, which may have ended.
  using board_offer = std::function<void(int peer, descriptor file, std::size_t place)>;

  explicit receiver_set(board_offer offer) : offer_(std::move(offer)) {}

  /// Does nothing if the peer has one. Throws `std::system_error`.
  void add(int peer, const descriptor& file);

  /// Null if the peer has none.
  [[nodiscard]] ring_receiver* find(int peer) const;

  [[nodiscard]] const std::vector<ring_receiver*>& polled() const noexcept { return polled_; }

  /// How many rings a survey or an arming looks at.
  [[nodiscard]] std::size_t watched() const noexcept { return polled_.size() + dormant_.size(); }

  /// Moves rings from one stage to another. Afterwards all that have a packet are `polled`.
  void survey() {
    if (all_.size() > always_polled) survey_all();
  }

  /// Returns whether a flag has gone up; see `sleep_flag`.
  bool arm() noexcept;
  void disarm() noexcept;

 private:
  static constexpr std::size_t always_polled = 2;

  void survey_all();
  void wake(ring_receiver& source);
  void park_the_silent();
  void offer_board(ring_receiver& source);

  std::vector<ring_receiver*> polled_;
  std::vector<ring_receiver*> dormant_;  // also those that are parking
  std::deque<ring_receiver> all_;        // by place
  std::map<int, ring_receiver*> by_peer_;
  unsigned surveys_ = 0;
  bool has_raised_flag_ = false;
  descriptor board_file_;
  std::optional<board> board_;
  board_offer offer_;
};

}  // namespace parley::detail::shm
