#include "comparison/installations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <stdexcept>

#include "process/child.hpp"

namespace parley::bench {

namespace {

namespace fs = std::filesystem;

constexpr seconds question_limit{20};
constexpr seconds compiler_limit{300};

/// The first number with a point in it.
std::string version_in(const std::string& text) {
  constexpr const char* digits = "0123456789";
  for (auto start = text.find_first_of(digits); start != std::string::npos;) {
    const auto end = text.find_first_not_of("0123456789.", start);
    std::string number = text.substr(start, end - start);
    if (number.find('.') != std::string::npos) return number;
    start = text.find_first_of(digits, end);
  }
  return "(unknown version)";
}

std::optional<installation> mpi_in(const std::string& prefix, const std::string& suffix) {
  installation found{.prefix = prefix,
                     .launcher = prefix + "/bin/mpiexec" + suffix,
                     .wrapper = prefix + "/bin/mpicxx" + suffix};
  if (!fs::exists(found.launcher) || !fs::exists(found.wrapper)) return std::nullopt;
  const std::string answer = child({found.launcher, "--version"}).finish(question_limit);
  const auto says = [&](const char* word) { return answer.find(word) != std::string::npos; };
  if (!says("HYDRA") && !says("Open")) return std::nullopt;
  found.is = says("HYDRA") ? installation::kind::mpich : installation::kind::open_mpi;
  found.version = version_in(answer);
  return found;
}

bool has_mpi4py(const std::string& prefix) {
  std::error_code missing;
  return std::ranges::any_of(
      fs::directory_iterator(prefix + "/lib", missing),
      [&](const auto& each) { return fs::exists(each.path() / "site-packages/mpi4py", missing); });
}

std::vector<installation> installed_in(const std::string& prefix) {
  std::vector<installation> found;
  // Debian keeps several MPIs in one prefix, each with a suffix.
  for (const std::string suffix : {".openmpi", ".mpich", ""}) {
    if (suffix.empty() && !found.empty()) break;
    if (const auto mpi = mpi_in(prefix, suffix)) found.push_back(*mpi);
  }
  if (found.size() == 1 && has_mpi4py(prefix)) found.front().python = prefix + "/bin/python";
  if (const std::string perftest = prefix + "/bin/ucx_perftest"; fs::exists(perftest)) {
    const std::string answer = child({prefix + "/bin/ucx_info", "-v"}).finish(question_limit);
    found.push_back({installation::kind::ucx, version_in(answer), prefix, perftest});
    for (installation& each : found) each.ucx_version = version_in(answer);
  }
  return found;
}

bool is_current(const fs::path& program) {
  if (!fs::exists(program)) return false;
  auto newest = fs::last_write_time(PARLEY_HARNESS);
  for (const char* folder : {"harness", "patterns", "ranks"}) {
    for (const auto& file :
         fs::directory_iterator(fs::path(PARLEY_SOURCE_DIR) / "tools/bench" / folder)) {
      newest = std::max(newest, file.last_write_time());
    }
  }
  return fs::last_write_time(program) > newest;
}

}  // namespace

std::string installation::name() const {
  if (is == kind::ucx) return "UCX " + version;
  return (is == kind::mpich ? "MPICH " : "Open MPI ") + version;
}

std::vector<installation> find_installations(const std::vector<std::string>& prefixes) {
  std::vector<installation> all = installed_in("/usr");
  for (const std::string& prefix : prefixes) {
    const std::vector<installation> found =
        installed_in(fs::weakly_canonical(fs::absolute(prefix)));
    if (found.empty()) {
      throw std::runtime_error(fmt::format(
          "{0} holds no peer: {0}/bin has neither ucx_perftest, nor the mpiexec and mpicxx of Open "
          "MPI or MPICH",
          prefix));
    }
    for (const installation& added : found) {
      std::erase_if(all, [&](const installation& each) { return each.name() == added.name(); });
      all.push_back(added);
    }
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& left, const auto& right) { return left.is < right.is; });
  return all;
}

std::vector<std::string> missing_among(const std::vector<installation>& found) {
  std::vector<std::string> missing;
  const auto expect = [&](installation::kind wanted, const char* name, const char* packages) {
    if (std::ranges::count(found, wanted, &installation::is) > 0) return;
    missing.push_back(fmt::format("{} was not found: install {}, or use --peer.", name, packages));
  };
  expect(installation::kind::open_mpi, "Open MPI", "openmpi-bin and libopenmpi-dev");
  expect(installation::kind::mpich, "MPICH", "mpich and libmpich-dev");
  expect(installation::kind::ucx, "UCX", "ucx-utils and libucx-dev");
  return missing;
}

std::string program_for(const installation& peer, const std::string& name) {
  const std::size_t identity = std::hash<std::string>{}(peer.launcher + peer.version);
  std::string program = built(fmt::format("bench/peer-{}-{:016x}", name, identity));
  if (is_current(program)) return program;

  const bool is_ucx = peer.is == installation::kind::ucx;
  const std::string sources = PARLEY_SOURCE_DIR;
  command words{is_ucx ? PARLEY_COMPILER : peer.wrapper,
                "-std=c++20",
                "-O3",
                "-DNDEBUG",
                "-iquote" + sources + "/tools/bench",
                "-iquote" + sources + "/include",
                sources + "/tools/bench/ranks/" + name + ".cpp",
                PARLEY_HARNESS,
                "-o" + program};
  if (peer.prefix != "/usr") {
    words = words + command{"-I" + peer.prefix + "/include", "-L" + peer.prefix + "/lib",
                            "-Wl,-rpath," + peer.prefix + "/lib"};
  }
  if (name == "python") words = words + command{"-shared", "-fPIC"};
  if (is_ucx) words = words + command{"-lucp", "-lucs"};
  // The harness was built by this compiler, and a wrapper's own need not be installed.
  child(words, {"OMPI_CXX=" PARLEY_COMPILER, "MPICH_CXX=" PARLEY_COMPILER}).finish(compiler_limit);
  return program;
}

std::string in_sources(const std::string& relative) { return PARLEY_SOURCE_DIR "/" + relative; }

std::string built(const std::string& relative) { return PARLEY_BINARY_DIR "/" + relative; }

}  // namespace parley::bench
