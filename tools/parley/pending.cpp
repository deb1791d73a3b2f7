#include <stdexcept>

#include "commands.hpp"

namespace parley::tool {

[[gnu::weak]] int run(const run_request&) { throw std::runtime_error("not in this build"); }
[[gnu::weak]] int explain(const explain_request&) { throw std::runtime_error("not in this build"); }
[[gnu::weak]] int bench(const bench_request&) { throw std::runtime_error("not in this build"); }

}  // namespace parley::tool
