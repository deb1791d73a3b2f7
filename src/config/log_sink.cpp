#include "config/log_sink.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/outputs.hpp"
#include "config/runtime_parameters.hpp"
#include "config/wording.hpp"

namespace parley::detail {
namespace {

// One call nearly always takes all, so that the texts of ranks that share a file do not mix.
bool write_all(int number, std::string_view text) {
  while (!text.empty()) {
    const auto written = uninterrupted([&] { return ::write(number, text.data(), text.size()); });
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd room{.fd = number, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

/// Any text may be a log, such as the job's own output.
bool is_program_or_binary(const std::string& path) try {
  if (is_stream(path) || !std::filesystem::is_regular_file(path)) return false;
  const std::string start = read_start_of(path);
  return start.starts_with("#!") || start.find('\0') != std::string::npos;
} catch (const std::system_error&) {
  return false;  // A log need not be readable.
}

}  // namespace

log_sink::log_sink(const settings& config, sink application)
    : json_(config[runtime_parameters::log_format] == "json"), sink_(std::move(application)) {}

void log_sink::open_file(const settings& config) {
  const std::string& name = config[runtime_parameters::log_file];
  if (name.empty() || sink_) return;
  if (is_program_or_binary(name)) {
    throw failure({.code = "log.other_file",
                   .reason = fmt::format("log.file: '{}' is a program or a binary file", name),
                   .remedy = "name a new file, or a log to add to"});
  }
  file_name_ = name;
  file_ = descriptor{uninterrupted(
      [&] { return ::open(name.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666); })};
  if (file_) return;
  const std::string cause = std::generic_category().message(errno);
  throw failure({.code = "log.no_file",
                 .reason = fmt::format("log.file: cannot write to '{}': {}", name, cause),
                 .remedy = "name a file in a folder that exists and that you may write to"});
}

void log_sink::write(diagnostic said) const {
  if (said.text.empty()) said.text = json_ ? to_json(said) : to_text(said);
  bool delivered = false;
  if (sink_) {
    try {
      sink_(said);
      delivered = true;
    } catch (...) {
      delivered = false;
    }
  } else if (file_) {
    delivered = write_all(file_.get(), said.text);
    if (!delivered) report_failed_write(errno);
  }
  if (!delivered) write_all(STDERR_FILENO, said.text);
}

void log_sink::report_failed_write(int error) const {
  if (has_failed_.exchange(true)) return;
  fail_at_exit();
  const diagnostic said = describe(
      severity::error, {}, {},
      {.code = "log.not_written",
       .reason = fmt::format("log.file: cannot write to '{}': {}; what it lacks follows here",
                             file_name_, std::generic_category().message(error))});
  write_all(STDERR_FILENO, json_ ? to_json(said) : to_text(said));
}

void log_sink::write_to_standard_error(const diagnostic& said) {
  write_all(STDERR_FILENO, to_text(said));
}

}  // namespace parley::detail
