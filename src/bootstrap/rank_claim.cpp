#include "bootstrap/rank_claim.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/local_socket.hpp"
#include "parley/component/finding.hpp"

namespace parley::detail {
namespace {

/// A socket's name ends with its process, and leaves no file. Empty if the rank has none.
std::string claim_name() {
  std::string rank;
  for (const char* name : {"PMI_PORT", "PMI_ID", "PMIX_NAMESPACE", "PMIX_RANK", "PMIX_SERVER_URI2",
                           "PMIX_SERVER_URI4"}) {
    if (!variable(name).empty()) rank += fmt::format("{}={};", name, variable(name));
  }
  return rank.empty() ? "" : fmt::format("parley-seat-{:x}", std::hash<std::string>{}(rank));
}

constinit bool is_seated = false;  // for the one thread that starts a runtime

}  // namespace

void claim_rank() {
  // A descriptor is its own seat.
  if (const auto socket = whole_number(variable("PMI_FD"))) ::fcntl(*socket, F_SETFD, FD_CLOEXEC);
  const std::string name = claim_name();
  if (name.empty() || std::exchange(is_seated, true)) return;
  try {
    static const descriptor seat = listen_locally(name);
  } catch (const std::system_error&) {
    // Another user has the name, which only loses this guard.
  }
}

void require_unclaimed_rank() {
  if (is_seated || !dial_locally(claim_name()).socket) return;
  throw failure({.code = "bootstrap.seat_taken",
                 .reason = "another process has joined the job as this rank",
                 .remedy = "A rank's child is not part of the job."});
}

}  // namespace parley::detail
