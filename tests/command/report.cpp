// `parley report`, as a real browser shows its page.
#include <unistd.h>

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

// Looks at the page once in each placement that it offers.
constexpr const char* look = R"(<script>
  const plotsNow = () => Object.fromEntries([...document.querySelectorAll('section')].map((section) => {
    const canvas = section.querySelector('canvas');
    const {datasets} = Chart.getChart(canvas).data;
    const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
    return [section.querySelector('h2').textContent, {
      series: datasets.filter((each) => !each.isSpread).map((each) => each.label),
      points: datasets.map((each) => each.data.map(({x, y}) => [x, y])),
      isDrawn: pixels.some((red, at) => at % 4 === 0 && Math.abs(pixels[at + 2] - red) > 100),
    }];
  }));
  const views = [plotsNow()];
  const menu = document.querySelector('select');
  for (let step = 1; step < (menu?.length ?? 0); ++step) {
    menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
    menu.dispatchEvent(new Event('change'));
    views.push(plotsNow());
  }
  const seen = {errors, views, title: document.title, text: document.body.innerText,
                foreign: document.querySelectorAll('img, b, i, [src], [href]').length};
  document.documentElement.textContent = JSON.stringify(seen).replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt().toString(16)}`);
</script>)";

struct browser : scratch_folder {
  /// What Chromium shows of the report of those files.
  [[nodiscard]] json show(const command& results) const {
    const outcome made = run(parley_command(command{"report", "-o", path("page.html")} + results));
    CAPTURE(made);
    REQUIRE(made.status == 0);
    std::string page = read("page.html") + look;
    page.insert(page.find("<script>"), note_errors);
    command words{"chromium",
                  "--headless",
                  "--disable-gpu",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--host-resolver-rules=MAP * ~NOTFOUND",
                  "--user-data-dir=" + path("profile"),
                  "--dump-dom",
                  "file://" + write("watched.html", page)};
    if (::geteuid() == 0) words.emplace_back("--no-sandbox");
    const outcome shown = run(words, {.deadline = std::chrono::seconds{120}});
    const std::size_t begin = shown.out.find(R"({"errors":)");
    CAPTURE(shown.err);
    REQUIRE(begin != std::string::npos);
    json seen = json::parse(shown.out.substr(begin, shown.out.rfind('}') + 1 - begin));
    CHECK(seen.at("errors") == json::array());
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
      CHECK(plot.at("isDrawn") == true);
      for (const json& name : plot.at("series")) drawn[heading].insert(name.get<std::string>());
    }
  }
  for (const char* heading :
       {"Latency, one way", "Bandwidth", "Overlap: a transfer to a rank that computes, 1 MiB",
        "Slowdown of a computation, with no traffic", "CPU cost against latency"}) {
    CAPTURE(heading, views);
    CHECK(drawn[heading] ==
          std::set<std::string>{"Parley, progress=adaptive", "Parley, progress=manual"});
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
  const json seen = show({path("out.json")});
  CHECK(seen.at("title") == name);
  CHECK_THAT(seen.at("text"), mentions("Runs without a result: 2") && mentions("<b>broken"));
  const json& plot = seen.at("views").at(0).at("<i>");
  CHECK(plot.at("series") == json{name});
  CHECK(plot.at("points").dump() == "[[[1,20],[2,40]],[[1,11],[2,22]],[[1,110],[2,220]]]");
}

TEST_CASE_METHOD(browser, "figures of different placements are never in one plot") {
  json results = json::parse(run({"cat", stored_results}).out);
  for (json& each : results.at("runs")) {
    const bool is_far = each.at("parameters").at("progress") == "manual";
    for (json& figure : each.at("figures")) figure["exchange_ns"] = is_far ? 200 : 40;
  }
  const json views = show({write("moved.json", results.dump())}).at("views");
  REQUIRE(views.size() == 2);
  CHECK(views[0].at("Bandwidth").at("series").size() == 1);
  CHECK(views[0].at("Bandwidth").at("series") != views[1].at("Bandwidth").at("series"));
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
