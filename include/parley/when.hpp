#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "parley/detail/dependencies.hpp"

namespace parley {

/// The result of `when_any`.
template <class Futures>
struct first_ready {
  std::size_t index;  ///< Of a future that is ready.
  Futures futures;    ///< All that were given, ready or not.
};

namespace detail {

enum class quorum : bool { any, all };

/// Waits for `sources`, which belong to `keeper`. Throws `errc::no_state`.
operation* start_joining(std::span<const future_base* const> sources, quorum needed,
                         std::unique_ptr<attachment> keeper);

/// Makes a `Result` of `Inputs` when the future is consumed.
template <class Result, class Inputs, class Finish>
class join_result final : public result<Result> {
 public:
  join_result(Inputs&& given, Finish finish) : inputs(std::move(given)), finish_(finish) {}
  Result take(const envelope& /*received*/) override { return finish_(inputs); }

  void conclude() override {
    if constexpr (std::is_void_v<Result>) finish_(inputs);
  }

  Inputs inputs;

 private:
  [[no_unique_address]] Finish finish_;
};

template <class Inputs, class Finish>
auto join(quorum needed, Inputs inputs, Finish finish) {
  using made = decltype(finish(inputs));
  auto keeper = std::make_unique<join_result<made, Inputs, Finish>>(std::move(inputs), finish);
  const auto bases = bases_of(keeper->inputs);
  return future<made>(start_joining(bases, needed, std::move(keeper)), hold::borrowing);
}

template <class Future>
std::vector<dependency<Future>> dependencies_on(std::vector<Future> futures) {
  std::vector<dependency<Future>> all;
  all.reserve(futures.size());
  for (Future& each : futures) all.emplace_back(std::move(each));
  return all;
}

/// The index of the first that is ready. The others become losers. Code that has taken a value
/// cannot be undone, so it goes before one that has nothing to lose.
template <class Inputs>
std::size_t pick_winner(Inputs& inputs) {
  const auto bases = bases_of(inputs);
  std::size_t index = 0;
  while (index + 1 < bases.size() && !bases[index]->settled()) ++index;
  for (std::size_t later = index + 1; later < bases.size() && !bases[index]->has_effect();
       ++later) {
    const future_base& each = *bases[later];
    if (each.settled() && each.needs_user_code() && each.has_effect()) index = later;
  }
  for (const future_base* each : bases) each->set_loser(each != bases[index]);
  return index;
}

template <class... Values>
std::tuple<std::remove_cvref_t<Values>...> copied(std::tuple<Values...>&& values) {
  return std::move(values);
}

}  // namespace detail

// These consume futures and tasks, and copy shared futures. An empty one throws `errc::no_state`.
// Dropping the returned future drops each of the given. Cancelling it cancels all of them, or none.

/// Becomes ready when all are, even if some fail. Gives a tuple of their results, without those
/// that are `void`, or throws the first failure in the order of the arguments.
template <detail::any_future... Futures>
auto when_all(Futures... futures) {
  return detail::join(detail::quorum::all,
                      std::tuple<detail::dependency<Futures>...>(std::move(futures)...),
                      [](auto& all) { return detail::copied(detail::results_of(all)); });
}

/// The same for any number of one type. Gives a vector, or nothing for `void`.
template <detail::any_future Future>
auto when_all(std::vector<Future> futures) {
  using value = typename Future::value_type;
  return detail::join(detail::quorum::all, detail::dependencies_on(std::move(futures)),
                      [](auto& all) {
                        if constexpr (std::is_void_v<value>) {
                          for (auto& each : all) each.source.get();
                        } else {
                          std::vector<value> values;
                          values.reserve(all.size());
                          for (auto& each : all) values.push_back(each.source.get());
                          return values;
                        }
                      });
}

/// Becomes ready when one is, even with a failure, and hands all back. The others go on. Dropping
/// one of those undoes it if that can be done: its message or notification is left for the next
/// receive, and its lock is given up.
template <detail::any_future... Futures>
future<first_ready<std::tuple<Futures...>>> when_any(Futures... futures) {
  static_assert(sizeof...(Futures) > 0);
  return detail::join(detail::quorum::any,
                      std::tuple<detail::dependency<Futures>...>(std::move(futures)...),
                      [](auto& all) {
                        const auto sources = [](auto&... each) {
                          return std::tuple<Futures...>(std::move(each.source)...);
                        };
                        return first_ready<std::tuple<Futures...>>{detail::pick_winner(all),
                                                                   std::apply(sources, all)};
                      });
}

/// The same for any number of one type. None fails with `errc::invalid_argument`.
template <detail::any_future Future>
future<first_ready<std::vector<Future>>> when_any(std::vector<Future> futures) {
  return detail::join(detail::quorum::any, detail::dependencies_on(std::move(futures)),
                      [](auto& all) {
                        first_ready<std::vector<Future>> found{detail::pick_winner(all), {}};
                        found.futures.reserve(all.size());
                        for (auto& each : all) found.futures.push_back(std::move(each.source));
                        return found;
                      });
}

}  // namespace parley
