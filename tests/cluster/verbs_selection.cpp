// When transport/verbs is chosen, and what the user hears when it is not. These need no device.
#include <unistd.h>

#include "support/catch.hpp"
#include "support/hosts.hpp"
#include "support/rdma.hpp"

namespace parley::test {
namespace {

const command native{"--set=messaging=native"};

command exchange() { return {program("transfer"), "all", "64"}; }

/// Four ranks on two hosts, so that both shm and the network carry traffic.
outcome on_two_hosts(const command& settings, const environment& variables) {
  const hosts cluster(2);
  return run(parley_run(4, settings + cluster.place({0, 0, 1, 1}, exchange())),
             {.environment = variables});
}

outcome explain(const command& settings, const environment& variables,
                const command& wrapper = {}) {
  outcome result = run(wrapper + parley_command(command{"explain", "-n", "2"} + settings),
                       {.environment = variables});
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.err.empty());
  return result;
}

void check_only_ok(const outcome& result) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "ok\n");
  CHECK(result.err.empty());
}

void check_says(const std::string& output, const command& parts) {
  CAPTURE(output);
  for (const std::string& part : parts) {
    CAPTURE(part);
    CHECK(contains(output, part));
  }
}

void check_one_warning(const outcome& result, const command& parts) {
  CAPTURE(result);
  CHECK(result.status == 0);
  CHECK(result.out == "ok\n");
  CHECK(occurrences(result.err, "parley:") == 1);
  check_says(result.err, parts + command{"warning"});
}

void check_one_error(const outcome& result, const command& parts) {
  CAPTURE(result);
  CHECK(result.status != 0);
  CHECK(result.out.empty());
  CHECK(occurrences(result.err, "parley: error") == 1);
  check_says(result.err, parts);
}

}  // namespace

TEST_CASE("ob1 between hosts with InfiniBand warns once, naming allow_ib") {
  need_verbs_module();
  const made_up_host host;
  host.add({.link_layer = "InfiniBand"});
  check_one_warning(on_two_hosts({"--mca", "pml", "ob1"}, host.variables()),
                    {"mlx5_0:1", "transport.verbs.allow_ib"});
}

TEST_CASE("an active port that fails to start warns once as traffic takes TCP") {
  const made_up_host host;
  host.add({});
  SECTION("it cannot be opened") {
    check_one_warning(on_two_hosts(native, host.variables("open_fails")),
                      {"mlx5_0:1: cannot open the device", "ibv_devinfo"});
  }
  SECTION("libibverbs has no provider for it") {
    need_verbs_module();
    host.add({.device = "novel0"});
    check_one_warning(
        on_two_hosts(native + command{"--set=transport.verbs.devices=novel0"}, host.variables()),
        {"novel0", "provider"});
  }
}

TEST_CASE("a port that is down, or that the user excluded, gives no warning") {
  const made_up_host host;
  host.add({.state = "1: DOWN"});
  check_only_ok(on_two_hosts(native, host.variables()));

  host.add({.link_layer = "InfiniBand"});
  check_only_ok(on_two_hosts(native + command{"--mca", "btl", "^openib"}, host.variables()));
}

TEST_CASE("a user who asks for TCP hears nothing of RDMA, and one who misspells a device does") {
  need_verbs_module();
  const made_up_host host;
  host.add({.link_layer = "InfiniBand"});
  check_only_ok(on_two_hosts({"--set=transport=shm,tcp"}, host.variables()));
  check_only_ok(
      on_two_hosts(native + command{"--set=transport.verbs.devices=^mlx5_0"}, host.variables()));
  check_one_warning(
      on_two_hosts(native + command{"--set=transport.verbs.devices=mlx_0"}, host.variables()),
      {"transport.verbs.devices=mlx_0", "mlx5_0:1"});
}

TEST_CASE("root of a user namespace is held to the locked-memory limit") {
  const command contained{"prlimit", "--memlock=65536", "unshare", "--map-root-user"};
  if (run(contained + command{"true"}).status != 0) skip("user namespaces cannot be made here");
  const made_up_host host;
  host.add({});
  check_says(explain({}, host.variables(), contained).out, {"rdma.memlock", "limit is 64 KiB"});
}

TEST_CASE("on one host verbs is not needed, and does not touch libibverbs") {
  const made_up_host host;
  host.add({});
  const outcome result = run(parley_run(2, command{"--set=transport.verbose=10"} + exchange()),
                             {.environment = host.variables("hang")});
  CHECK(result.status == 0);
  check_says(result.err, {"verbs.not_needed"});
}

TEST_CASE("transport=verbs without a usable port gives one error with reason and remedy") {
  need_verbs_module();
  const made_up_host host;
  const auto job = [&](const command& settings) {
    return run(parley_run(3, command{"--set=transport=verbs"} + settings + exchange()),
               {.environment = host.variables()});
  };
  check_one_error(job({}), {"no RDMA device found", "rdma link"});

  host.add({.link_layer = "InfiniBand"});
  check_one_error(job({}), {"transport.verbs.allow_ib"});
  check_one_error(job({"--set=transport.verbs.devices=mlx5_9"}),
                  {"mlx5_0:1", "transport.verbs.devices=mlx5_9"});
  check_one_error(job({"--set=transport.verbs.port=2"}), {"mlx5_0:1", "transport.verbs.port=2"});
}

