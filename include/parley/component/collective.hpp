#pragma once

#include <cstddef>
#include <string_view>

#include "parley/component/bytes.hpp"
#include "parley/component/component.hpp"
#include "parley/component/routine.hpp"
#include "parley/detail/collective_call.hpp"

namespace parley::detail {

/// What all ranks' calls of one collective have in common.
struct collective_shape {
  collective_kind kind;
  int ranks;
  int hosts;
  int root;  ///< Zero for a kind without one.

  /// Of one rank's input; for `broadcast`, `scatter` and `reduce_scatter`, of its output. With
  /// lists it is their total for `allgather` and `reduce_scatter`, and otherwise zero.
  std::size_t bytes;

  bool has_lists;  ///< The ranks' parts may differ in size, as in `MPI_Alltoallv`.
  bool commutes;   ///< Its operation, if it has one.
};

/// One rank's side of one collective: its buffers, and the steps that an algorithm is made of.
/// Ranks are the group's. Copies refer to the same collective.
///
/// Two ranks must start the steps between them in the same order. A step's buffers stay untouched
/// until it has settled. They may lie on a GPU, so use `copy` and `fold` rather than their bytes.
class collective_steps {
 public:
  explicit collective_steps(collective& run) noexcept : run_(&run) {}

  [[nodiscard]] collective_shape shape() const noexcept;
  [[nodiscard]] int rank() const noexcept;
  [[nodiscard]] int host_of(int rank) const;

  /// `fold` takes whole elements.
  [[nodiscard]] std::size_t element_size() const noexcept;

  // The call's buffers; a broadcast has only an output. One that has a part for each rank is asked
  // for with that rank, and exists only where the collective uses it. Input and output do not
  // overlap, except that this rank's own part may be in its place already, which `copy` notices.

  [[nodiscard]] bytes_view input() const;
  [[nodiscard]] bytes_view input(int rank) const;
  [[nodiscard]] writable_bytes output() const;
  [[nodiscard]] writable_bytes output(int rank) const;

  /// Memory that lives as long as the collective. Use it rather than local variables for steps.
  [[nodiscard]] writable_bytes scratch(std::size_t bytes) const;

  void send(int to, bytes_view data) const;

  /// The message must fill `room` exactly.
  void receive(int from, writable_bytes room) const;

  /// `co_await` it for all steps so far.
  awaited_steps settle() const noexcept { return awaited_steps(*run_); }

  /// Applies the call's operation to three buffers of one size; `co_await` it. `left` stands for
  /// the lower ranks, and `out` may be either input.
  awaited_steps fold(bytes_view left, bytes_view right, writable_bytes out) const;

  /// `to` is at least as large as `from`.
  void copy(writable_bytes to, bytes_view from) const;

  /// For `routine`.
  [[nodiscard]] collective* whole_run() const noexcept { return run_; }

 private:
  collective* run_;
};

/// Algorithms for some collectives, in place of Parley's own. All ranks have the same component,
/// and one instance serves all lanes of a rank. Its functions run on any thread, with that lane
/// held, so they must not block or call the rest of Parley.
class collective_algorithm : public instance {
 public:
  static constexpr std::string_view framework = "collective";
  using interface_type = collective_algorithm;

  /// Whether `run` is to do that call. All ranks must give the same answer.
  [[nodiscard]] virtual bool takes(const collective_shape& /*call*/) const noexcept {
    return false;
  }

  /// After a failure, go through the remaining steps as usual, so that no rank waits for them. If
  /// it throws, the collectives of that group fail on all ranks. This one runs Parley's own
  /// algorithm, over messages.
  [[nodiscard]] virtual routine run(collective_steps steps) const;
};

}  // namespace parley::detail
