// Preloaded, this takes from UCX's RDMA transports what some adapters lack. STRICT_DEVICE is:
//
//   efa        they have no events, so that a context which asks for wake-ups cannot use them
//   useless    they are listed, but carry nothing
#include <dlfcn.h>
#include <uct/api/uct.h>

#include <array>
#include <map>
#include <mutex>

#include "strict.hpp"

namespace {

struct lack {
  std::string_view name;
  bool carries_data;
};

constexpr std::array lacks{lack{"efa", true}, lack{"useless", false}};

std::mutex interfaces_mutex;
std::map<uct_iface_h, bool> is_on_rdma;

// The library is loaded by the module, and so is not among those that follow this one.
template <class Function>
Function* of_uct(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(
      ::dlsym(::dlopen("libuct.so.0", RTLD_NOW | RTLD_NOLOAD), name));
}

}  // namespace

ucs_status_t uct_iface_open(uct_md_h md, uct_worker_h worker, const uct_iface_params_t* params,
                            const uct_iface_config_t* config, uct_iface_h* iface_p) {
  const ucs_status_t status =
      of_uct(uct_iface_open, "uct_iface_open")(md, worker, params, config, iface_p);
  const std::scoped_lock lock(interfaces_mutex);
  if (status == UCS_OK)
    is_on_rdma[*iface_p] = params->open_mode == UCT_IFACE_OPEN_MODE_DEVICE &&
                           std::string_view{params->mode.device.tl_name}.ends_with("_verbs");
  return status;
}

ucs_status_t uct_iface_query(uct_iface_h iface, uct_iface_attr_t* iface_attr) {
  const ucs_status_t status = of_uct(uct_iface_query, "uct_iface_query")(iface, iface_attr);
  const std::scoped_lock lock(interfaces_mutex);
  if (!is_on_rdma[iface]) return status;
  iface_attr->cap.event_flags &= UCT_IFACE_FLAG_EVENT_FD | UCT_IFACE_FLAG_EVENT_ASYNC_CB;
  if (!strict::chosen_of(lacks).carries_data)
    iface_attr->cap.flags &= UCT_IFACE_FLAG_CONNECT_TO_IFACE | UCT_IFACE_FLAG_CONNECT_TO_EP;
  return status;
}
