// Preloaded, this makes libfabric's provider for TCP demand what those for real adapters do. That
// one sets no mode and no rule for memory, so by itself it would check none of them.
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "strict.hpp"

namespace {

using strict::demand;

struct provider {
  std::string_view name;
  const char* domain;
  std::uint64_t mode;
  int memory_rules;
  std::size_t most_injected;
  std::size_t largest_message;
  bool wakes;
  unsigned refuses_one_in;  ///< Then it goes on refusing until the queue is read.
};

const provider& imitated() {
  constexpr int basic = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  static constexpr std::array all{
      provider{"cxi", "cxi0", 0, FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY, 192, 1U << 30U,
               true, 101},
      provider{"efa", "efa_0-rdm", FI_CONTEXT2, basic | FI_MR_LOCAL, 32, 1U << 30U, false, 13},
      provider{"opx", "hfi1_0", FI_CONTEXT2, 0, 16, 1U << 18U, false, 53},
      provider{"psm3", "autoselect_one", FI_CONTEXT, 0, 64, 1U << 30U, true, 211}};
  static const provider& chosen = strict::chosen_of(all);
  return chosen;
}

bool has_rule(int rule) { return (imitated().memory_rules & rule) != 0; }

// The library is loaded by the module, and so is not among those that follow this one.
template <class Function>
Function* real(const char* name, const char* version = nullptr) {
  void* const library = ::dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD);
  return reinterpret_cast<Function*>(version != nullptr ? ::dlvsym(library, name, version)
                                                        : ::dlsym(library, name));
}

// A module takes the structures of the release that it was built with.
constexpr const char* as_the_module_binds =
    FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) < FI_VERSION(1, 20) ? "FABRIC_1.3" : nullptr;

bool is_in_libfabric(void* caller) {
  Dl_info found{};
  return ::dladdr(caller, &found) != 0 && std::strstr(found.dli_fname, "libfabric.so.1") != nullptr;
}

struct region {
  std::span<const std::byte> memory;
  std::uint64_t access;
  std::uint64_t key;
  const fid* endpoint = nullptr;
};

strict::call_count registrations("registrations");
strict::call_count refusals("refusals");

std::recursive_mutex mutex;
fi_info* underlying = nullptr;
std::map<const void*, region> regions;
std::set<void*> contexts;
std::set<const fid_domain*> refusing;
std::map<const void*, const fid_domain*> domain_of;

/// The provider's table of calls, and a copy in which some are replaced.
template <class Table, int Owner = 0>
struct calls {
  static inline Table theirs{};
  static inline Table ours{};

  static Table& replace(Table*& table) {
    if (theirs.size == 0) ours = theirs = *table;
    return *(table = &ours);
  }
};
using region_calls = calls<fi_ops, 1>;
using endpoint_calls = calls<fi_ops, 2>;

// Operations.

constexpr unsigned char scribble = 0xa5;

std::span<unsigned char> providers_part(void* context) {
  const std::uint64_t mode = imitated().mode;
  return {static_cast<unsigned char*>(context), mode == FI_CONTEXT2  ? sizeof(fi_context2)
                                                : mode == FI_CONTEXT ? sizeof(fi_context)
                                                                     : 0};
}

void check_local(const void* start, std::size_t size, void* descriptor, std::uint64_t access) {
  demand(size <= imitated().largest_message, "no message is larger than the largest");
  if (!has_rule(FI_MR_LOCAL)) return;
  const auto found = regions.find(descriptor);
  const auto* const first = static_cast<const std::byte*>(start);
  demand(found != regions.end() && (found->second.access & access) != 0 &&
             first >= found->second.memory.data() &&
             first + size <= found->second.memory.data() + found->second.memory.size(),
         "each local buffer is registered for its use");
}

template <class Post>
ssize_t operate(fid_ep* on, void* context, Post post) {
  static unsigned count = 0;
  if (++count % imitated().refuses_one_in == 0) refusing.insert(domain_of.at(on));
  if (refusing.contains(domain_of.at(on))) {
    refusals.add();
    return -FI_EAGAIN;
  }
  const ssize_t result = post();
  if (result != 0 || context == nullptr) return result;
  demand(contexts.insert(context).second, "a context serves one operation at a time");
  std::ranges::fill(providers_part(context), scribble);
  return 0;
}

ssize_t receive(fid_ep* on, void* start, std::size_t size, void* descriptor, fi_addr_t from,
                void* context) {
  const std::scoped_lock lock(mutex);
  check_local(start, size, descriptor, FI_RECV);
  return operate(on, context, [&] {
    return calls<fi_ops_msg>::theirs.recv(on, start, size, nullptr, from, context);
  });
}

