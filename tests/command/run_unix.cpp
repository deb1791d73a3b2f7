// `parley run` as a Unix tool, with ranks that know nothing of Parley.
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {
namespace {

using strings = std::vector<std::string>;

command shell(const std::string& script) { return {"sh", "-c", script}; }

/// Runs a script in which `$0` is the `parley` command.
outcome run_script(const std::string& script, const process_options& options = {}) {
  return run({"bash", "-c", script, built("bin/parley")}, options);
}

/// The same, on a terminal whose screen is `out`.
command on_terminal(const std::string& script) {
  return {"env",  "SHELL=/bin/sh", "parley=" + built("bin/parley"), "script", "-qec",
          script, "/dev/null"};
}

strings sorted_lines(std::string_view text) {
  strings found = lines(text);
  std::sort(found.begin(), found.end());
  return found;
}

bool ends_soon(const std::string& process_id) {
  const detail::descriptor process(
      static_cast<int>(::syscall(SYS_pidfd_open, std::stoi(process_id), 0)));
  if (!process) return errno == ESRCH;
  pollfd ended{.fd = process.get(), .events = POLLIN};
  return ::poll(&ended, 1, 10000) == 1;
}

TEST_CASE("any program runs as a job, also with more ranks than cores") {
  const outcome result = run(parley_run(40, shell("echo $PMI_RANK of $PMI_SIZE")));
  CAPTURE(result);
  strings expected;
  for (int rank = 0; rank < 40; ++rank) expected.push_back(fmt::format("{} of 40", rank));
  std::sort(expected.begin(), expected.end());
  CHECK(sorted_lines(result.out) == expected);
  CHECK(result.err.empty());
  CHECK(result.status == 0);
}

TEST_CASE("the program's arguments reach it untouched") {
  const command arguments{"-np", "--set", "--", "[a,b]", "", "two words", "info", "--help"};
  const command separator = GENERATE(command{}, command{"--"});
  const outcome result = run(parley_command({"run", "-np", "1", "-mca", "pml", "ob1"}) + separator +
                             command{"printf", "%s\\n"} + arguments);
  CAPTURE(result);
  CHECK(lines(result.out) == arguments);
}

TEST_CASE("numbers in options are decimal, and a time may have a unit") {
  const outcome result = run(parley_command({"run", "-n", "010", "--grace", "500ms", "echo"}));
  CAPTURE(result);
  CHECK(lines(result.out).size() == 10);
}

TEST_CASE("a bad request gets one error that names the cause, and starts no rank") {
  static const scratch_folder folder;  // The cases are made once, and outlive each run.
  const auto [options, cause] = GENERATE(table<command, std::string>({
      {{"-n", "0"}, "0"},
      {{"-n", "many"}, "many"},
      {{"--bind", "sockets"}, "sockets"},
      {{"-n", "65537"}, "65536"},
      {{"--grace", "-1"}, "--grace"},
      {{"--grace", ""}, "--grace"},
      {{"--tag-outptu"}, "--tag-outptu"},
      {{"--set", "transport"}, "transport"},
      {{"-n", "4", "--set", "bootstrap=pmii"}, "'pmi'"},
      {{"-n", "4", "--set", "start.timeuot=1s"}, "start.timeout"},
      {{"-n", "4", "--set", "start.timeout=soon"}, "soon"},
      {{"-n", "4", "--config", folder.write("broken.toml", "\n[start\n")}, "broken.toml:2"},
  }));
  const outcome result = run(parley_command({"run"}) + options + command{"echo", "started"});
  CAPTURE(options, result);
  CHECK(result.status != 0);
  CHECK(result.out.empty());
  CHECK(occurrences(result.err, "parley: error:") == 1);
  CHECK(contains(result.err, cause));
}

TEST_CASE("a command line that would not be carried out as written is refused") {
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"$0 run -hostfiel hosts -n 2 echo a", "no option '-hostfiel'"},
      {"$0 run -n 2 -grace 5 echo a", "did you mean --grace?"},
      {"$0 run -h node1 -n 2 echo a", "-h asks for help"},
      {"$0 run -n 1 echo a : -n 1 --bind none echo b", "all other options stand first"},
      {"$0 run --trace '' echo a", "--trace lacks its value"},
      {"$0 run --trace= --keep-going echo a", "--trace lacks its value"},
      {"$0 run --trace --keep-going echo a", "--trace lacks its value"},
      {"exec -a mpiexec $0 -n 1 echo a : echo b", "after ':' -n, a count and a program must come"},
      {"$0 -hosts node1 run echo a", "no option '-hosts'"},
      {"$0 explain -hosts node1", "no option '-hosts'"},
      {"$0 info -human", "no option '-human'"},
      {"$0 bench latency -hosts node1", "no option '-hosts'"},
      {"$0 trace -human parts file", "no option '-human'"},
      {"$0 sweep -output=name plan.toml", "did you mean --output?"},
      {"$0 report results.json -html", "no option '-html'"},
      {"$0 run -n 3 $0 bench barrier -n 2", "the launcher has started 3"},
      {"$0 run -n 3 $0 explain -n 2", "the launcher has started 3"},
  }));
  const outcome result = run_script(line);
  CAPTURE(line, result);
  CHECK(result.status == 2);
  CHECK(result.out.empty());
  CHECK(occurrences(result.err, "parley: error:") == 1);
  CHECK(contains(result.err, cause));
}

