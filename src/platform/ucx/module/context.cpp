#include "platform/ucx/module/context.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string_view>

#include "platform/ucx/module/segments.hpp"

namespace parley::detail::ucx {
namespace {

bool has_soft_roce() {
  const std::vector<rdma_port> ports = list_rdma_ports();
  return std::any_of(ports.begin(), ports.end(), [](const rdma_port& port) {
    std::string description;
    std::ifstream{"/sys/class/infiniband/" + port.device + "/node_desc"} >> description;
    return description == "rxe";
  });
}

bool user_set_gid_check() {
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (text.starts_with("UCX_") && text.find("ETH_DGID_CHECK=") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

/// Before 1.19, UCX tells IPv4 from IPv6 by a field that Soft-RoCE does not fill. Its check of the
/// destination GID then drops the packets that make connections, and the job hangs in silence.
bool needs_soft_roce_cure() {
  return is_older_than(19) && has_soft_roce() && !user_set_gid_check();
}

/// When two ranks connect to each other at once, UCX 1.13 destroys one of the TCP endpoints, and
/// then handles its event from the same batch. A batch of one holds no such event.
bool needs_single_tcp_events() {
  return is_older_than(14) && ::secure_getenv("UCX_TCP_MAX_POLL") == nullptr;
}

/// The value of a setting in the text of `ucp_config_print`.
std::string value_in(const std::string& configuration, const char* name) {
  const std::string start = fmt::format("\n{}=", name);
  const std::string text = '\n' + configuration;
  const std::size_t found = text.find(start);
  if (found == std::string::npos) return {};
  const std::size_t value = found + start.size();
  return text.substr(value, text.find('\n', value) - value);
}

/// What the environment or a `ucx.conf` gives to a list whose default is `all`.
std::optional<std::string> users_list(const std::string& configuration, const char* name) {
  if (const char* const given = ::secure_getenv(name)) return given;
  const std::string value = value_in(configuration, name);
  return value == "all" ? std::nullopt : std::optional{value};
}

}  // namespace

bool is_older_than(unsigned first_minor) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp_get_version(&major, &minor, &release);
  return major == 1 && minor < first_minor;
}

std::string printed_by(const std::function<void(std::FILE*)>& print) {
  char* text = nullptr;
  std::size_t size = 0;
  std::FILE* const stream = ::open_memstream(&text, &size);
  if (stream == nullptr) throw std::bad_alloc{};
  print(stream);
  static_cast<void>(std::fclose(stream));
  const std::unique_ptr<char, decltype(&std::free)> owner{text, std::free};
  return {text, size};
}

void check_start(ucs_status_t status, const log_route& log) {
  if (status == UCS_OK) return;
  const std::string complaints = log.held_complaints();
  throw failure({.code = status == UCS_ERR_NO_DEVICE ? "ucx.no_transport" : "ucx.start_failed",
                 .reason = fmt::format("UCX cannot start: {}",
                                       complaints.empty() ? ucs_status_string(status) : complaints),
                 .remedy = "check UCX_TLS and the other UCX_* variables; `ucx_info -d` lists the "
                           "transports and devices that UCX has"});
}

context::context(const log_route& log, const job& ranks, bool wakes,
                 const std::optional<std::string>& devices) {
  ucp_config_t* read = nullptr;
  check_start(ucp_config_read(nullptr, nullptr, &read), log);
  const handle<ucp_config_t, ucp_config_release> config{read};

  const std::string configuration = printed_by(
      [&](std::FILE* stream) { ucp_config_print(read, stream, "", UCS_CONFIG_PRINT_CONFIG); });
  found_.transport_list = users_list(configuration, "UCX_TLS");
  found_.device_list = users_list(configuration, "UCX_NET_DEVICES");

  if (devices) check_start(ucp_config_modify(read, "NET_DEVICES", devices->c_str()), log);
  if (needs_soft_roce_cure()) check_start(ucp_config_modify(read, "UD_ETH_DGID_CHECK", "n"), log);
  if (needs_single_tcp_events()) check_start(ucp_config_modify(read, "MAX_POLL", "1"), log);

  // No tag is ever sent, but without that feature UCX may pick lanes that cannot wake a sleeper.
  // By the numbers of ranks, UCX turns to transports that keep less state for each peer.
  const int host = ranks.host_of[static_cast<std::size_t>(ranks.rank)];
  const ucp_params_t wanted{
      .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                    UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
      .features = UCP_FEATURE_AM | UCP_FEATURE_TAG | UCP_FEATURE_RMA |
                  (wakes ? std::uint64_t{UCP_FEATURE_WAKEUP} : 0U),
      .estimated_num_eps = static_cast<std::size_t>(ranks.size),
      .estimated_num_ppn = static_cast<std::size_t>(std::ranges::count(ranks.host_of, host))};
  const auto start = [&] {
    handle_.reset();
    ucp_context_h made = nullptr;
    check_start(ucp_init(&wanted, read, &made), log);
    handle_.reset(made);
    found_.resources =
        resources_in(printed_by([&](std::FILE* stream) { ucp_context_print_info(made, stream); }));
  };

  if (make_posix_segments_nameless() && !found_.transport_list && can_posix_replace_sysv()) {
    check_start(ucp_config_modify(read, "TLS", "^sysv"), log);
    start();
    if (std::ranges::count(found_.resources, "posix", &resource::transport) > 0) return;
    check_start(ucp_config_modify(read, "TLS", "all"), log);
  }
  start();
}

}  // namespace parley::detail::ucx