TEST_CASE("require fails a job that would take TCP between hosts, with the reason") {
  need_verbs_module();
  const std::string wanted = GENERATE("require=rdma", "require=infiniband");
  const made_up_host host;
  host.add({.link_layer = "InfiniBand", .state = "2: INIT"});
  check_one_error(on_two_hosts({"--set=" + wanted}, host.variables()),
                  {wanted, "mlx5_0:1 is not active", "subnet manager"});
}

TEST_CASE("a module whose probe hangs or throws has declined, and the job runs with a warning") {
  const std::string script = GENERATE("hang", "throw");
  const made_up_host host;
  host.add({});
  const command impatient = native + command{"--set=probe.timeout=500ms"};
  check_one_warning(on_two_hosts(impatient, host.variables(script)), {"device and driver"});
  check_says(explain(impatient, host.variables(script)).out,
             {script == "hang" ? "did not answer" : "the stand-in threw"});
}

// This is why, in other tests, a folder that lacks a module's file stands for a build without it.
TEST_CASE("turning the modules off removes their files, and changes nothing in the library") {
  need_verbs_module();
  const scratch_folder build;
  const auto configure = [&](const command& options) {
    const outcome result =
        run(command{"cmake", "-S", source(""), "-B", build.path(), "-DPARLEY_BUILD_TESTS=OFF"} +
                options,
            {.deadline = std::chrono::minutes{2}});
    CAPTURE(result);
    REQUIRE(result.status == 0);
  };
  const auto steps_of = [&](const std::string& target) {
    std::vector<std::string> steps = lines(build.read("compile_commands.json"));
    std::erase_if(steps, [&](const auto& line) { return !contains(line, '/' + target + ".dir/"); });
    return steps;
  };

  configure({});
  const std::vector<std::string> library = steps_of("parley");
  REQUIRE_FALSE(library.empty());
  REQUIRE_FALSE(steps_of("parley_verbs").empty());
  const std::string leftover = build.write("lib/parley/verbs.so", "");

  configure({"-DPARLEY_WITH_VERBS=OFF", "-DPARLEY_WITH_UCX=OFF"});
  CHECK(steps_of("parley") == library);
  CHECK(steps_of("parley_verbs").empty());
  CHECK(steps_of("parley_ucx").empty());
  CHECK(::access(leftover.c_str(), F_OK) != 0);
}

TEST_CASE(
    "without the modules a job beside an active port warns, and explain says what is missing") {
  const made_up_host host;
  const command nowhere{"--set=module_folder=" + host.path("modules")};
  check_only_ok(on_two_hosts(nowhere, host.variables()));
  host.add({});
  check_one_warning(on_two_hosts(nowhere, host.variables()), {"verbs.so", "ucx.so"});
  check_says(explain(nowhere, host.variables()).out,
             {"modules/verbs.so is missing", "-DPARLEY_WITH_VERBS=ON", "modules/ucx.so is missing",
              "-DPARLEY_WITH_UCX=ON"});
}

TEST_CASE(
    "without the modules' libraries a job beside an active port warns, and explain names them") {
  need_verbs_module();
  const made_up_host host;
  host.add({});
  // The loader gives up at the first file of the right name.
  host.write("lib/libibverbs.so.1", "");
  host.write("lib/libucp.so.0", "");
  environment variables = host.variables();
  variables["LD_LIBRARY_PATH"] = host.path("lib");
  check_one_warning(on_two_hosts({}, variables), {"libibverbs.so.1"});
  check_says(explain({}, variables).out, {"libibverbs.so.1", "install libibverbs"});
}

TEST_CASE("a file that is no module of this version is refused") {
  need_verbs_module();
  const scratch_folder modules;
  REQUIRE(::symlink(built("tests/rdma/scripted_verbs.so").c_str(),
                    modules.path("verbs.so").c_str()) == 0);
  check_says(explain({"--set=module_folder=" + modules.path()}, {}).out,
             {"verbs.so is not a module of Parley"});
}

TEST_CASE("explain lists each RDMA port, with the remedy for what is wrong with it") {
  const made_up_host host;
  host.add({.device = "mlx5_0", .link_layer = "InfiniBand"});
  host.add({.device = "mlx5_1", .state = "1: DOWN"});
  host.add({.device = "mlx5_2", .gid = "0000:0000:0000:0000:0000:0000:0000:0000"});
  host.add({.device = "mlx5_3"});
  host.write("dev/infiniband/uverbs_mlx5_3", "");
  REQUIRE(run({"chmod", "0", host.path("dev/infiniband/uverbs_mlx5_3")}).status == 0);
  ::unlink(host.path("etc/libibverbs.d/mlx5.driver").c_str());

  command unprivileged{"prlimit", "--memlock=65536"};
  if (::geteuid() == 0) {
    unprivileged = unprivileged + command{"setpriv", "--bounding-set=-ipc_lock,-dac_override"};
  }
  check_says(explain({}, host.variables(), unprivileged).out,
             {"mlx5_0:1", "InfiniBand", "200 Gb/s", "mlx5_1:1 is not active", "ip link",
              "mlx5_2:1 has no GID", "IP address", "chmod a+rw /dev/infiniband/uverbs_mlx5_3",
              "install ibverbs-providers", "limit is 64 KiB", "ulimit -l"});
}

}  // namespace parley::test
