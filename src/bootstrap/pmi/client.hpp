#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bootstrap/bootstrap.hpp"
#include "bootstrap/pmi/connection.hpp"

namespace parley::detail::pmi {

/// What the launcher's environment says of this process.
struct identity {
  int rank = 0;
  int size = 1;
  std::optional<int> hydra_id = {};  ///< If set, the launcher tells rank and size in exchange.
};

/// A rank's side of PMI-1.
class client final : public bootstrap {
 public:
  client(descriptor socket, identity who, time_point deadline);

  [[nodiscard]] int rank() const override { return who_.rank; }
  [[nodiscard]] int size() const override { return who_.size; }
  std::vector<std::string> allgather(const std::string& mine, time_point deadline) override;
  void barrier(time_point deadline) override;
  void leave() override;
  void abort(int status) noexcept override;
  [[nodiscard]] int launcher_descriptor() const override { return launcher_.socket(); }

 private:
  void ask_identity(time_point deadline);

  /// Empty on all ranks if the launcher cannot, or some rank's text is too long.
  std::vector<std::string> gather_at_once(std::string_view text, time_point deadline);
  std::vector<std::string> gather_by_keys(std::string_view text, time_point deadline);

  // Values of any length, each under one `slot` of the current round.
  void put(int slot, std::string_view text, time_point deadline);
  std::string get(int slot, time_point deadline);
  std::vector<std::string> get_each(time_point deadline);

  connection launcher_;
  identity who_;
  std::string store_;  ///< The name of the job's key-value space.
  std::size_t piece_length_ = 0;
  std::size_t longest_at_once_ = 0;
  unsigned round_ = 0;  ///< Part of every key, since a key may be written only once.
};

}  // namespace parley::detail::pmi
