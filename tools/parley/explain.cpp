// `parley explain`: starts a job of this program, which does nothing but explain itself.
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
  chosen.sink = [](const diagnostic& said) {
    std::fputs(said.text.c_str(), said.severity == severity::explanation ? stdout : stderr);
  };
  try {
    const runtime job(chosen);
  } catch (const error&) {
    return 1;  // One rank has said why.
  }
  return 0;
}

}  // namespace

int explain(const explain_request& request) {
  if (request.as_rank || started_by_launcher()) return be_rank(request);
  run_request ranks{.ranks = request.ranks,
                    .program = {"/proc/self/exe", "explain", "--as-rank"},
                    .settings = request.settings};
  if (request.json) ranks.program.emplace_back("--json");
  return run(ranks);
}

}  // namespace parley::tool
