#include <fmt/core.h>

#include <cstdlib>

#include "core/module.hpp"
#include "core/runtime_parameters.hpp"
#include "messaging/ucx/entry.hpp"

namespace parley::detail {
namespace ucx {
namespace {

const parameter<byte_count> credit{
    .name = "credit",
    .default_value = {std::size_t{1} << 20U},
    .help = "How much of one sender's unmatched messages a rank stores before that sender waits.",
    .minimum = byte_count{std::size_t{16} << 10U},
    .maximum = byte_count{std::size_t{1} << 30U}};

const parameter<duration> connect_timeout{
    .name = "connect_timeout",
    .default_value = std::chrono::seconds{60},
    .help = "How long a connection may take before the job ends with an error.",
    .minimum = std::chrono::milliseconds{1},
    .maximum = std::chrono::hours{24}};

// UCX pins its receive buffers, 38 MiB in one piece, only as it connects, and hangs if it cannot.
constexpr std::size_t pinned_by_ucx = std::size_t{64} << 20U;

const loadable_module library{{.name = "ucx", .library = "UCX", .package = "libucx-dev"}};

// NOLINTBEGIN(concurrency-mt-unsafe): `prepare` runs while no other thread of Parley's is busy.
/// Sets environment variables that the user has not set, for as long as it lives.
class environment_defaults {
 public:
  environment_defaults() = default;
  environment_defaults(const environment_defaults&) = delete;
  environment_defaults& operator=(const environment_defaults&) = delete;
  ~environment_defaults() {
    for (const char* name : added_) ::unsetenv(name);
  }

  void add(const char* name, const char* value) {
    if (::getenv(name) == nullptr && ::setenv(name, value, 0) == 0) added_.push_back(name);
  }

 private:
  std::vector<const char*> added_;
};
// NOLINTEND(concurrency-mt-unsafe)

surroundings look_around(const settings& config, const job& ranks) {
  surroundings here{.ranks = ranks,
                    .ports = survey_rdma_ports(),
                    .cannot_pin = check_locked_memory(pinned_by_ucx)};
  const std::string& required = config[runtime_parameters::require];
  if (required == "rdma") here.required = capability::rdma;
  if (required == "infiniband") here.required = capability::infiniband;
  return here;
}

/// Whether UCX could win, or the user wants to know about it anyway.
bool is_worth_loading(const probe_context& context, const surroundings& here) {
  return context.named || context.thorough || !rule_out(here);
}

/// UCX's constructors read these variables, and nothing reads them later.
void load_quietly(const probe_context& context, const surroundings& here) {
  environment_defaults quiet;
  quiet.add("UCX_HANDLE_ERRORS", "none");  // or it takes four signals and the alternate stack
  quiet.add("UCX_DEBUG_SIGNO", "0");       // or it takes SIGHUP
  quiet.add("UCX_LOG_FILE", "stderr");     // for the lines before the module can catch them
  // It patches `mmap` for the sake of its registration cache, which only RDMA needs.
  if (here.ports.empty()) quiet.add("UCX_MEM_EVENTS", "no");
  if (context.log.shows(verbosity::debugging)) quiet.add("UCX_LOG_LEVEL", "info");
  static_cast<void>(library.load(context.config));
}

void prepare(const probe_context& context) {
  const surroundings here = look_around(context.config, context.ranks);
  try {
    if (is_worth_loading(context, here)) load_quietly(context, here);
  } catch (const failure&) {
    // The probe meets the same failure, and declines with it.
  }
}

answer examine(const probe_context& context) {
  const surroundings here = look_around(context.config, context.ranks);
  std::optional<decline> ruled_out = context.named ? std::nullopt : rule_out(here);
  if (!is_worth_loading(context, here)) return *ruled_out;

  const inventory found = library.entry<entry>(context.config).inspect(context.log);
  if (!ruled_out) return assess(found, here, context.named);
  ruled_out->reason += fmt::format(" (UCX has {})", to_text(found.resources));
  return *ruled_out;
}

answer probe(const probe_context& context) {
  try {
    return examine(context);
  } catch (const failure& failed) {
    return decline{failed.cause.code, failed.cause.reason, failed.cause.remedy};
  }
}

std::unique_ptr<messaging> activate(const activation& given) {
  const tuning tuned{given.config[credit].bytes, given.config[connect_timeout]};
  return library.entry<entry>(given.config)
      .activate(given, look_around(given.config, given.ranks), tuned);
}

}  // namespace
}  // namespace ucx

extern const component<messaging> messaging_ucx{.name = "ucx",
                                                .parameters = {&ucx::credit, &ucx::connect_timeout},
                                                .prepare = ucx::prepare,
                                                .probe = ucx::probe,
                                                .activate = ucx::activate};

}  // namespace parley::detail
