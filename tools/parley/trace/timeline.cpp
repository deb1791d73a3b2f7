#include "trace/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/hash.hpp"

namespace parley::tool::tracing {
namespace {

using format::kind;

bool is_span(const event& each) {
  return each.what <= kind::wait || each.what == kind::program || each.what == kind::collective;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

}  // namespace

std::uint64_t instance_of(const event& call) {
  std::uint64_t instance = 0;
  std::memcpy(&instance, call.text.data(), std::min(sizeof instance, call.text.size()));
  return instance;
}

std::string cause_in_words(std::string_view operation, int peer) {
  if (peer < 0) return std::string(operation);
  const bool is_incoming = operation == "receive" || operation == "probe" ||
                           operation == "notification" || operation == "get";
  const bool is_outgoing = operation == "send" || operation == "put";
  return fmt::format("{} {} rank {}", operation,
                     is_incoming   ? "from"
                     : is_outgoing ? "to"
                                   : "on",
                     peer);
}

timeline::timeline(const part& recorded, const survey& all, std::int64_t end)
    : head_(recorded.head()), survey_(all), end_(end) {
  recorded.for_each([this](const event& each) {
    events_.push_back(each);
    last_time_ = std::max({last_time_, each.time, is_span(each) ? each.value : 0});
  });
  std::ranges::stable_sort(events_, {}, &event::time);
  for (const event& each : events_) add(each);
  for (const auto& [number, request] : requests_) add_request(*request, nullptr);
  for (const auto& [address, begin] : fetches_) add_fetch(*begin, nullptr);
  for (const auto& [lane, taking] : owners_) add_ownership(*taking, last_time_);
  for (auto& [name, slices] : slices_) {
    std::ranges::stable_sort(slices, {}, [](const slice& each) {
      return std::pair{each.begin, -each.end};
    });
  }
}

std::vector<slice>& timeline::slices_of(section part, std::string name) {
  return slices_[{part, std::move(name)}];
}

const std::string& timeline::label_of_thread(const event& on) {
  std::string& label = thread_labels_[on.thread];
  if (label.empty()) label = fmt::format("{} ({})", on.thread_name, on.thread);
  return label;
}

void timeline::add(const event& next) {
  switch (next.what) {
    case kind::request: requests_[next.value] = &next; break;
    case kind::reply:
      if (const auto asked = requests_.extract(next.value)) add_request(*asked.mapped(), &next);
      break;
    case kind::fetch_begin: fetches_[next.value] = &next; break;
    case kind::fetch_end:
      if (const auto begun = fetches_.extract(next.value)) add_fetch(*begun.mapped(), &next);
      break;
    case kind::owner:
      if (const event* const before = std::exchange(owners_[next.lane], &next))
        add_ownership(*before, next.time);
      break;
    case kind::wait: add_wait(next); break;
    case kind::collective: add_collective(next); break;
    case kind::value: values_.push_back(&next); break;
    case kind::mark:
      slices_of(section::threads, label_of_thread(next))
          .push_back({next.time, next.time, next.text, "mark"});
      break;
    default: is_span(next) ? add_span(next) : add_message(next);
  }
}

slice timeline::slice_of(const event& span, std::string_view name,
                         std::string_view category) const {
  return {.begin = span.time,
          .end = span.value != 0 ? std::max(span.value, span.time) : std::max(last_time_, end_),
          .name = name,
          .category = category,
          .is_unfinished = span.value == 0};
}

void timeline::add_span(const event& span) {
  const std::string_view category = span.what == kind::user       ? "user"
                                    : span.what == kind::task     ? "task"
                                    : span.what == kind::function ? "function"
                                                                  : "program";
  slices_of(section::threads, label_of_thread(span))
      .push_back(slice_of(span, span.what == kind::program ? category : span.text, category));
}

// Release 0.1 recorded no cause.
void timeline::add_wait(const event& wait) {
  std::string& name = wait_names_[{wait.text, wait.peer}];
  if (name.empty())
    name = wait.text.empty() ? "wait" : "wait: " + cause_in_words(wait.text, wait.peer);
  slices_of(section::threads, label_of_thread(wait))
      .emplace_back(slice_of(wait, name, "wait"))
      .detailed = wait.text.empty() ? nullptr : &wait;
}

void timeline::add_collective(const event& call) {
  const std::string_view name = call.text.substr(std::min(sizeof(std::uint64_t), call.text.size()));
  slices_of(section::collectives, "collectives")
      .emplace_back(slice_of(call, name, "collective"))
      .detailed = &call;
}

void timeline::add_message(const event& end) {
  const std::uint64_t message = message_of(end, head_);
  if (message == 0) return;  // a kind of record that this format does not have
  constexpr std::array names{"send", "arrival", "announcement", "active send", "active arrival"};
  slices_of(section::threads, label_of_thread(end))
      .push_back({.begin = end.time,
                  .end = end.time,
                  .name = names.at(static_cast<std::size_t>(end.what) -
                                   static_cast<std::size_t>(kind::send)),
                  .category = "message",
                  .message = &end,
                  .arrow = survey_.is_paired(message) ? message : 0,
                  .starts_arrow = end.what == kind::send || end.what == kind::active_send});
}

// The times are those at which the asker sent and heard.
void timeline::add_request(const event& request, const event* reply) {
  std::string_view name = request.text;
  std::vector<slice>& asker = slices_of(section::actors, std::string(take_line(name)));
  std::vector<slice>& asked = slices_of(section::actors, std::string(take_line(name)));
  const auto arrow_at = [&](std::int64_t time) {
    const std::array<std::uint64_t, 2> facts{static_cast<std::uint64_t>(request.value),
                                             static_cast<std::uint64_t>(time)};
    return detail::siphash({head_.job, static_cast<std::uint64_t>(head_.rank)}, facts) | 1U;
  };
  // An arrow must lead forwards in time.
  const std::int64_t begin = request.time;
  const std::int64_t end = std::max(reply != nullptr ? reply->time : last_time_, begin + 3);
  constexpr std::string_view category = "negotiation";
  asker.push_back({begin, begin, name, category, nullptr, {}, arrow_at(begin), true});
  asked.push_back({begin + 1, end - 1, name, category, nullptr, reply != nullptr ? reply->text : "",
                   arrow_at(begin), false, reply == nullptr});
  if (reply == nullptr) return;
  asked.push_back({end - 2, end - 2, "reply", category, nullptr, reply->text, arrow_at(end), true});
  asker.push_back({end, end, "reply", category, nullptr, reply->text, arrow_at(end), false});
}

void timeline::add_fetch(const event& begin, const event* end) {
  slices_of(section::transfers, "large transfers")
      .push_back({.begin = begin.time,
                  .end = end != nullptr ? end->time : last_time_,
                  .name = "transfer",
                  .category = "message",
                  .message = &begin,
                  .is_unfinished = end == nullptr});
}

void timeline::add_ownership(const event& taking, std::int64_t end) {
  slices_of(section::lanes, fmt::format("lane {}", taking.lane))
      .push_back({taking.time, end, label_of_thread(taking), "lane"});
}

std::vector<track> timeline::tracks() const {
  std::vector<track> all;
  for (const auto& [key, slices] : slices_) {
    const std::size_t first = all.size();
    // No transfer is part of another, and no collective.
    const bool can_nest = key.first != section::transfers && key.first != section::collectives;
    std::vector<std::vector<std::int64_t>> open;  // for each track, the ends of its open slices
    for (const slice& next : slices) {
      const auto fitting = std::ranges::find_if(open, [&](std::vector<std::int64_t>& ends) {
        while (!ends.empty() && ends.back() <= next.begin) ends.pop_back();
        return ends.empty() || (can_nest && ends.back() >= next.end);
      });
      const auto layer = static_cast<std::size_t>(fitting - open.begin());
      if (layer == open.size()) {
        open.emplace_back();
        all.push_back({key.second, {}});
      }
      open[layer].push_back(next.end);
      all[first + layer].slices.push_back(next);
    }
  }
  return all;
}

}  // namespace parley::tool::tracing
