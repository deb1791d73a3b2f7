// Parameters as a user of the command meets them, and `parley info`.
#include <nlohmann/json.hpp>

#include "config/registry.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test::parameter_tests {
namespace {

using json = nlohmann::json;
using parts = std::vector<std::string>;

void check_one_error(const outcome& result, const parts& expected) {
  CAPTURE(result);
  CHECK(result.status == 1);
  CHECK(result.out.empty());
  CHECK(result.err.starts_with("parley: error: "));
  CHECK(lines(result.err).size() <= 2);  // The cause and the remedy.
  for (const std::string& part : expected) {
    CAPTURE(part);
    CHECK(occurrences(result.err, part) == 1);
  }
}

json info(const command& arguments, const process_options& options = {}) {
  const outcome result = run(parley_command(command{"info", "--json"} + arguments), options);
  CAPTURE(result);
  REQUIRE(result.status == 0);
  return json::parse(result.out);
}

TEST_CASE("a bad setting is one error for the job, however the job starts") {
  struct mistake {
    std::string option;
    std::string variable;
    std::string value;
    parts cause;
  };
  const std::vector<mistake> mistakes{
      {"transport", "PARLEY_TRANSPORT", "shmm", {"there is no 'shmm'", "Did you mean 'shm'?"}},
      {"verbose", "PARLEY_VERBOSE", "loud", {"verbose cannot be 'loud'", "not a whole number"}},
      {"start.timeout", "PARLEY_START_TIMEOUT", "10", {"not a duration"}}};
  for (const auto& [option, variable, value, cause] : mistakes) {
    const process_options set{.environment = {{variable, value}}};
    const auto assigned = [text = '=' + value](const std::string& name) { return name + text; };
    check_one_error(run(parley_run(4, {"--set", assigned(option), example("ring")})), cause);
    check_one_error(run(parley_run(4, {example("ring")}), set), cause);
    check_one_error(run({example("ring")}, set), cause);
    // Only the ranks see this one, as under another launcher.
    check_one_error(run(parley_run(4, {"env", assigned(variable), example("ring")})), cause);
  }
}

TEST_CASE("a misspelt name is one error with the nearest valid name") {
  check_one_error(run(parley_run(4, {"--set", "transport.tcp.interfacs=lo", example("ring")})),
                  {"'transport.tcp.interfacs'", "Did you mean 'transport.tcp.interfaces'?"});
  check_one_error(run({"env", "PARLEY_TRANSPORT_TCP_INTERFACS=lo", example("ring")}),
                  {"INTERFACS", "Did you mean 'PARLEY_TRANSPORT_TCP_INTERFACES'?"});
  check_one_error(run(parley_command({"info", "--set", "verbos=1"})), {"Did you mean 'verbose'?"});
}

TEST_CASE("a broken or missing file is one error with its name and line") {
  const scratch_folder folder;
  const std::string broken = folder.write("job.toml", "verbose = 0\n\ntransport = shm,tcp\n");
  const std::string missing = folder.path("none.toml");
  for (const auto& [file, cause] : {std::pair{broken, broken + ":3: "}, {missing, missing}}) {
    check_one_error(run(parley_run(4, {"--config", file, example("ring")})), {cause});
    check_one_error(run(parley_run(4, {"env", "PARLEY_CONFIG=" + file, example("ring")})), {cause});
    check_one_error(run({"env", "PARLEY_CONFIG=" + file, example("ring")}), {cause});
  }
}

TEST_CASE("ranks see what the launcher was given, even from a file that can be read only once") {
  const outcome result =
      run(command{"sh", "-c", "cat | \"$@\"", "sh"} +
              parley_run(1, command{"--config", "/dev/stdin", "--mca", "btl", "^openib"} +
                                parley_command({"info", "--json"})),
          {.input = "[transport.tcp]\nconnect_timeout = '3s'\n"});
  CAPTURE(result);
  const json parameters = json::parse(result.out).at("parameters");
  CHECK(parameters.at("transport").at("value") == "^verbs");
  CHECK(parameters.at("transport").at("origin") == "--mca");
  CHECK(parameters.at("transport.tcp.connect_timeout").at("value") == "3s");
  CHECK(parameters.at("transport.tcp.connect_timeout").at("origin") == "/dev/stdin:2");
}

TEST_CASE("info lists every component, and every parameter with its value and origin") {
  const command options{"--set", "probe.timeout=0.5s"};
  const process_options set{.environment = {{"PARLEY_LOG_FORMAT", "JSON"}}};
  const json all = info(options, set);
  for (const detail::any_component& each : detail::known_components()) {
    const parts names = all.at("components").at(std::string(each.framework));
    CHECK(std::count(names.begin(), names.end(), each.name) == 1);
  }
  const json& timeout = all.at("parameters").at("probe.timeout");
  CHECK(timeout.at("value") == "500ms");
  CHECK(timeout.at("origin") == "--set");
  CHECK(timeout.at("type") == "duration");
  CHECK(timeout.at("default") == "10s");
  CHECK(all.at("parameters").at("log.format").at("origin") == "PARLEY_LOG_FORMAT");
  CHECK(all.at("parameters").at("explain").at("origin") == "default");

  const outcome text = run(parley_command(command{"info"} + options), set);
  CAPTURE(text);
  CHECK(text.status == 0);
  CHECK(text.err.empty());
  for (const auto& [name, entry] : all.at("parameters").items()) {
    const std::size_t start = text.out.rfind('\n' + name + "  ");
    REQUIRE(start != std::string::npos);
    const std::string line = lines(text.out.substr(start + 1)).front();
    CHECK(contains(line, entry.at("value").get<std::string>()));
    CHECK(line.ends_with(entry.at("origin").get<std::string>()));
  }
}

TEST_CASE("info gives the version of each library, or why its module does not load") {
  const scratch_folder empty;
  const json libraries = info({"--set", "module_folder=" + empty.path()}).at("libraries");
  for (const char* name : {"Asio", "CAF", "CLI11", "fmt", "nlohmann-json", "toml++"}) {
    CAPTURE(name);
    CHECK(occurrences(libraries.at(name).at("version").get<std::string>(), ".") == 2);
  }
  CHECK(info({}).at("libraries").at("hwloc").at("version").is_string());
  CHECK(libraries.at("UCX").at("version").is_null());
  CHECK(libraries.at("UCX").at("code").get<std::string>().starts_with("ucx."));
  CHECK_FALSE(libraries.at("UCX").at("remedy").get<std::string>().empty());
}

TEST_CASE("info's JSON stays whole with odd text in a value and a talkative library") {
  const json all =
      info({"--set", "log.file=a\"b\\\tc\xFF"}, {.environment = {{"UCX_LOG_LEVEL", "debug"}}});
  CHECK(all.at("parameters").at("log.file").at("value") == "a\"b\\\tc\uFFFD");
}

TEST_CASE("info fails if its output cannot be written") {
  check_one_error(
      run(command{"sh", "-c", R"(exec "$@" >/dev/full)", "sh"} + parley_command({"info"})),
      {"No space left"});
}

TEST_CASE(
    "a log is added to text but not to a program, and fails the job if it cannot be written") {
  const scratch_folder folder;
  const auto log_to = [](const std::string& file) {
    return run(parley_run(1, {"--set=verbose=10", "--set=log.file=" + file, example("ring")}));
  };
  CHECK(log_to(folder.write("log", "earlier\n")).status == 0);
  CHECK(folder.read("log").starts_with("earlier\nparley: "));
  CHECK(log_to(folder.write("script", "#!/bin/sh\n")).status != 0);
  CHECK(folder.read("script") == "#!/bin/sh\n");
  const outcome full = log_to("/dev/full");
  CAPTURE(full);
  CHECK(full.status == 1);
  CHECK(occurrences(full.err, "[log.not_written]") == 1);
  CHECK(contains(full.out, "received 8000 bytes"));
}

TEST_CASE("excluding a component that Parley lacks is harmless, but a slip of the finger is not") {
  const auto value_after = [](const command& option) {
    return info(option).at("parameters").at("transport").at("value").get<std::string>();
  };
  CHECK(value_after({"--mca", "btl", "^openib,portals4"}) == "^verbs");
  CHECK(value_after(
            {"--mca", "btl", "^ugni", "--mca", "pml", "^yalla", "--mca", "osc", "^monitoring"})
            .empty());
  CHECK(value_after({"--mca", "mtl", "^ofi", "--set", "transport=^ugni,TCP"}) == "^tcp");
  for (const std::string list : {"^tpc", "^verb", "^tcp;shm", "ugni"})
    check_one_error(run(parley_command({"info", "--set", "transport=" + list})), {"there is no"});
}

TEST_CASE("the manual's reference matches the declarations") {
  INFO("To renew it: cmake --build build --target parameter_docs");
  const std::string page = source("docs/parameters.md");
  const outcome wanted = run({program("parameter_reference"), page});
  CAPTURE(wanted.err);
  REQUIRE(contains(wanted.out, "| `transport.tcp.interfaces` | list |"));
  const outcome difference = run({"diff", page, "-"}, {.input = wanted.out});
  CHECK(difference.out.empty());
  CHECK(difference.status == 0);
}

}  // namespace
}  // namespace parley::test::parameter_tests
