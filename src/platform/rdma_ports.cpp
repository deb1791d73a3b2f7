#include "platform/rdma_ports.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <tuple>

#include "base/limits.hpp"
#include "parley/component/descriptor.hpp"

namespace parley::detail {
namespace {

// Queues and buffers of any user of a port need about this much.
constexpr std::size_t least_locked_memory = std::size_t{4} << 20U;

std::vector<std::string> matches(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): no tilde
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

std::string last_part(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// The first line of a sysfs attribute; empty if it cannot be read.
std::string attribute(const std::string& path) {
  const descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 128> text{};
  if (!file || ::read(file.get(), text.data(), text.size() - 1) < 0) return {};
  const std::string content = text.data();
  return content.substr(0, content.find('\n'));
}

/// `4: ACTIVE` is `active`.
std::string word_of(const std::string& numbered) {
  std::string word;
  for (const unsigned char letter : numbered.substr(numbered.find(' ') + 1)) {
    word += static_cast<char>(std::tolower(letter));
  }
  return word;
}

template <class Number>
Number leading_number(const std::string& text) {
  Number number{};
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

finding port_down(const rdma_port& port) {
  const char* remedy = "bring its network interface up (ip link), and check the cable";
  if (port.is_infiniband()) {
    remedy = port.state == "down" ? "check the cable and the switch (ibstat)"
                                  : "start a subnet manager (opensm) on the fabric";
  }
  return {.code = "rdma.port_down",
          .reason = fmt::format("{} is not active: its state is {}", port.name(), port.state),
          .remedy = remedy};
}

std::optional<finding> check_device_file(const std::string& root, const std::string& device) {
  for (const std::string& node : matches(root + "/sys/class/infiniband_verbs/uverbs*")) {
    if (attribute(node + "/ibdev") != device) continue;
    const std::string file = "/dev/infiniband/" + last_part(node);
    if (::faccessat(AT_FDCWD, (root + file).c_str(), R_OK | W_OK, AT_EACCESS) == 0) return {};
    const bool missing = errno == ENOENT;
    return finding{
        .code = "rdma.device_file",
        .reason = fmt::format("{}, the device file of {}, {}", file, device,
                              missing ? "is missing" : "cannot be read and written by this user"),
        .remedy = missing ? "pass /dev/infiniband into the container, or let udev make the file"
                          : "install the udev rules of rdma-core, or: chmod a+rw " + file};
  }
  return finding{.code = "rdma.device_file",
                 .reason = fmt::format("the kernel offers no device file for {}", device),
                 .remedy = "load the kernel module ib_uverbs"};
}

// Which provider a device needs is known only to the providers, so this finds the lack of all.
std::optional<finding> check_providers(const std::string& root, const std::string& device) {
  if (!matches(root + "/etc/libibverbs.d/*.driver").empty()) return {};
  if (::secure_getenv("RDMAV_DRIVERS") != nullptr) return {};
  return finding{.code = "rdma.no_provider",
                 .reason = fmt::format("libibverbs has no provider (driver) for {}", device),
                 .remedy = "install ibverbs-providers, or name a provider in RDMAV_DRIVERS"};
}

bool has_gid(const std::string& folder) {
  for (int index = 0;; ++index) {
    const std::string gid = attribute(fmt::format("{}/gids/{}", folder, index));
    if (gid.empty()) return false;
    if (gid.find_first_not_of("0:") != std::string::npos) return true;
  }
}

rdma_port describe(const std::string& root, const std::string& device, const std::string& folder) {
  rdma_port port{.device = last_part(device),
                 .number = leading_number<int>(last_part(folder)),
                 .state = word_of(attribute(folder + "/state")),
                 .link = attribute(folder + "/link_layer"),
                 .gigabits_per_second = leading_number<double>(attribute(folder + "/rate")),
                 .local_cpus = attribute(device + "/device/local_cpulist")};
  if (port.is_infiniband()) port.subnet = attribute(folder + "/gids/0").substr(0, 19);
  if (port.link == "Ethernet") {
    port.link = word_of(attribute(device + "/node_type")) == "rnic" ? "iWARP" : "RoCE";
  }

  if (!port.is_active()) port.obstacles.push_back(port_down(port));
  for (const auto& found :
       {check_device_file(root, port.device), check_providers(root, port.device),
        check_locked_memory(least_locked_memory)}) {
    if (found) port.obstacles.push_back(*found);
  }
  if (port.is_active() && port.link == "RoCE" && !has_gid(folder)) {
    port.obstacles.push_back({.code = "rdma.no_gid",
                              .reason = fmt::format("{} has no GID", port.name()),
                              .remedy = "give its network interface an IP address"});
  }
  return port;
}

// CAP_IPC_LOCK lifts the limit only if it is held in the first user namespace, so the kernel is
// asked to lock more than the limit. A mapping without access takes no memory.
bool may_lock_beyond(std::size_t limit) {
  const std::size_t size = limit + static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  void* const trial =
      ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  if (trial == MAP_FAILED) return false;
  ::munmap(trial, size);
  return true;
}

std::string root_of_host() {
  const char* const sysfs = ::secure_getenv("SYSFS_PATH");
  return sysfs == nullptr ? "" : std::string{sysfs} + "/..";
}

}  // namespace

std::vector<rdma_port> list_rdma_ports(const std::string& root) {
  std::vector<rdma_port> ports;
  for (const std::string& device : matches(root + "/sys/class/infiniband/*")) {
    for (const std::string& folder : matches(device + "/ports/*")) {
      ports.push_back(describe(root, device, folder));
    }
  }
  std::sort(ports.begin(), ports.end(), [](const rdma_port& left, const rdma_port& right) {
    return std::tie(left.device, left.number) < std::tie(right.device, right.number);
  });
  return ports;
}

std::vector<rdma_port> list_rdma_ports() { return list_rdma_ports(root_of_host()); }

std::vector<fabric_device> list_fabric_devices() {
  const std::string classes = root_of_host() + "/sys/class/";
  std::vector<fabric_device> found;
  for (const std::string& each : matches(classes + "cxi/cxi*")) {
    found.push_back({last_part(each), "cxi", "Slingshot",
                     leading_number<double>(attribute(each + "/device/properties/speed")) / 1000,
                     attribute(each + "/device/local_cpulist")});
  }
  for (const rdma_port& port : list_rdma_ports()) {
    std::error_code virtual_device;
    const std::string driver =
        std::filesystem::read_symlink(classes + "infiniband/" + port.device + "/device/driver",
                                      virtual_device)
            .filename();
    const auto add = [&](const char* provider, const char* link) {
      found.push_back({port.device, provider, link, port.gigabits_per_second, port.local_cpus});
    };
    if (!port.is_active()) continue;
    if (driver == "efa") add("efa", "EFA");
    if (driver == "hfi1") add("opx", "Omni-Path");
    if (driver == "ice" && port.link == "RoCE") add("psm3", "RoCE");
  }
  return found;
}

bool has_active_port(const std::vector<rdma_port>& ports) {
  return std::ranges::any_of(ports, &rdma_port::is_active);
}

std::size_t locked_memory_limit() {
  const std::size_t limit = soft_limit(RLIMIT_MEMLOCK);
  return limit == SIZE_MAX || may_lock_beyond(limit) ? SIZE_MAX : limit;
}

std::optional<finding> check_locked_memory(std::size_t needed) {
  const std::size_t limit = locked_memory_limit();
  if (limit >= needed) return {};
  return finding{
      .code = "rdma.memlock",
      .reason = fmt::format("RDMA must pin {} KiB, but the locked-memory limit is {} KiB",
                            needed >> 10U, limit >> 10U),
      .remedy = std::string{memlock_remedy}};
}

finding passed_over(const rdma_port& port, const finding& cause) {
  return {.code = std::string{port_passed_over},
          .reason = fmt::format("{} ({}, {:g} Gb/s) is idle: {}", port.name(), port.link,
                                port.gigabits_per_second, cause.reason),
          .remedy = cause.remedy};
}

}  // namespace parley::detail
