#pragma once

#include <unistd.h>

#include <filesystem>

#include "patterns/trial.hpp"

namespace parley::bench::patterns {

/// Each rank writes 4 MiB together with the other, in turns of 1 KiB. Nothing waits for the disk.
inline void interleaved_write(trial& job) {
  constexpr int piece = 128;
  constexpr int pieces = 4096;
  int process = ::getpid();
  MPI_Bcast(&process, 1, MPI_INT, 0, MPI_COMM_WORLD);
  const std::string path =
      std::filesystem::temp_directory_path() / ("interleaved-" + std::to_string(process));
  MPI_File file{};
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, path.c_str(),
                MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  const datatype turns = subarray<2>({pieces, 2 * piece}, {pieces, piece}, {0, job.rank * piece});
  MPI_File_set_view(file, 0, MPI_DOUBLE, turns, "native", MPI_INFO_NULL);
  field data(pieces * piece);
  job.time(
      [&] {
        job.write(data.all());
        MPI_File_write_at_all(file, 0, data.at(), pieces * piece, MPI_DOUBLE, MPI_STATUS_IGNORE);
      },
      [&] {
        field stored(pieces * piece);
        MPI_File_read_at_all(file, 0, stored.at(), pieces * piece, MPI_DOUBLE, MPI_STATUS_IGNORE);
        job.require(is_sequence(stored.all(), job.mine()));
      });
  MPI_File_close(&file);
}

}  // namespace parley::bench::patterns
