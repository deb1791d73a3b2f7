// `parley trace`: writes the parts as one file in the Trace Event Format.
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <ostream>

#include "base/outputs.hpp"
#include "commands.hpp"
#include "trace/jobs.hpp"
#include "trace/merge.hpp"
#include "trace/timeline.hpp"

namespace parley::tool {
namespace tracing {
namespace {

constexpr detail::output_kind trace_output{.name = "a trace of Parley's",
                                           .opening = R"({"displayTimeUnit":"ns","parley":)"};

/// Names come from users, and need not be UTF-8.
std::string dumped(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string process_name(const surveyed_part& source) {
  const format::part_header& head = source.head;
  if (head.rank < 0) return fmt::format("a process on {} that did not join", text_in(head.host));
  return fmt::format("rank {} on {}{}", head.rank, text_in(head.host),
                     source.program > 1 ? fmt::format(", program {}", source.program) : "");
}

/// There may be hundreds of millions of slices, so they are formatted one by one.
class event_writer {
 public:
  event_writer(std::ostream& file, const survey& all) : file_(file), survey_(all) {}

  void write(const surveyed_part& source) {
    const part recorded(source.path);
    const auto end = survey_.ends.find(source.program);
    const timeline found(recorded, survey_,
                         end != survey_.ends.end() ? end->second - source.aligned.first.ahead : 0);
    // Perfetto takes process 0 for the kernel's, and a thread with its process's number for the
    // main one.
    process_ = source.head.rank >= 0 && source.program == 1 ? source.head.rank + 1 : ++thread_;
    aligned_ = source.aligned;
    quoted_operations_.clear();
    describe("process_name", {{"name", process_name(source)}});
    describe("process_sort_index", {{"sort_index", process_}});
    std::int64_t last = 0;
    for (const track& each : found.tracks()) {
      begin_track(each.name);
      for (const slice& box : each.slices) {
        write(box);
        last = std::max(last, box.begin);
      }
    }
    for (const event* each : found.values()) write_value(*each);
    if (source.head.dropped == 0) return;
    begin_track("dropped");
    write({last, last,
           fmt::format("the buffer is full: {} events were dropped", source.head.dropped),
           "trace"});
  }

 private:
  void begin_track(const std::string& name) {
    ++thread_;
    describe("thread_name", {{"name", name}});
    describe("thread_sort_index", {{"sort_index", thread_}});
  }

  void describe(const char* what, json arguments) {
    file_ << std::exchange(separator_, ",\n")
          << dumped({{"ph", "M"},
                     {"name", what},
                     {"pid", process_},
                     {"tid", thread_},
                     {"args", std::move(arguments)}});
  }

  void write_value(const event& point) {
    const auto value = std::bit_cast<double>(point.value);
    if (!std::isfinite(value)) return;
    const std::int64_t time = std::max<std::int64_t>(aligned_(point.time) - survey_.origin, 0);
    file_ << fmt::format(
        R"(,{}{{"ph":"C","name":{},"pid":{},"ts":{}.{:03},"args":{{"value":{}}}}})", '\n',
        dumped(point.text), process_, time / 1000, time % 1000, value);
  }

  void add_details(fmt::memory_buffer& line, const event& span) {
    const auto out = std::back_inserter(line);
    fmt::format_to(out, R"(,"lane":{})", span.lane);
    if (span.what == format::kind::collective) {
      fmt::format_to(out, R"(,"bytes":{},"thread":{},"instance":"0x{:x}")", span.bytes, span.thread,
                     instance_of(span));
      return;
    }
    std::string& quoted = quoted_operations_[span.text];
    if (quoted.empty()) quoted = dumped(span.text);
    fmt::format_to(out, R"(,"operation":{})", quoted);
    if (span.peer >= 0) fmt::format_to(out, R"(,"peer":{})", span.peer);
    if (span.bytes > 0) fmt::format_to(out, R"(,"tag":{})", span.bytes - 1);
  }

  void write(const slice& box) {
    fmt::memory_buffer line;
    const auto out = std::back_inserter(line);
    const std::int64_t begin = std::max<std::int64_t>(aligned_(box.begin) - survey_.origin, 0);
    const std::int64_t length = aligned_(box.end) - aligned_(box.begin);
    if (box.name != last_name_) quoted_name_ = dumped(last_name_ = box.name);
    fmt::format_to(
        out, R"(,{}{{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{}.{:03},"dur":{}.{:03})",
        '\n', quoted_name_, box.category, process_, thread_, begin / 1000, begin % 1000,
        length / 1000, length % 1000);
    if (box.arrow != 0) {
      fmt::format_to(out, R"(,"bind_id":"0x{:x}","flow_{}":true)", box.arrow,
                     box.starts_arrow ? "out" : "in");
    }
    fmt::format_to(out, R"(,"args":{{"finished":{})", !box.is_unfinished);
    if (const event* const message = box.message) {
      fmt::format_to(out, R"(,"peer":{},"bytes":{},"lane":{})", message->peer, message->bytes,
                     message->lane);
      if (message->what <= format::kind::announced_arrival) {
        fmt::format_to(out, R"(,"tag":{})", static_cast<std::int32_t>(message->value));
      }
    }
    if (box.detailed != nullptr) add_details(line, *box.detailed);
    if (!box.reply.empty()) fmt::format_to(out, R"(,"reply":{})", dumped(box.reply));
    file_.write(line.data(), static_cast<std::streamsize>(line.size())) << "}}";
  }

  std::ostream& file_;
  const survey& survey_;
  const char* separator_ = "\n";
  clock_map aligned_;
  int process_ = 0;
  int thread_ = 1'000'000;
  std::string last_name_;
  std::string quoted_name_ = R"("")";
  std::map<std::string_view, std::string> quoted_operations_;  // the keys lie in the current part
};

json metadata_of(const survey& all) {
  json ranks = json::array();
  for (const auto& [path, head, aligned, program] : all.parts) {
    ranks.push_back(
        {{"rank", head.rank >= 0 ? json(head.rank) : json()},
         {"program", program},
         {"host", text_in(head.host)},
         {"dropped", head.dropped},
         {"clock_error_ns", aligned.is_measured ? json(aligned.first.round_trips / 2) : json()}});
  }
  return {{"format_version", trace_format_version}, {"ranks", ranks}};
}

}  // namespace

void write_trace(std::ostream& file, const survey& all) {
  file << trace_output.opening << dumped(metadata_of(all)) << R"(,"traceEvents":[)";
  event_writer events(file, all);
  for (const surveyed_part& each : all.parts) events.write(each);
  file << "\n]}\n";
}

}  // namespace tracing

void check_trace_file(const std::string& file) {
  detail::check_output(file, tracing::trace_output);
}

int merge_trace(const trace_request& request) {
  check_trace_file(request.file);
  const tracing::survey all(tracing::choose_parts(request.folder, request.job),
                            request.job == trace_request::all_jobs);
  detail::write_output(request.file, tracing::trace_output,
                       [&](std::ostream& file) { tracing::write_trace(file, all); });
  std::uint64_t dropped = 0;
  for (const tracing::surveyed_part& each : all.parts) dropped += each.head.dropped;
  if (dropped > 0) {
    fmt::print(stderr,
               "parley: warning: the trace lacks {} events that found no room [trace.dropped]\n  "
               "Raise trace.buffer.\n",
               dropped);
  }
  return 0;
}

}  // namespace parley::tool
