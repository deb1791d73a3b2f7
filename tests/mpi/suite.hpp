#pragma once

#include <mpi.h>

#include <cstdint>
#include <random>
#include <vector>

// A portable MPI program. It checks what the standard fixes, and prints a digest of all results, so
// that libraries can be compared.
namespace suite {

inline int rank;
inline int size;
inline int next;
inline int previous;

/// Gives the same numbers on all ranks, as long as all draw alike.
inline std::mt19937 common;

inline int draw(int least, int most) {
  return least + static_cast<int>(common() % static_cast<unsigned>(most - least + 1));
}

/// Adds to this rank's digest.
void note(std::int64_t value);

template <class T>
void note(const std::vector<T>& values) {
  for (const T& each : values) note(static_cast<std::int64_t>(each));
}

void expect(bool is_true, const char* claim, const char* file, int line);
#define EXPECT(...) ::suite::expect((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

inline int count_in(const MPI_Status& status) {
  int count = 0;
  MPI_Get_count(&status, MPI_INT, &count);
  return count;
}

/// Numbers that depend on `seed` alone.
std::vector<int> pattern(int count, int seed);

/// A committed random tree of constructors over `MPI_INT`, whose elements do not overlap.
struct random_type {
  explicit random_type(int depth);
  random_type(const random_type&) = delete;
  random_type& operator=(const random_type&) = delete;
  ~random_type() { MPI_Type_free(&handle); }

  MPI_Datatype handle;
  int elements;
  int extent;  ///< In `int`s, from 0 on.
};

void messages();
void requests();
void threads();
void datatypes();
void communicators();
void intercommunicators();
void topologies();
void collectives();
void windows();
void files();
void typed_accesses();

}  // namespace suite