TEST_CASE("a colon after --, an attached count and a plain request for help are carried out") {
  CHECK(run_script("$0 run -n2 -- echo a : b").out == "a : b\na : b\n");
  for (const std::string option : {"-h", "-help", "--help"})
    CHECK(contains(run_script("$0 run " + option).out, "--keep-going"));
}

TEST_CASE("a program that cannot run gets one error, and the status that a shell gives") {
  const scratch_folder folder;
  const outcome missing = run(parley_run(4, {"no-such-program"}));
  CHECK(missing.status == 127);
  CHECK(missing.err == "parley: error: cannot run 'no-such-program': No such file or directory\n");
  CHECK(run(parley_run(4, {folder.write("text", "")})).status == 126);
  CHECK(contains(run(parley_run(4, {})).err, "a program to run is required"));

  const outcome beside = run(command{"env", "-C", built("examples")} + parley_run(4, {"ring"}));
  CHECK(contains(beside.err, "Did you mean ./ring?"));
}

TEST_CASE("the limit on open files is raised for the launcher alone, or named") {
  const outcome soft = run_script("ulimit -Sn 40; $0 run -n 30 sh -c 'ulimit -Sn'");
  CHECK(lines(soft.out) == strings(30, "40"));
  const outcome hard = run_script("ulimit -n 40; $0 run -n 30 echo started");
  CHECK(hard.out.empty());
  CHECK(contains(hard.err, "the limit is 40"));
}

TEST_CASE("ranks get equal and separate shares of the CPUs that the launcher may use") {
  cpu_set_t allowed;
  REQUIRE(::sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  const int cpus = CPU_COUNT(&allowed);
  if (cpus < 2) skip("binding needs two CPUs");
  const command show{"grep", "Cpus_allowed_list", "/proc/self/status"};
  const std::string unbound = lines(run(show).out).at(0);

  const strings shares = lines(run(parley_run(cpus, show)).out);
  CHECK(std::ssize(std::set(shares.begin(), shares.end())) == cpus);
  for (const std::string& share : shares) CHECK(share.find_first_of(",-") == std::string::npos);

  CHECK(lines(run(parley_run(2, command{"--bind", "None"} + show)).out) == strings(2, unbound));
  CHECK(lines(run(parley_run(cpus + 1, show)).out) == strings(shares.size() + 1, unbound));

  const std::string one_cpu = shares.at(0).substr(shares.at(0).find('\t') + 1);
  CHECK(lines(run(command{"taskset", "-c", one_cpu} + parley_run(2, show)).out) ==
        strings(2, shares.at(0)));
}

TEST_CASE("lines stay whole, however they are written and wherever they go") {
  // Long lines to one stream, and slow ones to the other.
  const std::string rank = R"(
    for i in 1 2 3; do
      head -c 200000 /dev/zero | tr '\0' $PMI_RANK; echo
      printf $PMI_RANK >&2; sleep 0.02; echo $PMI_RANK >&2
    done)";
  const outcome result =
      run_script("$0 run -n 4 sh -c \"$rank\" 2>&1", {.environment = {{"rank", rank}}});
  const strings all = lines(result.out);
  REQUIRE(all.size() == 24);
  for (const std::string& line : all) {
    CHECK((line.size() == 2 || line.size() == 200000));
    CHECK(line.find_first_not_of(line.front()) == std::string::npos);
  }
}

TEST_CASE("--tag-output names the rank on each line, also on one that never ends") {
  const outcome result =
      run(parley_run(2, command{"--tag-output"} + shell("printf 'a\\n\\nb'; echo c >&2")));
  CHECK(sorted_lines(result.out) == strings{"[0] ", "[0] a", "[0] b", "[1] ", "[1] a", "[1] b"});
  CHECK(sorted_lines(result.err) == strings{"[0] c", "[1] c"});
}

