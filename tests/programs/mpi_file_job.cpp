// Usage: mpi_file_job MODE PATH. What the portable suite cannot ask of other libraries' files.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "mpi_checks.hpp"

using namespace mpi_checks;

namespace {

std::string path;

int try_open(const std::string& name, int mode, MPI_File& file) {
  return MPI_File_open(MPI_COMM_WORLD, name.c_str(), mode, MPI_INFO_NULL, &file);
}

MPI_File opened(const std::string& name = path, int mode = MPI_MODE_RDWR | MPI_MODE_CREATE) {
  MPI_File file = MPI_FILE_NULL;
  expect(try_open(name, mode, file) == MPI_SUCCESS);
  return file;
}

/// Blocks of `length` numbers, `period` apart.
void view_blocks(MPI_File file, MPI_Offset first, int length, MPI_Aint period) {
  MPI_Datatype block = MPI_DATATYPE_NULL;
  MPI_Datatype tile = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(length, MPI_INT, &block);
  MPI_Type_create_resized(block, 0, 4 * period, &tile);
  MPI_Type_commit(&tile);
  expect(MPI_File_set_view(file, 4 * first, MPI_INT, tile, "NATIVE", MPI_INFO_NULL) == MPI_SUCCESS);
  MPI_Type_free(&block);
  MPI_Type_free(&tile);
}

void view_own_blocks(MPI_File file, int length) {
  view_blocks(file, MPI_Offset{rank} * length, length, MPI_Aint{ranks} * length);
}

int write_all(MPI_File file, const std::vector<int>& values) {
  return MPI_File_write_all_c(file, values.data(), std::ssize(values), MPI_INT, MPI_STATUS_IGNORE);
}

int handled = MPI_SUCCESS;

void note_error(MPI_File* /*file*/, int* code, ...) {
  handled = std::exchange(*code, MPI_ERR_OTHER);
}

void refusals() {
  MPI_File file = MPI_FILE_NULL;
  expect(try_open(path, MPI_MODE_RDONLY, file) == MPI_ERR_NO_SUCH_FILE && file == MPI_FILE_NULL);
  expect(MPI_File_delete(path.c_str(), MPI_INFO_NULL) == MPI_ERR_NO_SUCH_FILE);
  MPI_File prefixed = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_WORLD, ("ufs:" + path + "-prefixed").c_str(),
                MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                &prefixed);
  expect(::access((path + "-prefixed").c_str(), F_OK) == 0);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_close(&prefixed);
  expect(try_open("/proc/sys/kernel/osrelease", MPI_MODE_WRONLY, file) == MPI_ERR_ACCESS);
  expect(try_open("/", MPI_MODE_RDONLY, file) == MPI_ERR_BAD_FILE);
  expect(try_open(path, MPI_MODE_RDONLY | MPI_MODE_CREATE, file) == MPI_ERR_AMODE);
  expect(try_open(path, rank == 0 ? MPI_MODE_RDWR : MPI_MODE_RDONLY, file) == MPI_ERR_NOT_SAME);

