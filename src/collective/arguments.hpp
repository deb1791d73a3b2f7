#pragma once

#include <optional>
#include <string>

#include "collective/collective.hpp"

// Finding what is wrong with the arguments of a collective.
namespace parley::detail {

struct argument_fault {
  errc code;
  std::string cause;
};

/// What this rank can tell alone.
std::optional<argument_fault> find_fault(const collective_call& call, int rank, int size);

/// Fails the collective on every rank unless all calls are sound and agree.
routine compare_calls(team all);

}  // namespace parley::detail
