// The benchmarks' statistics, verdicts and checks. Nothing here depends on how long anything takes.
#include <cmath>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "harness/catalogue.hpp"
#include "harness/sequence.hpp"
#include "report/bench_result.hpp"
#include "report/comparison_result.hpp"
#include "report/text.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace parley::bench {
namespace {

using test::contains;
using numbers = std::vector<double>;

std::vector<sample> taken_at(double exchange_ns, double value, std::size_t count = 5) {
  return std::vector<sample>(count, {value, exchange_ns, exchange_ns});
}

std::vector<sample> mixed(std::vector<sample> first, const std::vector<sample>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST_CASE("a summary interpolates its quantiles") {
  const summary figures = summarise({40, 10, 30, 20});
  CHECK(figures.count == 4);
  CHECK(numbers{figures.minimum, figures.lower_quartile, figures.median, figures.upper_quartile,
                figures.maximum} == numbers{10, 17.5, 25, 32.5, 40});
  CHECK(summarise({7}).upper_quartile == 7);
  CHECK(summarise({}).count == 0);
}

TEST_CASE("placements are found from noisy samples, and strays join none") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> noise(0.93, 1.07);
  const numbers truth{30, 79, 286};
  std::vector<sample> samples;
  std::vector<std::size_t> counts;
  for (const double exchange : truth) {
    counts.push_back(20 + random() % 100);
    for (std::size_t made = 0; made < counts.back(); ++made) {
      samples.push_back({exchange, exchange * noise(random), exchange * noise(random)});
    }
  }
  // A chain of these must not tie two clusters together.
  for (const double stray : {115.0, 140.0, 170.0, 200.0, 900.0})
    samples.push_back({0, stray, stray});
  samples = mixed(samples, std::vector<sample>(50, {0, 79, 286}));
  std::shuffle(samples.begin(), samples.end(), random);

  const placements found(samples);
  REQUIRE(found.exchange_ns().size() == truth.size());
  for (std::size_t index = 0; index < truth.size(); ++index) {
    CHECK(found.select(samples, index) == numbers(counts[index], truth[index]));
  }
}

TEST_CASE("a result has a group for each placement, and counts the samples that it drops") {
  const auto samples = mixed(mixed(taken_at(286, 400), taken_at(79, 120, 4)), {{999, 79, 286}});
  const bench_result result = evaluate("latency", {{"latency", "ns", 8, samples}}, {"a \"note\""});
  const auto document = nlohmann::json::parse(as_json(result));
  const auto& latency = document.at("results").at(0);
  CHECK(latency.at("dropped") == 1);
  REQUIRE(latency.at("placements").size() == 2);
  CHECK(latency["placements"][0].at("exchange_ns") == 79);
  CHECK(latency["placements"][0].at("median") == 120);
  CHECK(latency["placements"][1].at("samples") == 5);
  CHECK(document.at("notes").at(0) == "a \"note\"");
  CHECK(contains(as_text(result), "| latency  | 8 B  | 286 ns        | 400 ns |"));
}

TEST_CASE("samples that were never steady are summarised whole, with a note") {
  const bench_result result =
      evaluate("rate", {{"rate", "M/s", 8, {{1, 50, 99}, {3, 99, 50}}}}, {});
  const placed_summary& group = result.quantities.at(0).groups.at(0);
  CHECK_FALSE(group.exchange_ns);
  CHECK(group.figures.median == 2);
  CHECK(contains(result.notes.at(0), "too few were steady"));
}

TEST_CASE("each kind of target is met up to its bound, and missed beyond") {
  const auto verdict = [](target goal, double ours) {
    const entry rival{"rival", {{100}}, true};
    const entry only_shown{"shown", {{1}}};
    return judge({{"row", "ns", goal, false, {{"Parley", {{ours}}}, rival, only_shown}}})
        .at(0)
        .rows.at(0)
        .verdict;
  };
  using enum target::kind;
  CHECK(verdict({ratio_at_most, 1.25}, 125) == outcome::met);
  CHECK(verdict({ratio_at_most, 1.25}, 126) == outcome::missed);
  CHECK(verdict({ratio_at_least, 0.75}, 75) == outcome::met);
  CHECK(verdict({ratio_at_least, 0.75}, 74) == outcome::missed);
  CHECK(verdict({value_at_most, 24}, 24) == outcome::met);
  CHECK(verdict({value_at_most, 24}, 25) == outcome::missed);
  CHECK(verdict({excess_at_most, 10}, 110) == outcome::met);
  CHECK(verdict({excess_at_most, 10}, 111) == outcome::missed);
}

TEST_CASE("programs are compared within a placement, whatever their luck in drawing it") {
  // Over all samples Parley's median is the lower, although it loses where the cores are near.
  const entry ours{"Parley", mixed(taken_at(79, 150, 20), taken_at(286, 300))};
  const entry ucp{"UCP", mixed(taken_at(79, 120), taken_at(286, 335, 20)), true};
  const entry unbracketed{"perftest", {{340}, {125}, {341}, {126}, {342}, {127}}, true, "UCP"};
  const target goal{target::kind::ratio_at_most, 1};
  const comparison_result result{
      .tables = judge({{"latency", "ns", goal, true, {ours, ucp, unbracketed}}}),
      .notes = {"not UTF-8: \xff"}};

  const auto tables = nlohmann::json::parse(as_json(result)).at("placements");
  REQUIRE(tables.size() == 2);
  const auto& near = tables[0].at("rows").at(0);
  const auto& far = tables[1].at("rows").at(0);
  CHECK(near.at("verdict") == "missed");
  CHECK(near.at("programs").at(1).at("ratio") == 1.25);
  CHECK(near.at("programs").at(2).at("median") == 126);
  CHECK(far.at("verdict") == "met");
  CHECK(far.at("programs").at(2).at("median") == 341);
  CHECK(contains(as_text(result), "| 79.0 ns       | 150 ns | UCP        | 120 ns     | 1.25  |"));
}

TEST_CASE("a target stays open while its evidence is missing") {
  const auto verdict = [](std::vector<entry> entries) {
    const target goal{target::kind::ratio_at_most, 1};
    return judge({{"latency", "ns", goal, true, std::move(entries)}}).at(0).rows.at(0).verdict;
  };
  const entry ours{"Parley", taken_at(79, 100)};
  const entry slower{"slower", taken_at(79, 200), true};
  CHECK(verdict({ours, slower}) == outcome::met);
  CHECK(verdict({ours}) == outcome::open);
  CHECK(verdict({ours, slower, {"failed", {}, true}}) == outcome::open);
  CHECK(verdict({{"Parley", {}}, slower}) == outcome::open);
  CHECK(verdict({{"Parley", {{100, 79, 286}}}, {"slower", {{200, 286, 79}}, true}}) ==
        outcome::open);
}

TEST_CASE("a row without a target shows its ratio, and has no verdict") {
  const measured_row row{"row",
                         "ns",
                         {target::kind::ratio_at_most},
                         true,
                         {{"Parley", taken_at(79, 300)}, {"rival", taken_at(79, 100), true}}};
  const comparison_result result{.tables = judge({row})};
  CHECK(result.tables.at(0).rows.at(0).verdict == outcome::no_target);
  CHECK(contains(as_text(result), "| 3.00  | none   | no target |"));
}

measured_row pattern_row(const std::string& name, std::vector<sample> ours,
                         std::vector<sample> first, std::vector<sample> second) {
  return {"patterns " + name,
          "ns",
          {.is = target::kind::ratio_at_most, .bound = 1.05, .mean = 0.65},
          true,
          {{"Parley", std::move(ours)},
           {"first", std::move(first), true},
           {"second", std::move(second), true}}};
}

TEST_CASE("the mean of a family is geometric, and against the best rival in each row") {
  const auto mean_with = [](double ours, const std::vector<sample>& last_rival) {
    return judge({pattern_row("a", taken_at(79, 25), taken_at(79, 100), taken_at(79, 900)),
                  pattern_row("b", taken_at(79, ours), taken_at(79, 4000), last_rival)})
        .at(0)
        .rows.at(2);
  };
  const judged_row mean = mean_with(1000, taken_at(79, 1000));
  CHECK(mean.name == "patterns mean");
  CHECK(rounded(mean.entries.at(1).ratio.value_or(0)) == "0.500");
  CHECK(mean.verdict == outcome::met);
  CHECK(mean_with(2000, taken_at(79, 1000)).verdict == outcome::missed);
  CHECK(mean_with(1000, {}).verdict == outcome::open);
  CHECK(mean_with(8000, {}).verdict == outcome::missed);
}

TEST_CASE("over all placements, a pattern counts where it met every rival") {
  // Where the cores are far, `a` has not met the faster rival.
  const auto tables =
      judge({pattern_row("a", mixed(taken_at(79, 120), taken_at(286, 100)), taken_at(79, 100),
                         mixed(taken_at(79, 900), taken_at(286, 900))),
             pattern_row("b", taken_at(286, 30), taken_at(286, 100), taken_at(286, 200))});
  REQUIRE(tables.size() == 3);
  CHECK(tables[0].rows.at(2).verdict == outcome::open);
  CHECK(tables[1].rows.at(2).verdict == outcome::open);
  const std::vector<judged_row>& overall = tables[2].rows;
  CHECK(overall.at(0).name == "patterns worst: a");
  CHECK(overall.at(0).verdict == outcome::missed);
  CHECK(rounded(overall.at(1).entries.at(1).ratio.value_or(0)) == "0.600");
  CHECK(overall.at(1).verdict == outcome::met);
}

TEST_CASE("the check of a sequence notices any wrong element, and only in its own elements") {
  constexpr int count = 11;
  const int stride = GENERATE(1, 3);
  const int damaged = GENERATE_COPY(range(0, count * stride));
  numbers values(count * stride);
  const elements all{values.data(), count, stride};
  write_sequence(all, 5);
  CHECK(values.at((count - 1) * stride) == 15);
  CHECK(is_sequence(all, 5));
  CHECK_FALSE(is_sequence(all, 5, 2));
  values.at(damaged) += 1;
  CHECK(is_sequence(all, 5) == (damaged % stride != 0));
}

TEST_CASE("series are read back from among a library's own output") {
  const series written{"latency", "ns", 8, {{123.5, 79, 80}, {2e6, 0, 0}}};
  std::ostringstream out;
  out << "UCX WARN 3 4\n\n";
  write_series(out, written);
  CHECK(read_series(out.str()) == std::vector{written});
}

TEST_CASE("sizes are read as people write them") {
  CHECK(parse_sizes("0,8B, 64k ,1 MiB,1gb") ==
        std::vector<std::size_t>{0, 8, 64 << 10, 1 << 20, 1 << 30});
  for (const char* bad : {"", "8,", "-1", "1.5M", "8ib", "K", "2G", "99999999999999999999"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_sizes(bad), std::invalid_argument);
  }
}

TEST_CASE("a message has arrived only when its stamp and the end of each 4 KiB have") {
  using sizes = std::pair<std::size_t, std::size_t>;
  const auto [bytes, late] =
      GENERATE(sizes{1, 0}, sizes{8, 7}, sizes{9000, 4095}, sizes{9001, 9000});
  messages sent(1, bytes);
  messages received(1, bytes);
  sent.fill(1);
  sent.stamp(0, 1);
  received.spoil(1);
  std::copy(sent[0].begin(), sent[0].end(), received[0].begin());
  received[0][late] = ~sent[0][late];
  CHECK_FALSE(received.has_arrived(1));
  received[0][late] = sent[0][late];
  CHECK(received.has_arrived(1));
}

/// Five equal samples, in microseconds, but for a computation that is `jitter` longer in every
/// other.
overlap_result figures_for(double communication, double computation, double both, double overlapped,
                           double jitter = 0) {
  constexpr seconds us{1e-6};
  overlap_samples taken{.clock_cost = 0.025 * us};
  for (int index = 0; index < 5; ++index) {
    taken.times.push_back(
        {communication * us, (computation + index % 2 * jitter) * us, both * us, overlapped * us});
  }
  return overlap_figures(taken, 64);
}

/// The first sample of each figure, as `parley bench` prints it.
std::map<std::string, std::string> first_samples(const overlap_result& result) {
  std::map<std::string, std::string> all;
  for (const series& each : result.figures) {
    all[each.name] = rounded(std::round(each.samples.at(0).value * 1000) / 1000);
  }
  return all;
}

TEST_CASE(
    "the share hidden is the time saved, and the cycles of a progress thread count against it") {
  const auto percentages = [](double both, double overlapped) {
    const auto all = first_samples(figures_for(100, 400, both, overlapped));
    return all.at("hidden") + ' ' + all.at("background") + ' ' + all.at("compute-slowdown");
  };
  CHECK(percentages(400, 400) == "100 100 0");
  CHECK(percentages(500, 400) == "0 0 0");
  CHECK(percentages(500, 500) == "0 100 25.0");
  CHECK(percentages(450, 420) == "50.0 70.0 5.00");
  CHECK(percentages(900, 800) == "-400 0 100");
}

TEST_CASE("a percentage of a time that is lost in the noise is left out, with a note") {
  const overlap_result noisy = figures_for(10, 400, 405, 400, 1.1);
  const auto figures = first_samples(noisy);
  CHECK_FALSE(figures.contains("hidden"));
  CHECK_FALSE(figures.contains("background"));
  CHECK(figures.at("compute-slowdown") == "0");
  CHECK(figures.at("exposed") == "5.00");
  CHECK(figures.at("both") == "405");
  REQUIRE(noisy.notes.size() == 1);
  CHECK(contains(noisy.notes[0], "the communication takes less than 10 times the noise"));
  CHECK(figures_for(10, 400, 405, 400, 0.9).notes.empty());
  CHECK(figures_for(0.05, 0.05, 0.1, 0.05).notes.size() == 2);
}

TEST_CASE("the length of a computation is a time, or a multiple of the communication") {
  const auto in_us_beside_1_ms = [](const char* text) {
    return std::round(in_us(parse_computation_time(text).beside(seconds{1e-3})));
  };
  CHECK(in_us_beside_1_ms("30") == 30);
  CHECK(in_us_beside_1_ms("500us") == 500);
  CHECK(in_us_beside_1_ms("2.5ms") == 2500);
  CHECK(in_us_beside_1_ms("1s") == 1e6);
  CHECK(in_us_beside_1_ms("0.5x") == 500);
  for (const char* bad : {"", "x", "0", "-1ms", "11s", "1001x", "nan", "infx", "2 h", "1,2"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_computation_time(bad), std::invalid_argument);
  }
}

TEST_CASE("the data of an overlapped operation is wrong if it is old, misplaced or damaged") {
  std::array ranks{overlap_data(collective::alltoall, 0, 2, 20),
                   overlap_data(collective::alltoall, 1, 2, 20)};
  REQUIRE(ranks[1].bytes() == 24);
  const std::span<double> output = ranks[1].output();
  const auto deliver = [&](std::size_t part) {
    for (std::size_t from = 0; from < 2; ++from) {
      ranks.at(from).write_input(7);
      std::ranges::copy(ranks.at(from).input().subspan(3 * part, 3), &output[3 * from]);
    }
  };
  deliver(0);
  CHECK_THROWS(ranks[1].check_output(7));
  deliver(1);
  CHECK_NOTHROW(ranks[1].check_output(7));
  CHECK_THROWS(ranks[1].check_output(8));
  output.back() += 1;
  CHECK_THROWS(ranks[1].check_output(7));
}

/// No message of the harness's own has this size.
constexpr std::size_t payload_bytes = 101;

/// Joins two threads, and damages one byte of every payload. No real library does so on request.
struct faulty_wire {
  std::size_t damaged_byte = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::array<std::deque<std::vector<std::byte>>, 2> for_rank;
  std::string first_failure;
};

struct faulty_communicator {
  using request = std::optional<incoming>;

