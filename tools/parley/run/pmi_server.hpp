#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bootstrap/pmi/wire.hpp"
#include "core/descriptor.hpp"
#include "run/waiter.hpp"

namespace parley::tool {

/// Serves PMI-1 to the ranks of one job, and notes how far each has come.
class pmi_server {
 public:
  enum class stage {
    outside,  ///< It has not joined, and need not: any program can be a rank.
    joined,
    waiting,  ///< In a barrier.
    left,     ///< In good order. A script may go on to another program, which joins anew.
  };

  struct member {
    stage reached = stage::outside;
    std::optional<int> abort_status;
    std::optional<std::string> bad_request;
    std::optional<clock::time_point> hung_up;
  };

  explicit pmi_server(int ranks);

  /// Returns the rank's end of its socket.
  detail::descriptor open(int rank);
  void watch(waiter& turn);

  /// Serves all that the rank has sent so far.
  void drain(int rank);

  [[nodiscard]] const member& operator[](int rank) const {
    return sessions_[static_cast<std::size_t>(rank)];
  }
  [[nodiscard]] bool is_anyone_waiting() const { return waiting_ != 0; }

 private:
  struct session : member {
    detail::descriptor socket;
    detail::pmi::inbox requests;
    std::optional<std::string> share;  ///< Of the allgather in which it waits.
  };

  bool receive(session& from);
  void serve(session& from, const detail::pmi::message& request);
  [[nodiscard]] std::size_t longest_share() const;
  void move(session& rank, stage next);
  void release_barrier();

  std::vector<session> sessions_;
  std::size_t waiting_ = 0;
  std::map<std::string, std::string, std::less<>> published_;
  std::map<std::string, std::string, std::less<>> unpublished_;  ///< Until the next barrier.
};

}  // namespace parley::tool