  constexpr int exclusively = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL;
  file = opened(path, exclusively);
  MPI_File other = MPI_FILE_NULL;
  expect(try_open(path, exclusively, other) == MPI_ERR_FILE_EXISTS);
  expect(try_open(rank == 1 ? path + "-not" : path, MPI_MODE_RDONLY, other) ==
         MPI_ERR_NO_SUCH_FILE);
  int value = 0;
  expect(MPI_File_read(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_ACCESS);
  expect(MPI_File_write_at(file, -1, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_ARG);
  expect(MPI_File_write_at(file, INT64_MAX, &value, 1, MPI_INT, MPI_STATUS_IGNORE) ==
         MPI_ERR_COUNT);
  expect(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "other", MPI_INFO_NULL) ==
         MPI_ERR_UNSUPPORTED_DATAREP);
  for (const int stride : {-2, 1}) {
    MPI_Datatype disorderly = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(2, 2, std::array{2, 2 + stride}.data(), MPI_INT, &disorderly);
    MPI_Type_commit(&disorderly);
    expect(MPI_File_set_view(file, 0, MPI_INT, disorderly, "native", MPI_INFO_NULL) == MPI_ERR_IO);
    MPI_Type_free(&disorderly);
  }
  other = file;
  MPI_File_close(&file);
  expect(MPI_File_sync(other) == MPI_ERR_FILE);

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_File_create_errhandler(note_error, &handler);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler);
  file = opened(path, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
  expect(MPI_File_write(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_ERR_OTHER);
  expect(handled == MPI_ERR_READ_ONLY);
  MPI_File_close(&file);
  expect(!std::filesystem::exists(path));
}

void full() {
  const std::vector<int> values(1000);
  MPI_File file = opened("/dev/full", MPI_MODE_WRONLY);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite(file, values.data(), 10, MPI_INT, &request);
  expect(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_ERR_NO_SPACE);
  view_own_blocks(file, 2);
  expect(write_all(file, values) == MPI_ERR_NO_SPACE);  // also where another rank has written
  expect(MPI_File_close(&file) == MPI_SUCCESS);

  // The kernel takes the first bytes of this write, and refuses the others.
  file = opened();
  std::signal(SIGXFSZ, SIG_IGN);
  constexpr rlim_t most = rlim_t{1} << 32U;
  const rlimit limit{most, most};
  ::setrlimit(RLIMIT_FSIZE, &limit);
  expect(MPI_File_write_at(file, most - 10, values.data(), 1000, MPI_INT, MPI_STATUS_IGNORE) ==
         MPI_ERR_IO);
  MPI_File_close(&file);
}

long count_writes() {
  std::ifstream counts("/proc/self/io");
  long count = -1;
  for (std::string name; counts >> name >> count && name != "syscw:";) {
  }
  return count;
}

// The blocks cross the borders between the ranks' shares, over several rounds.
void gathered() {
  constexpr int length = 250;
  constexpr int blocks = 10'000;
  std::vector<int> values(std::size_t{length} * blocks);
  for (int index = 0; index < length * blocks; ++index)
    values[index] = (index / length * ranks + rank) * length + index % length;
  MPI_File file = opened();
  view_own_blocks(file, length);
  const long before = count_writes();
  expect(write_all(file, values) == MPI_SUCCESS);
  expect(before >= 0 && count_writes() - before < blocks / 10);

  view_blocks(file, 0, 1, 1);
  std::vector<int> all(values.size() * ranks + 1, -1);
  std::vector<int> wanted = all;
  std::iota(wanted.begin(), wanted.end() - 1, 0);
  MPI_File_read_c(file, all.data(), std::ssize(all), MPI_INT, MPI_STATUS_IGNORE);
  expect(all == wanted);

  // Gaps of 4 GiB take no rounds, and one rank has nothing.
  view_blocks(file, rank, 1, MPI_Aint{1} << 30U);
  const std::vector<int> few(rank == 1 ? 0 : 5, 7);
  expect(write_all(file, few) == MPI_SUCCESS);
  std::vector<int> back(few.size());
  MPI_File_read_at_c(file, 0, back.data(), std::ssize(back), MPI_INT, MPI_STATUS_IGNORE);
  expect(back == few);
  MPI_File_close(&file);
}

void background() {
  MPI_File file = opened();
  view_own_blocks(file, 2);
  const std::vector<int> values(1000, rank);
  std::array<MPI_Request, 2> requests{};

  // Rank 0's read must not wait for its collective, which the others have not started.
  if (rank != 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_iwrite_all(file, values.data(), 1000, MPI_INT, requests.data());
  if (rank == 0) {
    int value = 0;
    MPI_File_iread_at(file, 5000, &value, 1, MPI_INT, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_File_iwrite_all(file, values.data(), 1000, MPI_INT, &requests[1]);
  while (std::filesystem::file_size(path) < 8000U * ranks) std::this_thread::yield();
  expect(write_all(file, values) == MPI_SUCCESS);
  std::array<MPI_Status, 2> statuses{};
  int count = 0;
  MPI_Waitall(2, requests.data(), statuses.data());
  MPI_Get_count(&statuses[1], MPI_INT, &count);
  expect(count == 1000 && std::filesystem::file_size(path) == 12'000U * ranks);
  MPI_File_close(&file);
}

void atomic() {
  MPI_File file = opened();
  view_blocks(file, 0, 1, 2);
  MPI_File_set_atomicity(file, 1);
  for (int round = 0; round < 40; ++round) {
    std::vector<int> values(500, round * ranks + rank);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_File_iwrite_at(file, 0, values.data(), 500, MPI_INT, &request);
    std::vector<int> found(500);
    MPI_File_read_at(file, 0, found.data(), 500, MPI_INT, MPI_STATUS_IGNORE);
    expect(std::count(found.begin(), found.end(), found.front()) == 500);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_File_close(&file);
}

void unclosed() {
  static const int value = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_File_iwrite_shared(opened(), &value, 1, MPI_INT, &request);
  MPI_Request_free(&request);
  MPI_Finalize();
  expect(std::filesystem::file_size(path) == sizeof value * ranks);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  path = arguments[2];
  return run_mode({{"refusals", refusals},
                   {"full", full},
                   {"gathered", gathered},
                   {"background", background},
                   {"atomic", atomic},
                   {"unclosed", unclosed}},
                  arguments[1]);
}