TEST_CASE("rank 0 alone reads standard input, and bytes pass through unchanged") {
  std::string input(3'000'000, '\0');
  for (std::size_t at = 0; at < input.size(); ++at) input[at] = static_cast<char>(11 + at % 245);
  const outcome result = run(parley_run(3, {"cat"}), {.input = input});
  CHECK(result.status == 0);
  CHECK((result.out == input));
}

TEST_CASE("input that the job does not read is left for the next command") {
  CHECK(run_script("$0 run -n 2 true; cat", {.input = "mine\n"}).out == "mine\n");
}

TEST_CASE("closed standard streams do no harm") {
  CHECK(run_script("$0 run -n 2 sh -c 'cat && echo a && echo b >&2' <&- >&- 2>&-").status == 0);
}

TEST_CASE("a job whose reader has seen enough ends silently") {
  const outcome result = run_script("$0 run -n 3 yes | head -n 1; exit ${PIPESTATUS[0]}");
  CHECK(result.out == "y\n");
  CHECK(result.err.empty());
  CHECK(result.status == 128 + SIGPIPE);
}

TEST_CASE("output that cannot be written is an error") {
  const outcome result = run_script("$0 run -n 2 echo lost >/dev/full");
  CHECK(result.status == 1);
  CHECK(result.err == "parley: error: cannot write the job's output: No space left on device\n");
  CHECK(run_script("$0 run sh -c 'echo lost >&2' 2>/dev/full").status == 1);
  CHECK(run_script("$0 cc -show >/dev/full").status == 1);
  CHECK(run_script("$0 --version >/dev/full").status == 1);
}

TEST_CASE("a slow reader loses nothing") {
  CHECK(run_script("$0 run -n 2 seq 300000 | (sleep 0.2; wc -l)").out == "600000\n");
}

TEST_CASE("a reader that takes nothing does not keep the job from stopping") {
  const scratch_folder folder;
  const outcome result = run_script(R"(
    cd "$folder"; mkfifo stalled started; exec 3<>stalled
    $0 run --grace 0.1 sh -c 'seq 100000; echo >started; exec yes' >stalled &
    read -r <started; kill $!; wait $!)",
                                    {.environment = {{"folder", folder.path()}}});
  CHECK(result.status == 128 + SIGTERM);
}

TEST_CASE("a filter that a rank started may finish its output") {
  const outcome result = run(parley_run(1, {"bash", "-c", "exec > >(sleep 0.1; cat); echo late"}));
  CHECK(result.out == "late\n");
}

