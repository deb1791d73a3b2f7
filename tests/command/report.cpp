// `parley report`, and how a real browser shows its page and its files.
#include <unistd.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test::report_tests {
namespace {

using nlohmann::json;

const std::string stored_results = source("tests/samples/results-0.1.json");

constexpr const char* note_errors = R"(<script>
  const errors = [];
  addEventListener('error', (event) => errors.push(event.message));
  addEventListener('securitypolicyviolation', (event) => errors.push(event.blockedURI));
</script>)";

// Looks at the page once in each placement that it offers, then after each of `choices`, and last
// at the SVG `files`. A flaw is a text that is cut, or that overlaps another or the plot's frame.
constexpr const char* look = R"(<script>(async () => {
  const flaws = [];
  const overlap = (one, other) => one.left < other.right - 1 && other.left < one.right - 1 &&
                                  one.top < other.bottom - 3 && other.top < one.bottom - 3;
  const inspect = (svg) => {
    const all = (selector) => [...svg.querySelectorAll(selector)];
    const linesOf = (text) => [...(text.children.length ? text.children : [text])].map((each) => each.textContent).join('');
    const whole = svg.getBoundingClientRect();
    const [below, beside] = all('.role-axis-domain line').map((each) => each.getBoundingClientRect());
    const frame = {left: below.left, right: below.right, top: beside.top, bottom: beside.bottom};
    const texts = all('text').filter((each) => each.textContent).map((each) => [each, each.getBoundingClientRect()]);
    for (const [text, box] of texts) {
      if (box.left < whole.left || box.right > whole.right || box.top < whole.top || box.bottom > whole.bottom ||
          text.textContent.includes('…') || (!text.closest('.role-mark') && overlap(box, frame)) ||
          texts.some(([other, its]) => other !== text && overlap(box, its))) flaws.push(text.textContent);
    }
    return {texts: texts.map(([text]) => linesOf(text)),
            legend: all('.role-legend-label text').map(linesOf),
            styles: all('.role-legend-symbol path').map((each) => each.getAttribute('fill')),
            marks: all('path[aria-label]').length};
  };
  const plotsNow = () => Object.fromEntries([...document.querySelectorAll('section')].map((section) => {
    const svg = section.querySelector('svg');
    const rows = [...section.querySelectorAll('tr')].slice(1).map((row) => [...row.cells].map((cell) => cell.textContent));
    return [svg.getAttribute('aria-label'), {...inspect(svg), rows}];
  }));
  const choose = async (menu, index) => {
    menu.selectedIndex = index;
    menu.dispatchEvent(new Event('change', {bubbles: true}));
    await drawing;
  };
  await drawing;
  const views = [plotsNow()];
  const menu = document.querySelector('select[name^=placement]');
  for (let step = 1; step < (menu?.length ?? 0); ++step) {
    await choose(menu, (menu.selectedIndex + 1) % menu.length);
    views.push(plotsNow());
  }
  for (const choice of choices) {
    for (const [name, text] of Object.entries(choice)) {
      const [named] = document.getElementsByName(name);
      await choose(named, [...named.options].findIndex((each) => each.text === text));
    }
    views.push(plotsNow());
  }
  const seen = {errors, flaws, views, title: document.title, text: document.body.innerText};
  seen.files = files.map((text) => inspect(document.body.appendChild(new DOMParser().parseFromString(text, 'image/svg+xml').documentElement)));
  seen.foreign = document.querySelectorAll('img, b, i, parsererror, [src], [href]').length;
  document.documentElement.textContent = JSON.stringify(seen).replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt().toString(16)}`);
})().catch((cause) => { document.documentElement.textContent = cause.stack; });</script>)";

/// Results whose figures are known.
class made_results {
 public:
  made_results() : whole_(json::parse(run({"cat", stored_results}).out)) {
    whole_["runs"] = json::array();
  }

  /// A run for each of the medians.
  void add(const json& settings, const std::vector<double>& medians,
           const std::string& name = "step", const std::string& unit = "ns") {
    for (const double each : medians) {
      json made = json::parse(R"({"label": "Parley", "benchmark": "", "ranks": 2, "size": null,
          "threads": null, "parameters": {}, "environment": {}, "status": "ok", "output": ""})");
      made.update(settings);
      made["point"] = whole_["runs"].size();
      made["figures"].push_back({{"name", name},
                                 {"unit", unit},
                                 {"bytes", made["size"].is_null() ? json(0) : made["size"]},
                                 {"exchange_ns", nullptr},
                                 {"median", each},
                                 {"lower_quartile", each},
                                 {"upper_quartile", each}});
      if (made["status"] != "ok") made["figures"].clear();
      whole_["runs"].push_back(made);
    }
  }

  [[nodiscard]] std::string text() const { return whole_.dump(); }

 private:
  json whole_;
};

/// A line may end wherever the text has a space.
std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

struct browser : scratch_folder {
  /// What Chromium shows of the report with those arguments, and of any SVG files that it makes.
  /// Each of `choices` names menus and their options.
  [[nodiscard]] json show(const command& arguments, const json& choices = json::array()) const {
    const outcome made =
        run(parley_command(command{"report", "-o", path("page.html")} + arguments));
    CAPTURE(made);
    REQUIRE(made.status == 0);
    json files = json::array();
    for (const std::string& each : lines(made.out)) {
      if (each.ends_with(".svg")) files.push_back(read(each.substr(path().size() + 1)));
    }
    std::string page = read("page.html") + "<script>const choices = " + choices.dump() +
                       ", files = " + files.dump() + ";</script>" + look;
    page.insert(page.find("<script>"), note_errors);
    command words{"chromium",
                  "--headless",
                  "--disable-gpu",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--host-resolver-rules=MAP * ~NOTFOUND",
                  "--user-data-dir=" + path("profile"),
                  "--virtual-time-budget=60000",
                  "--dump-dom",
                  "file://" + write("watched.html", page)};
    if (::geteuid() == 0) words.emplace_back("--no-sandbox");
    const outcome shown = run(words, {.deadline = std::chrono::seconds{120}});
    const std::size_t begin = shown.out.find(R"({"errors":)");
    CAPTURE(shown.err, shown.out.substr(0, 1000));
    REQUIRE(begin != std::string::npos);
    json seen = json::parse(shown.out.substr(begin, shown.out.rfind('}') + 1 - begin));
    CHECK(seen.at("errors") == json::array());
    CHECK(seen.at("flaws") == json::array());
    CHECK(seen.at("foreign") == 0);
    return seen;
  }
};

TEST_CASE_METHOD(browser, "the results that release 0.1 stored make a page with every plot") {
  // Its runs fell into two placements.
  std::map<std::string, std::set<std::string>> drawn;
  const json views = show({stored_results}).at("views");
  for (const json& view : views) {
    for (const auto& [heading, plot] : view.items()) {
      CHECK(plot.at("marks") == plot.at("rows").size());
      for (const json& row : plot.at("rows"))
        drawn[heading.substr(0, heading.find(','))].insert(row.at(0).get<std::string>());
    }
  }
  for (const char* heading : {"Latency", "Bandwidth", "Overlap: a transfer to a rank that computes",
                              "Slowdown of a computation", "CPU cost against latency"}) {
    CAPTURE(heading, views);
    CHECK(drawn[heading] == std::set<std::string>{"adaptive", "manual"});
  }
}

TEST_CASE_METHOD(browser, "a page plots the medians and their spread, and names stay text") {
  const std::string name = R"x(="</script><img src=x onerror=alert(1)><!--&amp;)x";
  write("plan.toml", "title = '" + name + "'\nlabel = '" + name + "'" + R"(
    ranks = 1
    repeats = 2
    [[experiment]]
    sizes = [2, 4]
    program = ['printf', 'parley-result %s <b> <i>\n', '{size}', '{size}0', '{size}00']
    [[experiment]]
    program = ['sh', '-c', 'echo "<b>broken"; exit 1'])");
  REQUIRE(run(parley_command({"sweep", path("plan.toml"), "-o", path("out")})).status == 3);
  const json seen = show({path("out.json"), "--svg", path("plots")});
  CHECK(seen.at("title") == name);
  CHECK_THAT(seen.at("text"), mentions("Runs without a result: 2") && mentions("<b>broken"));
  const json& plot = seen.at("views").at(0).at("<i>");
  CHECK(plot.at("rows") == json{{name, "2 B", "20 <b>", "11 <b> to 110 <b>", "2"},
                                {name, "4 B", "40 <b>", "22 <b> to 220 <b>", "2"}});
  CHECK_THAT(seen.at("files").at(0).at("texts").dump(), mentions("<i> (<b>)"));
}

TEST_CASE_METHOD(browser, "figures of different placements are never in one plot") {
  json results = json::parse(run({"cat", stored_results}).out);
  for (json& each : results.at("runs")) {
    const bool is_far = each.at("parameters").at("progress") == "manual";
    for (json& figure : each.at("figures")) figure["exchange_ns"] = is_far ? 200 : 40;
  }
  const json views = show({write("moved.json", results.dump())}).at("views");
  REQUIRE(views.size() == 2);
  CHECK(views[0].at("Bandwidth, bare exchange 40 ns").at("legend") == json{"adaptive"});
  CHECK(views[1].at("Bandwidth, bare exchange 200 ns").at("legend") == json{"manual"});
}

TEST_CASE_METHOD(browser, "twelve long names stay whole and apart, on the page and in files") {
  const std::string variable =
      "A_VARIABLE_WITH_A_NAME_THAT_IS_WIDER_THAN_A_PLOT_OF_THE_USUAL_WIDTH";
  made_results results;
  std::vector<std::string> names;
  for (int series = 1; series <= 12; ++series) {
    const std::string value =
        "WWW `$(x)` \"quoted\" <b>&amp; größer, and long enough for a second line, " +
        std::to_string(series);
    names.push_back(value);
    for (const auto& [work, factor] : {std::pair{"1000000ns", 4e6}, {"10us", 1e6}, {"0s", 2e6}}) {
      results.add({{"environment", {{variable, value}}}, {"axes", {{"work", work}}}},
                  {series * factor, series * factor * 1.1});
    }
  }
  const json seen = show({write("long.json", results.text()), "--svg", path("plots")},
                         {{{"x axis", variable}},
                          {{"heat map with", "work"}},
                          {{"baseline", "work=10 µs"}},
                          {{"x axis", "work"}, {"heat map with", variable}}});
  REQUIRE(seen.at("files").size() == 1);
  for (const json& plot : {seen.at("views").at(0).at("step"), seen.at("files").at(0)}) {
    CHECK(without_spaces(plot.at("legend").dump()) == without_spaces(json(names).dump()));
    CHECK(plot.at("styles").get<std::set<std::string>>().size() == 12);
    CHECK_THAT(plot.at("texts").dump(), mentions(R"("0 s","10 µs","1 ms","work")") &&
                                            mentions("100 ms") && mentions(variable));
  }
  for (const json& view : seen.at("views")) CHECK(view.at("step").at("marks") == 36);
  CHECK(seen.at("views").at(1).at("step").at("legend") == json{"0 s", "10 µs", "1 ms"});
  CHECK_THAT(seen.at("views").at(2).at("step").at("texts").dump(), mentions("\"4.2 ms\""));
  CHECK(seen.at("views").at(3).at("step").at("rows").at(0).at(2) == "2");
}

struct plots : scratch_folder {
  plots() {
    made_results results;
    for (const int size : {1024, 65536}) {
      for (const char* transport : {"shm", "tcp"}) {
        const double slower = transport == std::string("tcp") ? 8 : 1;
        const auto with = [&](const char* policy) -> json {
          return {{"size", size}, {"parameters", {{"progress", policy}, {"btl", transport}}}};
        };
        results.add(with("manual"), {90 * slower, 100 * slower, 110 * slower});
        results.add(with("spin"), {180 * slower, 200 * slower, 220 * slower});
      }
    }
    results.add({{"label", "MPI"}, {"size", 1024}}, {400});
    write("made.json", results.text());
  }

  [[nodiscard]] outcome report(const command& options) const {
    return run(parley_command(command{"report", "--svg", path("plots")} + options +
                              command{path("made.json")}));
  }
};

TEST_CASE_METHOD(plots, "a ratio is to the baseline with the same settings, and has an interval") {
  REQUIRE(report({"--baseline", "manual"}).status == 0);
  const std::string ratios = read("plots/step-by-size-ratio-to-progress-manual.svg");
  // The logarithms deviate by 0.1004, and Student's t for four degrees of freedom is 2.776.
  CHECK(occurrences(ratios, "ratio: 2; 95 % confidence: 1.59 to 2.51; runs: 3") == 4);
  CHECK_THAT(report({"--baseline", "progress=manual"}).err, mentions("a value of transport"));

  CHECK(report({"--baseline", "manual", "--baseline", "transport=shm"}).err.empty());
  CHECK(contains(read("plots/step-by-size-ratio-to-progress-manual-transport-shm.svg"),
                 "series: MPI; size: 1 KiB; ratio: 4.01; runs: 1"));
}

TEST_CASE_METHOD(plots, "options choose the x axis, the series and the axes of heat maps") {
  REQUIRE(report({"--x", "Transport", "--series", "progress"}).status == 0);
  CHECK(contains(read("plots/step-by-transport-64-kib.svg"),
                 "progress: spin; transport: tcp; median: 1.6 µs"));
  REQUIRE(report({"--heat-map", "size,transport"}).status == 0);
  CHECK(contains(read("plots/step-by-size-and-transport-parley-progress-manual.svg"),
                 "size: 64 KiB; transport: tcp; median: 800 ns"));
}

TEST_CASE_METHOD(plots, "a negative value that lies far out does not flatten the others") {
  made_results results;
  int size = 0;
  for (const double each : {-900, 1, 2, 3, 4}) results.add({{"size", ++size}}, {each});
  write("made.json", results.text());
  REQUIRE(report({}).status == 0);
  CHECK_THAT(read("plots/step-by-size.svg"), mentions(">−1,000<") && mentions(">−1<"));
}

TEST_CASE_METHOD(plots,
                 "runs that differ only in their commands, or in a name's start, stay apart") {
  made_results results;
  results.add({{"launcher", {"run", "--set", "transport=shm"}}}, {1});
  results.add({{"launcher", {"run", "--set", "transport=tcp"}}}, {2});
  for (const char* algorithm : {"ring", "tree"})
    results.add({{"benchmark", "sum"}, {"program", {"./a", "-v", "--with", algorithm}}}, {3},
                "sum");
  results.add({{"benchmark", "sort"}, {"program", {"./a"}}}, {4}, "sort");
  results.add({{"benchmark", "sort"}, {"program", {"./a", "--fast"}}}, {5}, "sort");
  for (const char* name : {"progress.adaptive.spin", "progress.manual.spin"}) {
    for (const char* spin : {"1ms", "2ms"})
      results.add({{"parameters", {{name, spin}}}, {"label", "A"}}, {6}, "wait");
  }
  results.add({{"label", "B"}}, {7}, "wait");
  write("made.json", results.text());
  REQUIRE(report({"--x", "progress.adaptive.spin"}).status == 0);
  CHECK_THAT(read("plots/step.svg"), mentions("launcher: transport=shm; median: 1 ns") &&
                                         mentions("launcher: transport=tcp; median: 2 ns"));
  CHECK_THAT(read("plots/sum.svg"),
             mentions("program: --with ring;") && mentions("program: --with tree;"));
  CHECK_THAT(read("plots/sort.svg"), mentions("program: ./a;") && mentions("program: ./a --fast;"));
  CHECK_THAT(read("plots/wait-by-progress-adaptive-spin.svg"), mentions("A, manual.spin=1 ms"));
}

TEST_CASE_METHOD(plots,
                 "units are converted, a barrier has no size, and failed points leave gaps") {
  made_results results;
  results.add({{"size", 1}}, {900}, "step", "us");
  results.add({{"size", 2}}, {1.8}, "step", "ms");
  results.add({{"size", 3}, {"status", "failed"}}, {0});
  results.add({{"size", 4}}, {0.004}, "step", "s");
  results.add({{"size", 1}}, {512}, "heap", "KiB");
  results.add({{"size", 2}}, {2}, "heap", "MiB");
  for (const int size : {1, 2})
    results.add({{"benchmark", "overlap-barrier"}, {"size", size}}, {5}, "both");
  write("made.json", results.text());
  const outcome result = report({});
  CHECK_THAT(result.err, mentions("1 of 8 runs have no result"));
  CHECK(lines(result.out).size() == 4);
  const std::string steps = read("plots/step-by-size.svg");
  CHECK_THAT(steps,
             mentions("median: 900 µs") && mentions("median: 1.8 ms") && mentions("median: 4 ms"));
  CHECK(occurrences(steps, "mark-line") == 2);
  CHECK_THAT(read("plots/heap-by-size.svg"),
             mentions("median: 512 KiB") && mentions("median: 2 MiB"));
  CHECK_THAT(read("plots/overlap-barrier-both.svg"), mentions("runs: 2"));
}

TEST_CASE_METHOD(plots, "versions keep their places, and one axis's many series are divided") {
  made_results results;
  for (const char* version : {"1.1", "1.9", "1.10"}) {
    for (int size = 1; size <= 13; ++size)
      results.add({{"size", size}, {"axes", {{"version", version}}}}, {1});
  }
  write("made.json", results.text());
  REQUIRE(report({"--x", "version"}).status == 0);
  const std::string first = read("plots/step-by-version-part-1-of-2.svg");
  CHECK(occurrences(first, "version: 1.10;") == 7);
  CHECK(occurrences(read("plots/step-by-version-part-2-of-2.svg"), "version: 1.10;") == 6);
  CHECK_THAT(first, mentions(">1.1<") && mentions(">1.10<"));
  CHECK(first.find(">1.9<") < first.find(">1.10<"));
}

TEST_CASE_METHOD(plots, "a plot does not replace another whose name would be the same") {
  made_results results;
  for (const char* language : {"C", "C++"}) results.add({{"axes", {{"lang", language}}}}, {1});
  write("made.json", results.text());
  REQUIRE(report({"--baseline", "lang=C"}).status == 0);
  CHECK_THAT(report({"--baseline", "lang=C++"}).out, mentions("step-ratio-to-lang-c-2.svg"));
  CHECK_THAT(read("plots/step-ratio-to-lang-c.svg"), mentions("ratio to lang=C<"));
}

TEST_CASE_METHOD(plots, "a wrong name gets the right ones") {
  const auto [options, cause] = GENERATE(table<command, std::string>({
      {{"--x", "sise"}, "These do: label, size, transport, progress"},
      {{"--series", "ranks"}, "'ranks' is no axis that varies"},
      {{"--heat-map", "size"}, "needs two axes"},
      {{"--heat-map", "size,size"}, "size is named twice"},
      {{"--baseline", "progress=event"}, "progress: 'manual', 'spin'"},
      {{"--baseline", "MPICH"}, "label: 'Parley', 'MPI'"},
  }));
  const outcome result = report(options);
  CHECK(result.status == 1);
  CHECK_THAT(result.err, mentions(cause));
  CHECK_FALSE(std::filesystem::exists(path("made.html")));
}

TEST_CASE_METHOD(plots, "plots get safe names of their own, and replace only plots") {
  made_results results;
  for (const char* name : {"../a b", "A/B", "\x01\n"}) results.add(json::object(), {1}, name);
  write("made.json", results.text());
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK(lines(report({}).out) == command{path("made.html"), path("plots/a-b.svg"),
                                           path("plots/a-b-2.svg"), path("plots/plot.svg")});
  }
  CHECK_FALSE(contains(read("plots/plot.svg"), "\x01"));
  write("plots/a-b.svg", "");
  write("plots/plot.svg", "<?xml version=\"1.0\"?><svg/>");
  CHECK_THAT(report({}).err, mentions("plot.svg' exists and is not a plot"));
  CHECK(read("plots/a-b.svg").empty());
}

TEST_CASE_METHOD(plots, "only the files need Node.js") {
  const command words = parley_command({"report", path("made.json")});
  const process_options bare{.environment = {{"PATH", path()}}};
  CHECK(run(words, bare).status == 0);
  CHECK_THAT(run(words + command{"--svg", path("plots")}, bare).err, mentions("needs Node.js"));
}

TEST_CASE_METHOD(browser, "a file that holds no results is refused by name") {
  const auto [contents, cause] = GENERATE(table<std::string, std::string>({
      {"", "holds no results"},
      {"format_version,label", "holds no results"},
      {R"({"format": "parley sweep", "format_version": 2})", "has format 2"},
      {R"({"format": "parley sweep", "format_version": 1})", "is damaged"},
  }));
  const outcome result = run(parley_command({"report", write("bad.json", contents)}));
  CHECK(result.status == 1);
  CHECK_THAT(result.err, mentions("bad.json " + cause));
}

}  // namespace
}  // namespace parley::test::report_tests
