// The public side of a task graph.
#include <fmt/format.h>

#include "object/graph/graph.hpp"
#include "reactor/refusals.hpp"

namespace parley::detail {
namespace {

struct travelling_handle {
  std::uint64_t group_id;
  std::uint64_t type;
  std::int64_t lender;
  graph_name name;
};

std::shared_ptr<graph_state> open_graph(const std::weak_ptr<graph_state>& graph) {
  std::shared_ptr<graph_state> alive = graph.lock();
  if (!alive) throw error(errc::closed, "the task graph has ended");
  alive->while_open([] {});
  if (is_forked_child) throw error(errc::closed);
  return alive;
}

}  // namespace

graph_handle::graph_handle(const group& members, placement where)
    : state_(std::make_shared<graph_state>(members, where)) {
  state_->open();
}

graph_handle::~graph_handle() {
  if (state_) state_->close();
}

std::shared_ptr<task_definition> graph_handle::define(const std::string& name, std::uint64_t types,
                                                      bool is_repeatable, priority level,
                                                      std::unique_ptr<task_body> body) const {
  if (!state_) throw error(errc::no_state, "the task graph has been moved");
  auto made =
      std::make_shared<task_definition>(state_, name, types, is_repeatable, std::move(body));
  state_->add(made, level);
  return made;
}

std::shared_ptr<result_claim> graph_handle::submit(
    const std::shared_ptr<task_definition>& definition, submission given) {
  if (!definition) throw error(errc::no_state, "the type of task is empty");
  const std::shared_ptr<graph_state> graph = open_graph(definition->graph);
  if (given.rank != any_rank && (given.rank < 0 || given.rank >= graph->members.size()))
    throw no_such_rank(given.rank, graph->members.size());
  const auto node =
      std::make_shared<graph_node>(graph_name{graph->rank, graph_state::next_number()});
  for (const auto& each : given.inputs) {
    if (each->graph.lock() != graph)
      throw error(errc::invalid_argument,
                  definition->title + " was given a remote of another graph");
    node->inputs.push_back({each->node});
  }
  node->definition = definition;
  node->target = given.rank;
  node->write_arguments = std::move(given.write_arguments);
  graph->enqueue([whole = graph.get(), node] { whole->scheduler.submit(node); });
  return std::make_shared<result_claim>(graph, node);
}

result_claim::~result_claim() {
  if (const auto alive = graph.lock())
    alive->enqueue(
        [whole = alive.get(), own = node, is_unwinding = std::uncaught_exceptions() > 0] {
          whole->scheduler.drop(own, is_unwinding);
        });
}

void result_claim::fetch(receiver take) const {
  const std::shared_ptr<graph_state> alive = open_graph(graph);
  alive->enqueue([whole = alive.get(), own = node, use = std::move(take)] {
    whole->scheduler.fetch(own, use);
  });
}

future<int> result_claim::where() const {
  const std::shared_ptr<graph_state> alive = open_graph(graph);
  const auto told = std::make_shared<promise<int>>(unreported);
  future<int> result = told->get_future();
  alive->enqueue([whole = alive.get(), own = node, told] { whole->scheduler.locate(own, told); });
  return result;
}

void result_claim::write(const result_claim* claim, std::uint64_t type, encoder& out) {
  std::optional<travelling_handle> handle;
  if (claim != nullptr) {
    if (out.readers == encoder::stored)
      throw error(errc::invalid_argument, "a remote cannot be stored; save its value");
    const std::shared_ptr<graph_state> alive = open_graph(claim->graph);
    handle = {alive->functions.id(), type, alive->rank, claim->node->name};
    if (out.readers != 0)
      alive->enqueue([whole = alive.get(), own = claim->node, readers = out.readers] {
        whole->scheduler.lend(own, readers);
      });
  }
  encode_value(out, handle.has_value());
  if (handle) encode_value(out, *handle);
}

std::shared_ptr<result_claim> result_claim::read(std::uint64_t type, decoder& in) {
  if (decode_value<std::uint8_t>(in) == 0) return nullptr;
  const auto handle = decode_value<travelling_handle>(in);
  if (handle.type != type) throw decoding_failure("malformed: it has a remote of another type");
  const std::shared_ptr<graph_state> graph = graph_state::of(handle.group_id);
  if (!graph)
    throw error(errc::no_state, "a remote has arrived on a rank that does not have its task graph");
  const auto fresh = std::make_shared<graph_node>(handle.name);
  fresh->lender = static_cast<int>(handle.lender);
  fresh->result.holder = graph->rank;
  graph->enqueue([whole = graph.get(), fresh] { whole->scheduler.borrow(fresh); });
  return std::make_shared<result_claim>(graph, fresh);
}

}  // namespace parley::detail
