// tools/isolate, under which all other tests run.
#include <sys/stat.h>

#include <cstdlib>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {
namespace {

TEST_CASE("an isolated command has only a loopback, sees no other process, and keeps its status") {
  if (run({"unshare", "--net", "true"}).status != 0) skip("namespaces cannot be made here");
  const outcome result =
      run({source("tools/isolate"), "sh", "-c", "ls /sys/class/net; echo $PPID; cat; exit 7"},
          {.input = "input\n"});
  CAPTURE(result);
  CHECK(contains(result.out, "lo\n"));
  CHECK(result.out.ends_with("\n1\ninput\n"));
  CHECK(result.status == 7);
  const command network{"readlink", "/proc/self/ns/net"};
  CHECK(run(command{source("tools/isolate")} + network).out != run(network).out);
}

TEST_CASE("where namespaces are forbidden, settings keep a command to the loopback") {
  const scratch_folder folder;
  REQUIRE(::chmod(folder.write("unshare", "#!/bin/sh\nexit 1\n").c_str(), S_IRWXU) == 0);
  const outcome result =
      run({source("tools/isolate"), "env"},
          {.environment = {{"PATH", folder.path() + ":" + std::getenv("PATH")}}});
  CHECK(contains(result.out, "PARLEY_TRANSPORT_TCP_INTERFACES=lo\n"));
  CHECK(contains(result.out, "UCX_NET_DEVICES=lo\n"));
}

}  // namespace
}  // namespace parley::test
