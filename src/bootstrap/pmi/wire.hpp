#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "parley/component/finding.hpp"

/// The PMI-1 wire protocol, as both the ranks and `parley run` speak it.
namespace parley::detail::pmi {

/// The longest line that every launcher takes.
inline constexpr std::size_t portable_line_length = 1024;

/// A longer one ends the connection.
inline constexpr std::size_t longest_line = std::size_t{64} << 20U;

/// Under this key a spawned job finds the `<port>` of its parent.
inline constexpr std::string_view parent_key = "parley-parent";

/// What `parley run` adds to the protocol. A field in angle brackets is spelt with `to_text`.
namespace extension {

/// A field of the `maxes` reply, which offers the rest. It is 2 if the job goes on after a loss.
inline constexpr std::string_view offer = "parley";

/// A barrier whose `<value>` is a table, and whose reply has that of all ranks.
inline constexpr std::string_view gather = "parley_gather";

/// `<programs> <parent>`. The reply is `spawn_result`, with `<why>` if it has failed.
inline constexpr std::string_view spawn = "parley_spawn";

// These requests have no reply.
inline constexpr std::string_view listen = "parley_listen";    ///< Send notices from now on.
inline constexpr std::string_view accuse = "parley_accuse";    ///< `<ranks> <why>`
inline constexpr std::string_view propose = "parley_propose";  ///< `<group> <ranks> <value>`
inline constexpr std::string_view acknowledge = "parley_acknowledge";  ///< `losses`
inline constexpr std::string_view reported = "parley_reported";  ///< After a notice to report.

/// `what=lost rank`, `what=shrinking <group> rank`, `what=survivors <group> members <value>` or
/// `what=report`; see `failure_service::listener`.
inline constexpr std::string_view notice = "parley_notice";

}  // namespace extension

/// One line: `cmd=NAME key=value ...`, with the fields in any order.
class message {
 public:
  explicit message(std::string line) : line_(std::move(line)) {}

  /// The value of a field; empty if there is none.
  [[nodiscard]] std::string_view operator[](std::string_view key) const;
  [[nodiscard]] std::optional<int> number(std::string_view key) const;
  [[nodiscard]] bool is_failure() const { return number("rc").value_or(0) != 0; }

  /// The bytes that a field spells with `to_text`. Throws `failure` if it is not such a text.
  [[nodiscard]] std::string bytes(std::string_view key) const;
  [[nodiscard]] const std::string& line() const { return line_; }

 private:
  std::string line_;
};

/// Collects what arrives on a socket, and hands it out line by line.
class inbox {
 public:
  enum class arrival { bytes, nothing, end };

  /// Reads once, without blocking. A line past `longest_line` counts as the end.
  arrival receive(int socket);

  /// The same for bytes that have come another way. None are the end.
  arrival add(std::string_view bytes);
  std::optional<message> next();

 private:
  std::string unread_;
  std::size_t searched_ = 0;  // so much of it has no line end
};

/// Sends a line and its end in one piece, since Slurm takes each read for one command. Returns
/// whether all of it left. Never raises SIGPIPE.
bool send_line(int socket, std::string line);

/// The failure for a line that the protocol does not allow.
failure bad_reply(std::string_view reply);

/// Spells any bytes with characters that every launcher allows in a value (base64url, unpadded).
std::string to_text(std::string_view bytes);
std::optional<std::string> from_text(std::string_view text);

}  // namespace parley::detail::pmi
