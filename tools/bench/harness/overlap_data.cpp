#include "harness/overlap_data.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "harness/sequence.hpp"

namespace parley::bench {

namespace {

/// Differs between operations, ranks and parts, and is small enough that sums are exact.
double first_of_part(std::uint64_t number, int rank, int part) {
  return static_cast<double>(number) + 1009.0 * rank + 1000003.0 * part;
}

}  // namespace

overlap_data::overlap_data(int rank, std::size_t bytes)
    : rank_(rank),
      count_(std::max<std::size_t>((bytes + sizeof(double) - 1) / sizeof(double), 1)) {}

overlap_data::overlap_data(collective kind, int rank, int ranks, std::size_t bytes)
    : overlap_data(rank, bytes) {
  const bool is_root = rank == 0;
  const auto from_each_rank = [&](int part) {
    for (int each = 0; each < ranks; ++each) origins_.push_back({each, each + 1, part});
  };
  int input_parts = 1;
  switch (kind) {
    case collective::barrier: count_ = 0; break;
    case collective::broadcast:
      input_parts = is_root ? 1 : 0;
      if (!is_root) origins_ = {{0, 1}};
      break;
    case collective::reduce:
      if (is_root) origins_ = {{0, ranks}};
      break;
    case collective::allreduce: origins_ = {{0, ranks}}; break;
    case collective::scan: origins_ = {{0, rank + 1}}; break;
    case collective::exclusive_scan: origins_ = {{0, rank}}; break;
    case collective::gather:
      if (is_root) from_each_rank(0);
      break;
    case collective::scatter:
      input_parts = is_root ? ranks : 0;
      origins_ = {{0, 1, rank}};
      break;
    case collective::allgather: from_each_rank(0); break;
    case collective::alltoall:
      input_parts = ranks;
      from_each_rank(rank);
      break;
    case collective::reduce_scatter:
      input_parts = ranks;
      origins_ = {{0, ranks, rank}};
      break;
  }
  allocate(input_parts);
}

overlap_data overlap_data::transfer(int from, int to, int rank, std::size_t bytes) {
  overlap_data made(rank, bytes);
  if (rank == to) made.origins_ = {{from, from + 1}};
  made.allocate(rank == from ? 1 : 0);
  return made;
}

void overlap_data::allocate(int input_parts) {
  input_.resize(static_cast<std::size_t>(input_parts) * count_);
  output_.resize(origins_.size() * count_);
}

void overlap_data::write_input(std::uint64_t number) {
  int part = 0;
  for (std::size_t at = 0; at < input_.size(); at += count_) {
    write_sequence({&input_[at], static_cast<int>(count_)}, first_of_part(number, rank_, part++));
  }
}

void overlap_data::check_output(std::uint64_t number) {
  for (std::size_t index = 0; index < origins_.size(); ++index) {
    const auto [first, end, part] = origins_[index];
    if (first == end) continue;  // rank 0 of an exclusive scan
    double sum = 0;
    for (int rank = first; rank < end; ++rank) sum += first_of_part(number, rank, part);
    if (!is_sequence({&output_[index * count_], static_cast<int>(count_)}, sum, end - first)) {
      throw std::runtime_error("an operation on " + std::to_string(bytes()) +
                               " bytes left wrong data in part " + std::to_string(index) +
                               " of its output");
    }
  }
}

}  // namespace parley::bench
