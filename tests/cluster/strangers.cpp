// What a job does about those who are not part of it.
#include <csignal>

#include "cluster/jobs.hpp"

namespace parley::test::stranger_tests {
namespace {

TEST_CASE("1,000 connections that send rubbish or nothing change nothing, and fill no log") {
  const hosts cluster(3);
  conversation job(cluster, {0, 1, 1});
  // To each port: some hang up, speak HTTP, send noise or stop halfway, and the rest stay silent.
  process strangers(
      cluster.on(2, command{"bash", "-c", R"(
    trap '' PIPE
    for point; do
      [[ $point = 127.* ]] && continue
      port=/dev/tcp/${point/://}
      for _ in {1..40}; do
        : <> "$port" || exit
        printf 'GET / HTTP/1.1\r\nHost: 10.77.0.2\r\nAccept: */*\r\n\r\n' > "$port"
        printf '%3000s' $RANDOM > "$port"
        exec {halfway}<> "$port" && printf Parley >&$halfway
        exec {silent}<> "$port" || exit
      done 2>/dev/null
      calls=$((calls + 200))
    done
    echo "called $calls"; exec cat)",
                            "strangers"} +
                        sockets(cluster, 1, "listening") + sockets(cluster, 0, "listening")),
      {.keep_input_open = true});
  CHECK(strangers.wait_for_output("called") == "called 1200\n");
  job.ask(1);
  job.ask(2);
  job.check_quiet_end();
}

TEST_CASE("two jobs on the same hosts and the same range of ports never mix") {
  const hosts cluster(2);
  const command words = parley_run(4, command{"--set=transport.tcp.first_port=7000"} +
                                          cluster.place({0, 1, 0, 1}, transfer("all", 300'000)));
  for (int round = 0; round < 3; ++round) {
    process first(words);
    process second(words);
    check_transferred(first.finish());
    check_transferred(second.finish());
  }
}

TEST_CASE("a job on one host opens no port under another launcher either") {
  const hosts cluster(1);
  process job(cluster.on(0, {"mpiexec.mpich", "-n", "3", program("rank"), "waits"}));
  job.wait_for_output("of 3", 3);
  // The ranks inherit a socket of the launcher's.
  CHECK(cluster.shell(0, "ss -Htunap | grep -v mpiexec | grep -c '\"rank\"' || true") == "0\n");
  job.signal(SIGTERM);
  job.finish();
}

}  // namespace
}  // namespace parley::test::stranger_tests
