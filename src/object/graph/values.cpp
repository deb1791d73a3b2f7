#include "object/graph/values.hpp"

#include <fmt/format.h>

#include "object/graph/graph.hpp"

namespace parley::detail {

void value_store::open(const group& members) {
  get_ = {members, graph_state::get_name,
          [this](caller from, graph_name name, bool is_kept) {
            return on_get(from.rank, name, is_kept);
          },
          on(background)};
  free_ = {members, graph_state::free_name, [this](graph_name name) { on_free(name); },
           on(background)};
}

void value_store::close() noexcept {
  free_ = {};
  get_ = {};
  decltype(entries_) ended;
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  ended.swap(entries_);
}

void value_store::put(graph_name name, shared_cell value) {
  const std::scoped_lock lock(mutex_);
  if (!is_closed_ && !lost_.contains(name.owner))
    entries_.emplace(name, entry{std::move(value), graph_.rank});
}

shared_cell value_store::find(graph_name name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  return found != entries_.end() ? found->second.cell : nullptr;
}

future<fetched_value> value_store::obtain(const value_place& place) {
  promise<fetched_value> made(unreported);
  future<fetched_value> result = made.get_future();
  std::unique_lock lock(mutex_);
  const auto [found, is_new] =
      entries_.try_emplace(place.name, entry{nullptr, static_cast<int>(place.holder)});
  const shared_cell cell = found->second.cell;
  if (!cell) found->second.waiting.push_back(std::move(made));
  lock.unlock();
  if (cell) made.set_value({cell});  // NOLINT(bugprone-use-after-move): it was not moved
  if (is_new) start_detached([&] { return bring_copy(place); });
  return result;
}

task<> value_store::bring_copy(value_place place) {
  const std::shared_ptr<graph_state> kept = graph_.shared_from_this();
  const fetched_value got = co_await transfer(place, true);
  std::vector<promise<fetched_value>> waiting;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(place.name);
    if (found == entries_.end()) co_return;
    waiting.swap(found->second.waiting);
    found->second.cell = got.cell;
    if (!got.cell || lost_.contains(place.holder) || lost_.contains(place.name.owner))
      entries_.erase(found);
  }
  for (promise<fetched_value>& each : waiting) each.set_value(got);
}

task<fetched_value> value_store::transfer(value_place place, bool is_kept) {
  const auto holder = static_cast<int>(place.holder);
  fetched_value got;
  try {
    future<std::string> coming =
        graph_.while_open([&] { return get_.call(holder, place.name, is_kept); });
    std::string bytes = co_await coming;
    got.cell = std::make_shared<result_cell>(std::move(bytes));
  } catch (const error& failed) {
    if (graph_.has_lost(holder)) {
      got.problem.lost_holder = holder;
    } else if (failed.code() == errc::no_such_function) {
      got.problem.failure = graph_state::ended_on(holder);
    } else {
      got.problem.failure = failure_from(failed, holder);
    }
  }
  co_return got;
}

std::string value_store::on_get(int reader, graph_name name, bool is_kept) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.holder != graph_.rank || !found->second.cell) {
    throw refused_request(
        lost_.contains(name.owner) ? errc::rank_lost : errc::closed,
        "no longer has the result, since its owner is lost or its graph has ended");
  }
  if (is_kept) found->second.readers.push_back(reader);
  const shared_cell value = found->second.cell;
  lock.unlock();
  return value->encoded_value();
}

void value_store::free(const value_place& place) {
  if (place.holder == graph_.rank) return on_free(place.name);
  graph_.if_open([&] { free_.post(static_cast<int>(place.holder), place.name); });
}

void value_store::on_free(graph_name name) {
  std::unique_lock lock(mutex_);
  const auto ended = entries_.extract(name);
  lock.unlock();
  if (!ended) return;
  for (const int reader : ended.mapped().readers) graph_.if_open([&] { free_.post(reader, name); });
}

void value_store::forget(int lost) {
  std::vector<shared_cell> ended;
  const std::scoped_lock lock(mutex_);
  lost_.insert(lost);
  std::erase_if(entries_, [&](const auto& each) {
    const bool is_orphan =
        each.second.cell && (each.first.owner == lost || each.second.holder == lost);
    if (is_orphan) ended.push_back(each.second.cell);
    return is_orphan;
  });
}

}  // namespace parley::detail
