#include "platform/libfabric/front.hpp"

namespace parley::detail {
namespace {

void prepare_libfabric(const probe_context& context) {
  libfabric::prepare(context.config, context.ranks, context.log, context.named);
}

answer probe_libfabric(const probe_context& context) try {
  auto chosen = libfabric::choose(context.config, context.ranks, context.log, context.named);
  if (auto* const refusal = std::get_if<decline>(&chosen)) return std::move(*refusal);
  const auto& [taken, behind, is_rdma, equals, may_sleep] = std::get<libfabric::choice>(chosen);
  offer made{.priority = is_rdma ? 55 : 20,
             .capabilities = capability::reaches_host | capability::reaches_network,
             .merit = fmt::format("its provider {} on {}", taken.provider, behind.name),
             .devices = {behind}};
  if (is_rdma) made.capabilities = made.capabilities | capability::rdma;
  if (behind.link == "InfiniBand") made.capabilities = made.capabilities | capability::infiniband;
  if (equals > 1) made.merit += fmt::format(" (the nearest of {} equal devices)", equals);
  if (!may_sleep ||
      (context.thorough &&
       !libfabric::would_sleep(std::get<libfabric::choice>(chosen), context.config, context.log))) {
    made.merit += "; idle ranks poll";
  }
  return made;
} catch (const failure& failed) {
  return decline{failed.cause.code, failed.cause.reason, failed.cause.remedy, true};
}

}  // namespace

extern const component<transport> transport_libfabric{.name = "libfabric",
                                                      .parameters = libfabric::all_parameters(),
                                                      .prepare = prepare_libfabric,
                                                      .probe = probe_libfabric,
                                                      .activate = libfabric::activate};

}  // namespace parley::detail
