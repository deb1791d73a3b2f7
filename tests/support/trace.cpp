#include "support/trace.hpp"

#include <algorithm>
#include <cmath>

#include "support/catch.hpp"

namespace parley::test {

trace_file::trace_file(const std::string& text) {
  const nlohmann::json whole = nlohmann::json::parse(text);
  facts = whole.at("parley");
  std::map<int, std::string> track_names;
  std::map<int, std::vector<std::int64_t>> open_until;
  std::map<std::string, std::map<bool, slice>> arrow_ends;
  for (const nlohmann::json& event : whole.at("traceEvents")) {
    if (event.at("ph") == "C") {
      values.push_back(event);
      continue;
    }
    const int track = event.at("tid");
    if (event.at("ph") == "M") {
      if (event.at("name") == "thread_name") track_names[track] = event.at("args").at("name");
      continue;
    }
    const auto time = [&](const char* key) {
      return std::llround(1000 * event.at(key).get<double>());
    };
    const slice& next = slices.emplace_back(
        slice{event.at("pid").get<int>() - 1, track_names.at(track), event.at("name"),
              event.at("cat"), time("ts"), time("ts") + time("dur"), event.at("args")});
    std::vector<std::int64_t>& ends = open_until[track];
    while (!ends.empty() && ends.back() <= next.begin) ends.pop_back();
    if (!ends.empty() && ends.back() < next.end) FAIL("this slice does not nest: " << event);
    ends.push_back(next.end);
    if (event.contains("bind_id"))
      arrow_ends[event.at("bind_id")][event.contains("flow_in")] = next;
  }
  for (const auto& [name, ends] : arrow_ends) arrows.push_back({ends.at(false), ends.at(true)});
}

std::vector<trace_file::slice> trace_file::slices_of(int rank, std::string_view category) const {
  std::vector<slice> found = slices;
  std::erase_if(found,
                [&](const slice& each) { return each.rank != rank || each.category != category; });
  return found;
}

std::vector<trace_file::arrow> trace_file::arrows_of(int tag) const {
  std::vector<arrow> found = arrows;
  std::erase_if(found,
                [&](const arrow& each) { return each.from.arguments.value("tag", -1) != tag; });
  return found;
}

}  // namespace parley::test
