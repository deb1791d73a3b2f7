#include "cli/options.hpp"

#include "config/parameter_names.hpp"
#include "run/plan.hpp"

namespace parley::tool {

void add_seconds(CLI::App& command, const detail::parameter<detail::duration>& option,
                 std::chrono::duration<double>& seconds) {
  const auto set = [&](const std::string& text) { seconds = read_option(option, text, "s"); };
  command.add_option_function<std::string>(std::string(option.name), set, std::string(option.help))
      ->type_name("SECONDS")
      ->default_str(fmt::format("{}", seconds.count()));
}

void add_settings(CLI::App& command, detail::settings_sources& given) {
  const auto set = [&given](const std::string& text) {
    given.command_line.push_back(detail::from_set_option(text));
  };
  const auto mca = [&given](const CLI::results_t& words) {
    // As a variable, it is listed with the others, and reaches an mpirun that starts the agents.
    detail::is_only_of_open_mpi(words.at(0), words.at(1))
        ? set_variable(given.environment, fmt::format("OMPI_MCA_{}={}", words[0], words[1]))
        : given.command_line.push_back(detail::from_mca_option(words[0], words[1]));
    return true;
  };
  // Both act as they are parsed, so that the later of two assignments wins.
  command
      .add_option_function<std::string>("--set", set, "Set a parameter; `parley info` lists all")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
  command.add_option("--mca", mca, "The same, as Open MPI spells it")
      ->type_name("NAME VALUE")
      ->type_size(2)
      ->trigger_on_parse();
  command.add_option("--config", given.file, "Read parameters from a TOML file")->type_name("FILE");
}

void add_count(CLI::App& command, const detail::parameter<std::int64_t>& option, int& count) {
  const auto set = [&](const std::string& text) {
    count = static_cast<int>(read_option(option, text));
  };
  command.add_option_function<std::string>(std::string(option.name), set, std::string(option.help))
      ->type_name("N")
      ->default_str(count > 0 ? std::to_string(count) : "");
}

}  // namespace parley::tool
