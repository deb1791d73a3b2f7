// Spawning and names, through PMI-1.
#include <fmt/format.h>

#include "bootstrap/pmi/client.hpp"
#include "bootstrap/pmi/programs.hpp"

namespace parley::detail::pmi {
namespace {

failure not_spawned(std::string reason) {
  return failure({.code = "pmi.not_spawned", .reason = std::move(reason)});
}

/// The standard request, which has a line for each field and a block of lines for each program.
std::string spawn_request(const std::vector<experimental::program>& programs,
                          const std::string& parent_port) {
  std::string text;
  const auto add = [&text](std::string_view field, const auto& value) {
    const std::string line = fmt::format("{}={}", field, value);
    if (line.find('\n') != std::string::npos || line.size() >= portable_line_length)
      throw not_spawned("this launcher takes no argument with a line end or of 1,000 characters");
    text += line + '\n';
  };
  for (const experimental::program& each : programs) {
    if (!text.empty()) text += '\n';
    add("mcmd", "spawn");
    add("nprocs", each.ranks);
    add("execname", each.command.front());
    add("totspawns", programs.size());
    add("spawnssofar", &each - programs.data() + 1);
    add("argcnt", each.command.size() - 1);
    for (std::size_t index = 1; index < each.command.size(); ++index)
      add(fmt::format("arg{}", index), each.command[index]);
    add("preput_num", 1);
    add("preput_key_0", parent_key);
    add("preput_val_0", to_text(parent_port));
    add("info_num", 1);
    add("info_key_0", "wdir");
    add("info_val_0", each.folder);
    text += "endcmd";
  }
  return text;
}

std::string naming_request(std::string_view command, const std::string& name,
                           const std::string& port = {}) {
  std::string line = fmt::format("cmd={} service=parley-{}", command, to_text(name));
  if (!port.empty()) line += " port=" + to_text(port);
  if (line.size() < portable_line_length) return line;
  throw failure({.code = "pmi.name_too_long",
                 .reason = "a name and its port may have 700 characters together"});
}

}  // namespace

void client::spawn(const std::vector<experimental::program>& programs,
                   const std::string& parent_port, time_point deadline) {
  const message reply = launcher_.attempt(
      extension_ == 0 ? spawn_request(programs, parent_port)
                      : fmt::format("cmd={} programs={} parent={}", extension::spawn,
                                    to_text(pack(programs)), to_text(parent_port)),
      "spawn_result", deadline);
  if (!reply.is_failure()) return;
  throw not_spawned(extension_ != 0 ? reply.bytes("why") : "the launcher says: " + reply.line());
}

// A job that another library has spawned has no such key.
std::string client::parent_port(time_point deadline) {
  if (!who_.is_spawned) return {};
  const message reply = launcher_.attempt(
      fmt::format("cmd=get kvsname={} key={}", store_, parent_key), "get_result", deadline);
  return reply.is_failure() ? "" : reply.bytes("value");
}

std::optional<int> client::program_number(time_point deadline) {
  const int number =
      launcher_.attempt("cmd=get_appnum", "appnum", deadline).number("appnum").value_or(-1);
  return number >= 0 ? std::optional(number) : std::nullopt;
}

bool client::publish(const std::string& name, const std::string& port, time_point deadline) {
  return !launcher_.attempt(naming_request("publish_name", name, port), "publish_result", deadline)
              .is_failure();
}

bool client::unpublish(const std::string& name, time_point deadline) {
  return !launcher_.attempt(naming_request("unpublish_name", name), "unpublish_result", deadline)
              .is_failure();
}

std::optional<std::string> client::look_up(const std::string& name, time_point deadline) {
  const message reply =
      launcher_.attempt(naming_request("lookup_name", name), "lookup_result", deadline);
  if (reply.is_failure() || reply["port"].empty()) return std::nullopt;
  return reply.bytes("port");
}

}  // namespace parley::detail::pmi
