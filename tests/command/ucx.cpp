// messaging/ucx on one host.
#include "support/ucx.hpp"

#include <sys/inotify.h>

#include <array>
#include <filesystem>

#include "parley/component/descriptor.hpp"
#include "support/rdma.hpp"

namespace parley::test {
namespace {

outcome over_ucx(int ranks, const command& arguments, const environment& variables = {}) {
  return run(parley_run(ranks, command{"--set=messaging=ucx"} + arguments),
             {.environment = variables});
}

void check_one_error(const outcome& result, const std::vector<std::string>& parts) {
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(result.out.empty());
  CHECK(occurrences(result.err, "error:") == 1);
  for (const std::string& part : parts) CHECK(contains(result.err, part));
}

TEST_CASE("a job over UCX prints nothing, even if it ends with messages that nobody received") {
  const std::string mode = GENERATE("ring", "leftovers");
  const std::string transports = GENERATE("all", "tcp", "sm,self");
  const int ranks = GENERATE(1, 3);
  CAPTURE(mode, transports, ranks);
  check_silent(over_ucx(ranks, ucx_job(mode), {{"UCX_TLS", transports}}));
}

TEST_CASE("UCX leaves signal handlers, the alternate stack and the environment as they were") {
  check_silent(over_ucx(2, ucx_job("guest")));
}

TEST_CASE("a runtime over UCX leaves no thread or descriptor, and a second one works") {
  check_silent(run(ucx_job("twice"), {.environment = {{"PARLEY_MESSAGING", "ucx"}}}));
}

TEST_CASE("a rank that sleeps on UCX's descriptor wakes for every message") {
  const std::string transports = GENERATE("all", "tcp");
  check_silent(over_ucx(2, ucx_job("naps"), {{"UCX_TLS", transports}}));
}

TEST_CASE("a job on one host loads UCX only if it is named, even beside an RDMA port") {
  const made_up_host host;
  host.add({});
  const outcome unnamed =
      run(parley_run(2, ucx_job("libraries")), {.environment = host.variables()});
  CHECK(contains(unnamed.out, "libparley.so"));
  CHECK_FALSE(contains(unnamed.out, "libucs.so"));
  CHECK(contains(over_ucx(2, ucx_job("libraries")).out, "libucs.so"));
}

TEST_CASE("UCX never names a file in /dev/shm, so a rank that is killed can leave none") {
  const detail::descriptor watch{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  REQUIRE(::inotify_add_watch(watch.get(), "/dev/shm", IN_CREATE) >= 0);
  const outcome result = over_ucx(2, ucx_job("libraries"), {{"UCX_TLS", "posix,self"}});
  CHECK(contains(result.out, "/dev/shm/"));
  std::array<char, 4096> events{};
  const bool has_events = ::read(watch.get(), events.data(), events.size()) > 0;
  CHECK_FALSE((has_events && contains({events.data(), events.size()}, "ucx")));

  // Without the link in /proc, peers need the name.
  const outcome by_name = over_ucx(2, ucx_job("libraries"), {{"UCX_POSIX_USE_PROC_LINK", "n"}});
  CHECK(by_name.status == 0);
  CHECK(contains(by_name.out, "/dev/shm/ucx_shm_posix_"));
}

TEST_CASE("UCX makes no System V segment, unless its ranks may need them or UCX_TLS asks") {
  const auto has_segment = [](const environment& variables) {
    const outcome result = over_ucx(2, ucx_job("libraries"), variables);
    REQUIRE(result.status == 0);
    return contains(result.out, "/SYSV");
  };
  CHECK(has_segment({{"UCX_TLS", "sysv,self"}}));
  const bool is_contained =
      std::filesystem::read_symlink("/proc/self/ns/user") != "user:[4026531837]";
  CHECK(has_segment({}) == is_contained);
}

TEST_CASE("--mca pml ucx never opens the transport framework") {
  const command verbose{"--set=transport.verbose=10"};
  check_silent(run(parley_run(2, command{"--mca", "pml", "ucx"} + verbose + ucx_job("ring"))));
  CHECK(contains(run(parley_run(2, verbose + ucx_job("ring"))).err, "transport/shm"));
}

TEST_CASE("explain reports the transport that UCX's endpoint really uses") {
  need_ucx_module();
  const auto explain = [](const char* transports) {
    return run(parley_command({"explain", "-n", "2", "--set=messaging=ucx"}),
               {.environment = {{"UCX_TLS", transports}}});
  };
  const outcome memory = explain("posix,tcp");
  const outcome network = explain("tcp");
  CAPTURE(memory, network);
  CHECK(has_line(memory.out, {"ucx → posix"}));
  CHECK(has_line(network.out, {"ucx → tcp on lo", "loopback"}));
  CHECK(has_line(network.out, {"transport", "closed"}));
}

TEST_CASE("explain shows what an unneeded UCX has, and does not make it win") {
  need_ucx_module();
  const outcome result = run(parley_command({"explain", "-n", "2"}));
  CAPTURE(result);
  CHECK(has_line(result.out, {"native", "chosen"}));
  CHECK(has_line(result.out, {"ucx", "declined", "not needed", "posix/memory"}));
  CHECK(result.err.empty());
}

TEST_CASE("a named UCX that cannot run gives one error with the reason and the remedy") {
  check_one_error(over_ucx(3, ucx_job("ring"), {{"UCX_TLS", "nonsense"}}),
                  {"ucx.no_transport", "nonsense", "ucx_info -d"});
  check_one_error(over_ucx(2, ucx_job("ring"), {{"UCX_TLS", "self"}}),
                  {"ucx.no_transport", "another process", "UCX_TLS"});
  check_one_error(over_ucx(2, ucx_job("ring"), {{"UCX_RNDV_THRESH", "soon"}}),
                  {"ucx.start_failed", "RNDV_THRESH"});
  const scratch_folder empty;
  check_one_error(over_ucx(2, command{"--set=module_folder=" + empty.path()} + ucx_job("ring")),
                  {"ucx.no_module", "module_folder"});
}

TEST_CASE("ranks whose UCX transports have nothing in common end with an error") {
  const outcome result =
      over_ucx(2, on_rank_1("UCX_TLS=tcp", ucx_job("ring")), {{"UCX_TLS", "sm,self"}});
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(contains(result.err, "ucx.unreachable"));
  CHECK(contains(result.err, "same UCX_TLS"));
}

TEST_CASE("if UCX is usable on some ranks only, all agree on native and explain names the others") {
  const command either{"--set=messaging=ucx,native"};
  check_silent(run(parley_run(3, either + on_rank_1("UCX_TLS=nonsense", ucx_job("ring")))));
  const outcome result =
      run(parley_run(3, either + on_rank_1("UCX_TLS=nonsense", explaining_rank())));
  CAPTURE(result);
  CHECK(has_line(result.out, {"native", "chosen"}));
  CHECK(has_line(result.out, {"ucx", "declined", "rank 1"}));
}

TEST_CASE("ranks with different credits each keep to their receiver's") {
  check_silent(over_ucx(3, on_rank_1("PARLEY_MESSAGING_UCX_CREDIT=16KiB", ucx_job("ring"))));
}

TEST_CASE("a UCX connection to a rank that is stopped waits for it") {
  const command impatient{"--set=messaging.ucx.connect_timeout=100ms"};
  const outcome result = over_ucx(3, impatient + command{program("survivor"), "stops", "1"},
                                  {{"UCX_TLS", "tcp,self"}});
  CAPTURE(result);
  CHECK(result.out + result.err == "ok\n");
}

TEST_CASE("a warning of UCX is printed once for the job, by the logger") {
  const outcome result = over_ucx(3, ucx_job("ring"), {{"UCX_NO_SUCH_SETTING", "1"}});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out.empty());
  CHECK(result.err.starts_with("parley: warning"));
  CHECK(occurrences(result.err, "UCX_NO_SUCH_SETTING") == 1);
}

// Where UCX has a file system, its thread prints as the library loads.
TEST_CASE("the lines that UCX_LOG_LEVEL asks for go to Parley's log") {
  const scratch_folder folder;
  check_silent(over_ucx(2, command{"--set=log.file=" + folder.path("log")} + ucx_job("ring"),
                        {{"UCX_LOG_LEVEL", "info"}, {"UCX_VFS_ENABLE", "n"}}));
  CHECK(has_line(folder.read("log"), {"UCX: ", "UCX_LOG_LEVEL=info"}));
}

TEST_CASE("UCX_LOG_FILE keeps the lines that UCX_LOG_LEVEL asks for") {
  const scratch_folder folder;
  check_silent(over_ucx(1, ucx_job("ring"),
                        {{"UCX_LOG_LEVEL", "info"}, {"UCX_LOG_FILE", folder.path("log")}}));
  CHECK(contains(folder.read("log"), "UCX_LOG_LEVEL=info"));
}

}  // namespace
}  // namespace parley::test
