// Patterns of communication from real programs, in plain MPI. `tools/bench/compare` compiles this
// file with each library's wrapper.
//
// With `SECONDS [NAME]...` two ranks sample those patterns, or all, and rank 0 prints the samples.
// With `--list`, and no launcher, it prints the names.

#include <iostream>
#include <stdexcept>
#include <string_view>

#include "harness/turns.hpp"
#include "patterns/collectives.hpp"
#include "patterns/extremes.hpp"
#include "patterns/files.hpp"
#include "patterns/planned.hpp"

namespace parley::bench::patterns {
namespace {

struct pattern {
  std::string_view name;
  void (*run)(trial& job);
};

using enum memory;

constexpr auto all_patterns = std::to_array<pattern>({
    {"halo-256", two_sided_halo<32>},
    {"halo-8k", two_sided_halo<1024>},
    {"halo-128k", two_sided_halo<16384>},
    {"halo-cube", cube_halo},
    {"halo-split", split_halo},
    {"halo-persistent", persistent_halo},
    {"halo-column", column_halo},
    {"halo-fresh-type", fresh_type_halo},
    {"halo-face", face_halo<2>},
    {"halo-rows", face_halo<1>},
    {"halo-structs", struct_halo},
    {"halo-indexed", indexed_halo},
    {"halo-packed", packed_halo},
    {"shift-in-place", shift_in_place},
    {"shift-1m", large_shift},
    {"pingpong-8", ping_pong<1>},
    {"pingpong-16k", ping_pong<2048>},
    {"wavefront-40", wavefront<32, 5>},
    {"wavefront-2k", wavefront<16, 256>},
    {"send-window", message_window},
    {"send-synchronous", synchronous_sends},
    {"send-buffered", buffered_sends},
    {"send-self", self_message},
    {"send-strided-8m", large_strided_send},
    {"master-worker", master_and_worker},
    {"event-loop", event_loop},
    {"empty-iprobe", empty_probe},
    {"empty-test", empty_test},
    {"waitany", waitany_loop},
    {"testsome", testsome_loop},
    {"particles-probed", probed_particles},
    {"particles-counted", counted_particles},
    {"sparse-exchange", sparse_exchange},
    {"backlog-sends", backlog},
    {"backlog-wildcards", wildcards_behind_backlog},
    {"backlog-reversed", tags_in_reverse},
    {"alloc-mem", allocation_churn},
    {"cg-classic", conjugate_gradients},
    {"cg-pipelined", pipelined_gradients},
    {"allreduce-user", user_allreduce},
    {"allreduce-4k", allreduce<512>},
    {"allreduce-1m", allreduce<128 << 10>},
    {"allreduce-buckets", gradient_buckets},
    {"pivot", pivot_search},
    {"bcast-parameters", parameter_broadcasts},
    {"bcast-64k", panel_broadcast},
    {"bcast-overlapped", overlapped_broadcasts},
    {"reduce-8k", histogram_reduce},
    {"reduce-scatter", force_reduce_scatter},
    {"exscan", global_numbering},
    {"allgatherv", vector_allgather},
    {"scatterv-gatherv", scatter_and_gather},
    {"alltoallv", sort_exchange},
    {"transpose-128k", transpose<16384, true>},
    {"transpose-nonblocking", transpose<512, false>},
    {"transpose-typed", typed_transpose},
    {"neighbours-grid", grid_neighbours},
    {"neighbours-graph", graph_neighbours},
    {"comm-split", communicator_churn<true>},
    {"comm-dup", communicator_churn<false>},
    {"rma-fence-8k", fenced_puts<created, 1, 1024>},
    {"rma-fence-small", fenced_puts<allocated, 16, 4>},
    {"rma-put-column", fenced_column},
    {"rma-put-notify", notified_put},
    {"rma-pscw", neighbour_epochs},
    {"rma-get-64k", locked_get<8192, 1>},
    {"rma-get-strided", locked_get<32768, 2>},
    {"rma-get-tiles", tile_gets},
    {"rma-lock", locked_update<false>},
    {"rma-lock-all", locked_update<true>},
    {"rma-accumulate-64k", accumulates<allocated, 1, 8192>},
    {"rma-accumulate-small", accumulates<created, 32, 3>},
    {"rma-counter", shared_counter<created>},
    {"rma-hash", hash_inserts},
    {"rma-churn", window_churn},
});

constexpr auto extremes = std::to_array<pattern>({
    {"match-posted", match_among_posted},
    {"match-unexpected", match_among_unexpected},
    {"strided-memory", strided_memory},
    {"file-interleaved", interleaved_write},
#ifdef HAS_PLANNED_PATTERNS
    {"persistent-allreduce-8", persistent_allreduce<1>},
    {"persistent-allreduce-64k", persistent_allreduce<8192>},
    {"partitioned-8x256", partitioned_exchange<8, 32>},
    {"partitioned-256x64", partitioned_exchange<256, 8>},
    {"partitioned-16x64k", partitioned_exchange<16, 8192>},
#endif
});

pattern named(std::string_view name) {
  for (const auto list : {std::span<const pattern>(all_patterns), {extremes}}) {
    const auto found = std::ranges::find(list, name, &pattern::name);
    if (found != list.end()) return *found;
  }
  throw std::runtime_error("there is no pattern " + std::string(name));
}

void serve(std::span<char*> arguments) {
  const turns paced(arguments);
  const mpi_communicator world;
  if (world.size() != 2 || arguments.empty()) {
    throw std::runtime_error("run this on 2 ranks, with the arguments SECONDS [NAME]...");
  }
  const seconds duration{std::stod(arguments[0])};
  std::vector<pattern> chosen;
  for (const char* name : arguments.subspan(1)) chosen.push_back(named(name));
  if (chosen.empty()) chosen.assign(all_patterns.begin(), all_patterns.end());

  mpi_communicator apart = world.branch(1 - world.rank());
  session pair(apart);
  for (const pattern& each : chosen) {
    if (!paced.wait(&pair)) continue;
    trial job(pair, std::string(each.name), duration);
    each.run(job);
    if (world.rank() == 0) write_series(std::cout, job.result());
  }
  paced.wait(&pair);
}

}  // namespace
}  // namespace parley::bench::patterns

int main(int argc, char** argv) {
  namespace patterns = parley::bench::patterns;
  if (argc == 2 && argv[1] == std::string_view("--list")) {
    for (const patterns::pattern& each : patterns::all_patterns) std::cout << each.name << '\n';
    return 0;
  }
  MPI_Init(&argc, &argv);
  try {
    patterns::serve({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
