#include "object/graph/scheduler.hpp"

#include <fmt/format.h>

#include "object/graph/graph.hpp"
#include "reactor/end_job.hpp"
#include "reactor/lane_set.hpp"

namespace parley::detail {

// A chain of tasks may be longer than the stack is deep.
graph_node::~graph_node() {
  for (std::vector<input> ending = std::move(inputs); !ending.empty();) {
    const std::shared_ptr<graph_node> last = std::move(ending.back().node);
    ending.pop_back();
    if (last.use_count() == 1)
      std::ranges::move(std::exchange(last->inputs, {}), std::back_inserter(ending));
  }
}

// Both go through the inbox, and so come after the loan that they are about.
void graph_scheduler::open(const group& members) {
  locate_ = {members, graph_state::locate_name,
             [this](graph_name name, int lost_holder) {
               const auto told = std::make_shared<promise<task_report>>(unreported);
               future<task_report> reply = told->get_future();
               graph_.enqueue([=, this] { answer_borrower(name, lost_holder, told); });
               return reply;
             },
             on(background)};
  give_back_ = {members, graph_state::give_back_name,
                [this](graph_name name) { give_back(graph_.rank, name); }, on(background)};
}

void graph_scheduler::fail_all(bool is_unwinding) {
  has_ended_ = true;
  are_failures_excused_ = is_unwinding || std::ranges::count(lost_, true) != 0;
  for (const auto& [name, node] : decltype(unsettled_)(unsettled_)) {
    if (node->state == stage::running) fail(node, graph_state::ended_on(graph_.rank));
  }
  run_due();
  shared_.clear();
}

void graph_scheduler::close() noexcept {
  locate_ = {};
  give_back_ = {};
}

// Claims.

const graph_scheduler::node_ptr& graph_scheduler::known(const node_ptr& node) const {
  const auto found = node->lender ? shared_.find(node->name) : shared_.end();
  return found != shared_.end() ? found->second : node;
}

void graph_scheduler::claim(graph_node& node, std::size_t count) {
  if (node.claims == 0 && node.failure) ++node.failure->claimed_nodes;
  node.claims += count;
  node.uses += count;
}

void graph_scheduler::drop(const node_ptr& node, bool is_unwinding) {
  if (has_ended_) return;
  const node_ptr own = known(node);
  if (is_unwinding &&
      own->claims == 1 + (own->is_settled() || own->state == stage::idle ? 0U : 1U)) {
    // The exception that has dropped it says more than its failure could.
    const auto excuse = [](graph_node& settled) {
      if (settled.failure) settled.failure->is_seen = true;
    };
    own->is_settled() ? excuse(*own) : own->watchers.push_back(excuse);
  }
  unclaim(own);
}

void graph_scheduler::lend(const node_ptr& node, int readers) {
  if (has_ended_) return;
  const node_ptr own = known(node);
  claim(*own, static_cast<std::size_t>(readers));
  shared_.emplace(own->name, own);
}

void graph_scheduler::borrow(const node_ptr& fresh) {
  if (has_ended_) return;
  const auto [found, is_new] = shared_.emplace(fresh->name, fresh);
  claim(*found->second);
  if (!is_new) give_back(*fresh->lender, fresh->name);
}

void graph_scheduler::give_back(int lender, graph_name name) {
  if (lender != graph_.rank) return graph_.if_open([&] { give_back_.post(lender, name); });
  graph_.enqueue([this, name] {
    if (const auto found = shared_.find(name); found != shared_.end())
      unclaim(node_ptr(found->second));
  });
}

void graph_scheduler::release(std::vector<graph_node::input> due) {
  while (!due.empty()) {
    const auto [next, is_claimed] = std::move(due.back());
    due.pop_back();
    if (is_claimed && --next->claims == 0) end_claims(*next);
    if (--next->uses != 0) continue;
    std::ranges::move(std::exchange(next->inputs, {}), std::back_inserter(due));
    next->write_arguments = nullptr;
  }
}

void graph_scheduler::end_claims(graph_node& node) {
  shared_.erase(node.name);
  if (node.lender) give_back(*node.lender, node.name);
  if (node.state == stage::done) {
    if (!node.lender) graph_.values.free(node.result);
    node.state = stage::idle;
  }
  if (!node.failure || --node.failure->claimed_nodes != 0 || node.failure->is_seen ||
      are_failures_excused_)
    return;
  if (node.failure->cause.code == errc::rank_lost) return graph_.functions.tasks().note_lost_work();
  end_job(
      graph_.functions.home(),
      {.code = "task.failure_dropped",
       .reason = "nobody has asked for a result that has failed: " + node.failure->cause.text,
       .remedy =
           "to handle a failure, call get or where on the remote, or on one that depends on it"});
}

// Waiting.

void graph_scheduler::submit(const node_ptr& node) {
  // The handles of its inputs may be dropped next.
  for (graph_node::input& each : node->inputs) {
    each = {known(each.node), true};
    claim(*each.node);
  }
  claim(*node);
  require(node);
}

void graph_scheduler::require(const node_ptr& node) {
  if (node->state == stage::done && is_lost(node->result.holder)) {
    node->state = stage::idle;
    graph_.functions.home().siblings().note_losses_seen();
  }
  if (node->state != stage::idle) return;
  node->state = stage::waiting;
  claim(*node);
  unsettled_.emplace(node->name, node);
  due_.push_back(node);
}

void graph_scheduler::watch(const node_ptr& node, std::function<void(graph_node&)> watcher) {
  require(node);
  node->is_settled() ? watcher(*node) : node->watchers.push_back(std::move(watcher));
}

void graph_scheduler::locate(const node_ptr& node, const std::shared_ptr<promise<int>>& told) {
  watch(known(node), [told](graph_node& settled) {
    if (!settled.failure) return told->set_value(static_cast<int>(settled.result.holder));
    settled.failure->is_seen = true;
    told->set_exception(std::make_exception_ptr(settled.failure->cause.as_error()));
  });
}

void graph_scheduler::fetch(const node_ptr& node, const result_claim::receiver& take) {
  const node_ptr own = known(node);
  watch(own, [this, take, waiting = std::weak_ptr(own)](graph_node& settled) {
    if (!settled.failure) return start_detached([&] { return await_value(waiting.lock(), take); });
    settled.failure->is_seen = true;
    take(nullptr, std::make_exception_ptr(settled.failure->cause.as_error()));
  });
}

task<> graph_scheduler::await_value(node_ptr node, result_claim::receiver take) {
  const std::shared_ptr<graph_state> kept = graph_.shared_from_this();
  const value_place place = node->result;
  claim(*node);
  co_await on(background);  // so that the rest never runs inside `run_due`
  fetched_value got{graph_.values.find(place.name)};
  if (!got.cell) got = co_await graph_.values.transfer(place, false);
  if (got.cell) {
    take(got.cell, nullptr);
  } else if (got.problem.failure) {
    take(nullptr, std::make_exception_ptr(got.problem.failure->as_error()));
  } else {
    note_lost(got.problem.lost_holder);
    fetch(node, take);
  }
  unclaim(node);
  run_due();
}

void graph_scheduler::answer_borrower(graph_name name, int lost_holder,
                                      const std::shared_ptr<promise<task_report>>& told) {
  if (lost_holder != task_report::none_lost) note_lost(lost_holder);
  const auto found = shared_.find(name);
  if (found == shared_.end() || found->second->lender)
    return told->set_value({.failure = graph_state::ended_on(graph_.rank)});
  watch(node_ptr(found->second), [told](graph_node& settled) {
    if (!settled.failure) return told->set_value({settled.result});
    settled.failure->is_seen = true;  // the borrower answers for it now
    told->set_value({.failure = settled.failure->cause});
  });
}

void graph_scheduler::note_lost(int rank) { lost_[static_cast<std::size_t>(rank)] = true; }

// Running.

void graph_scheduler::run_due() {
  while (!due_.empty()) {
    const node_ptr next = std::move(due_.front());
    due_.pop_front();
    advance(next);
  }
}

bool graph_scheduler::can_repeat(const graph_node& node) const {
  return graph_.keeps_going && node.definition && node.definition->is_repeatable;
}

void graph_scheduler::advance(const node_ptr& node) {
  if (node->definition && !node->write_arguments) {
    const auto holder = static_cast<int>(node->result.holder);
    return fail(
        node, {errc::rank_lost, holder,
               fmt::format("the result of {} was lost with rank {}, and the task is not repeatable",
                           node->definition->title, holder)});
  }
  for (graph_node::input& each : node->inputs) {
    if (!std::exchange(each.is_claimed, true)) {
      claim(*each.node);
      --each.node->uses;  // it had one already
    }
    require(each.node);
    if (each.node->is_settled()) continue;
    each.node->dependents.push_back(node.get());
    if (node->missing++ == 0) node->definition->waiting.fetch_add(1, std::memory_order_relaxed);
  }
  if (node->missing != 0) return;

  // The first failure stands for all.
  std::shared_ptr<graph_node::shared_failure> first;
  for (const graph_node::input& each : node->inputs) {
    if (!first) first = each.node->failure;
    if (each.node->failure && each.node->failure != first) each.node->failure->is_seen = true;
  }
  if (first) return settle(node, first);
  if (has_ended_) return fail(node, graph_state::ended_on(graph_.rank));
  launch(node);
}

int graph_scheduler::choose_rank(const graph_node& node) {
  if (node.target != any_rank && !(is_lost(node.target) && node.definition->is_repeatable))
    return node.target;
  std::map<int, std::uint64_t> bytes;
  for (const graph_node::input& each : node.inputs)
    bytes[static_cast<int>(each.node->result.holder)] += each.node->result.size;
  const auto merit_of = [&](int rank) {
    const auto found = bytes.find(rank);
    return std::pair(found != bytes.end() ? found->second : 0,
                     ~under_way_[static_cast<std::size_t>(rank)]);
  };
  int best = graph_.rank;
  const auto consider = [&](int rank) {
    if (!is_lost(rank) && merit_of(rank) > merit_of(best)) best = rank;
  };
  for (const auto& [rank, size] : bytes) consider(rank);
  const auto ranks = static_cast<int>(lost_.size());
  for (int step = 1; step < ranks && bytes.empty(); ++step) consider((graph_.rank + step) % ranks);
  return best;
}

void graph_scheduler::launch(const node_ptr& node) {
  const int rank = node->lender ? static_cast<int>(node->name.owner) : choose_rank(*node);
  future<task_report> coming;
  try {
    if (node->lender) {
      const int lost_holder = is_lost(node->result.holder) ? static_cast<int>(node->result.holder)
                                                           : task_report::none_lost;
      coming = graph_.while_open([&] { return locate_.call(rank, node->name, lost_holder); });
    } else {
      task_order order{node->definition->types, graph_state::next_number(), {}};
      for (const graph_node::input& each : node->inputs) order.inputs.push_back(each.node->result);
      encoder out;
      node->write_arguments(out);
      coming = graph_.while_open([&] {
        return node->definition->remote_run.call(rank, order,
                                                 std::string(as_text(out.result().bytes)));
      });
    }
  } catch (const error& failed) {
    return fail(node, failure_from(failed, graph_.rank));
  } catch (...) {
    return fail(node, {errc::function_threw, graph_.rank,
                       fmt::format("the arguments of {} cannot be written: {}",
                                   node->definition->title, text_of(std::current_exception()))});
  }
  node->state = stage::running;
  start_detached([&] { return await_report(node, rank, std::move(coming)); });
}

task<> graph_scheduler::await_report(node_ptr node, int rank, future<task_report> coming) {
  const std::shared_ptr<graph_state> kept = graph_.shared_from_this();
  std::size_t& count = under_way_[static_cast<std::size_t>(rank)];
  count += node->lender ? 0 : 1;
  task_report report;
  // Many that had failed at once would nest, each with its `run_due`.
  if (future_access::base(coming).settled()) co_await on(background);
  try {
    report = co_await coming;
  } catch (const error& failed) {
    const std::string subject = node->lender ? "the owner of a result" : node->definition->title;
    if (graph_.has_lost(rank)) note_lost(rank);
    if (!is_lost(rank)) {
      report.failure = node->lender && failed.code() == errc::no_such_function
                           ? graph_state::ended_on(rank)
                           : failure_from(failed, rank);
    } else if (can_repeat(*node)) {
      report.lost_holder = rank;
    } else {
      report.failure = task_failure{errc::rank_lost, rank,
                                    fmt::format("{} was lost with rank {}", subject, rank)};
    }
  }
  count -= node->lender ? 0 : 1;
  if (node->state == stage::running) take_report(node, std::move(report));
  run_due();
}

void graph_scheduler::take_report(const node_ptr& node, task_report report) {
  if (report.failure) return fail(node, *std::move(report.failure));
  if (report.lost_holder == task_report::none_lost) {
    node->result = report.result;
    return settle(node, nullptr);
  }
  note_lost(report.lost_holder);
  node->state = stage::waiting;
  due_.push_back(node);
}

void graph_scheduler::fail(const node_ptr& node, task_failure cause) {
  settle(node, std::make_shared<graph_node::shared_failure>(
                   graph_node::shared_failure{std::move(cause)}));
}

void graph_scheduler::settle(const node_ptr& node,
                             std::shared_ptr<graph_node::shared_failure> failure) {
  node->state = failure ? stage::failed : stage::done;
  node->failure = std::move(failure);
  if (node->failure) ++node->failure->claimed_nodes;
  for (graph_node* each : std::exchange(node->dependents, {})) {
    if (--each->missing != 0) continue;
    each->definition->waiting.fetch_sub(1, std::memory_order_relaxed);
    due_.push_back(unsettled_.at(each->name));
  }
  for (const auto& each : std::exchange(node->watchers, {})) each(*node);

  // To run again it needs the recipe of each input, or else its value.
  if (node->failure || !can_repeat(*node)) {
    release(std::exchange(node->inputs, {}));
    node->write_arguments = nullptr;
  }
  for (graph_node::input& each : node->inputs) {
    if (!can_repeat(*each.node)) continue;
    each.is_claimed = false;
    ++each.node->uses;
    unclaim(each.node);
  }
  unsettled_.erase(node->name);
  unclaim(node);
}

}  // namespace parley::detail
