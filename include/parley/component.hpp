#pragma once

#include "parley/component/balancer.hpp"
#include "parley/component/collective.hpp"
#include "parley/component/progress.hpp"
#include "parley/component/transport.hpp"
#include "parley/trace.hpp"

// The interface for progress policies, transports, balancers and collective algorithms that are
// built outside Parley. It may still change: Parley declines a module that was built against
// another version of these headers.
namespace parley::experimental {

// A component.
using detail::activation;
using detail::address_book;
using detail::component;
using detail::make;
using detail::parameter;
using detail::probe_context;

// Its answers and findings.
using detail::answer;
using detail::capability;
using detail::decline;
using detail::failure;
using detail::finding;
using detail::offer;
namespace verbosity = detail::verbosity;

// The values of parameters.
using detail::byte_count;
using detail::duration;
using detail::name_list;

// Lanes and their progress.
using detail::clock;
using detail::declare_spin_budget;
using detail::descriptor_handler;
using detail::event_source;
using detail::pending_work;
using detail::progress;
using lane = detail::lane_interface;

// Strategies for `balance`.
using detail::balancer;

// Collective algorithms.
using detail::collective_algorithm;
using detail::collective_kind;
using detail::collective_shape;
using detail::collective_steps;
using detail::routine;

// Transports.
using detail::bytes_view;
using detail::copy_observer;
using detail::direct_access;
using detail::link;
using detail::open_memory;
using detail::packet_sink;
using detail::remote_memory;
using detail::transport;
using detail::writable_bytes;

/// For a transport that wraps another: that one's answer, whatever the user's list allows. It
/// declines if there is none of that name.
answer probe_transport(std::string_view name, const probe_context& context);

/// A new instance of it, whose steps the caller takes with its own. Throws `failure`.
std::unique_ptr<transport> activate_transport(std::string_view name, const activation& given);

}  // namespace parley::experimental

/// Parley looks for this in a module's file, before it runs any of its code.
#define PARLEY_INTERFACE_MARK "Parley component interface "

/// Makes a `component` the one of this module. Use it once, outside any namespace.
#define PARLEY_COMPONENT(declared)                                                            \
  extern "C" [[gnu::visibility("default")]] const char parley_interface[] =                   \
      PARLEY_INTERFACE_MARK PARLEY_MODULE_VERSION;                                            \
  extern "C" [[gnu::visibility("default")]] const void* const parley_component = &(declared); \
  extern "C" [[gnu::visibility("default")]] const std::string_view parley_framework =         \
      (declared).framework
