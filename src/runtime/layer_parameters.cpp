#include "collective/parameters.hpp"
#include "config/registry.hpp"
#include "memory/parameters.hpp"
#include "progress/parameters.hpp"
#include "rpc/parameters.hpp"

namespace parley::detail {

std::vector<any_parameter> layer_parameters(std::string_view framework) {
  if (framework == "progress") return progress_parameters::all();
  if (framework == "memory") return memory_parameters::all();
  if (!framework.empty()) return {};
  std::vector<any_parameter> all = collective_parameters::all();
  for (const any_parameter each : function_parameters::all()) all.push_back(each);
  return all;
}

}  // namespace parley::detail
