// tools/isolate, under which all other tests run, and the set-up that tools/dev does.
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {
namespace {

/// A prefix under which a command finds itself run by the user with this number.
command as_user(int id) {
  command prefix{"unshare", "--map-user=" + std::to_string(id),
                 "--map-group=" + std::to_string(id)};
  if (run(prefix + command{"true"}).status != 0) skip("user namespaces cannot be made here");
  return prefix;
}

/// Shell scripts that come before the real commands on PATH.
class stand_in_commands {
 public:
  void add(const std::string& name, const std::string& script) const {
    REQUIRE(::chmod(folder_.write(name, "#!/bin/sh\n" + script).c_str(), S_IRWXU) == 0);
  }

  [[nodiscard]] process_options options() const {
    return {.environment = {{"PATH", folder_.path() + ":" + std::getenv("PATH")}}};
  }

 private:
  scratch_folder folder_;
};

TEST_CASE("an isolated command has only a loopback, sees no other process, and keeps its status") {
  const int user = GENERATE(0, 1000);
  const command isolated = as_user(user) + command{source("tools/isolate")};
  const outcome result =
      run(isolated + command{"sh", "-c", "ip -o link show up; echo $PPID; cat; exit 7"},
          {.input = "input\n"});
  CAPTURE(user, result);
  CHECK(result.out.starts_with("1: lo:"));
  CHECK(result.out.ends_with("\n1\ninput\n"));
  CHECK(lines(result.out).size() == 3);
  CHECK(result.status == 7);
  const command network{"readlink", "/proc/self/ns/net"};
  CHECK(run(isolated + network).out != run(network).out);
}

TEST_CASE("all that an isolated command started ends with the script") {
  process job(as_user(1000) +
              command{source("tools/isolate"), "sh", "-c", "setsid sleep 1000 & echo ready; wait"});
  job.wait_for_output("ready");
  job.signal(SIGKILL);
  CHECK(job.finish().signal == SIGKILL);  // Waits for all that hold the output open.
}

TEST_CASE("where namespaces are forbidden, settings keep a command to the loopback") {
  const stand_in_commands commands;
  commands.add("unshare", "exit 1");
  const outcome result =
      run({source("tools/isolate"), "sh", "-c", "env; exit 7"}, commands.options());
  CHECK(contains(result.out, "PARLEY_TRANSPORT_TCP_INTERFACES=lo\n"));
  CHECK(contains(result.out, "UCX_NET_DEVICES=lo\n"));
  CHECK(result.status == 7);
}

TEST_CASE("tools/dev installs only what is missing, says so, and uses sudo unless it is root") {
  const stand_in_commands commands;
  commands.add("dpkg-query", R"(case "$*" in *libcaf-dev) exit 1 ;; *) echo installed ;; esac)");
  commands.add("apt-get", R"(echo apt-get "$@")");
  commands.add("sudo", R"(echo sudo; exec "$@")");
  commands.add("cmake", R"(echo cmake "$@")");

  const int user = GENERATE(0, 1000);
  const outcome result =
      run(as_user(user) + command{source("tools/dev"), "build"}, commands.options());
  CAPTURE(user, result);
  CHECK(result.err == "tools/dev: installing libcaf-dev\n");
  CHECK(
      result.out.ends_with("--no-install-recommends libcaf-dev\ncmake --build --preset release\n"));
  CHECK(contains(result.out, "sudo") == (user != 0));
}

}  // namespace
}  // namespace parley::test
