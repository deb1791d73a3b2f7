#include "collective/parameters.hpp"
#include "config/registry.hpp"
#include "memory/parameters.hpp"
#include "progress/parameters.hpp"
#include "rpc/parameters.hpp"

namespace parley::detail {

std::vector<any_parameter> layer_parameters(std::string_view framework) {
  if (framework == "progress") return progress_parameters::all();
  if (framework == "memory") return memory_parameters::all();
  if (framework == "collective") return collective_parameters::of_framework();
  if (!framework.empty()) return {};
  std::vector<any_parameter> all{&collective_parameters::check};
  for (const any_parameter each : function_parameters::all()) all.push_back(each);
  return all;
}

}  // namespace parley::detail
