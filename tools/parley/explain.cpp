// `parley explain`: starts a job of this program, which does nothing but explain itself.
#include <atomic>
#include <cstdio>
#include <parley/runtime.hpp>

#include "commands.hpp"
#include "rank_options.hpp"

namespace parley::tool {
namespace {

int be_rank(const explain_request& request) {
  options chosen = options_of(request.settings);
  chosen.settings["explain"] = "true";
  chosen.settings["probe.thorough"] = "true";
  chosen.settings["log.format"] = request.json ? "json" : "text";
  std::atomic<bool> is_refused{false};
  chosen.sink = [&is_refused](const diagnostic& said) {
    if (said.severity == severity::explanation && is_refused) return;
    std::fputs(said.text.c_str(), said.severity == severity::explanation ? stdout : stderr);
  };
  try {
    const runtime job(chosen);
    is_refused = request.has_ranks && has_other_size(job.world(), request.ranks);
  } catch (const error&) {
    return 1;  // One rank has said why.
  }
  return is_refused ? usage_status : 0;
}

}  // namespace

int explain(const explain_request& request) {
  if (request.as_rank || started_by_launcher(request.has_ranks)) return be_rank(request);
  run_request ranks{{{{"/proc/self/exe", "explain", "--as-rank"}, request.ranks}},
                    request.settings};
  if (request.json) ranks.programs.front().command.emplace_back("--json");
  return run(ranks);
}

}  // namespace parley::tool
