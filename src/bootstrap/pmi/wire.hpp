#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

/// The PMI-1 wire protocol, as both the ranks and `parley run` speak it.
namespace parley::detail::pmi {

/// The longest line that every launcher takes.
inline constexpr std::size_t portable_line_length = 1024;

/// The field of the `maxes` reply by which `parley run` allows longer values than `vallen_max`.
inline constexpr std::string_view long_values_field = "parley_vallen_max";

/// The field of the `maxes` reply by which `parley run` offers `allgather_command`, for values up
/// to that length. It is a barrier whose reply has all ranks' values, each followed by a comma. A
/// rank with a longer value gives `too_long`, and all then use `put` and `get`.
inline constexpr std::string_view allgather_field = "parley_allgather_max";
inline constexpr std::string_view allgather_command = "parley_allgather";
inline constexpr std::string_view too_long = "!";

/// One line: `cmd=NAME key=value ...`, with the fields in any order.
class message {
 public:
  explicit message(std::string line) : line_(std::move(line)) {}

  /// The value of a field; empty if there is none.
  [[nodiscard]] std::string_view operator[](std::string_view key) const;
  [[nodiscard]] std::optional<int> number(std::string_view key) const;
  [[nodiscard]] const std::string& line() const { return line_; }

 private:
  std::string line_;
};

/// Collects what arrives on a socket, and hands it out line by line.
class inbox {
 public:
  enum class arrival { bytes, nothing, end };

  /// Reads once, without blocking.
  arrival receive(int socket);
  std::optional<message> next();

 private:
  std::string unread_;
};

/// Sends a line and its end in one piece, since Slurm takes each read for one command. Returns
/// whether all of it left. Never raises SIGPIPE.
bool send_line(int socket, std::string line, int flags = 0);

/// Spells any bytes with characters that every launcher allows in a value (base64url, unpadded).
std::string to_text(std::string_view bytes);
std::optional<std::string> from_text(std::string_view text);

}  // namespace parley::detail::pmi
