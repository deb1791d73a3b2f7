// What ranks conclude from each other's introductions.
#include "runtime/introduction.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace parley::detail {
namespace {

job_layout roster_of(const std::vector<introduction>& all, int rank) {
  rank_table packed;
  for (const introduction& each : all) append(packed, table_of(pack_introduction(each)));
  return make_layout(packed, rank);
}

TEST_CASE("ranks are on one host if they can share memory, whatever their hosts are called") {
  const job_layout made = roster_of({{.host_identity = "x", .host_name = "node", .key_low = 7},
                                     {.host_identity = "y", .host_name = "node", .key_low = 8},
                                     {.host_identity = "x", .host_name = "container"}},
                                    1);
  CHECK(made.ranks.host_of == std::vector{0, 1, 0});
  CHECK(made.hosts == std::vector<verdict::host>{{"node", {0, 2}}, {"node", {1}}});
  CHECK(made.ranks.key[0] == 7);
}

TEST_CASE("a rank's share of the CPUs follows affinity, neighbours and quota") {
  const introduction on_four{.kernel = "k", .affinity = {0b1111}};
  const introduction beside{.kernel = "k", .affinity = {0b110000}};
  const introduction elsewhere{.kernel = "other", .affinity = {0b1111}};
  CHECK(roster_of({on_four, beside, elsewhere}, 0).ranks.cpus_per_rank == 4);
  CHECK(roster_of({on_four, on_four}, 0).ranks.cpus_per_rank == 2);

  introduction limited = on_four;
  limited.quota = cpu_quota{"/job", 1};
  CHECK(roster_of({limited, limited}, 0).ranks.cpus_per_rank == 0.5);
}

TEST_CASE("the tightest quota of a control group and its ancestors counts") {
  const test::scratch_folder mount;
  mount.write("a/b/cpu.max", "max 100000\n");
  CHECK_FALSE(tightest_quota(mount.path(), "/a/b"));
  mount.write("a/cpu.max", "150000 100000\n");
  mount.write("a/b/c/cpu.max", "400000 100000\n");
  const cpu_quota found = tightest_quota(mount.path(), "/a/b/c").value();
  CHECK(found.group == "/a");
  CHECK(found.cpus == 1.5);

  mount.write("old/cpu.cfs_period_us", "100000\n");
  mount.write("old/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(tightest_quota(mount.path(), "/old"));
  mount.write("old/cpu.cfs_quota_us", "50000\n");
  CHECK(tightest_quota(mount.path(), "/old").value().cpus == 0.5);
}

}  // namespace
}  // namespace parley::detail
