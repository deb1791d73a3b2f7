#include "run/pmi_server.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>

#include "run/channel.hpp"

namespace parley::tool {
namespace {

namespace pmi = detail::pmi;

/// Well below the size of a socket's buffer, so that a reply never has to wait.
constexpr int longest_value = 32768;

/// A rank asks one thing at a time. One that does not read its replies loses them.
void reply(const detail::descriptor& socket, std::string line) {
  pmi::send_line(socket.get(), std::move(line), MSG_DONTWAIT);
}

}  // namespace

pmi_server::pmi_server(int ranks) : sessions_(static_cast<std::size_t>(ranks)) {
  published_["PMI_process_mapping"] = fmt::format("(vector,(0,1,{}))", ranks);
}

detail::descriptor pmi_server::open(int rank) {
  channel ends = make_socket_pair();
  sessions_[static_cast<std::size_t>(rank)].socket = std::move(ends.reader);
  return std::move(ends.writer);
}

void pmi_server::watch(waiter& turn) {
  for (session& each : sessions_) {
    turn.when_ready(each.socket.get(), POLLIN, [this, &each] { receive(each); });
  }
}

void pmi_server::drain(int rank) {
  while (receive(sessions_[static_cast<std::size_t>(rank)])) continue;
}

bool pmi_server::receive(session& from) {
  if (!from.socket) return false;
  const auto arrived = from.requests.receive(from.socket.get());
  while (const auto request = from.requests.next()) serve(from, *request);
  if (arrived == pmi::inbox::arrival::end || from.bad_request) {
    from.socket.close();
    from.hung_up = clock::now();
  }
  return arrived == pmi::inbox::arrival::bytes;
}

void pmi_server::serve(session& from, const pmi::message& request) {
  const std::string_view command = request["cmd"];
  if (command == "init" && request["pmi_version"] == "1") {
    move(from, stage::joined);
    reply(from.socket, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
  } else if (command == "get_maxes") {
    reply(
        from.socket,
        fmt::format("cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024 {}={} {}={}",
                    pmi::long_values_field, longest_value, pmi::allgather_field, longest_share()));
  } else if (command == "get_appnum") {
    reply(from.socket, "cmd=appnum appnum=0");
  } else if (command == "get_universe_size") {
    reply(from.socket, fmt::format("cmd=universe_size size={}", sessions_.size()));
  } else if (command == "get_my_kvsname") {
    reply(from.socket, fmt::format("cmd=my_kvsname kvsname=parley_{}", ::getpid()));
  } else if (command == "put" && request["value"].size() < longest_value) {
    unpublished_[std::string(request["key"])] = request["value"];
    reply(from.socket, "cmd=put_result rc=0");
  } else if (command == "get") {
    const auto found = published_.find(request["key"]);
    reply(from.socket, found == published_.end() ? "cmd=get_result rc=-1 msg=key_not_found"
                                                 : "cmd=get_result rc=0 value=" + found->second);
  } else if (command == "barrier_in" ||
             (command == pmi::allgather_command && request["value"].size() <= longest_share())) {
    from.share.reset();
    if (command != "barrier_in") from.share = request["value"];
    move(from, stage::waiting);
    if (waiting_ == sessions_.size()) release_barrier();
  } else if (command == "finalize") {
    move(from, stage::left);
    reply(from.socket, "cmd=finalize_ack");
  } else if (command == "abort") {
    from.abort_status = request.number("exitcode").value_or(1);
  } else if (!from.bad_request) {
    from.bad_request = request.line();
  }
}

std::size_t pmi_server::longest_share() const { return longest_value / sessions_.size(); }

void pmi_server::move(session& rank, stage next) {
  if (rank.reached == stage::waiting) --waiting_;
  if (next == stage::waiting) ++waiting_;
  rank.reached = next;
}

void pmi_server::release_barrier() {
  for (auto& [key, value] : unpublished_) published_[key] = std::move(value);
  unpublished_.clear();
  std::string line = "cmd=barrier_out";
  if (std::ranges::all_of(sessions_, [](const session& each) { return each.share.has_value(); })) {
    line += " values=";
    for (const session& each : sessions_) line += *each.share + ',';
  }
  for (session& each : sessions_) {
    move(each, stage::joined);
    reply(each.socket, line);
  }
}

}  // namespace parley::tool
