// Parley as others get it: installed, as a Debian package, and as a subproject.
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test::package_tests {
namespace {

namespace fs = std::filesystem;

std::string text_in(const std::string& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

/// An installation that has been moved. Its commands find the checkout's build folder empty.
struct installed : scratch_folder {
  installed() {
    if (run({"unshare", "-rm", "true"}).status != 0) skip("mount namespaces cannot be made here");
    REQUIRE(run({"cmake", "--install", built(""), "--prefix", path("first")}).status == 0);
    fs::rename(path("first"), path("moved"));
    const std::string readme = text_in(source("README.md"));
    const std::size_t start = readme.find("```cpp\n") + 7;
    write("own/ring.cpp", readme.substr(start, readme.find("```", start) - start));
  }

  std::string shell(const std::string& script) const {  // NOLINT(modernize-use-nodiscard)
    const outcome result =
        run({"unshare", "-rm", "bash", "-ec", R"(mount -t tmpfs none "$0"; cd "$1"; )" + script,
             built(""), path()},
            {.environment = {{"PATH", path("moved/bin:") + ::secure_getenv("PATH")},
                             {"PKG_CONFIG_PATH", path("moved/lib/pkgconfig")}},
             .deadline = std::chrono::minutes{10}});
    CAPTURE(script, result);
    REQUIRE(result.status == 0);
    return result.out;
  }

  void configure_ring(const std::string& way_to_parley) const {
    write("own/CMakeLists.txt",
          "cmake_minimum_required(VERSION 3.22)\nproject(own CXX)\n" + way_to_parley +
              "\nadd_executable(ring ring.cpp)\ntarget_link_libraries(ring Parley::parley)\n");
    shell("cmake -G Ninja -S own -B own/build -DCMAKE_PREFIX_PATH=$PWD/moved");
  }
};

TEST_CASE_METHOD(installed, "the README's ring builds against the installed package") {
  configure_ring("find_package(Parley 0.1 REQUIRED)");
  shell("ninja -C own/build ring");
  CHECK_THAT(shell("parley run -n 3 --set explain=true own/build/ring 2>&1"), mentions("shm"));
  CHECK_THAT(shell("readelf -d own/build/ring"), mentions("[libparley.so.0.2]"));
}

TEST_CASE_METHOD(installed, "the README's ring compiles with Parley from a git URL") {
  fs::create_directory(path("repository"));
  for (const char* part : {"CMakeLists.txt", "actors", "docs", "include", "src", "tools"}) {
    fs::copy(source(part), path("repository/") + part, fs::copy_options::recursive);
  }
  shell(
      "cd repository; git init -qb main; git add .; git -c user.name=test -c user.email= commit "
      "-qm all");
  configure_ring("include(FetchContent)\nFetchContent_Declare(Parley GIT_REPOSITORY file://" +
                 path("repository") + " GIT_TAG main)\nFetchContent_MakeAvailable(Parley)");
  // Compiling all of the library again would take minutes. A dry run finds a missing source.
  shell(
      "ninja -C own/build CMakeFiles/ring.dir/ring.cpp.o "
      "_deps/parley-build/CMakeFiles/parley.dir/Unity/unity_src_transport_self_cxx.cxx.o; ninja -C "
      "own/build -n ring");
  CHECK_THAT(shell("ninja -C own/build -t commands -s ring"),
             mentions("_deps/parley-build/lib/libparley.so"));
}

TEST_CASE_METHOD(installed,
                 "a binding that is loaded with RTLD_LOCAL runs a job, with modules too") {
  write("load.c", R"(#include <dlfcn.h>
    int main(void) {
      void* binding = dlopen("./binding.so", RTLD_NOW | RTLD_LOCAL);
      return binding ? ((int (*)(void))dlsym(binding, "main"))() + dlclose(binding) : 9;
    })");
  shell(
      "cc load.c -o load; c++ -std=c++20 -shared -fPIC own/ring.cpp -o binding.so $(pkg-config "
      "--cflags --libs parley)");
  CHECK(shell("parley run -n 3 ./load 2>&1").empty());
  if (!fs::exists(path("moved/lib/parley/ucx.so"))) skip("this build has no ucx module");
  CHECK_THAT(shell("parley run -n 2 --set messaging=ucx --set explain=true ./load 2>&1"),
             mentions("ucx"));
}

TEST_CASE("the libraries export only Parley's names, and programs need only the public ones") {
  for (const char* library : {"lib/libparley.so", "lib/libparley_caf.so", "lib/libparley_mpi.so"}) {
    const auto symbols =
        lines(run({"nm", "-D", "--defined-only", "--format=just-symbols", built(library)}).out);
    CHECK(symbols.size() > 3);
    for (const std::string& name : symbols) {
      if (!contains(name, "6parley") && !contains(name, "MPI_") && !contains(name, "MPIX_") &&
          !name.starts_with("PARLEY_"))
        FAIL_CHECK(name);
    }
  }
  std::vector<std::string> programs{built("lib/libparley_mpi.so"), built("bench/bench_parley")};
  for (const auto& file : fs::directory_iterator(built("examples"))) {
    if (file.is_regular_file() && !file.path().has_extension()) programs.push_back(file.path());
  }
  const std::string needed = run(command{"nm", "-DC", "--undefined-only"} + programs).out;
  CHECK(contains(needed, "@PARLEY_0.2"));
  for (const std::string& line : lines(needed)) {
    if (contains(line, "@PARLEY_PRIVATE")) FAIL_CHECK(line);
  }
}

TEST_CASE_METHOD(installed, "the manual page and the completion know every command and option") {
  const std::string page =
      std::regex_replace(read("moved/share/man/man1/parley.1"), std::regex(R"(\\-)"), "-");
  const auto completions = [&](const std::string& words) {
    return lines(shell(
        "set +e; . moved/share/bash-completion/completions/parley; COMP_WORDS=(parley " + words +
        R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _parley parley; printf '%s\n' "${COMPREPLY[@]}")"));
  };
  const std::vector<std::string> commands = completions("''");
  CHECK(commands.size() == 12);
  for (const std::string& name : commands) {
    CHECK_THAT(page, mentions(name));
    for (const std::string& option : completions(name + " --")) CHECK_THAT(page, mentions(option));
  }
  CHECK(completions("run --ta") == command{"--tag-output"});
  CHECK(completions("run --set transport.shm.cr") == command{"transport.shm.cross_memory="});
}

TEST_CASE_METHOD(scratch_folder,
                 "the Debian package needs its libraries, and only recommends those of modules") {
  if (!fs::exists("/etc/debian_version")) skip("this is not Debian");
  const auto shell = [&](const std::string& script) {
    const outcome result = run({"bash", "-ec", "cd \"$0\"; " + script, path(), built("")},
                               {.deadline = std::chrono::minutes{3}});
    CAPTURE(script, result);
    REQUIRE(result.status == 0);
    return result.out;
  };
  shell(R"(cpack --config "$1/CPackConfig.cmake"; dpkg-deb -x parley_*.deb root)");
  CHECK_THAT(shell("root/usr/bin/parley explain -n 2"), mentions("shm"));
  const auto owners = [&](const std::string& files) {
    return lines(shell(
        "readelf -d " + files +
        R"( | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' | grep -v parley | sort -u | while read -r name; do dpkg -S "*/$(cc -dumpmachine)/$name"; done | cut -d: -f1)"));
  };
  const std::string depends = shell("dpkg-deb -f parley_*.deb Depends");
  const std::string recommends = shell("dpkg-deb -f parley_*.deb Recommends");
  const auto needed =
      owners("root/usr/bin/* root/usr/lib/*.so root/usr/lib/parley/{hwloc,libbench_actors}.so");
  CHECK(needed.size() > 5);
  for (const std::string& package : needed) CHECK_THAT(depends, mentions(package));
  for (const std::string& package : owners("$(ls root/usr/lib/parley/*.so | grep -v bench)"))
    CHECK_THAT(depends + recommends, mentions(package));
  for (const char* optional : {"ucx", "verbs", "fabric", "pmix"})
    CHECK((!contains(depends, optional) && contains(recommends, optional)));
}

TEST_CASE_METHOD(scratch_folder,
                 "the tarball runs and builds programs where its libraries are not installed") {
  if (run({"unshare", "-rm", "true"}).status != 0) skip("mount namespaces cannot be made here");
  write("own/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(own CXX)\nfind_package(Parley REQUIRED)\n"
        "add_executable(ring " +
            source("examples/ring.cpp") +
            ")\ntarget_link_libraries(ring Parley::caf Parley::component)\n");
  const outcome result = run({"unshare", "-rm", "bash", "-ec", R"(
    cd "$0"; cpack -G TGZ --config "$1/CPackConfig.cmake" >/dev/null
    mkdir anywhere; tar -xf parley-*.tar.gz -C anywhere --strip-components 1
    mount -t tmpfs none "$1"
    for each in /usr/include/{caf,cereal,fmt}; do mount -t tmpfs none $each; done
    for each in /usr/lib/*/lib{caf_core,caf_io,fmt,hwloc,tomlplusplus}.so.*; do mount --bind /dev/null $each; done
    c++ -std=c++20 "$2" -o ring $(PKG_CONFIG_PATH=$PWD/anywhere/lib/pkgconfig pkg-config --cflags --libs parley)
    anywhere/bin/parley run -n 2 ./ring
    { cmake -G Ninja -S own -B own/build -DCMAKE_PREFIX_PATH=$PWD/anywhere && ninja -C own/build; } >&2
    anywhere/bin/parley run -n 2 own/build/ring
    ls anywhere/share/doc/parley/licences
    find anywhere/bin anywhere/lib -type f -exec objdump -T {} + 2>/dev/null | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)",
                              path(), built(""), source("examples/ring.cpp")},
                             {.deadline = std::chrono::minutes{4}});
  CAPTURE(result);
  REQUIRE(result.status == 0);
  CHECK(occurrences(result.out, "received 8000 bytes") == 4);
  CHECK(contains(result.out, "libcaf-dev"));
  if (text_in("/etc/debian_version").starts_with("12"))
    CHECK_THAT(text_in(source("docs/installing.md")),
               mentions("glibc " + lines(result.out).back().substr(6)));
}

TEST_CASE_METHOD(scratch_folder, "an optional library that is too old turns its module off") {
  write(
      "old/ucp/api/ucp.h",
      "#define UCP_VERSION(major, minor) (100 * (major) + (minor))\n#define UCP_API_VERSION 109\n");
  write("old/infiniband/verbs.h", "");
  const outcome result = run(
      {"cmake", "-G", "Ninja", "-S", source(""), "-B", path("build"), "-DPARLEY_BUILD_TESTS=OFF",
       "-Ducx_INCLUDE_DIR=" + path("old"), "-Dverbs_INCLUDE_DIR=" + path("old")},
      {.deadline = std::chrono::minutes{3}});
  CAPTURE(result);
  REQUIRE(result.status == 0);
  CHECK_THAT(result.err, mentions("The ucx module is left out: it needs UCX 1.13") &&
                             mentions("The verbs module is left out"));
  CHECK(!contains(read("build/build.ninja"), "ucx.so"));
}

}  // namespace
}  // namespace parley::test::package_tests
