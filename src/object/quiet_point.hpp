#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "object/service.hpp"
#include "parley/detail/keyed_core.hpp"
#include "parley/task.hpp"
#include "parley/values.hpp"

namespace parley::detail {

/// An allgather or an alltoall, which gives what has come from each rank.
inline future<std::vector<std::string>> exchange_bytes(const group& ranks, collective_kind kind,
                                                       parcels given) {
  return move_parcels<std::vector<std::string>>(
      ranks, kind, 0, std::move(given), [](parcels& moved) { return std::move(moved.incoming); });
}

/// Throws `decoding_failure`.
template <class Visit>
void for_each_record(bytes_view records, Visit visit) {
  while (!records.empty()) {
    const argument_frame first = first_frame(records);
    if (first.size == 0) decoder::throw_truncated();
    visit(first.contents);
    records = records.subspan(first.size);
  }
}

/// A time at which no work of a group is under way on any rank, and its collections take none.
///
/// It takes its turns among the group's collectives as it is made. All further ones are on a group
/// of its own, so the program's may go on meanwhile.
class quiet_point {
 public:
  using result = std::unique_ptr<attachment>;
  using procedure = std::function<task<result>(quiet_point&)>;

  /// Runs `work` at one. Its operation cannot be cancelled. `purpose` is such as `balance`. An
  /// error of the work that has no code of Parley's gets `failure`.
  static operation* start(const group& members, std::vector<std::shared_ptr<saved_part>> parts,
                          std::string purpose, errc failure, procedure work);

  quiet_point(const quiet_point&) = delete;
  quiet_point& operator=(const quiet_point&) = delete;
  ~quiet_point();

  /// The same ranks.
  [[nodiscard]] const group& ranks() const { return *side_; }

  /// Runs `step` with the collections to itself, unless an earlier one has thrown. Keeps its error.
  void attempt(const std::function<void()>& step);
  [[nodiscard]] bool has_failed() const noexcept { return error_.has_value(); }

  /// A barrier. If a step has thrown on any rank, it throws that of the lowest on all.
  task<> agree();

  const std::vector<std::shared_ptr<saved_part>> parts;

 private:
  class outcome;

  quiet_point(const group& members, std::vector<std::shared_ptr<saved_part>> all,
              std::string purpose, errc failure);

  static task<> see_through(std::unique_ptr<quiet_point> self, std::unique_ptr<outcome> told,
                            procedure work);
  task<> reach();
  task<> require_same_parts();
  void mark(bool is_quiet) const noexcept;
  [[nodiscard]] std::array<std::uint64_t, 3> activity_here(std::uint64_t suspended) const;

  group members_;
  rpc::endpoint& functions_;
  object_service& objects_;
  std::string purpose_;
  errc failure_;
  future<void> quiet_;  // until this is taken, what other ranks send from now on waits
  future<group> coming_side_;
  std::optional<group> side_;
  std::optional<std::string> error_;
};

}  // namespace parley::detail
