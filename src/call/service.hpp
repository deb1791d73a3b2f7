#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "call/exchange.hpp"

namespace parley::detail::calls {

/// Carries the batches of all groups on one lane. It may outlive the runtime. The lane is held, and
/// ranks are the job's.
class service final : private event_source, private observer {
 public:
  service(lane& home, messaging& engine, int rank);

  /// Makes it if it is the first use.
  exchange& exchange_of(group_state& members);

  // The life of a group.

  /// From now on it gets its batches, also those that came early.
  void enrol(group_state& members);

  /// The program has dropped its last copy. The state stays until its exchange has drained.
  void on_dropped(group_state& members);
  void strike_off(group_state& members) noexcept;

  // Missing ranks.

  [[nodiscard]] std::vector<group_state*> groups() const;

  /// Null if it has ended.
  [[nodiscard]] group_state* find(std::uint64_t group) const;
  void lose(std::uint64_t group, int rank);

  /// Whether it will do something at the next poll.
  [[nodiscard]] bool is_busy() const noexcept { return wants_poll; }
  [[nodiscard]] std::vector<std::string> describe_waits() const;

  // The end of the runtime.

  /// Sends what is open, and refuses all that arrives from now on.
  void begin_closing();

  /// Call it before messaging winds down.
  void stop();

  /// Call it after the lane has closed.
  void release_groups();

  // For exchanges.

  /// Sends to this rank.
  void loop_back(bytes_view batch);
  void attend(exchange& busy);
  void reject(int rank) const;

  /// Takes over a transfer, which may be null or done, and its buffer.
  void let_run(operation* transfer, std::unique_ptr<attachment> buffer) noexcept;

 private:
  struct enrolled {
    group_state* members;
    std::unique_ptr<exchange> made = {};
    bool is_dropped = false;
  };

  struct early_batch {
    int rank;
    std::vector<std::byte> bytes;
  };

  int poll() override;
  duration arm() override;
  void on_complete(operation& transfer) noexcept override { delete &transfer; }

  void on_batch(int rank, bytes_view batch);
  exchange& open(enrolled& entry);

  lane& home_;
  int rank_;
  bool is_closing_ = false;
  bool is_stopped_ = false;
  exchange* recent_ = nullptr;  // saves most batches the search
  std::unordered_map<std::uint64_t, enrolled> groups_;
  std::map<std::uint64_t, std::vector<early_batch>> early_;
  std::vector<std::vector<std::byte>> looped_;
  std::vector<exchange*> attended_;
  std::vector<exchange*> visited_;
};

}  // namespace parley::detail::calls
