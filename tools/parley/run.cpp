// `parley run`: checks the request, prepares what the ranks inherit, and supervises them.
#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>
#include <filesystem>
#include <optional>

#include "base/environment.hpp"
#include "base/outputs.hpp"
#include "commands.hpp"
#include "run/supervisor.hpp"

namespace parley::tool {
namespace {

using detail::checked;

// The statuses that shells use.
constexpr int not_executable_status = 126;
constexpr int not_found_status = 127;

/// Otherwise a pipe would take the number of a standard stream that the caller had closed.
void open_missing_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) checked(::open("/dev/null", O_RDWR), "open /dev/null");
  }
}

/// If the launcher is itself a rank, its own ranks must not take that job for theirs.
void hide_outer_job(std::vector<std::string>& environment) {
  const auto socket = detail::whole_number(detail::variable("PMI_FD"));
  if (socket && *socket > STDERR_FILENO) ::fcntl(*socket, F_SETFD, FD_CLOEXEC);
  std::erase_if(environment, [](const std::string& entry) {
    return entry.starts_with("PMI_") || entry.starts_with("PMIX_") ||
           entry.starts_with("OMPI_COMM_WORLD_");
  });
}

/// Raises the launcher's own limit, and returns the one from before.
rlimit make_room_for(int ranks) {
  constexpr rlim_t descriptors_per_rank = 5;
  constexpr rlim_t spare_descriptors = 32;
  rlimit original{};
  checked(::getrlimit(RLIMIT_NOFILE, &original), "getrlimit");
  const rlim_t needed = descriptors_per_rank * static_cast<rlim_t>(ranks) + spare_descriptors;
  if (needed > original.rlim_max) {
    throw detail::failure({.code = "run.open_files",
                           .reason = fmt::format("{} ranks need {} open files, but the limit is {}",
                                                 ranks, needed, original.rlim_max),
                           .remedy = "Start fewer ranks, or raise the hard limit (ulimit -Hn)."});
  }
  const rlimit raised{.rlim_cur = original.rlim_max, .rlim_max = original.rlim_max};
  checked(::setrlimit(RLIMIT_NOFILE, &raised), "setrlimit");
  return original;
}

int explain_failure(const exec_error& error) {
  const std::string& program = error.program;
  fmt::print(stderr, "parley: error: cannot run '{}': {}\n", program, error.code().message());
  if (error.code() != std::errc::no_such_file_or_directory) return not_executable_status;
  if (::access(program.c_str(), X_OK) != 0) return not_found_status;
  if (program.find('/') == std::string::npos) {
    fmt::print(stderr, "  It is not on PATH. Did you mean ./{}?\n", program);
  } else {
    fmt::print(stderr, "  The file exists, but the interpreter that it names does not.\n");
  }
  return not_found_status;
}

/// Where the ranks record the parts of a trace. It lies beside the trace, unless that is a stream,
/// and goes unless the merge failed.
class trace_parts {
 public:
  explicit trace_parts(const std::string& file) try
      : wanted_{.file = file, .job = trace_request::all_jobs} {
    namespace fs = std::filesystem;
    check_trace_file(file);
    const fs::path beside =
        detail::is_stream(file) ? fs::temp_directory_path() / "parley-trace" : fs::path(file);
    wanted_.folder = fs::absolute(beside).string() + ".parts-XXXXXX";
    if (::mkdtemp(wanted_.folder.data()) == nullptr)
      checked(-1, fmt::format("cannot write '{}'", wanted_.folder).c_str());
  } catch (const std::system_error& cause) {
    throw std::runtime_error(fmt::format("--trace: {}", cause.what()));
  }
  trace_parts(const trace_parts&) = delete;
  trace_parts& operator=(const trace_parts&) = delete;
  ~trace_parts() { ::rmdir(wanted_.folder.c_str()); }

  [[nodiscard]] detail::assignment setting() const {
    return {"trace.folder", wanted_.folder, "--trace"};
  }

  /// Says whether it could.
  [[nodiscard]] bool merge() const try {
    if (std::filesystem::is_empty(wanted_.folder)) {
      fmt::print(stderr, "parley: warning: there is no trace, since no rank began to record one\n");
      return true;
    }
    merge_trace(wanted_);
    std::filesystem::remove_all(wanted_.folder);
    return true;
  } catch (const std::exception& failed) {
    fmt::print(stderr,
               "parley: error: {}\n  `parley trace` can merge the parts, which are in {}.\n",
               failed.what(), wanted_.folder);
    return false;
  }

 private:
  trace_request wanted_;
};

}  // namespace

int run(const run_request& request) {
  open_missing_standard_streams();
  detail::settings_sources settings = request.settings;
  std::optional<trace_parts> traced;
  if (!request.trace.empty())
    settings.command_line.push_back(traced.emplace(request.trace).setting());
  std::vector<experimental::program> programs{{request.program, request.ranks}};
  programs.insert(programs.end(), request.further.begin(), request.further.end());
  const int ranks = count_ranks(programs);
  launch_plan plan{.programs = std::move(programs),
                   .environment = detail::environment_for_ranks(settings),
                   .open_files = make_room_for(ranks)};
  hide_outer_job(plan.environment);
  plan.cpus =
      request.bind ? share_cores(ranks) : std::vector<cpu_mask>(static_cast<std::size_t>(ranks));
  std::fflush(nullptr);

  int status = 0;
  int stop_signal = 0;
  try {
    signal_queue signals;
    plan.signal_mask = signals.original_mask();
    supervisor job(request, plan, signals);
    status = job.wait();
    stop_signal = job.stop_signal();
  } catch (const exec_error& error) {
    return explain_failure(error);
  }
  if (traced && !traced->merge() && status == 0) status = 1;
  traced.reset();
  // A shell leaves a loop or a script after Ctrl-C only if the command died of it.
  if (stop_signal == SIGINT && status == status_after(SIGINT)) std::raise(SIGINT);
  return status;
}

}  // namespace parley::tool
