// Joins a job through a launcher that serves PMI-1: `parley run`, Hydra or Slurm.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <atomic>

#include "base/environment.hpp"
#include "bootstrap/pmi/client.hpp"
#include "bootstrap/rank_claim.hpp"
#include "config/runtime_parameters.hpp"

namespace parley::detail {
namespace {

/// A launcher lets each process join once.
std::atomic<bool> has_joined{false};

struct invitation {
  pmi::identity who;
  int socket = -1;  ///< Otherwise the launcher listens at PMI_PORT.
};

int number_in(const char* name) {
  const auto number = whole_number(variable(name));
  if (number && *number >= 0) return *number;
  throw failure(
      {.code = "pmi.bad_environment",
       .reason = fmt::format("{} should be a number, but is '{}'", name, variable(name))});
}

/// A descriptor that came through `exec` cannot be close-on-exec. So one that is belongs to
/// something else, and has only taken the number of the socket of a rank that started this process.
bool is_inherited_socket(int number) {
  struct stat status {};
  return ::fstat(number, &status) == 0 && S_ISSOCK(status.st_mode) && ::fcntl(number, F_GETFD) == 0;
}

invitation read_environment() {
  if (has_joined) {
    throw failure(
        {.code = "pmi.already_joined",
         .reason = "this process has had a runtime, and a launcher lets it join only once",
         .remedy = "Keep one runtime for the whole life of the process."});
  }
  if (variable("PMI_FD").empty()) {
    if (!variable("PMI_PORT").empty()) {
      require_unclaimed_rank();
      return {.who = {.hydra_id = number_in("PMI_ID")}};
    }
    throw failure(
        {.code = "pmi.no_launcher",
         .reason = "PMI_FD is not set",
         .remedy = "Start the program with `parley run`, `mpiexec` or `srun --mpi=pmi2`."});
  }
  const invitation found{.who = {.rank = number_in("PMI_RANK"), .size = number_in("PMI_SIZE")},
                         .socket = number_in("PMI_FD")};
  if (found.who.rank >= found.who.size) {
    throw failure({.code = "pmi.bad_environment", .reason = "PMI_RANK is not below PMI_SIZE"});
  }
  if (!is_inherited_socket(found.socket)) {
    throw failure(
        {.code = "pmi.no_socket",
         .reason = "PMI_FD names no socket that this process inherited",
         .remedy = "A wrapper must leave it open. A rank's child is not part of the job."});
  }
  return found;
}

answer probe(const probe_context& /*context*/) {
  try {
    read_environment();
    return offer{.priority = 50, .merit = "the launcher serves PMI"};
  } catch (const failure& why) {
    return decline{.code = why.cause.code, .reason = why.cause.reason, .remedy = why.cause.remedy};
  }
}

std::unique_ptr<bootstrap> activate(const activation& context) {
  invitation found = read_environment();
  found.who.is_spawned = variable("PMI_SPAWNED") == "1";
  has_joined = true;
  descriptor socket =
      found.socket >= 0 ? descriptor(found.socket) : pmi::dial(variable("PMI_PORT"));
  claim_rank();
  return std::make_unique<pmi::client>(
      std::move(socket), found.who,
      std::chrono::steady_clock::now() + context.config[runtime_parameters::start_timeout]);
}

}  // namespace

extern const component<bootstrap> bootstrap_pmi{
    .name = "pmi", .probe = probe, .activate = activate};

}  // namespace parley::detail
