// `parley run`: checks the request, prepares what the ranks inherit, and supervises them.
#include <fcntl.h>
#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <optional>
#include <thread>

#include "base/environment.hpp"
#include "base/outputs.hpp"
#include "commands.hpp"
#include "config/runtime_parameters.hpp"
#include "exec.hpp"
#include "hosts/lists.hpp"
#include "run/supervisor.hpp"

namespace parley::tool {
namespace {

using detail::checked;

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

/// What the command line sets is for the ranks, unless it is a setting of these launchers.
std::vector<std::string> environment_for_launchers(const std::vector<std::string>& of_ranks) {
  std::vector<std::string> environment = detail::process_environment();
  for (const std::string& each : of_ranks) {
    if (each.starts_with("HYDRA_") || each.starts_with("OMPI_MCA_") ||
        each.starts_with("PRTE_MCA_"))
      set_variable(environment, each);
  }
  hide_outer_job(environment);
  // It would end the agents, which looks like the loss of their hosts.
  std::erase_if(environment,
                [](const std::string& each) { return each.starts_with("MPIEXEC_TIMEOUT="); });
  return environment;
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

  [[nodiscard]] const std::string& folder() const { return wanted_.folder; }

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

/// The hosts of a job, under the numbers that its plan has for them.
struct host_table {
  int number_of(const std::string& name) {
    const auto [known, is_new] = numbers.try_emplace(name, launch_plan::launchers_host);
    if (is_new && !is_this_host(name)) {
      known->second = static_cast<int>(remote.size());
      remote.push_back(name);
    }
    return known->second;
  }

  std::map<std::string, int> numbers;
  std::vector<std::string> remote;
  std::map<int, int> slots;
};

/// Fills in the plan's programs and their ranks' hosts.
host_table place_ranks(const run_request& request, launch_plan& plan) {
  std::vector<host_slots> common = request.programs.front().hosts;
  if (common.empty() && request.uses_allocation) common = allocated_hosts();
  if (common.empty())
    common.push_back({"localhost", request.dealing.may_oversubscribe
                                       ? 1
                                       : static_cast<int>(std::thread::hardware_concurrency())});
  const slot_pool shared(common, request.dealing);
  const auto has_own_hosts = [&](const program_request& each) {
    return !each.hosts.empty() && &each != request.programs.data();
  };

  int sharing = 0;
  for (const program_request& each : request.programs) {
    const int ranks = each.ranks != 0       ? each.ranks
                      : has_own_hosts(each) ? slot_pool(each.hosts, request.dealing).slots()
                                            : shared.slots();
    plan.programs.push_back({each.command, ranks, each.folder, each.variables});
    count_ranks(plan.programs);
    sharing += has_own_hosts(each) ? 0 : ranks;
  }

  host_table table;
  const std::vector<std::string> dealt = shared.deal(sharing);
  auto next = dealt.begin();
  for (std::size_t index = 0; index < plan.programs.size(); ++index) {
    const program_request& wanted = request.programs[index];
    const int ranks = plan.programs[index].ranks;
    for (const std::string& name : has_own_hosts(wanted)
                                       ? slot_pool(wanted.hosts, request.dealing).deal(ranks)
                                       : std::vector(next, next + ranks))
      plan.host_of.push_back(table.number_of(name));
    next += has_own_hosts(wanted) ? 0 : ranks;
  }
  // A rank may spawn others on any of these.
  for (const host_slots& each : common) table.slots[table.number_of(each.name)] += each.slots;
  return table;
}

}  // namespace

int run(const run_request& request) {
  open_missing_standard_streams();
  detail::settings_sources settings = request.settings;
  std::optional<trace_parts> traced;
  if (!request.trace.empty())
    settings.command_line.push_back(traced.emplace(request.trace).setting());
  if (request.debugged >= 0)
    settings.command_line.insert(settings.command_line.begin(),
                                 {"start.timeout", "24h", "--debug"});
  launch_plan plan{.environment = detail::environment_for_ranks(settings),
                   .binding = request.binding,
                   .debugged = request.debugged};
  host_table table = place_ranks(request, plan);
  if (plan.debugged >= plan.size())
    throw std::runtime_error(
        fmt::format("--debug {}: the job's last rank is {}", plan.debugged, plan.size() - 1));
  inheritance inherited{
      {},
      make_room_for(static_cast<int>(plan.ranks_on(launch_plan::launchers_host).size() +
                                     table.remote.size()))};
  ::sigprocmask(SIG_SETMASK, nullptr, &inherited.signal_mask);
  hide_outer_job(plan.environment);
  const detail::settings config = detail::load_settings({.environment = plan.environment});
  remote_hosts::options reaching{request.via, environment_for_launchers(plan.environment),
                                 traced ? traced->folder() : "",
                                 config[detail::runtime_parameters::start_timeout]};
  if (request.timeout.count() > 0)
    reaching.patience =
        std::min(reaching.patience, std::chrono::round<clock::duration>(request.timeout));
  if (request.replaces_mpi) replace_mpi_in(plan.environment);
  std::fflush(nullptr);

  int status = 0;
  int stop_signal = 0;
  try {
    std::signal(SIGCHLD, SIG_DFL);  // as `signal_queue` does, for the other launchers' statuses
    remote_hosts hosts(table.remote, config, reaching, inherited);
    hosts.reach(plan);  // while Ctrl-C still ends this process
    {
      signal_queue signals;
      supervisor job(request, plan, std::move(table.slots), hosts, inherited, signals);
      status = job.wait();
      stop_signal = job.stop_signal();
    }
    hosts.collect_trace();
  } catch (const exec_error& error) {
    if (error.host.empty()) return explain_exec_failure(error.program, error.code());
    fmt::print(stderr, "parley: error: {}\n", error.what());
    return status_for_exec_failure(error.code());
  }
  if (traced && !traced->merge() && status == 0) status = 1;
  traced.reset();
  // A shell leaves a loop or a script after Ctrl-C only if the command died of it.
  if (stop_signal == SIGINT && status == status_after(SIGINT)) std::raise(SIGINT);
  return status;
}

}  // namespace parley::tool