TEST_CASE("a failing rank ends the job with its status, and its last words come first") {
  // The grace period is for a job that is told to stop, and does not prolong one that failed.
  const outcome result = run(parley_run(3, command{"--grace", "1000"} + shell(R"(
    trap '' TERM
    [ $PMI_RANK = 2 ] || exec sleep 1000
    seq 20000 >&2; printf 'last words' >&2; exit 3)")));
  CHECK(result.status == 3);
  CHECK(result.err.ends_with("20000\nlast words\nparley: error: rank 2 exited with status 3\n"));
}

TEST_CASE("ranks that all fail get one message") {
  const outcome result = run(parley_run(8, shell("ulimit -c 0; kill -SEGV $$")));
  CAPTURE(result);
  CHECK(result.status == 128 + SIGSEGV);
  CHECK(lines(result.err).size() == 1);
  CHECK(contains(result.err, "was killed by SIGSEGV (Segmentation fault)"));
}

TEST_CASE("signals reach every rank, and the ranks decide the status") {
  const int signal = GENERATE(SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2);
  process job(parley_run(
      2, shell(fmt::format(
             "trap 'echo got it; kill -9 $!; exit 0' {}; sleep 1000 & echo ready; wait", signal))));
  job.wait_for_output("ready", 2);
  job.signal(signal);
  const outcome result = job.finish();
  CAPTURE(signal, result);
  CHECK(occurrences(result.out, "got it") == 2);
  CHECK(result.status == 0);
}

TEST_CASE("an interrupted job dies of the interrupt, silently, so that a calling script stops") {
  process job(parley_run(2, {"bash", "-c", "echo ready; exec sleep 1000"}));
  job.wait_for_output("ready", 2);
  job.signal(SIGINT);
  const outcome result = job.finish();
  CHECK(result.signal == SIGINT);
  CHECK(result.err.empty());
}

TEST_CASE("after SIGTERM a rank has the whole grace period, though another has ended") {
  process job(parley_run(2, shell(R"(
    [ $PMI_RANK = 0 ] || trap 'sleep 0.7; echo saved; exit 0' TERM
    (echo ready; exec sleep 1000) & wait)")));
  job.wait_for_output("ready", 2);
  job.signal(SIGTERM);
  const outcome result = job.finish();
  CHECK(contains(result.out, "saved"));
  CHECK(result.status == 128 + SIGTERM);
}

TEST_CASE("ranks that outstay the grace period, or a second interrupt, are killed") {
  const bool by_interrupts = GENERATE(false, true);
  process job(parley_run(2, command{"--grace", by_interrupts ? "1000" : "0.1"} + shell(R"(
    trap '' TERM; trap 'sleep 0.2; echo interrupted' INT
    sleep 1000 & echo ready; wait; wait)")));
  job.wait_for_output("ready", 2);
  job.signal(by_interrupts ? SIGINT : SIGTERM);
  if (by_interrupts) {
    job.wait_for_output("interrupted", 2);
    job.signal(SIGINT);
  }
  const outcome result = job.finish();
  CAPTURE(result);
  CHECK(result.status == 128 + SIGKILL);
  CHECK(lines(result.err).size() == 1);
  CHECK(contains(result.err, "--grace"));
}

TEST_CASE("an interrupt that `timeout` sends twice counts once") {
  process job(command{"timeout", "1000"} + parley_run(1, shell(R"(
    trap 'sleep 0.1; echo saved; kill $!; exit 0' INT
    sleep 1000 & echo ready; wait)")));
  job.wait_for_output("ready");
  job.signal(SIGINT);
  CHECK(job.finish().out == "ready\nsaved\n");
}

TEST_CASE("a signal that the caller ignores stays ignored") {
  process job(command{"env", "--ignore-signal=HUP,CHLD"} +
              parley_run(2, shell("echo ready; exec sleep 1000")));
  job.wait_for_output("ready", 2);
  job.signal(SIGHUP);
  job.signal(SIGUSR1);
  CHECK(job.finish().status == 128 + SIGUSR1);
}

TEST_CASE("suspending the launcher suspends the ranks, until it continues") {
  process job(parley_run(1, shell("echo $$; exec sleep 1000")));
  const std::string rank = lines(job.wait_for_output("\n")).at(0);
  const auto reaches = [](const std::string& id, char state) {
    return run(shell(fmt::format("until grep -q 'State:.{}' /proc/{}/status; do sleep 0.01; done",
                                 state, id)))
               .status == 0;
  };
  job.signal(SIGTSTP);
  CHECK(reaches(rank, 'T'));
  CHECK(reaches(std::to_string(job.id()), 'T'));
  job.signal(SIGCONT);
  CHECK(reaches(rank, 'S'));
}

TEST_CASE("neither ranks nor their children outlive a launcher that is killed") {
  process job(parley_run(2, shell("sleep 1000 & echo $!; echo $$; wait")));
  const strings started = lines(job.wait_for_output("\n", 4));
  job.signal(SIGKILL);
  for (const std::string& id : started) CHECK(ends_soon(id));
}

TEST_CASE("what a rank leaves running ends with the job") {
  const outcome result = run(parley_run(1, shell("sleep 1000 & echo $!")));
  CHECK(result.status == 0);
  CHECK(ends_soon(lines(result.out).at(0)));
}

TEST_CASE("a rank inherits no descriptor of the launcher's but its socket") {
  const command list = shell("ls /proc/$$/fd");
  CHECK(lines(run(parley_run(2, list)).out).size() == 2 * (lines(run(list).out).size() + 1));
}

TEST_CASE("on a terminal a rank can prompt and read, and its output is a terminal too") {
  process job(on_terminal(R"("$parley" run -n 2 sh -c '
    [ $PMI_RANK = 0 ] && [ -t 1 ] || exit 0
    printf "name? "; read -r name; echo "hello, $name"')"),
              {.keep_input_open = true});
  job.wait_for_output("name? ");
  job.send("you\n");
  CHECK(contains(job.finish().out, "hello, you"));
}

TEST_CASE("in the background of a terminal a job runs on, and leaves the input alone") {
  const outcome result =
      run(on_terminal(R"(set -m; "$parley" run sleep 0.1 & wait $!; echo "status $?"
                         read -r line; echo "shell read $line")"),
          {.input = "this\n", .keep_input_open = true});
  CAPTURE(result);
  CHECK(contains(result.out, "status 0"));
  CHECK(contains(result.out, "shell read this"));
}

}  // namespace
}  // namespace parley::test
