#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "suite.hpp"

namespace suite {
namespace {

class scratch_file {
 public:
  scratch_file() {
    std::string path = "/tmp/mpi-suite-XXXXXX";
    if (rank == 0) ::close(::mkstemp(path.data()));
    MPI_Bcast(path.data(), static_cast<int>(path.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
    EXPECT(MPI_File_open(MPI_COMM_WORLD, path.c_str(), MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                         MPI_INFO_NULL, &handle) == MPI_SUCCESS);
    MPI_File_set_errhandler(handle, MPI_ERRORS_ARE_FATAL);
  }
  scratch_file(const scratch_file&) = delete;
  scratch_file& operator=(const scratch_file&) = delete;
  ~scratch_file() { MPI_File_close(&handle); }

  void view(MPI_Offset displacement, MPI_Datatype filetype) const {
    MPI_File_set_view(handle, displacement, MPI_INT, filetype, "native", MPI_INFO_NULL);
  }

  void settle() const {
    MPI_File_sync(handle);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(handle);
  }

  [[nodiscard]] std::vector<int> contents() const {
    settle();
    view(0, MPI_INT);
    MPI_Offset bytes = 0;
    MPI_File_get_size(handle, &bytes);
    std::vector<int> all(bytes / sizeof(int));
    MPI_File_read_at(handle, 0, all.data(), static_cast<int>(all.size()), MPI_INT,
                     MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return all;
  }

  MPI_File handle = MPI_FILE_NULL;
};

void write_in_some_way(MPI_File file, int way, const std::vector<int>& values) {
  const int count = static_cast<int>(values.size());
  MPI_Status status;
  MPI_Request request;
  switch (way) {
    case 0: MPI_File_write(file, values.data(), count, MPI_INT, &status); break;
    case 1: MPI_File_write_at_all(file, 0, values.data(), count, MPI_INT, &status); break;
    case 2:
      MPI_File_write_all_begin(file, values.data(), count, MPI_INT);
      MPI_File_write_all_end(file, values.data(), &status);
      break;
    default:
      MPI_File_iwrite_at(file, 0, values.data(), count, MPI_INT, &request);
      MPI_Wait(&request, &status);
  }
  EXPECT(count_in(status) == count);
}

// The ranks take turns in the file, each with one random type. What lies between stays.
void interleaved(int way) {
  const scratch_file file;
  const random_type tile(draw(0, 2));
  const int tiles = draw(1, 40);
  const std::vector<int> earlier = pattern(tiles * tile.extent * size, 9);
  if (rank == 0)
    MPI_File_write(file.handle, earlier.data(), static_cast<int>(earlier.size()), MPI_INT,
                   MPI_STATUS_IGNORE);
  file.settle();

  // A filetype's displacements must ascend, so this one only has the same places.
  std::vector<int> marks(tile.extent);
  const std::vector<int> ones(tile.elements, 1);
  MPI_Sendrecv(ones.data(), tile.elements, MPI_INT, 0, 0, marks.data(), 1, tile.handle, 0, 0,
               MPI_COMM_SELF, MPI_STATUS_IGNORE);
  std::vector<int> places;
  for (int index = 0; index < tile.extent; ++index) {
    if (marks[index] != 0) places.push_back(index);
  }
  MPI_Datatype sorted;
  MPI_Datatype spaced;
  MPI_Type_create_indexed_block(tile.elements, 1, places.data(), MPI_INT, &sorted);
  MPI_Type_create_resized(sorted, 0, 4L * tile.extent * size, &spaced);
  MPI_Type_commit(&spaced);
  file.view(4L * tile.extent * rank, spaced);
  MPI_Type_free(&sorted);
  MPI_Type_free(&spaced);

  const std::vector<int> own = pattern(tiles * tile.elements, rank);
  write_in_some_way(file.handle, way, own);
  file.settle();
  std::vector<int> back(own.size());
  MPI_File_read_at_all(file.handle, 0, back.data(), static_cast<int>(back.size()), MPI_INT,
                       MPI_STATUS_IGNORE);
  EXPECT(back == own);
  MPI_Offset offset = 0;
  MPI_File_get_byte_offset(file.handle, tile.elements, &offset);
  EXPECT(offset == 4L * (tile.extent * (size + rank) + places[0]));

  std::vector<int> wanted = earlier;
  for (int peer = 0; peer < size; ++peer) {
    const std::vector<int> theirs = pattern(tiles * tile.elements, peer);
    for (int index = 0; index < tiles * tile.elements; ++index) {
      wanted[(index / tile.elements * size + peer) * tile.extent + places[index % tile.elements]] =
          theirs[index];
    }
  }
  const std::vector<int> found = file.contents();
  EXPECT(found == wanted);
  note(found);
}

void pointers() {
  const scratch_file file;
  file.view(0, MPI_INT);
  const std::vector<int> own(rank + 1, rank);
  MPI_File_write_ordered(file.handle, own.data(), rank + 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  const int mark = -1;
  MPI_File_write_shared(file.handle, &mark, 1, MPI_INT, MPI_STATUS_IGNORE);
  std::vector<int> wanted;
  for (int peer = 0; peer < size; ++peer) wanted.insert(wanted.end(), peer + 1, peer);
  wanted.insert(wanted.end(), size, mark);
  EXPECT(file.contents() == wanted);

  MPI_Offset position = 0;
  MPI_File_seek_shared(file.handle, -2, MPI_SEEK_END);
  MPI_File_get_position_shared(file.handle, &position);
  EXPECT(position == std::ssize(wanted) - 2);

  std::array<int, 4> tail{};
  MPI_Status status;
  MPI_File_seek(file.handle, -1, MPI_SEEK_END);
  MPI_File_seek(file.handle, -1, MPI_SEEK_CUR);
  MPI_File_read(file.handle, tail.data(), 4, MPI_INT, &status);
  EXPECT(count_in(status) == 2 && tail == std::array{mark, mark, 0, 0});

  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_set_size(file.handle, 4);
  EXPECT(file.contents() == std::vector{0});
}

}  // namespace

void files() {
  for (int round = 0; round < 12; ++round) interleaved(round % 4);
  pointers();
}

}  // namespace suite