  faulty_wire& wire;
  int me;

  [[nodiscard]] int rank() const { return me; }

  void progress() {
    const std::lock_guard lock(wire.mutex);
    if (!wire.first_failure.empty()) throw std::runtime_error("the other rank failed");
  }

  void send(outgoing data) {
    const std::lock_guard lock(wire.mutex);
    auto& copy = wire.for_rank.at(1 - me).emplace_back(data.begin(), data.end());
    if (copy.size() == payload_bytes) copy.at(wire.damaged_byte) ^= std::byte{1};
    wire.changed.notify_all();
  }

  void receive(incoming data) {
    std::unique_lock lock(wire.mutex);
    auto& queue = wire.for_rank.at(me);
    wire.changed.wait(lock, [&] { return !queue.empty() || !wire.first_failure.empty(); });
    if (queue.empty()) throw std::runtime_error("the other rank failed");
    std::copy(queue.front().begin(), queue.front().end(), data.begin());
    queue.pop_front();
  }

  void start_send(outgoing data, request&) { send(data); }
  static void start_receive(incoming data, request& started) { started = data; }

  void wait(std::span<request> started) {
    for (const request& each : started) {
      if (each) receive(*each);
    }
  }
};

TEST_CASE("every benchmark notices a wrong byte at either end of a message") {
  const std::string name = GENERATE("latency", "rate", "bandwidth", "overlap", "idle", "memory");
  faulty_wire wire{.damaged_byte = GENERATE(std::size_t{0}, payload_bytes - 1)};
  CAPTURE(name, wire.damaged_byte);
  const auto be_rank = [&](int rank) {
    try {
      faulty_communicator other{wire, rank};
      benchmark_runner(other).run(name, {payload_bytes, seconds{0.01}});
    } catch (const std::exception& failure) {
      const std::lock_guard lock(wire.mutex);
      if (wire.first_failure.empty()) wire.first_failure = failure.what();
      wire.changed.notify_all();
    }
  };
  std::thread second(be_rank, 1);
  be_rank(0);
  second.join();
  CAPTURE(wire.first_failure);
  CHECK(contains(wire.first_failure, wire.damaged_byte == 0 ? "at offset 0" : "at offset 96"));
}

}  // namespace
}  // namespace parley::bench
