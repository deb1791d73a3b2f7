#pragma once

#include <map>
#include <string>
#include <vector>

#include "trace/survey.hpp"

namespace parley::tool::tracing {

/// A box on a track. Its times are the part's own.
struct slice {
  std::int64_t begin;
  std::int64_t end;
  std::string_view name;
  std::string_view category;
  const event* message = nullptr;  ///< If it has a peer and a size.
  std::string_view reply = {};
  std::uint64_t arrow = 0;  ///< Joins it to one other slice, unless it is zero.
  bool starts_arrow = false;
  bool is_unfinished = false;
  const event* detailed = nullptr;  ///< A wait or a collective, which has arguments of its own.
};

/// Tells a collective from all others of the job. It is zero if the other ranks are in no part.
std::uint64_t instance_of(const event& call);

/// As in `receive from rank 1`. `peer` is negative if there is none.
std::string cause_in_words(std::string_view operation, int peer);

/// Slices that nest, in the order of their beginnings.
struct track {
  std::string name;
  std::vector<slice> slices;
};

/// The tracks of one part, which must outlive it.
class timeline {
 public:
  /// What never ended lasts until `end`, by the part's clock, or to its last event.
  timeline(const part& recorded, const survey& all, std::int64_t end);

  /// Slices that overlap without nesting are on further tracks of the same name.
  [[nodiscard]] std::vector<track> tracks() const;

  /// The points of all curves, in the order of time.
  [[nodiscard]] const std::vector<const event*>& values() const noexcept { return values_; }

 private:
  /// Tracks are shown in this order.
  enum class section { threads, collectives, lanes, transfers, actors };

  std::vector<slice>& slices_of(section part, std::string name);
  const std::string& label_of_thread(const event& on);
  void add(const event& next);
  void add_span(const event& span);
  void add_wait(const event& wait);
  void add_collective(const event& call);
  [[nodiscard]] slice slice_of(const event& span, std::string_view name,
                               std::string_view category) const;
  void add_message(const event& end);
  void add_request(const event& request, const event* reply);
  void add_fetch(const event& begin, const event* end);
  void add_ownership(const event& taking, std::int64_t end);

  const format::part_header& head_;
  const survey& survey_;
  std::vector<event> events_;
  std::int64_t last_time_ = 0;
  std::int64_t end_;
  std::map<std::int64_t, std::string> thread_labels_;
  std::map<std::pair<section, std::string>, std::vector<slice>> slices_;
  std::vector<const event*> values_;
  std::map<std::pair<std::string_view, int>, std::string> wait_names_;

  // What has begun, and not ended so far.
  std::map<std::int64_t, const event*> requests_;
  std::map<std::int64_t, const event*> fetches_;
  std::map<int, const event*> owners_;
};

}  // namespace parley::tool::tracing
