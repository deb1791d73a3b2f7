// Leaves every collective to the choice of choice.cpp and shared_calls.cpp.
#include "parley/component/collective.hpp"

namespace parley::detail {
namespace {

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 50, .merit = "Parley's own algorithms, chosen for each call"};
}

}  // namespace

extern const component<collective_algorithm> collective_builtin{
    .name = "builtin", .probe = probe, .activate = make<collective_algorithm>};

}  // namespace parley::detail
