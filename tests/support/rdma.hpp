#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "platform/rdma_ports.hpp"
#include "support/process.hpp"
#include "support/scratch.hpp"

namespace parley::test {

using environment = std::map<std::string, std::string>;

/// A port of `made_up_host`, in the words of sysfs.
struct made_up_port {
  std::string device = "mlx5_0";
  int number = 1;
  std::string link_layer = "Ethernet";
  std::string state = "4: ACTIVE";
  std::string rate = "200 Gb/sec (4X HDR)";
  std::string gid = "0000:0000:0000:0000:0000:ffff:c000:0201";
  std::string local_cpus = {};
  std::string driver = "mlx5_core";
};

/// The files by which a host shows its RDMA ports. Nothing is behind them.
class made_up_host : public scratch_folder {
 public:
  made_up_host();

  /// Its device gets the file `dev/infiniband/uverbs_DEVICE`.
  void add(const made_up_port& port) const;

  /// An adapter for one of libfabric's providers, with the name that `strict_device` gives it.
  void add_adapter_for(const std::string& provider) const;

  /// Shows this host to a job, and gives it the stand-in for libibverbs if there is a `script`.
  [[nodiscard]] environment variables(const std::string& script = "") const;
};

/// Makes libibverbs behave as `script` says; see tests/rdma/stand_in/scripted_verbs.cpp.
environment scripted_libibverbs(const std::string& script);

/// Preloads tests/rdma/stand_in/strict_LAYER.cpp, with one of its profiles.
environment strict_device(const std::string& layer, const std::string& profile);

/// Skips the test in a build that has no such module.
void need_module(const std::string& name);
inline void need_verbs_module() { need_module("verbs"); }

/// This machine's first usable port. Skips the test if there is none.
detail::rdma_port real_port();

/// A counter of Soft-RoCE on `real_port`, such as `sent_pkts`. Skips the test on other devices.
std::uint64_t device_counter(const std::string& name,
                             const std::string& device = real_port().device);

/// A second Soft-RoCE device, `rxe1`. Skips the test outside the test bed's guest.
class second_port {
 public:
  second_port();
  second_port(const second_port&) = delete;
  second_port& operator=(const second_port&) = delete;
  ~second_port();
};

/// A program for `parley run` that gives each rank a user of its own. Such ranks share no memory,
/// and so count as hosts, yet they see one RDMA device. Skips the test unless it runs as root.
command as_separate_hosts(const command& words, int ranks_per_host = 1);

}  // namespace parley::test
