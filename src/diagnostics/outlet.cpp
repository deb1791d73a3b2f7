#include "diagnostics/outlet.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include "core/runtime_parameters.hpp"
#include "diagnostics/wording.hpp"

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

}  // namespace

outlet::outlet(const settings& config, sink application)
    : json_(config[runtime_parameters::log_format] == "json"), sink_(std::move(application)) {}

void outlet::open_file(const settings& config) {
  const std::string& name = config[runtime_parameters::log_file];
  if (name.empty() || sink_) return;
  file_ = descriptor{uninterrupted(
      [&] { return ::open(name.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666); })};
  if (file_) return;
  const std::string cause = std::generic_category().message(errno);
  throw failure({.code = "log.no_file",
                 .reason = fmt::format("log.file: cannot write to '{}': {}", name, cause),
                 .remedy = "name a file in a folder that exists and that you may write to"});
}

void outlet::write(diagnostic said) const {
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
  }
  if (!delivered) write_all(STDERR_FILENO, said.text);
}

void outlet::write_to_standard_error(const diagnostic& said) {
  write_all(STDERR_FILENO, to_text(said));
}

}  // namespace parley::detail
