#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "object/graph/definition.hpp"
#include "parley/promise.hpp"

namespace parley::detail {

/// A task that this rank owns, or one whose handle it has *borrowed*. But for its name, only the
/// scheduler touches it once that has it.
///
/// Its value lives as long as it has *claims*: handles here, handles that it has lent, and tasks
/// that need it. The node itself lives for longer if a task that it has fed may have to run again.
struct graph_node {
  enum class stage : unsigned char { idle, waiting, running, done, failed };

  struct input {
    std::shared_ptr<graph_node> node;
    bool is_claimed = false;
  };

  /// All whom one failure reaches share this.
  struct shared_failure {
    task_failure cause;
    bool is_seen = false;
    std::size_t claimed_nodes = 0;
  };

  explicit graph_node(graph_name own) : name(own) {}
  ~graph_node();

  [[nodiscard]] bool is_settled() const noexcept { return state >= stage::done; }

  const graph_name name;
  std::optional<int> lender;
  stage state = stage::idle;
  std::size_t claims = 0;
  std::size_t uses = 0;  ///< Its claims, and the tasks that keep it only to run again.
  value_place result;
  std::shared_ptr<shared_failure> failure;

  // How it runs. The last two are dropped once it never can again.
  std::shared_ptr<task_definition> definition;
  int target = 0;
  std::function<void(encoder&)> write_arguments;
  std::vector<input> inputs;

  std::size_t missing = 0;              ///< Its inputs that have not settled.
  std::vector<graph_node*> dependents;  ///< They are unsettled, so the scheduler owns them.
  std::vector<std::function<void(graph_node&)>> watchers;
};

/// Starts this rank's tasks when their inputs have settled, repeats what is lost, and counts
/// claims. It runs only in the background, and so needs no lock.
///
/// A handle that leaves counts as a claim of its sender's, until the receiver gives it back. So no
/// count can reach zero while a handle is on its way.
class graph_scheduler {
 public:
  using node_ptr = std::shared_ptr<graph_node>;

  graph_scheduler(graph_state& graph, int ranks)
      : graph_(graph), under_way_(static_cast<std::size_t>(ranks)), lost_(under_way_.size()) {}

  /// The first and the last of these are for the thread that owns the graph.
  void open(const group& members);
  void fail_all(bool is_unwinding);
  void close() noexcept;

  /// The node gets its handle's claim.
  void submit(const node_ptr& node);
  void drop(const node_ptr& node, bool is_unwinding);
  void lend(const node_ptr& node, int readers);

  /// `fresh` stands for a handle that has arrived.
  void borrow(const node_ptr& fresh);

  void locate(const node_ptr& node, const std::shared_ptr<promise<int>>& told);
  void fetch(const node_ptr& node, const result_claim::receiver& take);
  void note_lost(int rank);

  /// Does all that the calls above have made due.
  void run_due();

 private:
  using stage = graph_node::stage;

  /// The one that stands for the same task here.
  [[nodiscard]] const node_ptr& known(const node_ptr& node) const;

  /// Calls `watcher` once the node has settled. Until then it claims itself.
  void watch(const node_ptr& node, std::function<void(graph_node&)> watcher);
  void require(const node_ptr& node);
  void advance(const node_ptr& node);
  void launch(const node_ptr& node);
  [[nodiscard]] int choose_rank(const graph_node& node);
  task<> await_report(node_ptr node, int rank, future<task_report> coming);
  task<> await_value(node_ptr node, result_claim::receiver take);
  void answer_borrower(graph_name name, int lost_holder,
                       const std::shared_ptr<promise<task_report>>& told);
  void take_report(const node_ptr& node, task_report report);
  void fail(const node_ptr& node, task_failure cause);
  void settle(const node_ptr& node, std::shared_ptr<graph_node::shared_failure> failure);
  void claim(graph_node& node, std::size_t count = 1);
  void unclaim(const node_ptr& node) { release({{node, true}}); }

  /// Ends one use of each.
  void release(std::vector<graph_node::input> due);
  void end_claims(graph_node& node);
  void give_back(int lender, graph_name name);
  [[nodiscard]] bool can_repeat(const graph_node& node) const;
  [[nodiscard]] bool is_lost(std::int64_t rank) const {
    return lost_[static_cast<std::size_t>(rank)];
  }

  graph_state& graph_;
  function<task_report(graph_name, int)> locate_;
  function<void(graph_name)> give_back_;
  std::map<graph_name, node_ptr> unsettled_;
  std::map<graph_name, node_ptr> shared_;  // those with claims that are lent or borrowed
  std::deque<node_ptr> due_;
  std::vector<std::size_t> under_way_;  // by rank
  std::vector<bool> lost_;
  bool has_ended_ = false;
  bool are_failures_excused_ = false;
};

}  // namespace parley::detail
