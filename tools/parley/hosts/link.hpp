#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "parley/component/descriptor.hpp"
#include "run/plan.hpp"
#include "run/waiter.hpp"

// What the launcher and its agent on another host tell each other. The launcher decides everything;
// an agent only starts and signals processes, and passes on their streams.
namespace parley::tool {

/// It holds the name of the launcher's port, whose secret a command line would show to all users.
inline constexpr const char* agent_port_variable = "PARLEY_RUN_PORT";

struct link_frame {
  enum class purpose : std::uint8_t {
    // From the launcher.
    welcome,  ///< An `agent_terms`.
    start,    ///< A `launch_plan`, for `job`.
    signal,
    input,    ///< For the rank's standard input; empty for its end.
    close,    ///< Nobody reads the stream `number`.
    credit,   ///< So many bytes of output have been passed on.
    release,  ///< The launcher is done with the rank.
    finish,

    // From an agent.
    hello,    ///< An `agent_greeting`.
    started,  ///< With the bindings; or else `number` is an errno or -1, for the text.
    output,   ///< Of the stream `number`; empty for its end.
    taken,    ///< The input has been written.
    ended,    ///< `number` is the status, or the negative of a signal.
    part,     ///< A file's name, a zero, and its bytes.

    pmi,  ///< Both ways; empty for the end.

    // Between the two ends of the link itself.
    ping,
    pong,
  };

  purpose kind;
  int job = 0;
  int rank = 0;
  int number = 0;
  std::string text = {};
};

struct agent_greeting {
  std::string version;
  std::string host;
};

/// Both ends must have the same.
std::string link_version();

struct agent_terms {
  int host = 0;  ///< The agent's number in plans.
  std::string folder;
  std::string trace_folder;  ///< Empty if there is none.
  bool output_is_terminal = false;
  bool errors_are_terminal = false;
  std::int64_t silent_seconds = 0;  ///< After so long without an answer, the agent kills its ranks.
};

/// An agent sends so much output ahead. It fits a socket's buffer, so a launcher that is suspended
/// leaves nothing unacknowledged.
inline constexpr int output_window = 48 << 10;

/// Frames over a stream socket. Nothing here blocks.
class host_link {
 public:
  using receiver = std::function<void(link_frame&)>;

  explicit host_link(detail::descriptor socket);

  void send(const link_frame& frame);
  void watch(waiter& turn, const receiver& take);

  /// Breaks it if the other host's kernel has not answered for so long. Its process may be stopped.
  void limit_silence(clock::duration limit, waiter& turn);

  /// For each turn of a wait on the process at the other end. Breaks it if that is stopped or stuck
  /// for so long.
  void limit_stall(clock::duration limit, waiter& turn);

  /// Why it has ended; nothing if it has not.
  [[nodiscard]] const std::optional<std::string>& end() const { return end_; }
  [[nodiscard]] bool is_flushed() const { return unsent_.empty(); }

 private:
  void flush();
  void receive(const receiver& take);
  void break_off(std::string cause);

  detail::descriptor socket_;
  std::string unsent_;
  std::string unread_;
  std::optional<std::string> end_;
  clock::time_point heard_at_ = clock::now();
  clock::time_point pinged_at_;
  bool awaits_pong_ = false;
};

}  // namespace parley::tool
