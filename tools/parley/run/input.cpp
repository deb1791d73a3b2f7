#include "run/input.hpp"

#include <fcntl.h>

#include <array>
#include <climits>

#include "run/channel.hpp"

namespace parley::tool {
namespace {

/// No signal tells a running job that the shell has brought it to the foreground.
constexpr std::chrono::milliseconds foreground_check_period{200};

bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

}  // namespace

bool has_terminal() { return ::tcgetpgrp(STDIN_FILENO) == ::getpgrp(); }

detail::descriptor input_relay::open() {
  if (::isatty(STDIN_FILENO) == 0) {
    return detail::descriptor(detail::checked(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "dup"));
  }
  channel copy = make_pipe();
  pipe_ = nonblocking(std::move(copy.writer));
  return std::move(copy.reader);
}

void input_relay::watch(waiter& turn) {
  if (!pipe_ && (!send_ || is_paused_)) return;
  if (!typed_.empty()) return turn.when_ready(pipe_.get(), POLLOUT, [this] { write(); });
  if (is_in_background()) return turn.wake_by(clock::now() + foreground_check_period);
  turn.when_ready(STDIN_FILENO, POLLIN, [this] { read(); });
}

void input_relay::read() {
  // A pager may share the terminal and take the input first, so this read must not block. Opening
  // the terminal anew gives flags that nobody shares.
  const detail::descriptor own(
      ::isatty(STDIN_FILENO) == 1
          ? ::open("/dev/stdin", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
          : -1);
  std::array<char, 32768> chunk;
  const auto size =
      ::read(own ? own.get() : STDIN_FILENO, chunk.data(), send_ ? chunk.size() : PIPE_BUF);
  if (size < 0 && (errno == EAGAIN || is_in_background())) return;
  const std::string_view text(chunk.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  if (send_) {
    is_paused_ = true;
    return send_(text);
  }
  typed_ = text;
  if (text.empty()) pipe_.close();
}

void input_relay::write() {
  // Up to PIPE_BUF bytes go whole or not at all.
  if (::write(pipe_.get(), typed_.data(), typed_.size()) >= 0) {
    typed_.clear();
  } else if (errno != EAGAIN) {
    pipe_.close();
  }
}

}  // namespace parley::tool
