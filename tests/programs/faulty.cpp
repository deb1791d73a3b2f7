// faulty FAULT FRAMEWORK/COMPONENT RANKS [silent]
//
// A real rank, one of whose real components has a fault if RANKS has the rank's digit. Unless
// silent, it passes a message round the ring, and rank 0 prints the transport that it took.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "base/environment.hpp"
#include "bootstrap/pmi/client.hpp"
#include "reactor/lane.hpp"
#include "runtime/lifecycle.hpp"

namespace {

using namespace parley::detail;

const finding oddity{"test.odd", "something is odd", "look into it"};

[[noreturn]] void hang() {
  for (;;) ::pause();
}

void spoil(any_component& victim, const std::string& fault) {
  if (fault == "prepare-hangs") victim.prepare = [](const probe_context&) { hang(); };
  if (fault == "probe-hangs") victim.probe = [](const probe_context&) -> answer { hang(); };
  if (fault == "probe-throws") {
    victim.probe = [](const probe_context&) -> answer { throw std::runtime_error("ouch"); };
  }
  if (fault == "activation-fails") {
    victim.activate = [](const activation&) -> std::unique_ptr<instance> { throw failure(oddity); };
  }
  if (fault == "finds") {
    victim.probe = [probe = victim.probe](const probe_context& context) {
      answer given = probe(context);
      std::get<offer>(given).findings.push_back(oddity);
      return given;
    };
  }
}

/// Plays a rank of a later release, as far as that gets.
int speak_another_version(int rank) {
  const auto deadline = clock::now() + std::chrono::seconds{30};
  pmi::client launcher(descriptor{whole_number(variable("PMI_FD")).value()},
                       {.rank = rank, .size = whole_number(variable("PMI_SIZE")).value()},
                       deadline);
  launcher.gather({"999", "anything"}, deadline);
  launcher.gather({""}, deadline);
  launcher.leave();
  return 0;
}

void pass_round(const parley::group& world) {
  auto sent = world.send((world.rank() + 1) % world.size(), world.rank());
  world.receive<int>(parley::any_rank).get();
  sent.get();
}

}  // namespace

int main(int count, char** arguments) {
  const std::string origin = arguments[2];
  const std::string rank{variable("PMI_RANK")};
  const bool is_faulty = std::string{arguments[3]}.find(rank) != std::string::npos;
  const std::string fault = is_faulty ? arguments[1] : "";
  if (fault == "other-version") return speak_another_version(std::stoi(rank));

  std::vector<any_component> components = known_components();
  for (any_component& each : components) {
    if (origin == fmt::format("{}/{}", each.framework, each.name)) spoil(each, fault);
  }
  lifecycle job({}, components);
  const parley::group world = job.make_world();
  if (fault == "reports") job.plane().report(origin, oddity);
  if (fault == "loses") job.plane().lost(origin, world.rank() ^ 1, oddity);
  if (std::string{arguments[1]} == "loses") hang();
  if (count < 5) {
    pass_round(world);
    const lane::guard held(*job.home());
    if (world.rank() == 0) fmt::print("{}\n", job.engine().path_to(1).transport);
  }
  job.leave();
}
