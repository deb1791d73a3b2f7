#include "object/graph/graph.hpp"

#include <fmt/format.h>

#include <future>

#include "reactor/lane_set.hpp"

namespace parley::detail {
namespace {

// A handle that arrives knows only its group.
std::mutex graphs_mutex;
std::map<std::uint64_t, std::weak_ptr<graph_state>> graphs_by_group;

}  // namespace

task_failure failure_from(const error& failed, int rank) {
  if (const auto* const afar = dynamic_cast<const remote_error*>(&failed)) rank = afar->rank();
  // The next error adds the code's words again.
  std::string text = failed.what();
  if (const std::string ending = ": " + failed.code().message(); text.ends_with(ending))
    text.resize(text.size() - ending.size());
  return {static_cast<errc>(failed.code().value()), rank, std::move(text)};
}

graph_state::graph_state(const group& all, placement where)
    : members(all),
      functions(open_endpoint_of(all)),
      rank(all.rank()),
      keeps_going(group_state::of(all).context->ranks.keeps_going),
      scheduler(*this, all.size()),
      where_(where) {}

std::shared_ptr<graph_state> graph_state::of(std::uint64_t group_id) {
  const std::scoped_lock lock(graphs_mutex);
  const auto found = graphs_by_group.find(group_id);
  return found != graphs_by_group.end() ? found->second.lock() : nullptr;
}

std::uint64_t graph_state::next_number() noexcept {
  static std::atomic<std::uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

task_failure graph_state::ended_on(int rank) {
  return {errc::closed, rank,
          fmt::format("the task graph of rank {} has ended; wait for quiesce before that, and "
                      "after the last get",
                      rank)};
}

void graph_state::open() {
  {
    const std::scoped_lock lock(graphs_mutex);
    if (!graphs_by_group.emplace(functions.id(), weak_from_this()).second)
      throw error(errc::duplicate_function, "the group has a task graph already");
  }
  const std::scoped_lock nothing_is_sent(open_mutex_);
  values.open(members);
  scheduler.open(members);
  is_open_ = true;
  const lane::guard held(functions.home());
  for (const char* each : {get_name, free_name, locate_name, give_back_name})
    functions.slot_named(each).is_dispensable = true;
  functions.on_report = [this](std::vector<std::string>& lines) { describe_waits(lines); };
  functions.on_loss = [this](int lost) {
    const bool is_first = push([this, lost] {
      scheduler.note_lost(lost);
      values.forget(lost);
    });
    if (is_first) functions.home().continuations().submit(*this, background_);
  };
  for (const int lost : group_state::of(members).context->lost.among(group_state::of(members)))
    functions.on_loss(lost);
}

void graph_state::close() noexcept {
  if (is_forked_child) return;
  // What is in the inbox goes first. The step is destroyed even if it never runs.
  auto passing = std::make_shared<std::promise<void>>();
  const std::future<void> passed = passing->get_future();
  enqueue([this, is_unwinding = std::uncaught_exceptions() > 0, signal = std::move(passing)] {
    scheduler.fail_all(is_unwinding);
  });
  if (this_code.what == nullptr) passed.wait();
  {
    const std::scoped_lock lock(open_mutex_);
    is_open_ = false;
  }
  decltype(definitions_) defined;
  {
    const lane::guard held(functions.home());
    functions.on_loss = nullptr;
    functions.on_report = nullptr;
    defined.swap(definitions_);
  }
  for (const auto& each : defined) each->close();
  scheduler.close();
  values.close();
  const std::scoped_lock lock(graphs_mutex);
  graphs_by_group.erase(functions.id());
}

void graph_state::add(const std::shared_ptr<task_definition>& definition, priority level) {
  definition->open(members, {where_.host(), level != priority::normal ? level : where_.level()});
  const lane::guard held(functions.home());
  definitions_.push_back(definition);
}

bool graph_state::has_lost(int other) const {
  const lane::guard held(functions.home());
  return functions.loss_at(other) != errc{};
}

void graph_state::if_open(const std::function<void()>& post) noexcept try {
  while_open(post);
} catch (const error&) {
  return;
}

void graph_state::describe_waits(std::vector<std::string>& lines) const {
  for (const auto& each : definitions_) {
    const std::uint64_t count = each->waiting.load(std::memory_order_relaxed);
    if (count != 0)
      lines.push_back(fmt::format("{}, for its inputs{}", each->title,
                                  count == 1 ? "" : fmt::format(" ({} times)", count)));
  }
}

// The inbox.

bool graph_state::push(std::function<void()> step) {
  const std::scoped_lock lock(inbox_mutex_);
  inbox_.push_back(std::move(step));
  if (scheduled_) return false;
  scheduled_ = shared_from_this();
  functions.tasks().retain();
  return true;
}

void graph_state::enqueue(std::function<void()> step) {
  if (is_forked_child || !push(std::move(step))) return;
  {
    const lane::guard held(functions.home());
    if (!functions.home().is_closed())
      return functions.home().continuations().submit(*this, background_);
  }
  discard();
}

void graph_state::run() noexcept {
  std::unique_lock lock(inbox_mutex_);
  const std::shared_ptr<graph_state> kept = std::move(scheduled_);
  std::vector<std::function<void()>> steps = std::exchange(inbox_, {});
  lock.unlock();
  this_code.scope = &functions.tasks();
  for (std::function<void()>& each : steps) {
    const std::function<void()> step = std::exchange(each, nullptr);
    step();
    scheduler.run_due();
  }
  functions.tasks().release();
}

void graph_state::discard() noexcept {
  std::unique_lock lock(inbox_mutex_);
  const std::shared_ptr<graph_state> kept = std::move(scheduled_);
  const std::vector<std::function<void()>> steps = std::exchange(inbox_, {});
  lock.unlock();
  functions.tasks().release();
}

}  // namespace parley::detail