ssize_t send(fid_ep* on, const void* start, std::size_t size, void* descriptor, fi_addr_t to,
             void* context) {
  const std::scoped_lock lock(mutex);
  check_local(start, size, descriptor, FI_SEND);
  return operate(on, context, [&] {
    return calls<fi_ops_msg>::theirs.send(on, start, size, nullptr, to, context);
  });
}

ssize_t inject(fid_ep* on, const void* start, std::size_t size, fi_addr_t to) {
  const std::scoped_lock lock(mutex);
  demand(size <= imitated().most_injected, "no more is injected than was granted");
  return operate(on, nullptr,
                 [&] { return calls<fi_ops_msg>::theirs.inject(on, start, size, to); });
}

// The provider below takes offsets, so a key of ours holds its region's address.
constexpr unsigned bits_of_a_serial = 16;

template <bool Writes>
ssize_t reach(fid_ep* on, const fi_msg_rma* given, std::uint64_t flags) {
  const std::scoped_lock lock(mutex);
  check_local(given->msg_iov->iov_base, given->msg_iov->iov_len, *given->desc,
              Writes ? FI_WRITE : FI_READ);
  demand(!Writes || (flags & FI_DELIVERY_COMPLETE) != 0,
         "a write completes once its target has it");
  fi_rma_iov there = *given->rma_iov;
  if (has_rule(FI_MR_VIRT_ADDR)) there.addr -= there.key >> bits_of_a_serial;
  fi_msg_rma request = *given;
  request.rma_iov = &there;
  request.desc = nullptr;
  const fi_ops_rma& below = calls<fi_ops_rma>::theirs;
  return operate(on, given->context,
                 [&] { return (Writes ? below.writemsg : below.readmsg)(on, &request, flags); });
}

// Completions need not come in the order of their operations.
ssize_t read_completions(fid_cq* queue, void* batch, std::size_t most) {
  const std::scoped_lock lock(mutex);
  refusing.erase(domain_of.at(queue));
  const ssize_t count = calls<fi_ops_cq>::theirs.read(queue, batch, most);
  const std::span done{static_cast<fi_cq_msg_entry*>(batch),
                       static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  std::ranges::reverse(done);
  for (const fi_cq_msg_entry& each : done) {
    contexts.erase(each.op_context);
    demand(std::ranges::all_of(providers_part(each.op_context),
                               [](auto byte) { return byte == scribble; }),
           "a context is the provider's until its operation completes");
  }
  return count;
}

// Memory.

int register_memory(fid* domain, const void* start, std::size_t size, std::uint64_t access,
                    std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** made,
                    void* context) {
  const std::scoped_lock lock(mutex);
  static std::uint16_t serial = 0;
  if (has_rule(FI_MR_PROV_KEY))
    key = std::bit_cast<std::uintptr_t>(start) << bits_of_a_serial | ++serial;
  const int result =
      calls<fi_ops_mr>::theirs.reg(domain, start, size, access, offset, key, flags, made, context);
  if (result != 0) return result;
  registrations.add();
  fid_mr& added = **made;
  regions[&added] = {{static_cast<const std::byte*>(start), size}, access, key};
  added.mem_desc = &added;
  if (has_rule(FI_MR_ENDPOINT)) added.key = FI_KEY_NOTAVAIL;
  fi_ops& ours = region_calls::replace(added.fid.ops);
  ours.bind = [](fid* bound, fid* to, std::uint64_t /*flags*/) {
    const std::scoped_lock held(mutex);
    demand(has_rule(FI_MR_ENDPOINT), "a region is bound only where the provider asks for that");
    regions.at(bound).endpoint = to;
    return 0;
  };
  ours.control = [](fid* enabled, int command, void* /*argument*/) {
    const std::scoped_lock held(mutex);
    demand(command == FI_ENABLE && regions.at(enabled).endpoint != nullptr,
           "a region is bound, and then enabled");
    reinterpret_cast<fid_mr*>(enabled)->key = regions.at(enabled).key;
    return 0;
  };
  ours.close = [](fid* closed) {
    const std::scoped_lock held(mutex);
    reinterpret_cast<fid_mr*>(closed)->key = regions.extract(closed).mapped().key;
    return region_calls::theirs.close(closed);
  };
  return 0;
}

// Objects.

int open_queue(fid_domain* domain, fi_cq_attr* shape, fid_cq** made, void* context) {
  const std::scoped_lock lock(mutex);
  if (shape->wait_obj != FI_WAIT_NONE && !imitated().wakes) return -FI_ENOSYS;
  const int result = calls<fi_ops_domain>::theirs.cq_open(domain, shape, made, context);
  if (result != 0) return result;
  domain_of[*made] = domain;
  calls<fi_ops_cq>::replace((*made)->ops).read = read_completions;
  return 0;
}

int close_endpoint(fid* closed) {
  const std::scoped_lock lock(mutex);
  demand(std::ranges::none_of(regions,
                              [&](const auto& each) { return each.second.endpoint == closed; }),
         "an endpoint's regions end before it");
  contexts.clear();
  return endpoint_calls::theirs.close(closed);
}

int open_endpoint(fid_domain* domain, fi_info* terms, fid_ep** made, void* context) {
  const std::scoped_lock lock(mutex);
  if (terms->ep_attr->type != FI_EP_RDM) {  // the provider's own, for a connection
    return calls<fi_ops_domain>::theirs.endpoint(domain, terms, made, context);
  }
  const int result = calls<fi_ops_domain>::theirs.endpoint(domain, underlying, made, context);
  if (result != 0) return result;
  domain_of[*made] = domain;
  fi_ops_msg& messages = calls<fi_ops_msg>::replace((*made)->msg);
  messages.recv = receive;
  messages.send = send;
  messages.inject = inject;
  fi_ops_rma& accesses = calls<fi_ops_rma>::replace((*made)->rma);
  accesses.readmsg = reach<false>;
  accesses.writemsg = reach<true>;
  endpoint_calls::replace((*made)->fid.ops).close = close_endpoint;
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* /*ours*/, fid_domain** made, void* context) {
  const std::scoped_lock lock(mutex);
  const int result = calls<fi_ops_fabric>::theirs.domain(fabric, underlying, made, context);
  if (result != 0) return result;
  fi_ops_domain& ours = calls<fi_ops_domain>::replace((*made)->ops);
  ours.cq_open = open_queue;
  ours.endpoint = open_endpoint;
  calls<fi_ops_mr>::replace((*made)->mr).reg = register_memory;
  return 0;
}

/// The first of the provider's offers, with the host's own interface if it has one.
fi_info* find_underlying(std::uint32_t version, const fi_info& hints) {
  auto* const get_info = real<decltype(fi_getinfo)>("fi_getinfo", as_the_module_binds);
  fi_fabric_attr fabric{};
  fi_domain_attr domain = *hints.domain_attr;
  fi_info wanted = hints;
  wanted.fabric_attr = &fabric;
  wanted.domain_attr = &domain;
  wanted.addr_format = FI_SOCKADDR_IN;
  std::string name = "tcp";
  fabric.prov_name = name.data();
  for (std::string interface : {"eth0", "lo"}) {
    domain.name = interface.data();
    fi_info* found = nullptr;
    if (get_info(version, nullptr, nullptr, 0, &wanted, &found) == 0) return found;
  }
  return nullptr;
}

}  // namespace

