#pragma once

#include <fmt/format.h>

#include "support/catch.hpp"
#include "support/hosts.hpp"

// The jobs that the cluster tests run, and what they expect of them.
namespace parley::test {

inline command transfer(const std::string& mode, std::size_t bytes) {
  return {program("transfer"), mode, std::to_string(bytes)};
}

inline void check_transferred(const outcome& result) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "ok\n");
  CHECK(result.err.empty());
}

inline void check_failed_once(const outcome& result, const std::vector<std::string>& parts) {
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(occurrences(result.err, "parley: ") == 1);
  for (const std::string& part : parts) CHECK(contains(result.err, part));
}

/// The local `address:port` of each TCP socket of a host that is in `state`.
inline std::vector<std::string> sockets(const hosts& cluster, int host, const std::string& state) {
  return lines(cluster.shell(host, "ss -Htn state " + state + " | awk '{ print $3 }' | sort"));
}

/// For tests that count the transport's sockets.
inline const std::string without_tethers = "--set=partition.watch=false";

/// tests/programs/conversation.cpp, which is ready for a command.
class conversation {
 public:
  conversation(const hosts& cluster, const std::vector<int>& host_of, const command& options = {})
      : job_(parley_run(static_cast<int>(host_of.size()),
                        options + cluster.place(host_of, {program("conversation")})),
             {.keep_input_open = true}) {
    job_.wait_for_output("ready");
  }

  void ask(int peer) { perform(fmt::format("ask {}", peer)); }

  void perform(const std::string& order) {
    begin(order);
    await();
  }

  /// Does not wait for the command's end, as `await` does.
  void begin(const std::string& order) {
    job_.send(order + '\n');
    job_.pump();
  }
  void await() { job_.wait_for_output("ready", ++prompts_); }

  outcome end_with(const std::string& input) {
    job_.send(input + '\n');
    return job_.finish();
  }

  void check_quiet_end() {
    const outcome result = end_with("end");
    CAPTURE(result);
    CHECK(result.status == 0);
    CHECK(result.err.empty());
  }

 private:
  process job_;
  std::size_t prompts_ = 1;
};

}  // namespace parley::test
