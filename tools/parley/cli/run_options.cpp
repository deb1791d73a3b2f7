#include "cli/run_options.hpp"

#include <map>
#include <sstream>

#include "base/environment.hpp"
#include "base/spelling.hpp"
#include "cli/command_line.hpp"
#include "cli/options.hpp"
#include "hosts/lists.hpp"
#include "run/plan.hpp"

namespace parley::tool {
namespace {

const detail::parameter<detail::duration> grace_option{
    .name = "--grace",
    .help = "How long ranks may take to end after SIGTERM or SIGINT",
    .minimum = detail::duration::zero(),
    .maximum = std::chrono::hours{24}};

const detail::parameter<detail::duration> timeout_option{
    .name = "--timeout",
    .help = "After this long, have each rank say what it waits for, and end the job; 0 for never",
    .minimum = detail::duration::zero(),
    .maximum = std::chrono::years{1}};

const detail::parameter<std::int64_t> per_host_option{
    .name = "--ppn",
    .help = "How many ranks each host gets in its turn",
    .minimum = 1,
    .maximum = 65536};

const detail::parameter<std::int64_t> debug_option{
    .name = "--debug",
    .help = "Run that rank under gdb, on this terminal",
    .minimum = 0,
    .maximum = 65535};

const std::map<std::string, cpu_unit> cpu_units{
    {"none", cpu_unit::none},      {"cores", cpu_unit::share},    {"hwthread", cpu_unit::thread},
    {"core", cpu_unit::core},      {"l3cache", cpu_unit::cache},  {"numa", cpu_unit::numa},
    {"socket", cpu_unit::package}, {"package", cpu_unit::package}};

/// An option that may be repeated. What `take` throws is about its value.
CLI::Option* add_text(CLI::App& command, const std::string& name,
                      const std::function<void(const std::string&)>& take,
                      const std::string& help) {
  const auto checked_take = [=](const std::string& text) {
    try {
      take(text);
    } catch (const std::runtime_error& refused) {
      throw CLI::ValidationError(
          fmt::format("{}: {}", name.substr(name.rfind(',') + 1), refused.what()));
    }
  };
  return command.add_option_function<std::string>(name, checked_take, help)->trigger_on_parse();
}

/// `core:PE=2` in lower case, as its parts.
std::vector<std::string> parts_of_policy(const std::string& text) {
  std::string plain = detail::lower_case(text);
  std::ranges::replace(plain, ',', ':');
  std::istringstream stream(plain + ':');
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, ':');)
    parts.emplace_back(detail::trimmed(part));
  return parts;
}

int positive_number(const std::string& text) {
  const int number = detail::whole_number(text).value_or(0);
  if (number < 1) throw std::runtime_error(detail::quoted_briefly(text) + " is no positive number");
  return number;
}

void read_binding(const std::string& text, binding_rule& rule) {
  const std::vector<std::string> parts = parts_of_policy(text);
  const auto refuse = [&] {
    throw std::runtime_error(detail::quoted_briefly(text) +
                             " cannot be honoured; take cores for an equal share, or none, "
                             "hwthread, core, l3cache, numa or socket");
  };
  if (!cpu_units.contains(parts.front())) refuse();
  rule.to = cpu_units.at(parts.front());
  for (const std::string& each : std::span(parts).subspan(1)) {
    if (each == "overload-allowed" || each == "if-supported") continue;
    rule.to <= cpu_unit::core&& detail::whole_number(each)
        ? void(rule.width = positive_number(each))
        : refuse();
  }
}

void read_mapping(const std::string& text, run_request& request) {
  std::vector<std::string> parts = parts_of_policy(text);
  const auto refuse = [&] {
    throw std::runtime_error(detail::quoted_briefly(text) +
                             " cannot be honoured; take slot, core, hwthread, l3cache, numa, "
                             "socket, node or ppr:N:node, and add :PE=N for N cores a rank");
  };
  if (parts.front() == "ppr") {
    if (parts.size() < 3 || parts[2] != "node") refuse();
    request.dealing.per_host = positive_number(parts[1]);
    parts.erase(parts.begin() + 1, parts.begin() + 3);
  } else if (parts.front() == "node") {
    request.dealing.is_cyclic = true;
  } else if (const auto unit = cpu_units.find(parts.front());
             unit != cpu_units.end() && unit->second >= cpu_unit::thread) {
    if (unit->second > cpu_unit::core) request.binding.dealt_over = unit->second;
  } else if (!parts.front().empty() && parts.front() != "slot") {
    refuse();
  }
  for (const std::string& each : std::span(parts).subspan(1)) {
    if (each.starts_with("pe=")) {
      request.binding.width = positive_number(each.substr(3));
    } else if (each == "oversubscribe" || each == "nooversubscribe") {
      request.dealing.may_oversubscribe = each == "oversubscribe";
    } else if (!each.empty()) {
      refuse();
    }
  }
}

/// A name alone asks for a variable that the ranks get anyway.
void add_variable(std::vector<std::string>& variables, const std::string& text, bool may_be_bare) {
  const std::size_t sign = text.find('=');
  if (sign == 0 || (sign == std::string::npos && !may_be_bare))
    throw std::runtime_error(detail::quoted_briefly(text) + " is not NAME=VALUE");
  if (sign != std::string::npos) set_variable(variables, text);
}

