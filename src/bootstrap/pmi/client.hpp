#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "bootstrap/pmi/connection.hpp"
#include "bootstrap/stored_bootstrap.hpp"

namespace parley::detail::pmi {

/// What the launcher's environment says of this process.
struct identity {
  int rank = 0;
  int size = 1;
  std::optional<int> hydra_id = {};  ///< If set, the launcher tells rank and size in exchange.
  bool is_spawned = false;
};

/// A rank's side of PMI-1, and of what `parley run` adds to it.
class client final : public stored_bootstrap, private failure_service {
 public:
  client(descriptor socket, identity who, time_point deadline);

  [[nodiscard]] int rank() const override { return who_.rank; }
  [[nodiscard]] int size() const override { return who_.size; }
  rank_table gather(const std::vector<std::string>& mine, time_point deadline) override;
  failure_service* failures() override { return extension_ != 0 ? this : nullptr; }
  void go_live() override;
  void listen(listener& told) override;
  void leave() override;
  void abort(int status) noexcept override;

  void spawn(const std::vector<experimental::program>& programs, const std::string& parent_port,
             time_point deadline) override;
  std::string parent_port(time_point deadline) override;
  std::optional<int> program_number(time_point deadline) override;
  bool publish(const std::string& name, const std::string& port, time_point deadline) override;
  bool unpublish(const std::string& name, time_point deadline) override;
  std::optional<std::string> look_up(const std::string& name, time_point deadline) override;

  void put(const std::string& key, std::string_view value, time_point deadline) override;
  void barrier(time_point deadline) override;
  std::string get(int owner, const std::string& key, time_point deadline) override;

 private:
  [[nodiscard]] bool keeps_going() const override { return extension_ == 2; }
  void accuse(const std::vector<int>& ranks, const std::string& why) override;
  void propose(std::uint64_t group, const std::vector<int>& members,
               const std::string& value) override;
  void acknowledge(int losses) override;

  void ask_identity(time_point deadline);
  void pass_on(const message& notice, listener& told);

  connection launcher_;
  identity who_;
  std::string store_;  ///< The name of the job's key-value space.
  std::size_t piece_length_ = 0;
  int extension_ = 0;
  std::atomic<bool> is_leaving_{false};
};

}  // namespace parley::detail::pmi
