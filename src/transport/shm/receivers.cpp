#include "transport/shm/receivers.hpp"

#include <fcntl.h>

namespace parley::detail::shm {
namespace {

using stage = ring_receiver::stage;

constexpr int surveys_until_dormant = 32;

// The board costs each writer a mapping, so a few dormant rings do without it.
constexpr std::size_t most_dormant = 8;
constexpr unsigned surveys_per_parking = 64;

// A packet whose writer has missed the raised flag is visible after this.
constexpr duration parking_time = std::chrono::milliseconds{1};

}  // namespace

void receiver_set::add(int peer, const descriptor& file) {
  if (by_peer_.contains(peer)) return;
  ring_receiver& made = all_.emplace_back(peer, file, all_.size());
  polled_.push_back(by_peer_[peer] = &made);
}

ring_receiver* receiver_set::find(int peer) const {
  const auto found = by_peer_.find(peer);
  return found != by_peer_.end() ? found->second : nullptr;
}

void receiver_set::survey_all() {
  std::erase_if(polled_, [this](ring_receiver* source) {
    const std::uint32_t position = source->reader.position();
    if (std::exchange(source->position_at_last_survey, position) != position) {
      source->silent_surveys = 0;
    }
    if (++source->silent_surveys < surveys_until_dormant) return false;
    source->now = stage::dormant;
    dormant_.push_back(source);
    return true;
  });
  if (board_) {
    board_->take_marks([this](std::size_t place) {
      if (place >= all_.size()) return;
      ring_receiver& source = all_[place];
      if (source.now == stage::parking) source.now = stage::dormant;  // its flag is down
      if (source.now == stage::parked) wake(source);
    });
  }
  if (dormant_.size() > most_dormant && ++surveys_ % surveys_per_parking == 0) park_the_silent();
  std::erase_if(dormant_, [this](ring_receiver* each) {
    if (!each->reader.has_packet()) return false;
    wake(*each);
    return true;
  });
}

void receiver_set::wake(ring_receiver& source) {
  source.now = stage::polled;
  source.silent_surveys = 0;
  polled_.push_back(&source);
}

void receiver_set::park_the_silent() {
  const auto now = clock::now();
  std::erase_if(dormant_, [&](ring_receiver* each) {
    ring_receiver& source = *each;
    ring& shared = source.reader.shared();
    if (source.now == stage::parking) {
      if (now - source.parking_since < parking_time || each->reader.has_packet()) return false;
      source.now = stage::parked;
      return true;
    }
    if (!source.was_offered_board) {
      offer_board(source);
    } else if (shared.writer_has_board.load(std::memory_order_relaxed)) {
      has_raised_flag_ |= shared.reader_sleeps.raise();
      source.now = stage::parking;
      source.parking_since = now;
    }
    return false;
  });
}

// Without memory or descriptors for it, the ring stays dormant.
void receiver_set::offer_board(ring_receiver& source) try {
  source.was_offered_board = true;
  if (source.place >= board::capacity) return;
  if (!board_) {
    board_file_ = board::make_file();
    board_.emplace(board_file_).set_sleeping(true);  // the lane may be armed
  }
  offer_(source.peer, descriptor(checked(::fcntl(board_file_.get(), F_DUPFD_CLOEXEC, 0), "fcntl")),
         source.place);
} catch (const std::system_error&) {
}

bool receiver_set::arm() noexcept {
  bool has_raised = std::exchange(has_raised_flag_, false);
  if (board_) board_->set_sleeping(true);
  for (ring_receiver* each : polled_) has_raised |= each->reader.shared().reader_sleeps.raise();
  for (ring_receiver* each : dormant_) {
    has_raised |= each->reader.shared().reader_sleeps.raise();
  }
  return has_raised;
}

void receiver_set::disarm() noexcept {
  if (board_) board_->set_sleeping(false);
  for (ring_receiver* each : polled_) each->reader.shared().reader_sleeps.lower();
  for (ring_receiver* each : dormant_) {
    if (each->now == stage::dormant) each->reader.shared().reader_sleeps.lower();
  }
}

}  // namespace parley::detail::shm
