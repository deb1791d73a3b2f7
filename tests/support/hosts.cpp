#include "support/hosts.hpp"

#include <fmt/format.h>

#include "support/catch.hpp"

namespace parley::test {
namespace {

/// A command that runs `setup` in new namespaces, prints `ready`, and waits for the end of input.
command holder(const std::string& setup) {
  return {"unshare", "--net", "--uts", "--mount", "sh", "-ec", setup + "; echo ready; exec cat"};
}

command switch_holder() {
  command words = holder("ip link add switch type bridge; ip link set switch up");
  const outcome trial = run(words);
  if (trial.status != 0) skip("network namespaces cannot be made here: " + trial.err);
  return words;
}

command enter(const process& holding, const command& words) {
  return command{source("tests/support/on-host"), std::to_string(holding.id())} + words;
}

std::string configure(const process& holding, const std::string& script) {
  const outcome result =
      run(enter(holding, {"bash", "-ec", "PATH=$PATH:/usr/sbin:/sbin;" + script}));
  if (result.status != 0) FAIL(script << ": " << result.err);
  return result.out;
}

}  // namespace

hosts::hosts(int count) : switch_(switch_holder(), {.keep_input_open = true}) {
  switch_.wait_for_output("ready");
  for (int host = 0; host < count; ++host) {
    process& holding = hosts_.emplace_back(
        holder(fmt::format("mount -t sysfs sysfs /sys; hostname host{}; ip link set lo up", host)),
        process_options{.keep_input_open = true});
    holding.wait_for_output("ready");
    configure(switch_, fmt::format("ip link add port{0} type veth peer name eth0 netns {1};"
                                   "ip link set port{0} master switch up",
                                   host, holding.id()));
    configure(holding, fmt::format("ip link set eth0 addrgenmode none;"
                                   "ip address add 10.77.0.{}/24 dev eth0; ip link set eth0 up",
                                   host + 1));
    // The kernel notices a new carrier a little later, and until then the link carries nothing.
    configure(holding, "until ip link show eth0 | grep -q 'state UP'; do sleep 0.01; done");
    configure(switch_, fmt::format("until ip -details link show port{} | grep -q forwarding &&"
                                   "ip link show switch | grep -q 'state UP'; do sleep 0.01; done",
                                   host));
  }
}

void hosts::add_link(int number) const {
  shell(0, fmt::format("ip link add eth{0} type veth peer name eth{0} netns {1}", number,
                       hosts_.at(1).id()));
  for (const int host : {0, 1}) {
    shell(host, fmt::format("ip link set eth{0} addrgenmode none;"
                            "ip address add 10.77.{0}.{1}/24 dev eth{0}; ip link set eth{0} up",
                            number, host + 1));
  }
  for (const int host : {0, 1}) {
    shell(host, fmt::format("until ip link show eth{} | grep -q 'state UP'; do sleep 0.01; done",
                            number));
  }
}

command hosts::place(const std::vector<int>& host_of, const command& words) const {
  std::string holders;
  for (const int host : host_of) {
    holders += fmt::format("{},", hosts_.at(static_cast<std::size_t>(host)).id());
  }
  return command{source("tests/support/on-host"), holders} + words;
}

command hosts::on(int host, const command& words) const {
  return enter(hosts_.at(static_cast<std::size_t>(host)), words);
}

std::string hosts::shell(int host, const std::string& script) const {
  return configure(hosts_.at(static_cast<std::size_t>(host)), script);
}

std::string hosts::shell_on_switch(const std::string& script) const {
  return configure(switch_, script);
}

void hosts::drop(const std::string& match) const {
  shell_on_switch(
      "nft 'add table bridge faults;"
      "add chain bridge faults passing { type filter hook forward priority 0; };"
      "add rule bridge faults passing " +
      match + " counter drop'");
}

void hosts::cut_off(int host) const {
  drop(fmt::format("iifname port{0} drop; add rule bridge faults passing oifname port{0}", host));
}

void hosts::mend() const { shell_on_switch("nft flush ruleset"); }

int hosts::dropped() const {
  return std::stoi(shell_on_switch(
      "nft list ruleset | awk '/counter/ { sum += $(NF - 3) } END { print sum + 0 }'"));
}

void hosts::publish_names(const scratch_folder& folder) const {
  std::string table = "127.0.0.1 localhost\n";
  for (std::size_t host = 0; host < hosts_.size(); ++host) {
    table += fmt::format("10.77.0.{} host{}\n", host + 1, host);
  }
  const std::string file = folder.write("hosts", table);
  for (const process& each : hosts_) configure(each, "mount --bind '" + file + "' /etc/hosts");
}

std::map<std::string, std::string> hosts::remote_shell_environment() const {
  std::string holders;
  for (const process& each : hosts_) holders += fmt::format("{},", each.id());
  return {{"HOST_HOLDERS", holders}};
}

}  // namespace parley::test
