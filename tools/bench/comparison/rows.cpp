// The targets. A new one is a workload in the catalogue, and a row here.

#include "comparison/rows.hpp"

#include "report/text.hpp"

namespace parley::bench {

namespace {

using enum target::kind;
using seats = std::vector<seat>;

constexpr const char* ucx_memory = "sm,self";
constexpr const char* ucx_tcp = "tcp,self";
constexpr bool placed = true;

// Rows that only show figures.
constexpr target less_is_better{ratio_at_most};
constexpr target more_is_better{ratio_at_least};

constexpr target overlap_goal{value_at_most, 2};
constexpr target idle_goal{value_at_most, 1};

seats as_rivals(seats all) {
  for (seat& each : all) each.is_rival = true;
  return all;
}

seats running(const std::string& benchmark, seats all, const std::string& quantity = {}) {
  for (seat& each : all) {
    each.benchmark = benchmark;
    each.quantity = quantity;
  }
  return all;
}

/// UCP comes first, and guides `ucx_perftest` into a placement.
seats ucx_seats(const installation& ucx, const std::string& transports) {
  const contender ucp = plain_ucp(ucx, transports);
  return {{ucp}, {.who = ucx_perftest(ucx, transports), .guide = ucp.name}};
}

std::vector<planned_row> native_rows(const std::vector<installation>& peers,
                                     const command& options) {
  seats usual_mpi;
  seats all_mpi;
  seats all_ucx;
  for (const installation& peer : peers) {
    if (peer.is == installation::kind::ucx) {
      all_ucx = all_ucx + ucx_seats(peer, ucx_memory);
      continue;
    }
    const std::vector<contender> variants = mpi_variants(peer);
    usual_mpi.push_back({variants.front()});
    for (const contender& each : variants) all_mpi.push_back({each});
  }

  const auto parley = [&](const std::string& name, const std::string& setting) {
    return parley_with(name, options + command{"--set", setting});
  };
  const seats ours{{parley_with("Parley", options)}};
  const seats tcp{{parley("Parley over tcp", "transport=tcp")},
                  {.who = parley_with("bare socket", options),
                   .is_rival = true,
                   .benchmark = "limits",
                   .quantity = "socket"}};
  const seats bare{{parley("Parley without modules", "module_folder=" + built("bench"))}};

  const seats own = as_rivals(ours);
  const seats mpi{{parley_mpi(options, mpi_program::workloads)}};
  const seats among_idle{{parley_as("Parley among 62 idle ranks", 64, options,
                                    {built("bench/bench_parley"), "--among-idle"})}};
  const seats rivals = as_rivals(all_mpi);
  const auto matching = [&](const std::string& what) {
    return running("matching", ours, what + "-10000") +
           running("matching", {{parley_with("Parley with 10", options), true}}, what + "-10");
  };

  // clang-format off
  return {
    {"latency",       "", "latency",       "ns",   {ratio_at_most, 0.8, 1.3}, placed,  ours + rivals + as_rivals(all_ucx)},
    {"rate",          "", "rate",          "M/s",  {ratio_at_least, 2.2},     placed,  ours + rivals + all_ucx},
    {"bandwidth",     "", "bandwidth",     "GB/s", {ratio_at_least, 1},       placed,  ours + rivals + as_rivals(all_ucx)},
    {"tcp-latency",   "", "latency",       "ns",   {ratio_at_most, 1.1},      placed,  tcp},
    {"among-idle",    "", "latency",       "ns",   {ratio_at_most, 1.2},      placed,  among_idle + own},
    {"heat",          "", "heat",          "ns",   {ratio_at_most, 1},        placed,  ours + rivals},
    {"random-access", "", "random-access", "M/s",  {ratio_at_least, 1},       placed,  ours + rivals},
    {"mpi-latency",   "", "latency",       "ns",   {ratio_at_most, 0.85},     placed,  mpi + rivals},
    {"mpi-rate",      "", "rate",          "M/s",  {ratio_at_least, 1.8},     placed,  mpi + rivals},
    {"mpi-bandwidth", "", "bandwidth",     "GB/s", {ratio_at_least, 1},       placed,  mpi + rivals},
    {"mpi-own-latency", "", "latency",     "ns",   {ratio_at_most, 1.1},      placed,  mpi + own},
    {"mpi-own-rate",  "", "rate",          "M/s",  {ratio_at_least, 0.85},    placed,  mpi + own},
    {"mpi-overlap",   "", "overlap",       "ms",   overlap_goal,              !placed, mpi},
    {"match-posted",  "", "matching",      "ns",   less_is_better,            placed,  matching("posted")},
    {"match-unexpected", "", "matching",   "ns",   less_is_better,            placed,  matching("unexpected")},
    {"overlap",       "", "overlap",       "ms",   overlap_goal,              !placed, ours + usual_mpi},
    {"idle",          "", "idle",          "%",    idle_goal,                 !placed, ours + usual_mpi},
    {"start",         "", job_start,       "ms",   {ratio_at_most, 0.2},      !placed, ours + as_rivals(usual_mpi)},
    {"memory",        "", "memory",        "MiB",  {value_at_most, 24},       !placed, ours + usual_mpi},
    {"modules-start", "", job_start,       "ms",   {excess_at_most, 10},      !placed, ours + as_rivals(bare)},
  };
  // clang-format on
}

std::vector<planned_row> group_rows(const std::vector<installation>& peers,
                                    const command& options) {
  constexpr int crowd_size = 16;
  seats pair{{parley_with("Parley", options)}};
  seats crowd{{parley_with("Parley", options, {}, crowd_size)}};
  for (const installation& peer : peers) {
    if (peer.is == installation::kind::ucx) continue;
    for (const contender& each : mpi_variants(peer)) pair.push_back({each, true});
    crowd.push_back({crowded_mpi(peer, crowd_size), true});
  }
  const seats copy{
      pair.front(),
      {.who = parley_with("bare copy", options), .is_rival = true, .benchmark = "shared-copy"}};
  constexpr target no_slower{ratio_at_most, 1};

  // clang-format off
  return {
    {"put",             "", "put",               "ns", no_slower,             placed,  pair},
    {"get",             "", "get",               "ns", no_slower,             placed,  pair},
    {"atomic",          "", "atomic",            "ns", no_slower,             placed,  pair},
    {"large-put",       "", "put@1048576",       "ns", {ratio_at_most, 1.11}, placed,  copy},
    {"window",          "", "window",            "ns", {ratio_at_most, 0.5},  placed,  pair},
    {"barrier",         "", "barrier",           "ns", no_slower,             placed,  pair},
    {"allreduce",       "", "allreduce",         "ns", no_slower,             placed,  pair},
    {"large-allreduce", "", "allreduce@1048576", "ns", no_slower,             placed,  pair},
    {"alltoall",        "", "alltoall",          "ns", no_slower,             placed,  pair},
    {"crowd-barrier",   "", "barrier",           "ns", no_slower,             !placed, crowd},
    {"crowd-allreduce", "", "allreduce",         "ns", {ratio_at_most, 0.667}, !placed, crowd},
    {"crowd-ring",      "", "ring",              "ns", {ratio_at_most, 0.667}, !placed, crowd},
  };
  // clang-format on
}

std::vector<planned_row> task_rows(const std::vector<installation>& peers, const command& options) {
  seats mpi;
  seats mpi_tcp;
  for (const installation& peer : peers) {
    if (peer.is == installation::kind::ucx) continue;
    for (const contender& each : mpi_variants(peer)) mpi.push_back({each, true});
    mpi_tcp.push_back({mpi_over_tcp(peer), true});
  }
  const auto rival = [&](const std::string& name) {
    return seats{{parley_with(name, options), true}};
  };
  const seats ours{{parley_with("Parley", options)}};
  const seats tcp{{parley_with("Parley over tcp", options + command{"--set", "transport=tcp"})}};
  const seats graph = running("tasks", ours, "task-stencil");
  const seats flood = running("actors", ours, "actors-rate") +
                      running("io-actors", rival("caf::io"), "io-actors-rate");
  const seats trees{{tree_search(options, false)}, {tree_search(options, true), true}};

  // clang-format off
  return {
    {"call",         "", "call",    "ns",  {ratio_at_most, 1.4},  placed,  ours + running("latency", rival("tagged messages"))},
    {"post",         "", "post",    "M/s", {ratio_at_least, 10},  placed,  ours + running("rate", mpi)},
    {"tcp-post",     "", "post",    "M/s", {ratio_at_least, 30},  placed,  tcp + running("rate", mpi_tcp)},
    {"batched-post", "", "post",    "M/s", more_is_better,        placed,  ours + running("batches", mpi)},
    {"string-post",  "", "string-post", "ns", {ratio_at_most, 3}, placed,  ours + running("string-post", rival("posts of a long"), "long-post")},
    {"actors",       "", "actors",  "ns",  {ratio_at_most, 0.1},  placed,  ours + running("io-actors", rival("caf::io"))},
    {"actors-rate",  "", "actors",  "M/s", {ratio_at_least, 10},  placed,  flood},
    {"uts-t1",       "", "uts-t1",  "M/s", {ratio_at_least, 1.8}, !placed, trees},
    {"uts-t3",       "", "uts-t3",  "M/s", {ratio_at_least, 1.8}, !placed, trees},
    {"task",         "", "tasks",   "ns",  {value_at_most, 50},   !placed, ours},
    {"tbb-task",     "", "tasks",   "ns",  {ratio_at_most, 1},    !placed, ours + running("tbb-tasks", rival("oneTBB"))},
    {"stencil",      "", "stencil", "ns",  {ratio_at_most, 1},    placed,  graph + mpi + seats{{parley_with("tagged messages", options)}}},
  };
  // clang-format on
}

std::vector<planned_row> object_rows(const command& options) {
  const seats ours{{parley_with("Parley", options)}};
  const auto beside = [&](const std::string& name, const std::string& benchmark,
                          const std::string& quantity = {}) {
    return running(benchmark, {{parley_with(name, options), true}}, quantity);
  };
  const std::string many = "million-objects";

  // clang-format off
  return {
    {"method-post",     "", "method-post",      "M/s",  {ratio_at_least, 0.5}, placed,  ours + beside("posts of a function", "post")},
    {"method-call",     "", "method-call",      "ns",   {ratio_at_most, 1.2},  placed,  ours + beside("calls of a function", "call")},
    {"balance",         "", "balanced-stencil", "ms",   {ratio_at_most, 1.15}, !placed, ours + beside("evenly loaded", "balanced-stencil", "even-stencil")},
    {"objects",   "memory", many,               "B",    {value_at_most, 96},   !placed, running(many, ours, "object-memory")},
    {"objects",  "balance", many,               "ms",   {value_at_most, 1000}, !placed, ours},
    {"objects", "ten times", many,              "ms",   {ratio_at_most, 12},   !placed, running(many, ours, "ten-million-objects") + beside("a million objects", many)},
    {"checkpoint",      "", "checkpoint",       "GB/s", {ratio_at_least, 0.7}, !placed, ours + beside("plain write", "checkpoint", "plain-write")},
    {"count-strings",   "", "count-strings",    "M/s",  more_is_better,        !placed, ours},
    {"insert-integers", "", "insert-integers",  "M/s",  more_is_better,        !placed, ours},
  };
  // clang-format on
}

std::vector<planned_row> progress_rows(const std::vector<installation>& peers,
                                       const command& options) {
  const auto parley = [&](const std::string& name, const command& more, bool is_rival = false) {
    return seats{{parley_with(name, options + more), is_rival}};
  };
  const seats ours = parley("Parley", {});
  const seats manual = parley("Parley, progress=manual", {"--set=progress=manual"}, true);
  const seats untimed = parley("Parley, counters.sampling=0", {"--set=counters.sampling=0"}, true);
  const seats traced = parley("Parley with a trace", {"--trace", built("bench/trace.json")});
  const seats unbound = parley("Parley, not bound", {"--bind=none"});
  const seats one_thread =
      running("self-rate@8x1", parley("Parley, one thread", {"--bind=none"}, true));
  const seats tail =
      running("background-call", parley("Parley's 99th percentile", {}), "background-call-p99");

  // clang-format off
  std::vector<planned_row> rows{
    {"adaptive-latency", "", "latency",         "ns",  {ratio_at_most, 1.05}, placed,  ours + manual},
    {"slowdown",         "", "slowdown",        "%",   {value_at_most, 1},    !placed, ours},
    {"background-call",  "", "background-call", "us",  {value_at_most, 100},  !placed, ours + tail},
    {"lanes",            "", "self-rate@8x2",   "M/s", {ratio_at_least, 1.8}, !placed, unbound + one_thread},
    {"counters",         "", "latency",         "ns",  {ratio_at_most, 1.02}, placed,  ours + untimed},
    {"trace",            "", "span",            "ns",  {value_at_most, 100},  !placed, traced},
  };
  // clang-format on

  // Jobs of their own, since the threads' lanes would stay, and MPI would have its locks.
  seats threaded{{parley_with("Parley with lanes", options)}};
  for (const installation& peer : peers) {
    if (peer.is != installation::kind::ucx) threaded.push_back({threaded_mpi(peer), true});
  }
  for (const std::string threads : {"1", "2", "3", "4"}) {
    rows.push_back({"threads",
                    threads,
                    "thread-rate@8x" + threads,
                    "M/s",
                    {ratio_at_least, 1},
                    placed,
                    threaded});
  }
  return rows;
}

std::vector<planned_row> size_rows(const std::vector<installation>& peers, const command& options) {
  const seats ours{{parley_with("Parley", options)}};
  const seats copy{{parley_with("bare copy", options), true}};
  seats memory = ours;
  seats tcp{{parley_with("Parley over tcp", options + command{"--set", "transport=tcp"})}};
  for (const installation& peer : peers) {
    const bool is_ucx = peer.is == installation::kind::ucx;
    tcp.push_back({is_ucx ? plain_ucp(peer, ucx_tcp) : mpi_over_tcp(peer), true});
    for (const contender& each :
         is_ucx ? std::vector{plain_ucp(peer, ucx_memory)} : mpi_variants(peer))
      memory.push_back({each, true});
  }
  std::vector<planned_row> rows;
  const auto add = [&](const std::string& name, const std::string& benchmark, unsigned first,
                       unsigned step, const std::string& unit, target goal, const seats& all) {
    for (unsigned power = first; power <= 26; power += step) {
      const std::size_t bytes = std::size_t{1} << power;
      const std::string at = '@' + std::to_string(bytes);
      rows.push_back({name, size_text(bytes), benchmark + at, unit, goal, placed, all});
      if (name == "allocated") rows.back().seats.back().benchmark = "fresh-copy" + at;
    }
  };
  add("fresh", "fresh", 16, 2, "GB/s", {ratio_at_least, 1.3}, memory);
  add("allocated", "allocated", 16, 2, "GB/s", {ratio_at_least, 0.8}, ours + copy);
  add("sizes-shm", "latency", 0, 1, "ns", {ratio_at_most, 1.05}, memory);
  add("sizes-tcp", "latency", 0, 1, "ns", {ratio_at_most, 1.05}, tcp);
  return rows;
}

std::vector<planned_row> pattern_rows(const std::vector<installation>& peers,
                                      const command& options) {
  constexpr mpi_program patterns = mpi_program::patterns;
  seats memory{{parley_mpi(options, patterns)}};
  seats planning = memory;
  seats tcp{{parley_patterns_over_tcp(options)}};
  for (const installation& peer : peers) {
    if (peer.is == installation::kind::ucx) continue;
    const bool is_mpi_3 = peer.is == installation::kind::open_mpi && peer.version.starts_with("4.");
    for (const contender& each : mpi_variants(peer, patterns)) {
      memory.push_back({each, true});
      if (!is_mpi_3) planning.push_back({each, true});
    }
    tcp.push_back({mpi_over_tcp(peer, patterns), true});
  }
  constexpr target memory_goal{value_at_most, 16};

  // clang-format off
  std::vector<planned_row> rows{
    {"matching",       "posted",     "match-posted",     "ns",  {ratio_at_most, 1}, placed,  memory},
    {"matching",       "unexpected", "match-unexpected", "ns",  {ratio_at_most, 1}, placed,  memory},
    {"strided-memory", "shm",        "strided-memory",   "MiB", memory_goal,        !placed, {memory.front()}},
    {"strided-memory", "tcp",        "strided-memory",   "MiB", memory_goal,        !placed, {tcp.front()}},
    {"files",       "interleaved",   "file-interleaved",         "ns", {ratio_at_most, 1}, !placed, memory},
    {"persistent",  "halo",          "halo-persistent",          "ns", {ratio_at_most, 1}, placed,  memory},
    {"persistent",  "allreduce-8",   "persistent-allreduce-8",   "ns", {ratio_at_most, 1}, placed,  planning},
    {"persistent",  "allreduce-64k", "persistent-allreduce-64k", "ns", {ratio_at_most, 1}, placed,  planning},
    {"partitioned", "8x256",         "partitioned-8x256",        "ns", {ratio_at_most, 1}, placed,  planning},
    {"partitioned", "256x64",        "partitioned-256x64",       "ns", {ratio_at_most, 1}, placed,  planning},
    {"partitioned", "16x64k",        "partitioned-16x64k",       "ns", {ratio_at_most, 1}, placed,  planning},
  };
  // clang-format on
  const std::vector<std::string> names = pattern_names();
  const auto add = [&](const std::string& row, double worst, double mean, const seats& all) {
    const target goal{.is = ratio_at_most, .bound = worst, .mean = mean};
    for (const std::string& name : names)
      rows.push_back({row, name, name, "ns", goal, placed, all});
  };
  add("patterns-shm", 1.05, 0.65, memory);
  add("patterns-tcp", 1.1, 0.8, tcp);
  return rows;
}

std::vector<planned_row> replacement_rows(const installation& mpich,
                                          const std::vector<installation>& peers,
                                          const command& options) {
  const auto ours = [&](mpi_program program) {
    return seats{{parley_replacing(mpich, options, program)}};
  };
  const seats translated =
      ours(mpi_program::workloads) + seats{{parley_mpi(options, mpi_program::workloads), true}};
  const std::string& version = mpich.version;
  std::vector<planned_row> rows{
      {"replaced-latency", version, "latency", "ns", {ratio_at_most, 1.05}, placed, translated},
      {"replaced-rate", version, "rate", "M/s", {ratio_at_least, 0.95}, placed, translated}};

  seats patterns = ours(mpi_program::patterns);
  for (const contender& each : mpi_variants(mpich, mpi_program::patterns))
    patterns.push_back({each, true});
  for (const std::string& name : pattern_names()) {
    rows.push_back({"patterns-replaced-" + version,
                    name,
                    name,
                    "ns",
                    {.is = ratio_at_most, .mean = 0.65},
                    placed,
                    patterns});
  }

  if (const auto all = nwchem_contenders(mpich, options); !all.empty()) {
    rows.push_back({"application",
                    "nwchem",
                    "nwchem",
                    "ms",
                    {ratio_at_most, 0.5},
                    !placed,
                    {{all[0]}, {all[1], true}, {all[2]}}});
  }

  if (mpich.python.empty()) return rows;
  seats python = ours(mpi_program::python);
  for (const installation& peer : peers) {
    if (peer.python.empty()) continue;
    for (const contender& each : mpi_variants(peer, mpi_program::python))
      python.push_back({each, true});
  }
  for (const std::string name : {"python-buffer", "python-object"})
    rows.push_back({name, "", name, "ns", {ratio_at_most, 1}, placed, python});
  return rows;
}

std::vector<planned_row> ucx_rows(const installation& ucx, const std::vector<installation>& peers,
                                  const command& options) {
  const auto against_perftest = [&](const std::string& transports) {
    seats all = seats{{parley_over(ucx, transports, options)}} + ucx_seats(ucx, transports);
    all.back().is_rival = true;
    return all;
  };
  const seats memory = against_perftest(ucx_memory);
  const seats tcp = against_perftest(ucx_tcp);
  const std::string& version = ucx.version;
  seats same_ucx{memory.front()};
  for (const installation& peer : peers) {
    if (peer.is != installation::kind::open_mpi || peer.ucx_version != version) continue;
    same_ucx.push_back({mpi_variants(peer).back(), true});
  }

  // clang-format off
  return {
    {"ucx-ompi-latency",  version, "latency",   "ns",   {ratio_at_most, 1},     placed,  same_ucx},
    {"ucx-ompi-rate",     version, "rate",      "M/s",  {ratio_at_least, 1},    placed,  same_ucx},
    {"ucx-latency",       version, "latency",   "ns",   less_is_better,         placed,  memory},
    {"ucx-bandwidth",     version, "bandwidth", "GB/s", more_is_better,         placed,  memory},
    {"ucx-tcp-latency",   version, "latency",   "ns",   less_is_better,         placed,  tcp},
    {"ucx-tcp-bandwidth", version, "bandwidth", "GB/s", more_is_better,         placed,  tcp},
    {"ucx-overlap",       version, "overlap",   "ms",   overlap_goal,           !placed, {memory.front()}},
    {"ucx-idle",          version, "idle",      "%",    idle_goal,              !placed, {memory.front()}},
  };
  // clang-format on
}

}  // namespace

std::vector<planned_row> plan_rows(const std::vector<installation>& peers, const command& options) {
  std::vector<planned_row> rows = native_rows(peers, options) + group_rows(peers, options) +
                                  task_rows(peers, options) + object_rows(options) +
                                  progress_rows(peers, options) + size_rows(peers, options) +
                                  pattern_rows(peers, options);
  for (const installation& peer : peers) {
    if (peer.is == installation::kind::ucx) rows = rows + ucx_rows(peer, peers, options);
    if (peer.is == installation::kind::mpich) rows = rows + replacement_rows(peer, peers, options);
  }
  for (planned_row& row : rows) {
    for (seat& each : row.seats) {
      if (each.benchmark.empty()) each.benchmark = row.benchmark;
      if (each.quantity.empty()) each.quantity = each.benchmark;
    }
  }
  return rows;
}

}  // namespace parley::bench
