#pragma once

#include <variant>

#include "platform/libfabric/entry.hpp"

// Chooses among libfabric's providers and devices. It loads the library only for a host with a
// device that needs it, or for a user who names it. UCX asks too, since it gives way there.
namespace parley::detail::libfabric {

std::vector<any_parameter> all_parameters();

/// Starts libfabric with Parley's settings, if `choose` would load it. Call it in a `prepare`.
void prepare(const settings& config, const job& ranks, const reporter& log, bool is_named);

/// `is_named` if the user's list asks for the transport.
std::variant<choice, decline> choose(const settings& config, const job& ranks, const reporter& log,
                                     bool is_named);

/// Whether an idle rank would sleep. It opens the device to find out, and so may throw `failure`.
bool would_sleep(const choice& made, const settings& config, const reporter& log);

/// Throws `failure`.
std::unique_ptr<transport> activate(const activation& given);

}  // namespace parley::detail::libfabric
