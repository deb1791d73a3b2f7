#include "sweep/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace parley::tool::sweeps {

std::string point::filled(std::string word) const {
  named_values placeholders{{"{benchmark}", benchmark},
                            {"{ranks}", std::to_string(ranks)},
                            {"{seconds}", fmt::format("{}", seconds.count())},
                            {"{size}", size ? std::to_string(*size) : ""},
                            {"{threads}", std::to_string(threads.value_or(1))}};
  for (const auto& [name, value] : axes) placeholders['{' + name + '}'] = value;
  // One pass, so that what is filled in stays text.
  for (std::size_t at = word.find('{'); at != std::string::npos; at = word.find('{', at)) {
    const auto found = placeholders.find(word.substr(at, word.find('}', at) + 1 - at));
    if (found != placeholders.end()) word.replace(at, found->first.size(), found->second);
    at += found != placeholders.end() ? found->second.size() : 1;
  }
  return word;
}

bench::command point::words(const std::string& parley) const {
  bench::command all = launcher;
  if (program.empty()) {
    all.insert(all.end(), {parley, "bench", "{benchmark}", "--series", "--np={ranks}",
                           "--seconds={seconds}", "--threads={threads}"});
    if (size) all.emplace_back("--size={size}");
  } else {
    if (launcher.empty()) all = {parley, "run", "--np={ranks}", "--"};
    all.insert(all.end(), program.begin(), program.end());
  }
  for (std::string& word : all) word = filled(word);
  return all;
}

std::vector<planned_run> plan::runs() const {
  std::vector<std::size_t> order(points.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937_64 dice(seed);
  std::vector<planned_run> all;
  for (int repeat = 1; repeat <= repeats; ++repeat) {
    std::shuffle(order.begin(), order.end(), dice);
    for (const std::size_t each : order) all.push_back({each, repeat});
  }
  return all;
}

}  // namespace parley::tool::sweeps
