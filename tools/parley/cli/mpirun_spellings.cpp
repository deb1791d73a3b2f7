#include "cli/mpirun_spellings.hpp"

#include <fmt/format.h>

#include <CLI/Error.hpp>
#include <map>

namespace parley::tool {
namespace {

// Both launchers take one dash or two, so these have none.
using spellings = std::map<std::string, std::string>;

const spellings for_all_commands{
    {"np", "--np"}, {"mca", "--mca"}, {"gmca", "--mca"}, {"help", "--help"}};

// clang-format off
const spellings for_run{
    {"n", "-n"}, {"c", "--np"},
    {"H", "--host"}, {"host", "--host"}, {"hosts", "--host"},
    {"f", "--hostfile"}, {"hostfile", "--hostfile"}, {"machinefile", "--hostfile"}, {"default-hostfile", "--hostfile"},
    {"N", "--ppn"}, {"ppn", "--ppn"}, {"npernode", "--ppn"}, {"perhost", "--ppn"}, {"pernode", "--ppn=1"},
    {"map-by", "--map-by"}, {"bynode", "--map-by=node"}, {"byslot", "--map-by=slot"}, {"bycore", "--map-by=core"},
    {"nooversubscribe", "--map-by=:nooversubscribe"}, {"oversubscribe", "--map-by=:oversubscribe"},
    {"use-hwthread-cpus", "--map-by=hwthread"},
    {"bind-to", "--bind"},
    {"report-bindings", "--report-bindings"}, {"display-map", "--report-bindings"},
    {"env", "--env"}, {"genv", "--genv"},
    {"wdir", "--wdir"}, {"wd", "--wdir"},
    {"l", "--tag-output"}, {"prepend-rank", "--tag-output"}, {"tag-output", "--tag-output"},
    {"timeout", "--timeout"}, {"iface", "--iface"}, {"prtemca", "--prtemca"}, {"pmixmca", "--pmixmca"},
    {"V", "--version"}, {"version", "--version"},
    {"allow-run-as-root", "--allow-run-as-root"}, {"genvall", "--genvall"}, {"envall", "--genvall"},
};

constexpr const char* about_placement = "--map-by, --ppn and --bind-to place and bind ranks";
constexpr const char* about_cpus = "`taskset -c LIST parley run ...` chooses the CPUs of this host";
constexpr const char* about_output = "--tag-output begins each line with its rank";
constexpr const char* about_environment = "ranks get the whole environment, and `env -u NAME parley run ...` leaves a variable out";
constexpr const char* about_shell = "--via chooses the launcher that reaches other hosts, and that takes its settings from the environment, as HYDRA_LAUNCHER and HYDRA_LAUNCHER_EXEC";
constexpr const char* about_programs = "list the programs on the command line, with a colon between them";
constexpr const char* about_losses = "--keep-going lets the others go on when a rank is lost";

const spellings nearest_things{
    {"rank-by", about_placement}, {"rankfile", about_placement}, {"rf", about_placement}, {"npersocket", about_placement},
    {"bysocket", about_placement}, {"bind-to-core", about_placement}, {"bind-to-socket", about_placement},
    {"cpus-per-proc", "--map-by slot:PE=N gives each rank N cores"}, {"cpus-per-rank", "--map-by slot:PE=N gives each rank N cores"},
    {"cpu-set", about_cpus}, {"cpu-list", about_cpus},
    {"output-filename", about_output}, {"output", about_output}, {"outfile-pattern", about_output}, {"errfile-pattern", about_output},
    {"prepend-pattern", about_output}, {"timestamp-output", about_output}, {"merge-stderr-to-stdout", "add 2>&1"},
    {"envlist", about_environment}, {"genvlist", about_environment}, {"envnone", about_environment}, {"genvnone", about_environment},
    {"launcher", about_shell}, {"launcher-exec", about_shell}, {"bootstrap", about_shell}, {"rmk", about_shell},
    {"prefix", "Parley must have one path on all hosts"},
    {"app", about_programs}, {"configfile", about_programs},
    {"enable-recovery", about_losses}, {"disable-auto-cleanup", about_losses}, {"with-ft", about_losses},
    {"xterm", "--debug RANK runs a rank under gdb"}, {"stdin", "rank 0 reads the standard input"},
    {"nolocal", "--host names the hosts"},
};
// clang-format on

}  // namespace

void respell_option(std::vector<std::string>& words, std::size_t place, bool is_for_run) {
  const std::string word = words[place];
  const std::string name = word.substr(0, word.find('='));
  const std::string bare = name.substr(name.starts_with("--") ? 2 : 1);
  const spellings& table = is_for_run && for_run.contains(bare) ? for_run : for_all_commands;
  if (const auto found = table.find(bare); found != table.end())
    words[place] = found->second + word.substr(name.size());
  if (!is_for_run) return;
  if (const auto found = nearest_things.find(bare); found != nearest_things.end())
    throw CLI::ValidationError(fmt::format("{} cannot be honoured: {}", name, found->second));

  // MPICH takes `NAME VALUE` and `NAME=VALUE`.
  if ((bare == "env" || bare == "genv") && word == name && place + 2 < words.size() &&
      words[place + 1].find('=') == std::string::npos) {
    words[place + 1] += '=' + words[place + 2];
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(place) + 2);
  }
}

}  // namespace parley::tool
