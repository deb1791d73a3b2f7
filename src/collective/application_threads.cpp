#include "collective/application_threads.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace parley::detail {
namespace {

// Parley's threads are known by the mask that `signals_blocked` gives them.
bool is_parleys_thread(const std::filesystem::path& task) {
  constexpr std::string_view field = "SigBlk:";
  std::ifstream status(task / "status");
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with(field)) continue;
    const unsigned long long mask = std::strtoull(&line[field.size()], nullptr, 16);
    const auto blocks = [mask](int signal) { return (mask >> (signal - 1) & 1U) != 0; };
    return blocks(SIGTERM) && blocks(SIGABRT) && blocks(SIGTRAP) && !blocks(SIGSEGV);
  }
  return false;
}

}  // namespace

bool has_one_application_thread() try {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    count += is_parleys_thread(task.path()) ? 0 : 1;
  }
  return count == 1;
} catch (const std::filesystem::filesystem_error&) {
  return false;
}

}  // namespace parley::detail
