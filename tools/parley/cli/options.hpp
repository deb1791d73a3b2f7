#pragma once

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <string>

#include "commands.hpp"
#include "config/parameter_text.hpp"

// Options that several subcommands have. Numbers in them are read as those of parameters are.
namespace parley::tool {

inline const detail::parameter<std::int64_t> ranks_option{
    .name = "-n,--np", .help = "How many ranks to start", .minimum = 1, .maximum = 65536};

/// Reads `text`, in the unit `implied` if it ends with a digit.
template <class T>
T read_option(const detail::parameter<T>& option, const std::string& text,
              const std::string& implied = "") {
  try {
    const bool is_bare = !text.empty() && text.back() >= '0' && text.back() <= '9';
    return std::get<T>(detail::parse_value(&option, is_bare ? text + implied : text));
  } catch (const detail::failure& error) {
    const auto& [code, reason, remedy] = error.cause;
    throw CLI::ValidationError(fmt::format("{} cannot be '{}': {}{}{}",
                                           option.name.substr(0, option.name.find(',')), text,
                                           reason, remedy.empty() ? "" : "\n  ", remedy));
  }
}

void add_seconds(CLI::App& command, const detail::parameter<detail::duration>& option,
                 std::chrono::duration<double>& seconds);
void add_count(CLI::App& command, const detail::parameter<std::int64_t>& option, int& count);
void add_settings(CLI::App& command, detail::settings_sources& given);

}  // namespace parley::tool