/// Those that may also follow a colon. `exported` gets the variables of `-x`.
void add_program_options(CLI::App& command, program_request& program,
                         std::vector<std::string>& exported) {
  add_count(command, ranks_option, program.ranks);
  CLI::Option* const list =
      add_text(
          command, "--host",
          [&program](const std::string& text) { add_host_list(program.hosts, text); },
          "The hosts, and their slots")
          ->type_name("HOST[:SLOTS],...");
  add_text(
      command, "--hostfile",
      [&program](const std::string& path) { add_hostfile(program.hosts, path); },
      "The same from a file, of Open MPI's or MPICH's")
      ->type_name("FILE")
      ->excludes(list);
  command.add_option("--wdir", program.folder, "The folder in which the program runs")
      ->type_name("FOLDER");
  add_text(
      command, "-x", [&exported](const std::string& text) { add_variable(exported, text, true); },
      "Set a variable in the ranks' environment")
      ->type_name("NAME=VALUE");
  add_text(
      command, "--env",
      [&program](const std::string& text) { add_variable(program.variables, text, false); },
      "The same for one program of the job")
      ->type_name("NAME=VALUE");
}

/// For scripts that were written for another launcher.
void add_habits(CLI::App& command, run_request& request) {
  std::vector<std::string>& environment = request.settings.environment;
  command.set_version_flag("--version", "parley " PARLEY_VERSION)->group("");
  command.add_flag("--allow-run-as-root,--genvall")->group("");
  add_text(
      command, "--genv", [&](const std::string& text) { add_variable(environment, text, false); },
      "")
      ->group("");
  add_text(
      command, "--iface",
      [&](const std::string& name) {
        request.settings.command_line.push_back({"transport.tcp.interfaces", name, "-iface"});
        set_variable(environment, "HYDRA_IFACE=" + name);
      },
      "")
      ->group("");
  for (const auto& [name, prefix] :
       std::map<std::string, std::string>{{"--prtemca", "PRTE_MCA_"}, {"--pmixmca", "PMIX_MCA_"}}) {
    const auto set = [&environment, start = prefix](const CLI::results_t& words) {
      set_variable(environment, start + words.at(0) + '=' + words.at(1));
      return true;
    };
    command.add_option(name, set, "")->type_size(2)->trigger_on_parse()->group("");
  }
}

program_request read_further_program(std::vector<std::string> words) {
  program_request program;
  CLI::App command("", "run");
  add_program_options(command, program, program.variables);
  try {
    const std::vector<std::vector<std::string>> rest = prepare_words(command, words);
    std::ranges::reverse(words);
    command.parse(words);
    if (rest.empty() || rest.front().empty() || (program.ranks == 0 && program.hosts.empty()))
      throw CLI::ValidationError("-n, a count and a program must come");
    program.command = rest.front();
  } catch (const CLI::ParseError& refused) {
    throw CLI::ValidationError(
        fmt::format("after ':' {}\n  Only -n, --host, --hostfile, --wdir, --env and -x may stand "
                    "there; all other options stand first.\n"
                    "  If the colon is an argument of the program, put -- before the program.",
                    refused.what()));
  }
  return program;
}

}  // namespace

CLI::App& add_run(CLI::App& app, run_request& request) {
  CLI::App& command = *app.add_subcommand("run", "Start the ranks of a job");
  command.footer(
      "After the options come the program and its arguments: parley run -n 4 ./ring\n"
      "Most options of Open MPI's mpirun and MPICH's mpiexec work too.");
  add_program_options(command, request.programs.emplace_back(), request.settings.environment);
  add_count(command, per_host_option, request.dealing.per_host);
  add_text(
      command, "--map-by", [&request](const std::string& text) { read_mapping(text, request); },
      "How ranks are dealt out: slot, node, socket, ppr:N:node, ...")
      ->type_name("POLICY");
  add_text(
      command, "--bind",
      [&request](const std::string& text) { read_binding(text, request.binding); },
      "Give each rank an equal share of the cores, or none, a core, a socket, ...")
      ->type_name("cores|UNIT");
  command.add_flag("--report-bindings", request.reports_bindings,
                   "Print each rank's host and CPUs");
  command.add_option("--via", request.via, "The launcher that reaches other hosts")
      ->transform(CLI::IsMember({"srun", "hydra", "mpirun"}, CLI::ignore_case).description(""))
      ->type_name("srun|hydra|mpirun");
  add_settings(command, request.settings);
  command.add_flag("--tag-output", request.tag_output, "Begin each line of output with its rank");
  command.add_flag("--keep-going", request.keep_going, "Let the others go on when a rank is lost");
  command.add_flag("--replace-mpi", request.replaces_mpi,
                   "Put Parley in the place of the MPI that the program was built with");
  add_seconds(command, grace_option, request.grace);
  add_seconds(command, timeout_option, request.timeout);
  command.add_option("--trace", request.trace, "Write a trace of the job, which Perfetto opens")
      ->type_name("FILE");
  add_count(command, debug_option, request.debugged);
  add_habits(command, request);
  return command;
}

void complete_run(run_request& request, const std::vector<std::vector<std::string>>& programs) {
  request.programs.front().command = programs.front();
  for (const std::vector<std::string>& each : std::span(programs).subspan(1))
    request.programs.push_back(read_further_program(each));
}

}  // namespace parley::tool
