#pragma once

#include <array>
#include <string_view>

// Open MPI's spellings, which every source of settings accepts.
namespace parley::detail {

struct parameter_alias {
  std::string_view spelling;
  std::string_view name;
  bool excludes = false;  ///< Its value lists what is not allowed.
};

inline constexpr auto parameter_aliases = std::to_array<parameter_alias>({
    {"pml", "messaging"},
    {"pml_base_verbose", "messaging.verbose"},
    {"pml_ob1_verbose", "messaging.native.verbose"},
    {"pml_ucx_verbose", "messaging.ucx.verbose"},
    {"btl", "transport"},
    {"btl_base_verbose", "transport.verbose"},
    {"btl_tcp_if_include", "transport.tcp.interfaces"},
    {"btl_tcp_if_exclude", "transport.tcp.interfaces", true},
    {"btl_tcp_port_min_v4", "transport.tcp.first_port"},
    {"btl_tcp_port_range_v4", "transport.tcp.port_count"},
    {"btl_openib_verbose", "transport.verbs.verbose"},
    {"btl_openib_allow_ib", "transport.verbs.allow_ib"},
    {"btl_ofi_provider_include", "transport.libfabric.providers"},
    {"btl_ofi_provider_exclude", "transport.libfabric.providers", true},
    {"mtl", "transport"},
    {"mtl_ofi_provider_include", "transport.libfabric.providers"},
    {"mtl_ofi_provider_exclude", "transport.libfabric.providers", true},
    {"osc", "window"},
    {"osc_base_verbose", "window.verbose"},
    {"osc_ucx_verbose", "window.ucx.verbose"},
});

struct component_alias {
  std::string_view framework;
  std::string_view spelling;
  std::string_view name;
};

inline constexpr auto component_aliases = std::to_array<component_alias>({
    {"messaging", "ob1", "native"},
    {"messaging", "cm", "native"},
    {"transport", "sm", "shm"},
    {"transport", "vader", "shm"},
    {"transport", "openib", "verbs"},
    {"transport", "ofi", "libfabric"},
    {"window", "sm", "shared"},
    {"window", "rdma", "native"},
    {"window", "pt2pt", "native"},
});

/// Open MPI's frameworks that Parley has nothing like. To exclude their components does nothing.
inline constexpr auto absent_frameworks = std::to_array<std::string_view>(
    {"accelerator", "atomic", "bml",    "coll",    "ess",      "fbtl",     "fcoll",
     "fs",          "gds",    "hook",   "io",      "memory",   "mpool",    "mtl",
     "oob",         "op",     "part",   "patcher", "plm",      "pmix",     "psec",
     "ras",         "rcache", "rmaps",  "routed",  "scoll",    "sharedfp", "shmem",
     "smsc",        "spml",   "sshmem", "topo",    "vprotocol"});

/// The other words with which its parameters begin.
inline constexpr auto open_mpi_areas = std::to_array<std::string_view>(
    {"btl", "common", "errmgr", "grpcomm", "hwloc", "iof", "mca", "mpi", "odls", "ompi", "opal",
     "orte", "osc", "oshmem", "pml", "prte", "rml", "rtc", "state"});

}  // namespace parley::detail
