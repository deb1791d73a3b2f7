#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "rpc/endpoint.hpp"

namespace parley::detail::rpc {

/// Carries the batches of all groups on one lane. It may outlive the runtime. The lane is held, and
/// ranks are the job's.
class function_service final : public service, private event_source, private observer {
 public:
  explicit function_service(lane_context& context);

  /// Makes it if it is the first use.
  static endpoint& endpoint_of(group_state& members);

  /// From now on it gets its batches, also those that came early.
  void on_group_made(group_state& members) override;

  /// The state stays until its endpoint has drained.
  void on_group_dropped(group_state& members) override;
  void on_group_ended(group_state& members) noexcept override;
  void on_peer_lost(int rank) override;
  void describe_waits(wait_report& report) const override;
  [[nodiscard]] bool is_sending() const override { return wants_poll; }
  [[nodiscard]] bool has_running_code() const override;

  /// Sends what is open, and refuses all that arrives from now on.
  void begin_closing() override;
  future_base drain() override;
  void stop() override;
  void release() override;

  // For endpoints.

  /// Sends to this rank.
  void loop_back(bytes_view batch);
  void attend(endpoint& busy);
  [[gnu::noinline]] void reject(int rank) const;

  /// Takes over a transfer, which may be null or done, and its buffer.
  void let_run(operation* transfer, std::unique_ptr<attachment> buffer) noexcept;

 private:
  struct early_batch {
    int rank;
    std::vector<std::byte> bytes;
  };

  int poll() override;
  duration arm() override;
  void on_complete(operation& transfer) noexcept override { delete &transfer; }

  void on_batch(int rank, bytes_view batch);

  /// Makes `recent_` that of the batch, or disposes of the batch and returns false.
  [[gnu::noinline]] bool find_endpoint(int rank, bytes_view batch);
  void on_unknown_group(int rank, const batch_header& head, bytes_view batch);
  endpoint& open(group_state& members);

  lane_context& context_;
  lane& home_;
  bool is_closing_ = false;
  bool is_stopped_ = false;
  endpoint* recent_ = nullptr;  // saves most batches the search
  std::unordered_map<std::uint64_t, std::unique_ptr<endpoint>> endpoints_;  // by group
  std::map<std::uint64_t, std::vector<early_batch>> early_;
  std::set<std::pair<std::uint64_t, int>> refused_;  // the groups and ranks told `no_such_group`
  std::vector<std::vector<std::byte>> looped_;
  std::vector<endpoint*> attended_;
  std::vector<endpoint*> visited_;
};

}  // namespace parley::detail::rpc
