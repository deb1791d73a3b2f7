#include "comparison/contenders.hpp"

#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "comparison/perftest.hpp"

namespace parley::bench {

namespace {

/// Allows for a slow launcher, and for benchmarks whose samples are longer than `duration`.
seconds limit_for(std::size_t benchmarks, seconds duration) {
  return seconds{60} + 2 * static_cast<double>(benchmarks) * duration;
}

series time_jobs(const command& job, const command& environment, seconds duration) {
  series times{job_start, "ms"};
  for (const stopwatch all; times.samples.empty() || all.elapsed() < duration;) {
    const stopwatch watch;
    child(job, environment).finish(limit_for(0, duration));
    times.samples.push_back({.value = in_ms(watch.elapsed())});
  }
  return times;
}

/// For a job whose ranks call `serve`.
contender serving(const std::string& name, const std::string& wire,
                  const std::function<command()>& job, const command& environment) {
  const auto measure = [=](std::vector<std::string> names, seconds duration) {
    const bool times_start = std::erase(names, job_start) > 0;
    std::vector<series> results;
    if (!names.empty()) {
      child ranks(job() + command{std::to_string(duration.count())} + names, environment);
      results = read_series(ranks.finish(limit_for(names.size(), duration)));
      if (results.size() < names.size()) throw std::runtime_error("it left out a benchmark");
    }
    if (times_start) results.push_back(time_jobs(job(), environment, duration));
    return results;
  };
  return {.name = name, .wire = wire, .measure = measure, .job = job, .environment = environment};
}

command command_of(const installation& mpi, mpi_program program) {
  if (program == mpi_program::python)
    return {mpi.python, in_sources("tools/bench/ranks/python.py"), program_for(mpi, "python")};
  return {program_for(mpi, program == mpi_program::patterns ? "patterns" : "mpi")};
}

std::string wire_of(mpi_program program, int ranks) {
  if (program == mpi_program::workloads) return std::to_string(ranks);
  return program == mpi_program::patterns ? "patterns" : "python";
}

contender mpi_with(const installation& mpi, const std::string& suffix, const command& environment,
                   mpi_program program = mpi_program::workloads, int ranks = 2) {
  const auto job = [=] {
    return command{mpi.launcher, "-n", std::to_string(ranks), "--bind-to",
                   ranks == 2 ? "core" : "none"} +
           command_of(mpi, program);
  };
  const command as_anyone{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"};
  return serving(mpi.name() + suffix, wire_of(program, ranks), job, environment + as_anyone);
}

// Left to itself, UCX polls its sockets too.
const command only_memory{"UCX_TLS=sm,self"};

// Open MPI reaches an allocated window through shared memory, whatever its transports are.
const command created_windows{"PATTERNS_CREATE_WINDOWS=1"};

const command yielding{"OMPI_MCA_mpi_yield_when_idle=1", "MPIR_CVAR_POLLS_BEFORE_YIELD=1",
                       "MPIR_CVAR_ENABLE_HEAVY_YIELD=1"};

command usual_settings(const installation& mpi) {
  if (mpi.is == installation::kind::mpich) return only_memory + command{"MPIR_CVAR_CH4_NETMOD=ucx"};
  // `osc sm` is the fastest for allocated windows, and the others serve created ones.
  return {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_osc=^ucx",
          "OMPI_MCA_osc_rdma_priority=90"};
}

}  // namespace

contender parley_with(const std::string& name, const command& options, const command& environment,
                      int ranks) {
  const command wrapper = environment.empty() ? command{} : command{"env"} + environment;
  return parley_as(name, ranks, options, wrapper + command{built("bench/bench_parley")});
}

contender parley_as(const std::string& name, int ranks, const command& options,
                    const command& program) {
  command job =
      command{built("bin/parley"), "run", "-n", std::to_string(ranks)} + options + program;
  contender parley = serving(name, std::to_string(ranks), [job] { return job; }, {});
  parley.is_parley = true;
  return parley;
}

contender parley_over(const installation& ucx, const std::string& transports,
                      const command& options) {
  command environment{"UCX_TLS=" + transports};
  if (ucx.prefix != "/usr") environment.push_back("LD_LIBRARY_PATH=" + ucx.prefix + "/lib");
  contender parley = parley_with("Parley over " + ucx.name(),
                                 options + command{"--set", "messaging=ucx"}, environment);
  parley.wire = transports;
  return parley;
}

contender crowded_mpi(const installation& mpi, int ranks) {
  const command crowded{"OMPI_MCA_rmaps_base_oversubscribe=1",
                        "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"};
  return mpi_with(mpi, "", usual_settings(mpi) + yielding + crowded, mpi_program::workloads, ranks);
}

contender threaded_mpi(const installation& mpi) {
  // MPICH 4.0 is built with one channel, and aborts if it is asked for more.
  const command channels =
      mpi.version.starts_with("4.0") ? command{} : command{"MPIR_CVAR_CH4_NUM_VCIS=5"};
  return mpi_with(mpi, " with threads", usual_settings(mpi) + yielding + channels);
}

contender parley_mpi(const command& options, mpi_program program) {
  const bool has_patterns = program == mpi_program::patterns;
  contender parley = parley_as("Parley's MPI", 2, options,
                               {built(has_patterns ? "bench/bench_patterns" : "bench/bench_mpi")});
  if (has_patterns) parley.wire = "patterns";
  return parley;
}

contender parley_replacing(const installation& mpich, const command& options, mpi_program program) {
  const auto job = [=] {
    return command{built("bin/parley"), "run", "-n", "2", "--replace-mpi"} + options +
           command_of(mpich, program);
  };
  contender parley =
      serving("Parley in the place of " + mpich.name(), wire_of(program, 2), job, {});
  parley.is_parley = true;
  return parley;
}

std::vector<contender> nwchem_contenders(const installation& mpich, const command& options) {
  const std::string program = mpich.prefix + "/bin/nwchem.mpich";
  if (!std::filesystem::exists(program)) return {};
  // On the allocated windows of MPICH 4.0, NWChem gets wrong numbers and stops.
  const command created{"ARMCI_USE_WIN_ALLOCATE=0"};
  const auto timing = [=](const command& launcher, const command& environment) {
    return [=](const std::vector<std::string>& /*names*/, seconds /*duration*/) {
      const std::string folder = built("bench/nwchem");
      std::filesystem::remove_all(folder);
      std::filesystem::create_directory(folder);
      const stopwatch watch;
      const std::string said =
          child(command{"env", "-C", folder} + launcher +
                    command{"-n", "8", program, in_sources("tools/bench/ranks/water.nw")},
                environment + command{"OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"})
              .finish(seconds{1200});
      if (said.find("-74.96294") == std::string::npos)
        throw std::runtime_error("it found another energy");
      return std::vector<series>{{"nwchem", "ms", 0, {{.value = in_ms(watch.elapsed())}}}};
    };
  };
  return {{"Parley in the place of " + mpich.name(), "nwchem",
           timing(command{built("bin/parley"), "run", "--replace-mpi"} + options, {}), true},
          {mpich.name() + " as it comes", "nwchem", timing({mpich.launcher}, created)},
          {mpich.name() + ", yielding", "nwchem",
           timing({mpich.launcher}, usual_settings(mpich) + yielding + created)}};
}

contender parley_patterns_over_tcp(const command& options) {
  contender parley =
      parley_as("Parley's MPI over tcp", 2, options + command{"--set", "transport=tcp"},
                command{"env"} + created_windows + command{built("bench/bench_patterns")});
  parley.wire = "patterns";
  return parley;
}

std::vector<std::string> pattern_names() {
  std::istringstream lines(child({built("bench/bench_patterns"), "--list"}).finish(seconds{20}));
  std::vector<std::string> names;
  for (std::string name; lines >> name;) names.push_back(name);
  return names;
}

std::vector<contender> mpi_variants(const installation& mpi, mpi_program program) {
  const command usual = usual_settings(mpi);
  if (mpi.is == installation::kind::mpich) {
    return {mpi_with(mpi, "", usual, program),
            mpi_with(mpi, " over UCX", usual + command{"MPIR_CVAR_NOLOCAL=1"}, program)};
  }
  return {mpi_with(mpi, "", usual, program),
          mpi_with(mpi, " over UCX",
                   only_memory + command{"OMPI_MCA_pml=ucx", "OMPI_MCA_btl=self",
                                         "OMPI_MCA_osc=sm,ucx", "OMPI_MCA_opal_common_ucx_tls=any",
                                         "OMPI_MCA_opal_common_ucx_devices=any"},
                   program)};
}

contender mpi_over_tcp(const installation& mpi, mpi_program program) {
  return mpi_with(
      mpi, " over TCP",
      mpi.is == installation::kind::mpich
          ? command{"MPIR_CVAR_CH4_NETMOD=ucx", "MPIR_CVAR_NOLOCAL=1", "UCX_TLS=tcp,self"} +
                created_windows
          : command{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_osc=^sm,ucx",
                    "OMPI_MCA_btl_tcp_if_include=lo"} +
                created_windows,
      program);
}

contender tree_search(const command& options, bool is_serial) {
  const command job = command{built("bin/parley"), "run", "-n", is_serial ? "1" : "2"} + options +
                      command{built("examples/uts")} +
                      (is_serial ? command{"--serial"} : command{});
  const auto search = [job](const std::vector<std::string>& names, seconds /*duration*/) {
    std::vector<series> results;
    for (const std::string& name : names) {
      const command tree = name == "uts-t1" ? command{"-t1", "-a3", "-d10", "-b4", "-r19"}
                                            : command{"-t0", "-b2000", "-q0.124875", "-m8", "-r42"};
      const std::string said = child(job + tree, {}).finish(seconds{60});
      results.push_back({name, "M/s", 0, {{.value = std::stod(said.substr(said.find('\n')))}}});
    }
    return results;
  };
  return {is_serial ? "serial search" : "Parley's uts", "", search, true};
}

contender plain_ucp(const installation& ucx, const std::string& transports) {
  const auto job = [ucx] { return command{program_for(ucx, "ucp")}; };
  return serving("UCP " + ucx.version, transports, job, {"UCX_TLS=" + transports});
}

contender ucx_perftest(const installation& ucx, const std::string& transports) {
  return {"ucx_perftest " + ucx.version, transports,
          [=](const std::vector<std::string>& names, seconds) {
            return run_perftest(ucx.launcher, transports, names);
          }};
}

}  // namespace parley::bench
