#include "platform/topology.hpp"

#include <cstdlib>

#include "config/registry.hpp"
#include "config/settings_sources.hpp"
#include "support/catch.hpp"

namespace parley::detail {

// NOLINTBEGIN(concurrency-mt-unsafe): the test has one thread.
TEST_CASE("a rank takes the devices nearest its cores, and ranks take turns at equal ones") {
  // Two sockets, each with two caches for four cores.
  ::setenv("HWLOC_SYNTHETIC", "pack:2 l3:2 core:4 pu:1", 1);
  const settings config = load_settings({.environment = {}}, known_components());
  const auto order = [&](int rank, std::uint64_t cpus, const std::vector<std::string>& devices) {
    const job ranks{.rank = rank,
                    .size = 16,
                    .host_of = std::vector<int>(16),
                    .cpus = {cpus},
                    .cpus_of_machine = {0xffff}};
    return nearest_first(config, ranks, devices);
  };
  using indexes = std::vector<std::size_t>;

  CHECK(order(0, 0x0001, {"8-11", "0-3"}) == indexes{1, 0});
  CHECK(order(5, 0x1000, {"0-3", "8-11"}) == indexes{1, 0});  // the same socket, but another cache
  CHECK(order(0, 0x0001, {"", "8-11"}) == indexes{1, 0});

  // Ranks that are dealt to the sockets in turn still differ within one.
  const std::vector<std::string> four{"0-7", "0-7", "8-15", "8-15"};
  CHECK(order(0, 0x0001, four) == indexes{0, 1, 2, 3});
  CHECK(order(2, 0x0002, four) == indexes{1, 0, 3, 2});
  CHECK(order(1, 0xff00, four).front() != order(3, 0xff00, four).front());
  CHECK(order(3, 0xff00, four).front() >= 2);
  CHECK(order(2, 0xffff, four).front() == 2);  // it is not bound
  ::unsetenv("HWLOC_SYNTHETIC");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace parley::detail