int fi_getinfo(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
               const fi_info* hints, fi_info** info) {
  if (is_in_libfabric(__builtin_return_address(0))) {
    return real<decltype(fi_getinfo)>("fi_getinfo")(version, node, service, flags, hints, info);
  }
  const std::scoped_lock lock(mutex);
  const provider& terms = imitated();
  const char* const named = hints->fabric_attr->prov_name;
  if ((named != nullptr && named != terms.name) || (terms.mode & ~hints->mode) != 0 ||
      (terms.memory_rules & ~hints->domain_attr->mr_mode) != 0) {
    return -FI_ENODATA;
  }
  if (underlying == nullptr) underlying = find_underlying(version, *hints);
  demand(underlying != nullptr, "libfabric has a provider for TCP");
  fi_info& offer =
      *(*info = real<decltype(fi_dupinfo)>("fi_dupinfo", as_the_module_binds)(underlying));
  std::free(std::exchange(offer.fabric_attr->prov_name, ::strdup(terms.name.data())));
  std::free(std::exchange(offer.domain_attr->name, ::strdup(terms.domain)));
  offer.mode = terms.mode;
  offer.domain_attr->mr_mode = terms.memory_rules;
  offer.tx_attr->inject_size = std::min(offer.tx_attr->inject_size, terms.most_injected);
  offer.ep_attr->max_msg_size = terms.largest_message;
  return 0;
}

int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  auto* const open = real<decltype(fi_fabric)>("fi_fabric");
  if (is_in_libfabric(__builtin_return_address(0))) return open(attr, fabric, context);
  const std::scoped_lock lock(mutex);
  const int result = open(underlying->fabric_attr, fabric, context);
  if (result == 0) calls<fi_ops_fabric>::replace((*fabric)->ops).domain = open_domain;
  return result;
}
