#include "run/output.hpp"

#include <sys/stat.h>

#include <array>
#include <climits>

#include "run/channel.hpp"

namespace parley::tool {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;
constexpr std::size_t longest_whole_line = mebibyte;
constexpr std::size_t queue_limit = mebibyte;

/// The most that a pipe holds unless root enlarges it.
constexpr std::size_t largest_pipe = mebibyte;

/// On a terminal, a line that stays unfinished this long is a prompt or a progress bar.
constexpr std::chrono::milliseconds prompt_delay{100};

/// As much of `text` as a ready pipe takes without blocking. It ends with a line if it can, for the
/// sake of other processes that write to the same pipe.
std::string_view next_piece(std::string_view text) {
  if (text.size() <= PIPE_BUF) return text;
  const auto end = text.rfind('\n', PIPE_BUF - 1);
  return text.substr(0, end == std::string_view::npos ? PIPE_BUF : end + 1);
}

}  // namespace

output_sink::output_sink(int descriptor)
    : descriptor_(descriptor), is_terminal_(::isatty(descriptor) == 1) {
  struct stat status {};
  is_file_ = ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

bool output_sink::is_full() const { return queued_.size() >= queue_limit; }

void output_sink::add(const void* author, std::string_view tag, std::string_view text) {
  if (error_ != 0 || text.empty()) return;
  if (open_line_author_ != nullptr && open_line_author_ != author) queued_ += '\n';
  bool starts_line = open_line_author_ != author;
  open_line_author_ = text.ends_with('\n') ? nullptr : author;
  while (!tag.empty() && !text.empty()) {
    if (std::exchange(starts_line, true)) queued_ += tag;
    const auto line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    queued_ += line;
    text.remove_prefix(line.size());
  }
  queued_ += text;
}

// Other processes share the descriptor's flags, so it cannot be made non-blocking.
void output_sink::flush() {
  std::string_view rest = queued_;
  pollfd room{.fd = descriptor_, .events = POLLOUT};
  while (!rest.empty() && ::poll(&room, 1, 0) == 1) {
    const std::string_view piece = is_file_ ? rest : next_piece(rest);
    const auto written = ::write(descriptor_, piece.data(), piece.size());
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (written < 0) error_ = errno;
    rest.remove_prefix(written < 0 ? rest.size() : static_cast<std::size_t>(written));
  }
  queued_.erase(0, queued_.size() - rest.size());
}

void output_sink::watch(waiter& turn) {
  if (!is_empty()) turn.when_ready(descriptor_, POLLOUT, [this] { flush(); });
}

output_relay::output_relay(output_sink& sink, std::string tag, bool shared)
    : sink_(sink), tag_(std::move(tag)), shared_(shared) {}

detail::descriptor output_relay::open() {
  channel stream = sink_.is_terminal() ? make_terminal_like(sink_.descriptor()) : make_pipe();
  source_ = nonblocking(std::move(stream.reader));
  return std::move(stream.writer);
}

void output_relay::watch(waiter& turn) {
  // The rank learns that nobody reads, as it would without the launcher in between.
  if (sink_.error() != 0) source_.close();
  if (sink_.error() != 0 && close_remote_) std::exchange(close_remote_, nullptr)();
  if (sink_.is_full()) return;
  turn.when_ready(source_.get(), POLLIN, [this] { read(); });

  if (!sink_.is_terminal() || unfinished_.empty()) return;
  turn.wake_by(unfinished_since_ + prompt_delay);
  if (clock::now() >= unfinished_since_ + prompt_delay) pass_on(unfinished_.size());
}

void output_relay::drain() {
  // The bound is for a child of the rank that keeps on writing.
  for (std::size_t total = 0; source_ && total < largest_pipe;) {
    const std::size_t size = read();
    if (size == 0) break;
    total += size;
  }
  pass_on(unfinished_.size());
}

std::size_t output_relay::read() {
  std::array<char, 65536> chunk;
  const auto result = ::read(source_.get(), chunk.data(), chunk.size());
  if (result < 0 && errno == EAGAIN) return 0;
  // A pseudo-terminal ends with EIO.
  const std::string_view text(chunk.data(), static_cast<std::size_t>(std::max<ssize_t>(result, 0)));
  take(text);
  return text.size();
}

void output_relay::take(std::string_view text) {
  if (text.empty()) {
    source_.close();
    close_remote_ = nullptr;
    return pass_on(unfinished_.size());
  }
  const auto last_end = text.rfind('\n');
  if (unfinished_.empty() || last_end != std::string_view::npos) unfinished_since_ = clock::now();
  unfinished_ += text;
  if (last_end != std::string_view::npos) pass_on(unfinished_.size() - text.size() + last_end + 1);
  if (!shared_ || unfinished_.size() > longest_whole_line) pass_on(unfinished_.size());
}

void output_relay::pass_on(std::size_t size) {
  sink_.add(this, tag_, std::string_view(unfinished_).substr(0, size));
  unfinished_.erase(0, size);
}

}  // namespace parley::tool
