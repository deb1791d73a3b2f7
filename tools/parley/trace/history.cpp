#include "trace/history.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "trace/merge.hpp"

namespace parley::tool::tracing {
namespace {

/// The fields of an event and of its arguments.
struct parsed_event {
  std::string phase, name, category, operation, argument_name;
  std::int64_t thread = 0, time = 0, length = 0;
  std::uint64_t arrow = 0, instance = 0;
  int peer = -1, lane = -1;
  bool starts_arrow = false;
  bool has_ended = true;
};

/// Files each event where it belongs. A process and a track are named before their first event.
class history_builder {
 public:
  void add(const parsed_event& event) {
    if (event.phase == "M") return add_name(event);
    if (event.phase != "X" || rank_ == nullptr) return;
    const period when{event.time, event.time + event.length};
    if (event.category == "collective") {
      rank_->collectives.push_back({{when, id_of(event.name)}, event.instance});
      program_->entries[event.instance].push_back({rank_number_, event.thread, when.begin});
      rank_->last_call = std::max(rank_->last_call, when.begin);
    } else if (event.category == "trace") {
      program_->complete_until = std::min(program_->complete_until, when.begin);
    } else if (event.category == "message" && event.name == "transfer") {
      rank_->matches[event.peer].push_back(when.begin);
    } else if (thread_number_ != 0) {
      add_to_thread(event, when);
    }
  }

  history whole;

 private:
  void add_name(const parsed_event& event) {
    const std::string& name = event.argument_name;
    if (event.name == "process_name") {
      rank_ = nullptr;
      if (!name.starts_with("rank ")) return;
      constexpr std::string_view mark = ", program ";
      const std::size_t later = name.rfind(mark);
      program_ =
          &whole.programs[later != std::string::npos ? number_at(name, later + mark.size()) : 1];
      rank_number_ = number_at(name, name.find(' '));
      rank_ = &program_->ranks[rank_number_];
    } else if (event.name == "thread_name") {
      // A thread's label ends with its number in brackets, and no other track's does.
      thread_number_ = name.ends_with(')') ? number_at(name, name.rfind('(') + 1) : 0;
      if (thread_number_ != 0 && rank_ != nullptr) rank_->threads[thread_number_].label = name;
    }
  }

  static int number_at(const std::string& text, std::size_t position) {
    return static_cast<int>(std::strtol(&text[position], nullptr, 10));
  }

  void add_to_thread(const parsed_event& event, period when) {
    recorded_thread& thread = rank_->threads[thread_number_];
    thread.active = {std::min(thread.active.begin, when.begin),
                     std::max(thread.active.end, when.end)};
    if (event.category == "message") {
      if (event.arrow == 0) return;
      if (event.starts_arrow) {
        program_->sends[event.arrow] = {rank_number_, thread_number_, when.begin};
        rank_->last_call = std::max(rank_->last_call, when.begin);
      } else {
        rank_->arrivals.push_back({when.begin, event.arrow, event.lane, thread_number_});
      }
    } else if (event.category == "wait") {
      const name_id name = id_of(event.operation.empty() ? event.name : event.operation);
      thread.waits.push_back({{when, name}, event.peer, event.lane, event.has_ended});
    } else if (event.category == "task" || event.category == "function") {
      thread.code.push_back({when, id_of(event.name)});
    } else if (event.category == "user") {
      thread.spans.push_back({when, id_of(event.name)});
    } else if (event.category == "program") {
      rank_->main_thread = thread_number_;
      rank_->program = when;
      rank_->has_ended = event.has_ended;
      if (!event.has_ended) program_->unended.push_back(rank_number_);
    }
  }

  name_id id_of(const std::string& name) {
    const auto [known, is_new] = ids_.try_emplace(name, whole.names.size());
    if (is_new) whole.names.push_back(name);
    return known->second;
  }

  std::unordered_map<std::string, name_id> ids_;
  recorded_program* program_ = nullptr;
  recorded_rank* rank_ = nullptr;
  int rank_number_ = 0;
  std::int64_t thread_number_ = 0;
};

/// A trace may be larger than memory, so it is never there as a whole.
class trace_parser final : public nlohmann::json::json_sax_t {
 public:
  history_builder builder;
  std::int64_t version = 0;
  std::string problem;

  bool start_object(std::size_t /*size*/) override {
    if (++depth_ == event_depth) event_ = {};
    return true;
  }

  bool end_object() override {
    if (depth_-- == event_depth && section_ == "traceEvents") builder.add(event_);
    return true;
  }

  bool key(std::string& name) override {
    (depth_ == 1 ? section_ : key_) = name;
    return true;
  }

  bool string(std::string& text) override {
    const std::string_view key = key_;
    if (key == "name") (depth_ == event_depth ? event_.name : event_.argument_name) = text;
    if (key == "ph") event_.phase = text;
    if (key == "cat") event_.category = text;
    if (key == "operation") event_.operation = text;
    if (key == "bind_id") event_.arrow = std::strtoull(text.c_str(), nullptr, 16);
    if (key == "instance") event_.instance = std::strtoull(text.c_str(), nullptr, 16);
    return true;
  }

  bool number_float(double number, const std::string& /*text*/) override {
    const std::string_view key = key_;
    if (key == "ts") event_.time = std::llround(number * 1000);
    if (key == "dur") event_.length = std::llround(number * 1000);
    return true;
  }

  bool number_integer(std::int64_t number) override {
    const std::string_view key = key_;
    if (key == "peer") event_.peer = static_cast<int>(number);
    if (key == "lane") event_.lane = static_cast<int>(number);
    if (key == "thread") event_.thread = number;
    if (key == "format_version" && section_ == "parley") version = number;
    return number_float(static_cast<double>(number), {});
  }

  bool number_unsigned(std::uint64_t number) override {
    return number_integer(static_cast<std::int64_t>(number));
  }

  bool boolean(bool value) override {
    if (std::string_view(key_) == "finished") event_.has_ended = value;
    if (std::string_view(key_) == "flow_out") event_.starts_arrow = true;
    return true;
  }

  bool null() override { return true; }
  bool binary(binary_t& /*bytes*/) override { return true; }
  bool start_array(std::size_t /*size*/) override { return true; }
  bool end_array() override { return true; }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::detail::exception& /*cause*/) override {
    problem = fmt::format("it is cut off or damaged at byte {}", position);
    return false;
  }

 private:
  static constexpr int event_depth = 2;  // counting only objects

  int depth_ = 0;
  std::string section_;
  std::string key_;
  parsed_event event_;
};

}  // namespace

history read_history(std::istream& trace, const std::string& title) {
  trace_parser parser;
  nlohmann::json::sax_parse(trace, &parser);
  if (parser.version == 0)
    throw std::runtime_error(fmt::format("'{}' is no trace of Parley's", title));
  if (parser.version > trace_format_version) {
    throw std::runtime_error(fmt::format("'{}' has format {}, and this Parley reads only up to {}",
                                         title, parser.version, trace_format_version));
  }
  if (!parser.problem.empty())
    throw std::runtime_error(fmt::format("cannot read '{}': {}", title, parser.problem));
  return std::move(parser.builder.whole);
}

}  // namespace parley::tool::tracing
