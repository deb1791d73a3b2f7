#include "run/pmi_server.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/archive.hpp"
#include "bootstrap/pmi/programs.hpp"
#include "run/channel.hpp"

namespace parley::tool {
namespace {

namespace pmi = detail::pmi;
namespace extension = detail::pmi::extension;

/// MPICH's list of (first host, hosts, ranks on each).
std::string process_mapping(const std::vector<int>& host_of) {
  std::map<int, int> numbers;
  std::vector<std::array<int, 3>> blocks;
  for (auto next = host_of.begin(); next != host_of.end();) {
    const int host = numbers.emplace(*next, numbers.size()).first->second;
    const auto end = std::find_if(next, host_of.end(), [&](int each) { return each != *next; });
    const auto ranks = static_cast<int>(end - std::exchange(next, end));
    const bool goes_on =
        !blocks.empty() && blocks.back()[0] + blocks.back()[1] == host && blocks.back()[2] == ranks;
    goes_on ? void(++blocks.back()[1]) : blocks.push_back({host, 1, ranks});
  }
  std::string text = "(vector";
  for (const auto& [first, hosts, ranks] : blocks)
    text += fmt::format(",({},{},{})", first, hosts, ranks);
  return text + ')';
}

}  // namespace

pmi_server::pmi_server(const launch_plan& plan, bool keeps_going, name_table& names,
                       std::string parent)
    : plan_(plan), names_(names), keeps_going_(keeps_going), sessions_(plan.host_of.size()) {
  // Without it, MPICH compares the hosts' names.
  if (std::string mapping = process_mapping(plan.host_of);
      mapping.size() < pmi::portable_line_length / 2)
    published_["PMI_process_mapping"] = std::move(mapping);
  if (!parent.empty()) published_.emplace(pmi::parent_key, std::move(parent));
}

detail::descriptor pmi_server::open(int rank) {
  channel ends = make_socket_pair();
  sessions_[static_cast<std::size_t>(rank)].socket = std::move(ends.reader);
  return std::move(ends.writer);
}

void pmi_server::open_remote(int rank, std::function<void(std::string_view)> relay) {
  sessions_[static_cast<std::size_t>(rank)].relay = std::move(relay);
}

void pmi_server::take(int rank, std::string_view bytes) {
  session& from = sessions_[static_cast<std::size_t>(rank)];
  if (from.relay) serve(from, from.requests.add(bytes) == pmi::inbox::arrival::end);
}

void pmi_server::session::close() {
  socket.close();
  if (relay) std::exchange(relay, nullptr)({});
}

// A rank that does not read its replies gets no more, which bounds what waits for it.
void pmi_server::watch(waiter& turn) {
  for (session& each : sessions_) {
    if (each.unsent.empty()) {
      turn.when_ready(each.socket.get(), POLLIN, [this, &each] { receive(each); });
    } else {
      turn.when_ready(each.socket.get(), POLLOUT, [&each] { flush(each); });
    }
  }
}

void pmi_server::send(session& to, std::string_view line) {
  if (to.relay) to.relay(std::string(line) + '\n');
  if (!to.socket) return;
  (to.unsent += line) += '\n';
  flush(to);
}

void pmi_server::notify(session& to, std::string_view fields) {
  const std::string line = fmt::format("cmd={} {}", extension::notice, fields);
  to.listens ? send(to, line) : to.missed.push_back(line);
}

void pmi_server::flush(session& to) {
  const auto sent =
      ::send(to.socket.get(), to.unsent.data(), to.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) to.unsent.erase(0, static_cast<std::size_t>(sent));
  if (sent < 0 && errno != EAGAIN && errno != EINTR) to.unsent.clear();
}

void pmi_server::drain(int rank) {
  while (receive(sessions_[static_cast<std::size_t>(rank)])) continue;
}

bool pmi_server::receive(session& from) {
  if (!from.socket) return false;
  const auto arrived = from.requests.receive(from.socket.get());
  serve(from, arrived == pmi::inbox::arrival::end);
  return arrived == pmi::inbox::arrival::bytes;
}

void pmi_server::serve(session& from, bool has_ended) {
  while (const auto request = from.requests.next()) {
    try {
      if (from.bad_request || serve_standard(from, *request) || serve_names(from, *request) ||
          serve_extension(from, *request)) {
        continue;
      }
    } catch (const detail::failure&) {
      // A value that cannot be read makes it a bad request like any other.
    }
    from.bad_request = request->line();
  }
  if (has_ended || from.bad_request) {
    from.close();
    from.hung_up = clock::now();
  }
}

bool pmi_server::serve_standard(session& from, const pmi::message& request) {
  const std::string_view command = request["cmd"];
  if (command == "init" && request["pmi_version"] == "1") {
    move(from, stage::joined);
    send(from, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
  } else if (command == "get_maxes") {
    send(from, fmt::format("cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024 {}={}",
                           extension::offer, keeps_going_ ? 2 : 1));
  } else if (command == "get_appnum") {
    send(from, fmt::format("cmd=appnum appnum={}", plan_.program_of(rank_of(from))));
  } else if (command == "get_universe_size") {
    send(from, fmt::format("cmd=universe_size size={}", size()));
  } else if (command == "get_my_kvsname") {
    send(from, fmt::format("cmd=my_kvsname kvsname=parley_{}", ::getpid()));
  } else if (command == "put" && request["value"].size() <= pmi::portable_line_length) {
    unpublished_[std::string(request["key"])] = request["value"];
    from.is_other_library = !request["key"].starts_with("parley-");
    send(from, "cmd=put_result rc=0");
  } else if (command == "get") {
    const auto found = published_.find(request["key"]);
    send(from, found == published_.end() ? "cmd=get_result rc=-1 msg=key_not_found"
                                         : "cmd=get_result rc=0 value=" + found->second);
  } else if (command == "barrier_in") {
    enter_barrier(from, std::nullopt);
  } else if (command == "finalize") {
    if (std::exchange(from.listens, false)) --listening_;
    move(from, stage::left);
    send(from, "cmd=finalize_ack");
  } else if (command == "abort") {
    from.abort_status = request.number("exitcode").value_or(1);
  } else {
    return false;
  }
  return true;
}

bool pmi_server::serve_names(session& from, const pmi::message& request) {
  const std::string_view command = request["cmd"];
  const std::string name(request["service"]);
  if (command == "publish_name") {
    const bool is_new = names_.emplace(name, request["port"]).second;
    send(from, is_new ? "cmd=publish_result rc=0" : "cmd=publish_result rc=1 msg=name_taken");
  } else if (command == "unpublish_name") {
    send(from, names_.erase(name) != 0 ? "cmd=unpublish_result rc=0"
                                       : "cmd=unpublish_result rc=1 msg=name_not_found");
  } else if (command == "lookup_name") {
    send(from, names_.contains(name) ? "cmd=lookup_result rc=0 port=" + names_[name]
                                     : "cmd=lookup_result rc=1 msg=name_not_found");
  } else {
    return false;
  }
  return true;
}

void pmi_server::answer_spawn(int rank, const std::string& why) {
  send(sessions_[static_cast<std::size_t>(rank)],
       why.empty() ? "cmd=spawn_result rc=0" : "cmd=spawn_result rc=1 why=" + pmi::to_text(why));
}

bool pmi_server::serve_extension(session& from, const pmi::message& request) {
  const std::string_view command = request["cmd"];
  if (command == extension::gather) {
    enter_barrier(from, detail::unpack_table(request.bytes("value"), 1));
  } else if (command == extension::spawn) {
    spawn_requests_.push_back(
        {rank_of(from),
         detail::unpack<std::vector<experimental::program>>(request.bytes("programs")),
         std::string(request["parent"])});
  } else if (command == extension::listen) {
    if (!std::exchange(from.listens, true)) ++listening_;
    for (const std::string& line : std::exchange(from.missed, {})) send(from, line);
  } else if (command == extension::accuse) {
    accusations_.push_back({rank_of(from), ranks_in(request), request.bytes("why")});
  } else if (command == extension::propose) {
    shrinking_.propose(std::string(request["group"]), ranks_in(request), rank_of(from),
                       request.bytes("value"));
    advance_agreements();
  } else if (command == extension::acknowledge) {
    acknowledged_ = std::max(acknowledged_, request.number("losses").value_or(0));
  } else if (command == extension::reported) {
    from.owes_report = false;
  } else {
    return false;
  }
  return true;
}

std::vector<int> pmi_server::ranks_in(const pmi::message& request) const {
  auto ranks = detail::unpack<std::vector<int>>(request.bytes("ranks"));
  if (std::ranges::any_of(ranks, [this](int rank) { return rank < 0 || rank >= size(); })) {
    throw pmi::bad_reply(request.line());
  }
  return ranks;
}

void pmi_server::move(session& rank, stage next) {
  if (rank.reached == stage::lost) return;
  if (rank.reached == stage::waiting) --waiting_;
  if (next == stage::waiting) ++waiting_;
  rank.reached = next;
}

void pmi_server::declare_lost(int rank) {
  session& gone = sessions_[static_cast<std::size_t>(rank)];
  if (gone.reached == stage::lost) return;
  move(gone, stage::lost);
  if (std::exchange(gone.listens, false)) --listening_;
  gone.close();
  gone.share = detail::table_of({""});
  lost_.push_back(rank);
  for (session& each : sessions_) notify(each, fmt::format("what=lost rank={}", rank));
  advance_agreements();
  release_barrier_if_full();
}

std::vector<int> pmi_server::unnoticed_losses() const {
  return {lost_.begin() + std::min<std::ptrdiff_t>(acknowledged_, std::ssize(lost_)), lost_.end()};
}

void pmi_server::ask_for_reports() {
  for (session& each : sessions_) {
    each.owes_report = each.listens;
    if (each.listens) notify(each, "what=report");
  }
}

void pmi_server::enter_barrier(session& rank, std::optional<detail::rank_table> share) {
  rank.share = std::move(share);
  move(rank, stage::waiting);
  advance_agreements();
  release_barrier_if_full();
}

void pmi_server::release_barrier_if_full() {
  const bool may_skip_the_lost = keeps_going_ && waiting_ > 0 && listening_ == waiting_;
  if (waiting_ + (may_skip_the_lost ? std::ssize(lost_) : 0) != size()) return;
  for (auto& [key, value] : std::exchange(unpublished_, {})) published_[key] = std::move(value);
  std::string line = "cmd=barrier_out";
  if (std::ranges::all_of(sessions_, [](const session& each) { return each.share.has_value(); })) {
    detail::rank_table all;
    for (const session& each : sessions_) detail::append(all, *each.share);
    line += " value=" + pmi::to_text(detail::pack_table(all));
  }
  for (session& each : sessions_) {
    move(each, stage::joined);
    send(each, line);
  }
}

// After its start, a rank enters a barrier only to leave.
void pmi_server::advance_agreements() {
  using enum agreements::presence;
  shrinking_.advance(
      [this](int rank) {
        const member& one = (*this)[rank];
        if (one.reached == stage::lost) return lost;
        return one.listens && one.reached == stage::waiting ? leaving : present;
      },
      [this](int rank, const std::string& fields) {
        notify(sessions_[static_cast<std::size_t>(rank)], fields);
      });
}

}  // namespace parley::tool
