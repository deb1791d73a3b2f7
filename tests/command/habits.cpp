// The command lines that users of other launchers have.
#include <algorithm>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test::habit_tests {
namespace {

/// `$1` is a folder with the file `hosts`.
outcome run_line(const std::string& line, const std::string& hostfile = "localhost slots=2\n") {
  const scratch_folder folder;
  folder.write("hosts", hostfile);
  return run({"bash", "-c",
              R"(cd "$1"; mpirun=$0/lib/parley/mpi/bin/mpirun; PATH=$0/bin:$PATH; )" + line,
              built(""), folder.path()});
}

std::string sorted_lines(const std::string& text) {
  std::vector<std::string> all = lines(text);
  std::ranges::sort(all);
  std::string joined;
  for (const std::string& each : all) joined += each + ';';
  return joined;
}

TEST_CASE("the options of mpirun and mpiexec are carried out") {
  const auto [options, expected] = GENERATE(table<std::string, std::string>({
      {"-np 2 -x A=1 -x PATH -x UNSET", "1;1;"},
      {"-n 2 -genv A '-x y' -env B=2", "-x y 2;-x y 2;"},
      {"-H localhost:2 -bind-to none -map-by slot -genvall -env A ''", ";;"},
      {"--hostfile hosts --map-by :OVERSUBSCRIBE --bind-to Core:overload-allowed -timeout 60",
       ";;"},
      {"-c 3 --oversubscribe -l --mca mpi_yield_when_idle 1 --mca coll ^hcoll --gmca plm rsh",
       "[0] ;[1] ;[2] ;"},
      {"-N 2 --prtemca a b -iface lo", ";;"},
      {"-n 1 -x A=all -env B first sh -c 'echo $A $B' : -np 2 -env B second",
       "all first;all second;all second;"},
      {"-n 1 -wdir /usr pwd : -n 1 -x A=own --wdir /", "/usr;own;"},
  }));
  const outcome result = run_line("$mpirun " + options + " sh -c 'echo $A $B'");
  CAPTURE(options, result);
  CHECK(result.status == 0);
  CHECK(sorted_lines(result.out + result.err) == expected);
}

TEST_CASE("what cannot be honoured is refused, with the nearest thing that can") {
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"$mpirun --map-by ppr:2:socket true", "ppr:N:node"},
      {"$mpirun --bind-to board true", "numa or socket"},
      {"$mpirun --rankfile hosts true", "--map-by"},
      {"$mpirun -outfile-pattern out true", "--tag-output"},
      {"$mpirun -np 2 --map-by slot:PE=9999 true", "cannot have 9999 cores each"},
      {"$mpirun -np 3 -f hosts --nooversubscribe true", "its hosts may have only 2"},
      {"$mpirun -H a:0 true", "'0' is no number of slots"},
      {"$mpirun -H 'n[1-3]' true", "scontrol show hostnames"},
      {"$mpirun -H=-oOption true", "is no name of a host"},
      {"$mpirun -H localhost -f hosts true", "excludes"},
      {"$mpirun -f none true", "none"},
      {"$mpirun -genv A", "is not NAME=VALUE"},
      {"$mpirun --mca btl_tcp_if_includ lo true", "Did you mean 'btl_tcp_if_include'"},
      {"$mpirun --mca mtl psm2 true", "there is no 'psm2'"},
      {"$mpirun --mca start.timeuot 1 true", "Did you mean 'start.timeout'"},
      {"$mpirun --hostfil hosts true", "did you mean --hostfile?"},
      {"$mpirun -np 2 --debug 2 true", "the job's last rank is 1"},
      {"PATH=/nowhere $mpirun -H other /bin/true", "srun, Hydra or Open MPI's mpirun"},
      {"parley rnu", "did you mean run?"},
      {"parley info timeuot", "Did you mean"},
  }));
  const outcome result = run_line(line);
  CAPTURE(line, result);
  CHECK(result.status != 0);
  CHECK(occurrences(result.err, "parley: error:") == 1);
  CHECK(contains(result.err, cause));
}

TEST_CASE("a bad hostfile is refused by its line") {
  CHECK_THAT(run_line("$mpirun -f hosts true", "# none\n\n").err, mentions("hosts names no host"));
  CHECK_THAT(run_line("$mpirun -f hosts true", "localhost\r\n\r\na b\r\n").err,
             mentions("hosts, line 3: 'b' cannot be honoured"));
}

TEST_CASE("ranks are bound as asked, and the report says so") {
  if (run({"taskset", "-c", "0,1", "nproc"}).out != "2\n") skip("it needs the CPUs 0 and 1");
  const auto [options, expected] = GENERATE(table<std::string, std::string>({
      {"-n 3 --bind-to core", "0;1;0;"},
      {"-n 2 --bind-to socket", "0-1;0-1;"},
      {"-n 1 --map-by slot:PE=1", "0;"},
      {"-n 2 --map-by socket", "0;1;"},
      {"-n 1 -bind-to core:2", "0-1;"},
  }));
  const outcome result = run_line(
      "HWLOC_SYNTHETIC='pack:1 core:2 pu:1' taskset -c 0,1 $mpirun --report-bindings " + options +
      R"( sh -c 'echo $PMI_RANK $(sed -n "s/^Cpus_allowed_list://p" /proc/self/status)' | sort | cut -d' ' -f2 | tr '\n' ';')");
  CAPTURE(options, result);
  CHECK(result.out == expected);
  CHECK(lines(result.err).at(0).ends_with(' ' + expected.substr(0, expected.find(';'))));
}

TEST_CASE("a parameter of Open MPI's that means nothing here is listed at verbosity 10") {
  const command line{"--mca", "orte_base_help_aggregate", "0", example("ring")};
  CHECK(run(parley_run(2, line)).err.empty());
  CHECK(occurrences(run(parley_run(2, command{"--set=verbose=10"} + line)).err,
                    "orte_base_help_aggregate") == 1);
}

TEST_CASE("help, the version and a parameter's meaning are there for the asking") {
  CHECK(run_line("parley help run").out == run_line("parley run --help").out);
  CHECK(run_line("$mpirun -V").out == run_line("parley --version").out);
  const std::string shown = run_line("parley info Start-Time --set start.timeout=7s").out;
  CHECK(shown.starts_with("start.timeout = 7s (from --set)\n  How long a rank waits"));
  CHECK(run_line("parley info btl_tcp_if_include").out.starts_with("transport.tcp.interfaces = "));
}

TEST_CASE("--debug gives the terminal to gdb, in which Ctrl-C stops only that rank") {
  process terminal({"script", "--quiet", "--return", "--command",
                    built("bin/parley") + " run -n 2 --debug 1 " + program("survivor") +
                        " sleeps; test -t 0 && read -r word && echo back $word",
                    "/dev/null"},
                   {.environment = {{"TERM", "dumb"}}, .keep_input_open = true});
  terminal.wait_for_output("(gdb)");
  terminal.send("run\n");
  terminal.wait_for_output("started", 2);
  terminal.send("\x03");
  terminal.wait_for_output("(gdb)", 2);
  terminal.send("print 6 * 7\nset confirm off\nquit\n");
  terminal.wait_for_output("parley: error: rank 1");
  terminal.send("again\n");
  CHECK_THAT(terminal.finish().out,
             mentions("received signal SIGINT") && mentions("= 42") && mentions("back again"));
}

}  // namespace
}  // namespace parley::test::habit_tests
