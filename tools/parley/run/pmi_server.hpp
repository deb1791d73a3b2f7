#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bootstrap/pmi/wire.hpp"
#include "parley/component/descriptor.hpp"
#include "parley/other_jobs.hpp"
#include "run/agreements.hpp"
#include "run/plan.hpp"
#include "run/waiter.hpp"
#include "selection/rank_values.hpp"

namespace parley::tool {

/// Serves PMI-1 and Parley's extension to the ranks of one job, and notes how far each has come.
class pmi_server {
 public:
  enum class stage {
    outside,  ///< It has not joined, and need not: any program can be a rank.
    joined,
    waiting,  ///< In a barrier.
    left,     ///< In good order. A script may go on to another program, which joins anew.
    lost,
  };

  struct member {
    stage reached = stage::outside;
    bool listens = false;  ///< Its start is over, and it has not left.
    bool owes_report = false;
    bool is_other_library = false;  ///< It has stored a key that is not Parley's.
    std::optional<int> abort_status;
    std::optional<std::string> bad_request;
    std::optional<clock::time_point> hung_up;
  };

  /// One rank's word that others are out of reach.
  struct accusation {
    int accuser;
    std::vector<int> ranks;
    std::string why;
  };

  struct spawn_request {
    int rank;
    std::vector<experimental::program> programs;
    std::string parent;  ///< Its port, as the new job is to get it.
  };

  /// The ports of all the launcher's jobs, by their names.
  using name_table = std::map<std::string, std::string, std::less<>>;

  /// `plan` and `names` must outlive it. `parent` is empty unless the job is spawned.
  pmi_server(const launch_plan& plan, bool keeps_going, name_table& names, std::string parent);

  /// Returns the rank's end of its socket.
  detail::descriptor open(int rank);

  /// For a rank on another host: `relay` gets its replies, and `take` its requests. Empty is the
  /// end.
  void open_remote(int rank, std::function<void(std::string_view)> relay);
  void take(int rank, std::string_view bytes);

  void watch(waiter& turn);

  /// Serves all that the rank has sent so far.
  void drain(int rank);

  /// Tells the others that the rank's process has ended. If the job goes on, no barrier after the
  /// start waits for it.
  void declare_lost(int rank);

  /// Asks those that listen what they are waiting for.
  void ask_for_reports();
  std::vector<accusation> take_accusations() { return std::exchange(accusations_, {}); }

  /// Each waits for its answer, whose `why` is empty if the job has started.
  std::vector<spawn_request> take_spawn_requests() { return std::exchange(spawn_requests_, {}); }
  void answer_spawn(int rank, const std::string& why);

  [[nodiscard]] const member& operator[](int rank) const {
    return sessions_[static_cast<std::size_t>(rank)];
  }

  /// The lost ranks of which no other rank's program has learnt, in the order of their loss.
  [[nodiscard]] std::vector<int> unnoticed_losses() const;
  [[nodiscard]] bool is_anyone_waiting() const { return waiting_ != 0; }
  [[nodiscard]] bool is_anyone_listening() const { return listening_ != 0; }

 private:
  struct session : member {
    void close();

    detail::descriptor socket;
    std::function<void(std::string_view)> relay;
    detail::pmi::inbox requests;
    std::string unsent;
    std::vector<std::string> missed;          ///< The notices from before it listened.
    std::optional<detail::rank_table> share;  ///< Of the gather in which it waits.
  };

  [[nodiscard]] int size() const { return static_cast<int>(sessions_.size()); }
  [[nodiscard]] int rank_of(const session& one) const {
    return static_cast<int>(&one - sessions_.data());
  }

  bool receive(session& from);
  void serve(session& from, bool has_ended);
  static void send(session& to, std::string_view line);
  static void notify(session& to, std::string_view fields);
  static void flush(session& to);
  bool serve_standard(session& from, const detail::pmi::message& request);
  bool serve_names(session& from, const detail::pmi::message& request);
  bool serve_extension(session& from, const detail::pmi::message& request);
  [[nodiscard]] std::vector<int> ranks_in(const detail::pmi::message& request) const;
  void move(session& rank, stage next);
  void enter_barrier(session& rank, std::optional<detail::rank_table> share);
  void release_barrier_if_full();
  void advance_agreements();

  const launch_plan& plan_;
  name_table& names_;
  bool keeps_going_;
  std::vector<session> sessions_;
  int waiting_ = 0;
  int listening_ = 0;
  std::vector<int> lost_;
  int acknowledged_ = 0;  ///< How many of those, from the first on.
  std::vector<accusation> accusations_;
  std::vector<spawn_request> spawn_requests_;
  agreements shrinking_;
  std::map<std::string, std::string, std::less<>> published_;
  std::map<std::string, std::string, std::less<>> unpublished_;  ///< Until the next barrier.
};

}  // namespace parley::tool
