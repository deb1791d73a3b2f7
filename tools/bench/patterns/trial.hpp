#pragma once

#include <array>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "harness/sequence.hpp"
#include "harness/session.hpp"
#include "ranks/mpi_communicator.hpp"

// What all patterns share. A pattern is a function that both ranks run: it sets up its buffers,
// and gives one step of a program to `trial::time`. Errors in MPI end the job.
namespace parley::bench::patterns {

/// Doubles on the heap, which are first -1: a value that no step sends.
class field {
 public:
  explicit field(int count) : values_(static_cast<std::size_t>(count), -1) {}

  double* at(int index = 0) { return values_.data() + index; }
  elements part(int first, int count, std::ptrdiff_t stride = 1) {
    return {at(first), count, stride};
  }
  elements all() { return part(0, static_cast<int>(values_.size())); }

 private:
  std::vector<double> values_;
};

/// Commits a datatype, and owns it.
class datatype {
 public:
  explicit datatype(MPI_Datatype made) : handle_(made) { MPI_Type_commit(&handle_); }
  datatype(const datatype&) = delete;
  datatype& operator=(const datatype&) = delete;
  ~datatype() { MPI_Type_free(&handle_); }

  operator MPI_Datatype() const { return handle_; }

 private:
  MPI_Datatype handle_;
};

inline datatype strided_doubles(int count, int stride) {
  MPI_Datatype made{};
  MPI_Type_vector(count, 1, stride, MPI_DOUBLE, &made);
  return datatype(made);
}

template <std::size_t Dimensions>
datatype subarray(std::array<int, Dimensions> whole, std::array<int, Dimensions> part,
                  std::array<int, Dimensions> corner) {
  MPI_Datatype made{};
  MPI_Type_create_subarray(Dimensions, whole.data(), part.data(), corner.data(), MPI_ORDER_C,
                           MPI_DOUBLE, &made);
  return datatype(made);
}

inline void wait_for_all(std::span<MPI_Request> requests) { mpi_communicator::wait(requests); }

/// One pattern's measurement on one rank.
class trial {
 public:
  /// Borrows `pair`, which must not use `MPI_COMM_WORLD`: the patterns have wildcards there.
  trial(session& pair, std::string name, seconds duration)
      : rank(pair.rank()), pair_(pair), result_{std::move(name), "ns"}, duration_(duration) {}

  const int rank;
  const int peer = 1 - rank;

  /// Counts from 1, and is the same on both ranks.
  [[nodiscard]] int step() const { return step_; }

  /// The first number of what `owner` sends in this step as its `part`.
  [[nodiscard]] double value_of(int owner, int part = 0) const {
    return 1 + (step_ % 1021) * 4099.0 + owner * 2053 + part * 7;
  }
  [[nodiscard]] double mine(int part = 0) const { return value_of(rank, part); }
  [[nodiscard]] double theirs(int part = 0) const { return value_of(peer, part); }

  void write(elements target, int part = 0) const { write_sequence(target, mine(part)); }

  /// Ends the job unless `source` holds what the other rank wrote.
  void check(elements source, int part = 0) const { require(is_sequence(source, theirs(part))); }

  /// The same for the sum of what both wrote.
  void check_sum(elements source, int part = 0) const {
    require(is_sequence(source, mine(part) + theirs(part), 2));
  }

  /// Aborts rather than throws, since unwinding would free windows collectively.
  void require(bool is_right) const {
    if (is_right) return;
    std::fprintf(stderr, "%s: rank %d got wrong data in step %d\n", result_.name.c_str(), rank,
                 step_);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  /// Samples the nanoseconds of `one_step`. Between samples, while no step is under way on either
  /// rank, it calls `check_totals`.
  template <class Step>
  void time(Step one_step, const std::function<void()>& check_totals = {}) {
    time_steps(
        [&](std::size_t steps) {
          for (std::size_t done = 0; done < steps; ++done) {
            ++step_;
            one_step();
          }
        },
        check_totals);
  }

  /// For a figure that is no time: the larger of the two ranks' counts.
  void report(double figure, const std::string& unit) {
    result_.unit = unit;
    result_.samples = {{.value = std::max(figure, pair_.trade(figure))}};
  }

  [[nodiscard]] const series& result() const { return result_; }

  /// As `time`, for a function that makes so many steps.
  void time_steps(const std::function<void(std::size_t)>& run,
                  const std::function<void()>& check_totals = {}) {
    const auto run_on_both = [&](std::size_t steps) {
      run(steps);
      pair_.trade(steps);
    };
    const auto check_on_both = [&](std::uint64_t seed) {
      if (!check_totals) return;
      check_totals();
      pair_.trade(seed);
    };
    result_.samples =
        pair_.time({.run = run_on_both, .check = check_on_both, .figure = in_ns}, duration_);
  }

 private:
  session& pair_;
  series result_;
  seconds duration_;
  int step_ = 0;
};

}  // namespace parley::bench::patterns
