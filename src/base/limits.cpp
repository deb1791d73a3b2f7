#include "base/limits.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstdint>
#include <system_error>

#include "parley/binding.hpp"

namespace parley::detail {
namespace {

// By the time that an error is worded, unwinding may have given some room back.
constexpr std::size_t room_that_is_ample = std::size_t{256} << 20U;

bool quotes(std::string_view text, int error) {
  return text.find(std::generic_category().message(error)) != std::string_view::npos;
}

bool can_map(std::size_t bytes, int access) noexcept {
  void* const start =
      ::mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start != MAP_FAILED && ::munmap(start, bytes) == 0;
}

/// The limit on memory that leaves less than `wanted`.
std::optional<finding> memory_limit_below(std::size_t wanted) {
  if (const std::size_t limit = soft_limit(RLIMIT_AS);
      limit != SIZE_MAX && !can_map(wanted, PROT_NONE)) {
    return finding{
        .reason = fmt::format("the address space is limited to {} KiB (ulimit -v)", limit >> 10U),
        .remedy = "raise ulimit -v, or ask the batch system for more virtual memory"};
  }
  if (const std::size_t limit = soft_limit(RLIMIT_DATA);
      limit != SIZE_MAX && !can_map(wanted, PROT_READ | PROT_WRITE)) {
    return finding{
        .reason = fmt::format("private memory is limited to {} KiB (ulimit -d)", limit >> 10U),
        .remedy = "raise ulimit -d"};
  }
  return std::nullopt;
}

std::optional<finding> limit_quoted_in(std::string_view text) {
  if (quotes(text, ENFILE)) {  // first, since its words begin with the next one's
    return finding{.reason = "the host's open files are limited to fs.file-max",
                   .remedy = "raise that with sysctl, or run fewer ranks on the host"};
  }
  if (quotes(text, EMFILE) || text.find("no descriptor") != std::string_view::npos) {
    return finding{.reason = fmt::format("open files are limited to {} (ulimit -n)",
                                         soft_limit(RLIMIT_NOFILE)),
                   .remedy = "raise the limit on open files (ulimit -n)"};
  }
  // The size that was wanted is not known, so any limit may be the cause.
  const bool lacks_memory = quotes(text, ENOMEM) ||
                            text.find("bad_alloc") != std::string_view::npos ||
                            text.find("failed to map segment") != std::string_view::npos;
  return lacks_memory ? memory_limit_below(SIZE_MAX / 2) : std::nullopt;
}

finding limit_on_threads() {
  if (auto found = memory_limit_below(default_stack_size() + room_that_is_ample)) {
    found->reason += fmt::format(", and a stack takes {} KiB", default_stack_size() >> 10U);
    return *found;
  }
  const std::size_t limit = soft_limit(RLIMIT_NPROC);
  return {.reason = limit == SIZE_MAX
                        ? "the host or the job's cgroup allows no more"
                        : fmt::format("this user's threads and processes are limited to {} "
                                      "(ulimit -u)",
                                      limit),
          .remedy = "raise ulimit -u or the cgroup's pids.max, or run fewer ranks on the host"};
}

}  // namespace

std::size_t soft_limit(int resource) noexcept {
  rlimit limit{};
  const bool has_one = ::getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return has_one ? limit.rlim_cur : SIZE_MAX;
}

std::size_t default_stack_size() noexcept {
  pthread_attr_t defaults;
  std::size_t size = 0;
  if (::pthread_getattr_default_np(&defaults) != 0) return size;
  ::pthread_attr_getstacksize(&defaults, &size);
  ::pthread_attr_destroy(&defaults);
  return size;
}

finding with_limit(finding found) {
  if (found.reason.find(" limited to ") != std::string::npos) return found;
  if (const std::optional<finding> limit = limit_quoted_in(found.reason)) {
    found.reason += "; " + limit->reason;
    if (found.remedy.empty()) found.remedy = limit->remedy;
  }
  return found;
}

finding finding_of(const std::exception& caught, std::string code) {
  // Only `std::thread` throws these bare words.
  if (caught.what() != std::generic_category().message(EAGAIN)) {
    return with_limit({.code = std::move(code), .reason = caught.what()});
  }
  finding limit = limit_on_threads();
  return {std::move(code), "a thread cannot be started: " + limit.reason, std::move(limit.remedy)};
}

std::string cause_of(const std::exception& caught) {
  const finding found = finding_of(caught);
  return found.remedy.empty() ? found.reason : found.reason + "; " + found.remedy;
}

}  // namespace parley::detail

std::string parley::experimental::cause_of(const std::exception& caught) {
  return detail::cause_of(caught);
}
