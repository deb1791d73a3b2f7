#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::test {

/// The file of the ucx module that jobs will load. Skips the test in a build that has none.
inline std::string need_ucx_module() {
  const char* const folder = ::secure_getenv("PARLEY_MODULE_FOLDER");
  std::string file = (folder != nullptr ? folder : built("lib/parley")) + "/ucx.so";
  if (::access(file.c_str(), F_OK) != 0) skip("this build has no ucx module");
  return file;
}

/// A mode of tests/programs/ucx_job.cpp.
inline command ucx_job(const std::string& mode) {
  need_ucx_module();
  return {program("ucx_job"), mode};
}

/// A rank of `parley explain`, for jobs whose ranks need a wrapper.
inline command explaining_rank() {
  need_ucx_module();
  return parley_command({"explain", "--as-rank"});
}

/// Runs `words` with `variable` (NAME=VALUE) on rank 1 alone.
inline command on_rank_1(const std::string& variable, const command& words) {
  return command{"sh", "-c", R"([ "$PMI_RANK" != 1 ] || export "$0"; exec "$@")", variable} + words;
}

inline void check_silent(const outcome& result) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out.empty());
  CHECK(result.err.empty());
}

/// Whether one line of `text` holds all of `parts`.
inline bool has_line(std::string_view text, const std::vector<std::string>& parts) {
  for (const std::string& line : lines(text)) {
    const auto is_in_line = [&](const std::string& part) { return contains(line, part); };
    if (std::all_of(parts.begin(), parts.end(), is_in_line)) return true;
  }
  return false;
}

}  // namespace parley::test
