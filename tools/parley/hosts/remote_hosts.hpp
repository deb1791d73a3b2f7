#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hosts/link.hpp"
#include "hosts/starters.hpp"
#include "parley/component/settings.hpp"
#include "run/input.hpp"
#include "run/output.hpp"
#include "run/pmi_server.hpp"

namespace parley::tool {

/// Where the streams of a rank on another host lead. They must outlive its handle.
struct remote_streams {
  input_relay* input;  ///< Null if it reads nothing.
  output_relay& output;
  output_relay& errors;
  pmi_server& pmi;
};

/// The launcher's links to its agents, which are numbered as in `names`.
class remote_hosts {
 public:
  struct options {
    std::string via;
    std::vector<std::string> environment;  ///< For the other launcher.
    std::string trace_folder;
    clock::duration patience;  ///< For the agents' start.
  };

  struct loss {
    int host;
    std::string cause;
  };

  remote_hosts(const std::vector<std::string>& names, detail::settings config, options chosen,
               const inheritance& inherited);
  remote_hosts(const remote_hosts&) = delete;
  remote_hosts& operator=(const remote_hosts&) = delete;
  ~remote_hosts();

  [[nodiscard]] const std::string& name(int host) const { return at(host).name; }
  [[nodiscard]] bool is_lost(int host) const { return at(host).link && at(host).link->end(); }

  /// Starts an agent on each of the plan's hosts that has none, and returns once all have called.
  /// Throws `failure`, which names the hosts that have not.
  void reach(const launch_plan& plan);

  /// For a rank of the job that `start` starts next.
  std::unique_ptr<process_handle> expect(int host, int rank, const remote_streams& streams);

  /// Returns the report of their bindings once all their programs run. Throws as `rank_starter`
  /// does.
  std::string start(const launch_plan& plan);

  /// Agents send more output only while there `is_room`.
  void watch(waiter& turn, bool is_room);

  /// The hosts whose links have broken since the last call. Their ranks have ended.
  std::vector<loss> take_losses();
  [[nodiscard]] bool take_news_of_endings() { return std::exchange(has_endings_, false); }

  /// Whether one of those two has something to tell.
  [[nodiscard]] bool has_news() const;

  /// Collects the parts of the trace from the hosts that do not see its folder.
  void collect_trace();

 private:
  class remote_process;

  struct host_state {
    std::string name;
    std::shared_ptr<agent_starters> starters = {};  ///< Those of one `reach`,
    std::size_t place = 0;                          ///< and its number among their hosts.
    std::optional<host_link> link = {};
    std::map<std::pair<int, int>, remote_process*> ranks = {};  ///< By job and rank.
    std::optional<link_frame> answer = {};
    int credit_owed = 0;
    int killed = 0;  ///< Ranks whose end is overdue if it is silent.
    bool is_known_lost = false;
  };

  [[nodiscard]] const host_state& at(int host) const {
    return hosts_[static_cast<std::size_t>(host)];
  }
  void admit(detail::descriptor socket, const std::vector<host_state*>& awaited,
             clock::time_point deadline);
  static void check_starters(const std::vector<host_state*>& awaited, clock::time_point deadline);
  void take(host_state& from, link_frame& frame);

  std::deque<host_state> hosts_;
  std::vector<host_state*> linked_;
  detail::settings config_;
  options options_;
  inheritance inherited_;
  clock::duration silence_limit_;
  int next_job_ = 0;
  bool has_endings_ = false;
};

}  // namespace parley::tool
