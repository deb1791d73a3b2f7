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
};

/// Slices that nest, in the order of their beginnings.
struct track {
  std::string name;
  std::vector<slice> slices;
};

/// The tracks of one part, which must outlive it.
class timeline {
 public:
  timeline(const part& recorded, const survey& all);

  /// Slices that overlap without nesting are on further tracks of the same name.
  [[nodiscard]] std::vector<track> tracks() const;

 private:
  /// Tracks are shown in this order.
  enum class section { threads, lanes, transfers, actors };

  std::vector<slice>& slices_of(section part, std::string name);
  const std::string& label_of_thread(const event& on);
  void add(const event& next);
  void add_span(const event& span);
  void add_message(const event& end);
  void add_request(const event& request, const event* reply);
  void add_fetch(const event& begin, const event* end);
  void add_ownership(const event& taking, std::int64_t end);

  const format::part_header& head_;
  const survey& survey_;
  std::vector<event> events_;
  std::int64_t last_time_ = 0;
  std::map<std::int64_t, std::string> thread_labels_;
  std::map<std::pair<section, std::string>, std::vector<slice>> slices_;

  // What has begun, and not ended so far.
  std::map<std::int64_t, const event*> requests_;
  std::map<std::int64_t, const event*> fetches_;
  std::map<int, const event*> owners_;
};

}  // namespace parley::tool::tracing
