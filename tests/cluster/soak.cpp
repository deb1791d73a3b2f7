// Seeded runs, each of which kills or stops one rank at some moment of its life.
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "cluster/jobs.hpp"

namespace parley::test::soak_tests {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr int ranks = 5;

struct layout {
  std::vector<int> host_of;
  command settings;
};

const std::vector<layout> native_layouts{
    {{0, 0, 0, 0, 0}, {}},
    {{0, 0, 1, 1, 2}, {}},
    {{0, 0, 0, 0, 0}, {"--set=transport=tcp", "--set=progress=manual"}}};

// UCX 1.13 aborts if a peer dies while a connection to it is being made.
std::vector<layout> ucx_layouts() {
  const std::string folder =
      (std::filesystem::path(program("survivor")).parent_path() / "../../lib/parley-other-ucx");
  if (!std::filesystem::exists(folder)) {
    skip("configure with -DPARLEY_OTHER_UCX=PREFIX for a current UCX");
  }
  return {{{0, 0, 1, 1, 2}, {"--set=messaging=ucx", "--set=module_folder=" + folder}}};
}

std::size_t entries_in(const std::string& folder) {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

/// A job whose ranks say who they are before they start.
class trial {
 public:
  trial(const hosts& cluster, const layout& where, bool keeps_going)
      : job_(parley_run(ranks, where.settings + command(keeps_going ? 1 : 0, "--keep-going") +
                                   cluster.place(
                                       where.host_of,
                                       {"sh", "-c", "echo rank $PMI_RANK is $$; exec $0 works 12",
                                        program("survivor")})),
             {.environment = {{"UCX_TLS", "tcp,self"}, {"TMPDIR", temporary_.path()}},
              .deadline = 60s}) {
    const std::string out = job_.wait_for_output(" is ", ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      const std::string mark = fmt::format("rank {} is ", rank);
      processes_.push_back(std::stoi(out.substr(out.find(mark) + mark.size())));
    }
  }

  // The launcher reaps no rank before its own end, and then the number is not reused so soon.
  void signal(int rank, int number) const {
    ::kill(processes_.at(static_cast<std::size_t>(rank)), number);
  }

  outcome finish() {
    outcome result = job_.finish();
    for (const pid_t each : processes_) CHECK(::kill(each, 0) != 0);
    CHECK(entries_in(temporary_.path()) + entries_in("/dev/shm") == 0);
    return result;
  }

 private:
  scratch_folder temporary_;
  process job_;
  std::vector<pid_t> processes_;
};

clock::duration undisturbed_time(const hosts& cluster, const layout& where) {
  trial job(cluster, where, true);
  const auto start = clock::now();
  REQUIRE(occurrences(job.finish().out, "done by 5") == ranks);
  return clock::now() - start;
}

/// Returns what became of the job.
std::string disturb(const hosts& cluster, const layout& where, clock::duration usual,
                    unsigned seed) {
  std::mt19937 dice(seed);
  const bool stops = dice() % 4 == 0;
  const bool keeps_going = dice() % 3 != 0;
  const int victim = static_cast<int>(dice() % ranks);
  const auto moment = usual * (dice() % 1100) / 1000;

  trial job(cluster, where, keeps_going);
  std::this_thread::sleep_for(moment);
  job.signal(victim, stops ? SIGSTOP : SIGKILL);
  if (stops) std::this_thread::sleep_for(std::chrono::milliseconds{dice() % 500});
  if (stops) job.signal(victim, SIGCONT);
  CAPTURE(seed, stops, keeps_going, victim);
  const outcome result = job.finish();
  CAPTURE(result);

  const std::size_t done = occurrences(result.out, "done by");
  if (stops || result.err.empty()) {
    CHECK(result.status == 0);
    CHECK(result.err.empty());
    CHECK(occurrences(result.out, "done by 5") == ranks);
    return stops ? "stopped and finished" : "ended before the kill";
  }
  // The one message is about the victim, so no survivor has crashed or found wrong data.
  CHECK(lines(result.err).at(0).find(fmt::format("rank {} was killed by SIGKILL", victim)) !=
        std::string::npos);
  if (contains(result.err, "no survivor has handled")) {
    CHECK(lines(result.err).size() == 2);
    CHECK(result.status == 128 + SIGKILL);
    CHECK(occurrences(result.out, "done by 5") == done);
    return "killed after the others' last operation";
  }
  CHECK(lines(result.err).size() == (contains(result.err, "without joining") ? 2 : 1));
  if (contains(result.err, "error:")) {
    CHECK(result.status == 128 + SIGKILL);
    CHECK((!keeps_going || done == 0));
    return keeps_going ? "killed during the start" : "killed, and the job ended";
  }
  CHECK(result.status == 0);
  CHECK(done >= ranks - 1);
  CHECK((occurrences(result.out, "done by 5") == done ||
         occurrences(result.out, "done by 4") == done));
  return contains(result.out, "done by 4") ? "killed, and the others finished"
                                           : "killed during the shutdown";
}

void soak(const std::vector<layout>& layouts, unsigned runs) {
  const hosts cluster(3);
  std::vector<clock::duration> usual;
  usual.reserve(layouts.size());
  for (const layout& each : layouts) usual.push_back(undisturbed_time(cluster, each));
  std::map<std::string, int> counts;
  for (unsigned seed = 0; seed < runs; ++seed) {
    const std::size_t kind = seed % layouts.size();
    ++counts[disturb(cluster, layouts[kind], usual[kind], seed)];
  }
  for (const auto& [what, count] : counts) fmt::print("{:5} {}\n", count, what);
}

TEST_CASE("a rank that is killed or stopped at any moment causes no hang, crash or leftover") {
  soak(native_layouts, 15);
}

TEST_CASE("nor does it over UCX") { soak(ucx_layouts(), 5); }

TEST_CASE("the same in 200 runs", "[.soak]") { soak(native_layouts, 200); }

TEST_CASE("the same in 100 runs over UCX", "[.soak]") { soak(ucx_layouts(), 100); }

}  // namespace
}  // namespace parley::test::soak_tests
