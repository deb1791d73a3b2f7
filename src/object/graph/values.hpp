#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "object/graph/records.hpp"
#include "parley/detail/graph_core.hpp"
#include "parley/function.hpp"
#include "parley/promise.hpp"

namespace parley::detail {

/// A value, or why it cannot be had.
struct fetched_value {
  shared_cell cell;
  task_report problem = {};
};

/// The values that this rank holds, and the copies that its tasks have needed. A holder remembers
/// who has a copy, and passes on the owner's word to free it. Any thread may use it.
class value_store {
 public:
  explicit value_store(graph_state& graph) : graph_(graph) {}

  void open(const group& members);
  void close() noexcept;

  void put(graph_name name, shared_cell value);

  /// Null if it is not here.
  [[nodiscard]] shared_cell find(graph_name name) const;

  /// Keeps a copy here, for which all who ask share one transfer.
  future<fetched_value> obtain(const value_place& place);

  /// Keeps none, unless `is_kept`.
  task<fetched_value> transfer(value_place place, bool is_kept);

  /// Tells the holder. Only the owner calls it.
  void free(const value_place& place);

  /// Drops what that rank would have had to free.
  void forget(int lost);

 private:
  struct entry {
    shared_cell cell;  ///< Null while it is on its way.
    int holder = 0;
    std::vector<int> readers = {};
    std::vector<promise<fetched_value>> waiting = {};
  };

  task<> bring_copy(value_place place);
  std::string on_get(int reader, graph_name name, bool is_kept);
  void on_free(graph_name name);

  graph_state& graph_;
  function<std::string(graph_name, bool)> get_;
  function<void(graph_name)> free_;

  mutable std::mutex mutex_;  // guards the rest; no value or promise ends while it is held
  std::map<graph_name, entry> entries_;
  std::set<std::int64_t> lost_;
  bool is_closed_ = false;
};

}  // namespace parley::detail
