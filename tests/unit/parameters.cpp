// Parameters: values, names, sources and files.
#include <fmt/format.h>

#include <random>
#include <set>

#include "base/spelling.hpp"
#include "config/parameter_catalogue.hpp"
#include "config/parameter_names.hpp"
#include "config/parameter_text.hpp"
#include "config/settings_sources.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::detail::parameter_tests {
namespace {

using namespace std::chrono_literals;
using test::contains;
using words = std::vector<std::string>;

const parameter<bool> eager{.name = "eager", .default_value = false, .help = "."};
const parameter<std::int64_t> depth{
    .name = "depth", .default_value = 4, .help = ".", .minimum = -1, .maximum = 99};
const parameter<byte_count> room{.name = "room", .default_value = {4096}, .help = "."};
const parameter<duration> patience{.name = "patience", .default_value = 1s, .help = "."};
const parameter<std::string> note{.name = "note", .default_value = "", .help = "."};
const parameter<std::string> mood{
    .name = "mood", .default_value = "calm", .help = ".", .choices = {"calm", "hasty"}};
const parameter<name_list> interfaces{.name = "interfaces", .default_value = {}, .help = "."};

/// A build with one parameter of every type.
const std::vector<any_component> components{
    {"messaging", "native"},
    {"messaging", "ucx"},
    {"transport", "shm", {&eager, &depth, &room, &patience, &note, &mood}},
    {"transport", "tcp", {&interfaces}},
    {"transport", "verbs"}};

settings load(const settings_sources& sources) { return load_settings(sources, components); }

settings load_one(const std::string& name, const std::string& value) {
  return load({.environment = {}, .command_line = {{name, value, "--set"}}});
}

settings load_file(const std::string& contents) {
  const test::scratch_folder folder;
  return load({.file = folder.write("job.toml", contents), .environment = {}});
}

/// What the user gave, as `name=value`.
words given(const settings& config) {
  words all;
  for (const setting& each : config.all()) {
    if (each.is_set) all.push_back(each.name + '=' + each.value);
  }
  return all;
}

setting entry(const settings& config, std::string_view name) {
  for (const setting& each : config.all()) {
    if (each.name == name) return each;
  }
  throw std::out_of_range(std::string(name));
}

/// The whole message with which `action` fails.
template <class Action>
std::string complaint(Action action) {
  try {
    action();
  } catch (const failure& problem) {
    return fmt::format("{} [{}] {}", problem.cause.reason, problem.cause.code,
                       problem.cause.remedy);
  }
  return "no complaint";
}

struct sample {
  any_parameter declared;
  std::string typed;
  std::string expected;
};

TEST_CASE("values are read as people type them") {
  const std::vector<sample> samples{{&eager, " Yes\r\n", "true"},
                                    {&eager, "0", "false"},
                                    {&eager, "OFF", "false"},
                                    {&depth, "+99", "99"},
                                    {&depth, "-1", "-1"},
                                    {&depth, "010", "10"},
                                    {&room, "65536", "64KiB"},
                                    {&room, "64 kb", "64KiB"},
                                    {&room, "1.5M", "1536KiB"},
                                    {&room, "8G", "8GiB"},
                                    {&room, "1000B", "1000"},
                                    {&patience, "0", "0"},
                                    {&patience, "0.5 S", "500ms"},
                                    {&patience, "20µs", "20us"},
                                    {&patience, "120s", "2min"},
                                    {&mood, "Hasty", "hasty"},
                                    {&note, " a = \"B\" ", "a = \"B\""},
                                    {&interfaces, "eth0, ib0,", "eth0,ib0"},
                                    {&interfaces, "^ lo ^docker0", "^lo,docker0"},
                                    {&interfaces, "^lo,\u00A0docker0", "^lo,docker0"},
                                    {&room, "64\u00A0KiB\u00A0", "64KiB"},
                                    {&note, "a\u00A0b", "a\u00A0b"},
                                    {&interfaces, "", ""}};
  for (const auto& [declared, typed, expected] : samples) {
    CAPTURE(typed);
    CHECK(to_text(parse_value(declared, typed)) == expected);
  }
  CHECK(std::get<byte_count>(parse_value(&room, "3MiB")).bytes == 3'145'728);
  CHECK(std::get<duration>(parse_value(&patience, "1.5min")) == 90s);
}

TEST_CASE("a bad value is refused with the reason") {
  const std::vector<sample> samples{{&eager, "maybe", "neither true nor false"},
                                    {&eager, "", "neither true nor false"},
                                    {&depth, "4.5", "not a whole number"},
                                    {&depth, "+-1", "not a whole number"},
                                    {&depth, "100", "It must be -1 to 99."},
                                    {&depth, "-2", "It must be -1 to 99."},
                                    {&depth, "99999999999999999999", "too large"},
                                    {&room, "-1K", "not a size"},
                                    {&room, "1.5", "not a size"},
                                    {&room, "1,5M", "not a size"},
                                    {&room, "nan", "not a size"},
                                    {&room, "1e30G", "too large"},
                                    {&patience, "10", "its unit"},
                                    {&patience, "10m", "its unit"},
                                    {&mood, "hatsy", "Did you mean 'hasty'?"},
                                    {&mood, "", "Choose from: calm, hasty."},
                                    {&note, std::string(4097, 'x'), "longer than 4096"},
                                    {&note, std::string("a\0b", 3), "null character"},
                                    {&interfaces, "eth0,^lo", "both allow and exclude"},
                                    {&interfaces, "^", "no name follows"}};
  for (const sample& each : samples) {
    const std::string said = complaint([&] { parse_value(each.declared, each.typed); });
    CAPTURE(each.typed, said);
    CHECK(contains(said, each.expected));
  }
}

TEST_CASE("a size or a duration that is printed reads back the same") {
  std::mt19937_64 random(2);
  for (int round = 0; round < 500; ++round) {
    const std::size_t amount = (random() % 100'000) << (random() % 32);
    const duration time(amount * (round % 2 == 0 ? 1 : 25));
    REQUIRE(std::get<byte_count>(parse_value(&room, to_text(byte_count{amount}))).bytes == amount);
    REQUIRE(std::get<duration>(parse_value(&patience, to_text(time))) == time);
  }
}

TEST_CASE("a framework's list allows only its names, or all but them") {
  const settings only = load_one("transport", "SHM, tcp");
  CHECK(only.components("transport").allows("shm"));
  CHECK_FALSE(only.components("transport").allows("verbs"));
  CHECK(only.components("messaging").allows("ucx"));

  const settings but = load_one("transport", "^verbs");
  CHECK(but.components("transport").allows("shm"));
  CHECK_FALSE(but.components("transport").allows("verbs"));
}

TEST_CASE("Open MPI's spellings stand for Parley's") {
  const auto meaning = [](const std::string& name, const std::string& value) {
    return joined(given(load_one(name, value)));
  };
  CHECK(meaning("pml", "ob1") == "messaging=native");
  CHECK(meaning("btl", "vader,tcp") == "transport=shm,tcp");
  CHECK(meaning("transport", "sm") == "transport=shm");
  CHECK(meaning("btl", "^openib,uct") == "transport=^verbs");
  CHECK(meaning("btl", "^ugni") == "transport=");
  CHECK(meaning("mtl", "^ofi").empty());
  CHECK(meaning("btl_base_verbose", "40") == "transport.verbose=40");
  CHECK(meaning("btl_tcp_if_include", "ib0") == "transport.tcp.interfaces=ib0");
  CHECK(meaning("btl_tcp_if_exclude", "lo,virbr0") == "transport.tcp.interfaces=^lo,virbr0");
  CHECK(contains(complaint([] { load_one("btl", "uct"); }), "there is no 'uct'"));
  CHECK(contains(complaint([] { load_one("osc", "ucx"); }), "has no window framework"));
}

TEST_CASE("an unknown name gets the nearest known one") {
  const std::vector<std::pair<std::string, std::string>> slips{
      {"transport.tcp.interfacs", "transport.tcp.interfaces"},
      {"tcp.interfaces", "transport.tcp.interfaces"},
      {"trasnport", "transport"},
      {"btl_tcp_if_inlcude", "btl_tcp_if_include"}};
  for (const auto& slip : slips) {
    const std::string said = complaint([&] { load_one(slip.first, "1"); });
    CAPTURE(said);
    CHECK(contains(said, "--set: there is no parameter '" + slip.first + "'"));
    CHECK(contains(said, "Did you mean '" + slip.second + "'?"));
  }
  CHECK(contains(complaint([] { load_one("transport", "shmm"); }), "Did you mean 'shm'?"));
  CHECK_FALSE(contains(complaint([] { load_one("transport", "qqq"); }), "Did you mean"));
  CHECK(contains(complaint([] { from_set_option("verbose"); }), "'verbose' has no value"));
}

TEST_CASE("a message quotes only the start of long text, and splits no letter") {
  CHECK(quoted_briefly("two\nlines") == "'two...'");
  CHECK(quoted_briefly(std::string(79, 'x') + "µs") == "'" + std::string(79, 'x') + "...'");
  CHECK(complaint([] { load_one(std::string(100'000, 'x'), "1"); }).size() < 300);
  CHECK(complaint([] { load_one("transport", std::string(4000, 'x')); }).size() < 400);
}

TEST_CASE("each source wins over those before it, and is named as the origin") {
  const test::scratch_folder folder;
  settings_sources sources{.environment = {}};
  const auto outcome = [&] {
    const settings config = load(sources);
    return fmt::format("{} {}", config[depth], entry(config, "transport.shm.depth").origin);
  };
  CHECK(outcome() == "4 default");
  sources.environment.push_back("PARLEY_CONFIG=" + folder.write("a", "transport.shm.depth = 5"));
  CHECK(outcome() == "5 " + folder.path("a:1"));
  sources.file = folder.write("b", "[transport.shm]\ndepth = 6");
  CHECK(outcome() == "6 " + folder.path("b:2"));
  sources.environment.emplace_back("PARLEY_TRANSPORT_SHM_DEPTH=7");
  CHECK(outcome() == "7 PARLEY_TRANSPORT_SHM_DEPTH");
  sources.command_line.push_back(from_set_option("transport.shm.depth=8"));
  CHECK(outcome() == "8 --set");
  sources.command_line.push_back(from_mca_option("Transport_SHM-depth", "9"));
  CHECK(outcome() == "9 --mca");
  sources.program["transport.shm.depth"] = "10";
  CHECK(outcome() == "10 the program");
}

TEST_CASE("a rank gets the launcher's settings, although the file is gone") {
  const std::string awkward = R"(a "b" \ 'c' $(d) = é)";
  words environment;
  {
    const test::scratch_folder folder;
    environment = environment_for_ranks(
        {.file = folder.write("job.toml", "verbose = 1\n[transport.shm]\ndepth = 1\nroom = 1"),
         .environment = {"PARLEY_TRANSPORT_SHM_DEPTH=2", "PARLEY_TRANSPORT_SHM_ROOM=2"},
         .command_line = {from_set_option("transport.shm.room=3"),
                          from_set_option("transport.shm.note=" + awkward)}},
        components);
  }
  const settings config = load({.environment = environment});
  CHECK(given(config) == words{"verbose=1", "transport.shm.depth=2", "transport.shm.room=3",
                               "transport.shm.note=" + awkward});
  CHECK(entry(config, "verbose").origin.ends_with("job.toml:1"));

  const words inner = environment_for_ranks({.environment = environment}, components);
  CHECK(given(load({.environment = inner})) ==
        words{"transport.shm.depth=2", "transport.shm.room=2"});
}

TEST_CASE("a misspelt variable is refused, and one that is not meant as a parameter is ignored") {
  const auto with = [](const std::string& variable) {
    return complaint([&] { load({.environment = {variable}}); });
  };
  CHECK(contains(with("PARLEY_VERBOS=1"), "Did you mean 'PARLEY_VERBOSE'?"));
  CHECK(contains(with("PARLEY_TRANSPORT_TCP_IFACE=lo"), "'PARLEY_TRANSPORT_TCP_INTERFACES'?"));
  CHECK(contains(with("PARLEY_CONFG=a"), "Did you mean 'PARLEY_CONFIG'?"));
  CHECK(contains(with("PARLEY_VERBOSE=loud"), "PARLEY_VERBOSE: verbose cannot be 'loud'"));
  CHECK(given(load({.environment = {"PARLEY_ROOT=/opt", "PARLEY_VERSION=1",
                                    "PARLEY_VERBOSE=", "OMPI_MCA_pml=cm", "VERBOSE=1"}}))
            .empty());
}

TEST_CASE("the most specific verbosity applies") {
  const settings config =
      load({.environment = {},
            .program = {
                {"verbose", "10"}, {"transport.verbose", "40"}, {"transport.tcp.verbose", "-1"}}});
  CHECK(config.verbosity("") == 10);
  CHECK(config.verbosity("messaging/ucx") == 10);
  CHECK(config.verbosity("transport/shm") == 40);
  CHECK(config.verbosity("transport/tcp") == -1);
  CHECK(entry(config, "transport.shm.verbose").value == "40");
  CHECK(entry(config, "transport.shm.verbose").origin == "inherited");
}

TEST_CASE("a file may be written in any of TOML's ways") {
  const std::string contents = GENERATE(
      as<std::string>{}, "transport = 'shm,tcp'\ntransport.tcp.interfaces = 'a,b'",
      "transport = ['shm', 'tcp'] # both\n\n[transport.tcp]\ninterfaces = [\n'a',\n'b',\n]\n",
      "\xEF\xBB\xBF Transport=\"shm,tcp\"\r\n[Transport.TCP]\r\n\tinterfaces='a,b'\r\n",
      "'transport' = 'shm,tcp'\n[transport.tcp]\ninterfaces = 'a,b'",
      "[transport]\ncomponents = 'shm,tcp'\ntcp.interfaces = 'a,b'",
      "transport = { components = 'shm,tcp', tcp = { interfaces = 'a,b' } }",
      "btl = 'sm,tcp'\nbtl_tcp_if_include = 'a,b'");
  CAPTURE(contents);
  CHECK(given(load_file(contents)) == words{"transport=shm,tcp", "transport.tcp.interfaces=a,b"});
}

TEST_CASE("a file with nothing in it sets nothing") {
  CHECK(given(load_file("")).empty());
  CHECK(given(load_file("# nothing" + std::string(200'000, '\n'))).empty());
}

TEST_CASE("a bad file is refused with its name and line") {
  std::string deep = "a";
  while (deep.size() < 500'000) deep += ".a";
  const std::vector<std::pair<std::string, std::string>> files{
      {"verbose = 1\ntransport = shm\n", "job.toml:2: "},
      {"\n\n[transport\n", "job.toml:3: "},
      {"verbose = 1\nverbose = 2\n", "job.toml:2: "},
      {"transport = 'shm'\ntransport = 'tcp'\n", "job.toml:2: "},
      {"[transport.tcp]\ninterfacs = 'lo'",
       "job.toml:2: there is no parameter 'transport.tcp.interfacs'"},
      {"\nverbose = true", "job.toml:2: verbose cannot be 'true'"},
      {"verbose = 2024-01-02", "job.toml:1: no parameter takes"},
      {"[[transport]]\nverbose = 1", "job.toml:1: no parameter takes"},
      {"\n" + deep + " = 1", "job.toml:2: the line is longer"},
      {std::string(1U << 20U, '\n') + '\n', "larger than 1 MiB"}};
  for (const auto& file : files) {
    const std::string said = complaint([&] { load_file(file.first); });
    CAPTURE(file.first.substr(0, 50), said);
    CHECK(contains(said, file.second));
  }
  const auto reading = [](const std::string& path) {
    return complaint([&] { load({.file = path, .environment = {}}); });
  };
  CHECK(contains(reading("/no/such.toml"), "'/no/such.toml': No such file"));
  CHECK(contains(reading("/"), "Is a directory"));
}

TEST_CASE("this build's parameters have distinct names, help, and defaults that they accept") {
  const parameter_catalogue names(known_components());
  std::set<std::string> variables;
  std::set<any_parameter> declarations;
  for (const auto& entry : names.entries()) {
    CAPTURE(entry.name);
    const parameter_description described = describe(entry.declared);
    CHECK(variables.insert(variable_for(entry.name)).second);
    CHECK(declarations.insert(entry.declared).second);
    CHECK(described.help.ends_with('.'));
    CHECK(to_text(parse_value(entry.declared, described.default_value)) == described.default_value);
  }
}

// A release adds its own pair of files, and never changes an older pair.
TEST_CASE("the parameter file of every release opens whole") {
  const std::string release = GENERATE("0.1");
  const std::string stem = test::source("tests/samples/parameters-" + release);
  const words found = given(load_settings({.file = stem + ".toml", .environment = {}}));
  const words expected = test::lines(test::run({"cat", stem + ".values"}).out);
  REQUIRE_FALSE(expected.empty());
  CHECK(std::set(found.begin(), found.end()) == std::set(expected.begin(), expected.end()));
}

}  // namespace
}  // namespace parley::detail::parameter_tests
