#include "hosts/starters.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <filesystem>
#include <sstream>

#include "base/environment.hpp"
#include "base/spelling.hpp"
#include "hosts/link.hpp"
#include "parley/component/finding.hpp"

namespace parley::tool {
namespace {

using word_list = std::vector<std::string>;

/// The first on PATH that is not Parley under another name; or empty.
std::string find_launcher(const word_list& names) {
  for (const std::string& name : names) {
    std::istringstream folders{std::string(detail::variable("PATH"))};
    for (std::string folder; std::getline(folders, folder, ':');) {
      const std::filesystem::path file = std::filesystem::path(folder) / name;
      if (::access(file.c_str(), X_OK) == 0 && canonical(file).filename() != "parley") return file;
    }
  }
  return {};
}

std::pair<std::string, std::string> choose_launcher(const std::string& via) {
  const std::vector<std::pair<std::string, word_list>> known{
      {"srun", {"srun"}}, {"hydra", {"mpiexec.hydra"}}, {"mpirun", {"mpirun.openmpi", "mpirun"}}};
  for (const auto& [kind, names] : known) {
    const bool suits =
        via.empty() ? kind != "srun" || !detail::variable("SLURM_JOB_ID").empty() : kind == via;
    if (std::string found = suits ? find_launcher(names) : ""; !found.empty()) return {kind, found};
  }
  throw detail::failure(
      {.code = "run.no_launcher",
       .reason = fmt::format("other hosts are reached through {}, which is not on PATH",
                             via.empty() ? "srun, Hydra or Open MPI's mpirun" : via),
       .remedy = "Run inside a Slurm allocation, or install MPICH or Open MPI on all hosts."});
}

}  // namespace

agent_starters::agent_starters(const word_list& hosts, const std::string& via,
                               word_list environment, const inheritance& inherited) {
  const auto [kind, launcher] = choose_launcher(via);
  program_ = launcher;
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  const detail::descriptor nothing = no_input();
  const auto start = [&](word_list words) {
    words.insert(words.begin(), program_);
    starter& made =
        all_.emplace_back(starter{detail::descriptor(detail::checked(
                                      ::memfd_create("launcher", MFD_CLOEXEC), "memfd_create")),
                                  nullptr});
    made.process = std::make_unique<local_process>(
        process_order{.command = std::move(words),
                      .environment = environment,
                      .streams = {nothing.get(), made.printed.get(), made.printed.get()}},
        inherited);
  };
  if (kind == "srun") {
    const std::string count = std::to_string(hosts.size());
    start({"--nodelist=" + detail::joined(hosts, ","), "--nodes=" + count, "--ntasks=" + count,
           "--ntasks-per-node=1", "--whole", "--overlap", "--cpu-bind=none", "--mpi=none",
           "--export=ALL", "--chdir=/", "--input=none", "--no-kill", "--kill-on-bad-exit=0",
           "--wait=0", "--job-name=parley", self, "agent"});
    return;
  }
  for (const std::string& host : hosts) {
    start(kind == "hydra"
              ? word_list{"-hosts", host, "-n", "1", "-wdir", "/", "-genvall", self, "agent", host}
              : word_list{"--allow-run-as-root", "--host", host, "-n", "1", "--bind-to", "none",
                          "--wdir", "/", "-x", agent_port_variable, self, "agent", host});
  }
}

bool agent_starters::has_ended(std::size_t host) {
  local_process& process = *of(host).process;
  process.refresh();
  return process.ended().has_value();
}

// Hydra does not notice that its remote shell has failed.
bool agent_starters::has_failed(std::size_t host) {
  return has_ended(host) || (all_.size() > host && program_.ends_with("hydra") &&
                             ::lseek(of(host).printed.get(), 0, SEEK_CUR) > 0 &&
                             !of(host).process->has_living_child());
}

std::string agent_starters::last_words(std::size_t host) const {
  constexpr int most_lines = 6;
  std::string text(4096, '\0');
  text.resize(static_cast<std::size_t>(
      std::max<ssize_t>(::pread(of(host).printed.get(), text.data(), text.size(), 0), 0)));
  std::istringstream lines(text);
  std::string said;
  int count = 0;
  for (std::string line; count < most_lines && std::getline(lines, line);) {
    if (line.find_first_not_of("-= \t\r") == std::string::npos) continue;
    if (line.starts_with("parley: error: ")) line.replace(0, 15, "the agent cannot call back: ");
    said += fmt::format("\n    {}", detail::trimmed(line));
    ++count;
  }
  return program_ + (said.empty() ? " has printed nothing." : " has printed:" + said);
}

}  // namespace parley::tool
