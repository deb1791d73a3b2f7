#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/communicator.hpp"

namespace parley::bench {

/// One rank's buffers for an operation, with contents that change with its `number`. A part is
/// `bytes` of whole numbers as doubles, rounded up to at least one.
class overlap_data {
 public:
  /// For a collective whose root is rank 0.
  overlap_data(collective kind, int rank, int ranks, std::size_t bytes);

  /// For one part that goes from rank `from` to rank `to`.
  static overlap_data transfer(int from, int to, int rank, std::size_t bytes);

  [[nodiscard]] std::span<double> input() { return input_; }
  [[nodiscard]] std::span<double> output() { return output_; }

  /// The size of a part, after rounding. A barrier's is 0.
  [[nodiscard]] std::size_t bytes() const { return count_ * sizeof(double); }

  void write_input(std::uint64_t number);

  /// Throws `std::runtime_error` unless the output is the result of operation `number`.
  void check_output(std::uint64_t number);

 private:
  /// A part of the output: the sum of input part `part` of the ranks from `first` to before `end`.
  struct origin {
    int first;
    int end;
    int part = 0;
  };

  overlap_data(int rank, std::size_t bytes);
  void allocate(int input_parts);

  int rank_;
  std::size_t count_;
  std::vector<origin> origins_;
  std::vector<double> input_;
  std::vector<double> output_;
};

}  // namespace parley::bench
