#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "call/slot.hpp"
#include "call/wire.hpp"

namespace parley::detail::calls {

/// The requests that one group's functions receive. It hands each sender's records, in order, to
/// where their functions are placed, and gives credit back as they have run. The lane is held.
///
/// A sender's stream stalls at a record whose function is not registered, or whose pieces are on
/// their way, and at a batch from beyond a `quiesce` that the program has not seen.
class inflow {
 public:
  inflow(exchange& owner, int ranks);
  inflow(const inflow&) = delete;
  inflow& operator=(const inflow&) = delete;
  ~inflow();

  void accept(int rank, const batch_header& head, bytes_view records);

  /// Something that a stream may be stalled on has changed.
  void resume();

  void describe_waits(std::vector<std::string>& lines) const;

  /// Whether all that could run has.
  [[nodiscard]] bool is_idle() const noexcept { return deliveries_ == 0; }

  /// The batches that have run.
  [[nodiscard]] std::uint64_t finished() const noexcept { return finished_; }

 private:
  struct arrival;
  class delivery;

  /// What a sender means by one of its numbers.
  struct remote_name {
    slot* function = nullptr;
    std::string signature;
    std::uint32_t agreeing_generation = 0;
  };

  struct source {
    arrival* first = nullptr;  ///< Those that have records left to hand out.
    arrival* last = nullptr;
    bool is_fetching = false;
    std::size_t credit_owed = 0;
    std::vector<remote_name> names;
  };

  enum class verdict : unsigned char { taken, stalled, nonsense };

  void advance(source& from);
  verdict take(source& from, arrival& batch, const record& next);
  verdict learn_name(source& from, const record& definition);
  verdict turn_down(const arrival& batch, const record& next, const remote_name& known);
  verdict deliver(source& from, arrival& batch, const record& next, slot& function);
  void release(arrival& batch) noexcept;

  exchange& owner_;
  std::vector<std::unique_ptr<source>> sources_;
  int deliveries_ = 0;
  std::uint64_t finished_ = 0;
};

}  // namespace parley::detail::calls
