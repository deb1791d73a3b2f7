#pragma once

#include <string>
#include <string_view>

#include "parley/component/descriptor.hpp"
#include "run/waiter.hpp"

namespace parley::tool {

/// The launcher's standard output or error. It queues what its reader is not ready for, so that a
/// slow reader holds up the ranks but never the handling of signals and deaths.
class output_sink {
 public:
  explicit output_sink(int descriptor);

  /// Queues `text`, with `tag` before each line. A line that another author left open is ended.
  void add(const void* author, std::string_view tag, std::string_view text);

  /// Writes as much as can be written without blocking.
  void flush();
  void watch(waiter& turn);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool is_terminal() const { return is_terminal_; }
  [[nodiscard]] bool is_empty() const { return queued_.empty(); }
  [[nodiscard]] bool is_full() const;

  /// The `errno` that ended all writing, or 0.
  [[nodiscard]] int error() const { return error_; }

 private:
  int descriptor_;
  bool is_terminal_;
  bool is_file_ = false;
  std::string queued_;
  const void* open_line_author_ = nullptr;
  int error_ = 0;
};

/// Carries one stream of one rank to a sink, in whole lines.
class output_relay {
 public:
  /// With `shared` false nobody else's lines can get in between, so nothing is held back.
  output_relay(output_sink& sink, std::string tag, bool shared);
  output_relay(const output_relay&) = delete;
  output_relay& operator=(const output_relay&) = delete;

  /// Returns the end that the rank writes to. It is a terminal if the sink is, so that the rank's C
  /// library writes each line at once, as it would without the launcher.
  detail::descriptor open();

  /// For a rank on another host, whose text comes through `take`. It calls `close` if nobody reads.
  void open_remote(std::function<void()> close) { close_remote_ = std::move(close); }

  /// An empty text is the end.
  void take(std::string_view text);

  void watch(waiter& turn);

  /// Another rank has begun to write to the sink.
  void share() { shared_ = true; }

  /// Passes on all that the rank has written so far, even to a full sink.
  void drain();

  [[nodiscard]] bool is_open() const { return source_ || close_remote_; }

 private:
  std::size_t read();
  void pass_on(std::size_t size);

  output_sink& sink_;
  std::string tag_;
  bool shared_;
  detail::descriptor source_;
  std::function<void()> close_remote_;
  std::string unfinished_;  ///< The start of a line.
  clock::time_point unfinished_since_;
};

}  // namespace parley::tool
