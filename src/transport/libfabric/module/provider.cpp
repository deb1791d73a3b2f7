#include "transport/libfabric/module/provider.hpp"

#include <cstring>

#include "transport/libfabric/module/log_route.hpp"

namespace parley::detail::libfabric {
namespace {

// It asks for the least that all providers have, and offers to keep each rule that one may set.
handle<fi_info> list_offers(const std::string& provider) {
  const handle<fi_info> hints{fi_allocinfo()};
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG | FI_RMA;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  fi_domain_attr& domain = *hints->domain_attr;
  domain.threading = FI_THREAD_DOMAIN;
  domain.data_progress = FI_PROGRESS_MANUAL;
  domain.resource_mgmt = FI_RM_ENABLED;
  domain.av_type = FI_AV_TABLE;
  domain.mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  if (!provider.empty()) hints->fabric_attr->prov_name = ::strdup(provider.c_str());
  fi_info* found = nullptr;
  fi_getinfo(interface_version, nullptr, nullptr, 0, hints.get(), &found);
  return handle<fi_info>{found};
}

domain domain_of(const fi_info& offered) {
  return {offered.fabric_attr->prov_name, offered.domain_attr->name, offered.fabric_attr->name,
          offered.addr_format == FI_SOCKADDR_IN6};
}

}  // namespace

std::vector<domain> survey(const std::string& provider, const reporter& log) {
  const log_route route(log);
  const handle<fi_info> offers = list_offers(provider);
  std::vector<domain> all;
  for (const fi_info* each = offers.get(); each != nullptr; each = each->next) {
    all.push_back(domain_of(*each));
  }
  return all;
}

handle<fi_info> terms_of(const domain& wanted) {
  const handle<fi_info> offers = list_offers(wanted.provider);
  for (const fi_info* each = offers.get(); each != nullptr; each = each->next) {
    if (domain_of(*each) == wanted) return handle<fi_info>{fi_dupinfo(each)};
  }
  throw failure({.code = "libfabric.no_provider",
                 .reason = fmt::format("{} no longer offers {}", wanted.provider, wanted.name)});
}

}  // namespace parley::detail::libfabric
