// Debian's programs for MPICH, unchanged, on Parley and on their own MPI.
#include <fstream>
#include <regex>

#include "packages/packages.hpp"

namespace parley::test::debian_tests {
namespace {

std::vector<std::string> verdicts_in(const std::string& output) {
  std::vector<std::string> found;
  for (const std::string& line : lines(output)) {
    if (contains(line, "tests completed") || contains(line, "tests skipped")) found.push_back(line);
  }
  return found;
}

TEST_CASE_METHOD(workplace, "ScaLAPACK's testers pass the same checks") {
  const std::string folder =
      installed_file(lines(run({"cc", "-print-file-name=scalapack"}).out).at(0) + "/mpich-tests/",
                     "scalapack-mpi-test");
  const auto [tester, input] = GENERATE(table<std::string, std::string>(
      {{"xdlu", "LU.dat"}, {"xzllt", "LLT.dat"}, {"xsqr", "QR.dat"}, {"xcinv", "INV.dat"}}));
  CAPTURE(tester);
  std::filesystem::copy_file(folder + input, path(input));

  // The input has grids of up to four ranks. MPICH is too slow for those on two cores.
  const std::string whole = on_parley(4, {folder + tester});
  CHECK(std::regex_search(whole, std::regex("[1-9]\\d+ tests completed and passed")));
  CHECK_THAT(whole, mentions(" 0 tests completed and failed"));

  std::vector<std::string> settings = lines(read(input));
  const auto grids = std::ranges::find_if(
      settings, [](const std::string& line) { return contains(line, "number of process grids"); });
  REQUIRE(settings.end() - grids > 2);
  std::ranges::copy(std::array{"2", "1 2", "2 1"}, grids);
  std::ofstream pairs(path(input));
  for (const std::string& line : settings) pairs << line << std::endl;
  const auto ours = verdicts_in(on_parley(2, {folder + tester}));
  CHECK(ours.size() == 3);
  CHECK(ours == verdicts_in(on_mpich("mpiexec.mpich", 2, {folder + tester})));
}

TEST_CASE_METHOD(workplace, "NetPIPE finds all its data whole") {
  const std::string mode = GENERATE("-i", "-ia", "-iS");
  command words{
      installed_file("/usr/bin/NPmpich2", "netpipe-mpich2"), "-i", "-n", "20", "-u", "4194304"};
  if (mode.size() > 2) words.push_back('-' + mode.substr(2));
  // It reports on its standard error.
  words = command{"sh", "-c", "\"$@\" 2>&1", "sh"} + words;
  const std::string ours = on_parley(2, words);
  CHECK(!contains(ours, "failed"));
  CHECK(occurrences(ours, "Integrity check passed") > 30);
  CHECK(occurrences(ours, "Integrity check passed") ==
        occurrences(on_mpich("mpiexec.mpich", 2, words), "Integrity check passed"));
}

}  // namespace
}  // namespace parley::test::debian_tests
