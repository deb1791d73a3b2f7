#include "hosts/remote_hosts.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/archive.hpp"
#include "base/spelling.hpp"
#include "config/parameter_text.hpp"
#include "config/runtime_parameters.hpp"
#include "platform/tcp/calls.hpp"
#include "run/signals.hpp"

namespace parley::tool {
namespace {

using purpose = link_frame::purpose;

/// The job has given up on a host whose ranks are to be killed, and waits only so long for it.
constexpr std::chrono::seconds silence_after_a_kill{3};

/// An agent answers at once, but a busy host may be slow to run it.
constexpr std::chrono::seconds stall_after_a_kill{5};

/// An agent kills its ranks this long before the launcher takes them for dead.
constexpr std::chrono::seconds agents_lead{2};

constexpr std::chrono::seconds time_for_launchers_to_end{2};

}  // namespace

class remote_hosts::remote_process final : public process_handle {
 public:
  remote_process(host_state& host, int job, int rank, const remote_streams& streams)
      : host_(host), job_(job), rank_(rank), streams_(streams) {
    host_.ranks[{job, rank}] = this;
    streams_.output.open_remote([this] { send(purpose::close, STDOUT_FILENO); });
    streams_.errors.open_remote([this] { send(purpose::close, STDERR_FILENO); });
    streams_.pmi.open_remote(rank, [this](std::string_view text) { send(purpose::pmi, 0, text); });
    if (streams_.input != nullptr)
      streams_.input->open_remote([this](std::string_view text) { send(purpose::input, 0, text); });
  }

  ~remote_process() override {
    send(purpose::release);
    host_.ranks.erase({job_, rank_});
    if (is_killed_ && !ended_) --host_.killed;
  }

  void signal(int number) override {
    if (number == SIGKILL && !ended_ && !std::exchange(is_killed_, true)) ++host_.killed;
    send(purpose::signal, number);
  }

  void take(const link_frame& frame) {
    switch (frame.kind) {
      case purpose::output:
        return (frame.number == STDOUT_FILENO ? streams_.output : streams_.errors).take(frame.text);
      case purpose::pmi: return streams_.pmi.take(rank_, frame.text);
      case purpose::taken: return streams_.input->resume();
      default:
        end(frame.number < 0 ? ending{-frame.number, status_after(-frame.number)}
                             : ending{0, frame.number});
    }
  }

  void end_with_host() {
    streams_.output.take({});
    streams_.errors.take({});
    end({SIGKILL, status_after(SIGKILL)});
  }

 private:
  void send(purpose kind, int number = 0, std::string_view text = {}) {
    host_.link->send({kind, job_, rank_, number, std::string(text)});
  }

  void end(ending how) {
    if (ended_) return;
    ended_ = how;
    if (is_killed_) --host_.killed;
  }

  host_state& host_;
  int job_;
  int rank_;
  remote_streams streams_;
  bool is_killed_ = false;
};

// The start.

// The kernel doubles the pause between its retries, so a link gets twice the time of a partition.
remote_hosts::remote_hosts(const std::vector<std::string>& names, detail::settings config,
                           options chosen, const inheritance& inherited)
    : config_(std::move(config)),
      options_(std::move(chosen)),
      inherited_(inherited),
      silence_limit_(2 * config_[detail::runtime_parameters::partition_timeout]) {
  for (const std::string& each : names) hosts_.push_back({each});
}

// Closed links, or the closed port, end the agents and with them their launchers, which then clean
// up. A launcher that is killed while it starts would leave its daemon behind.
remote_hosts::~remote_hosts() {
  for (host_state* each : linked_) each->link.reset();
  const auto is_over = [](const host_state& each) {
    return !each.starters || each.is_known_lost || each.starters->has_failed(each.place);
  };
  const auto deadline = clock::now() + time_for_launchers_to_end;
  while (!std::ranges::all_of(hosts_, is_over) && clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void remote_hosts::reach(const launch_plan& plan) {
  std::vector<host_state*> awaited;
  std::vector<std::string> names;
  for (const int host : plan.other_hosts()) {
    if (at(host).link) continue;
    awaited.push_back(&hosts_[static_cast<std::size_t>(host)]);
    awaited.back()->place = names.size();
    names.push_back(at(host).name);
  }
  if (awaited.empty()) return;
  detail::tcp::call_taker port(config_);
  std::vector<std::string> environment = options_.environment;
  set_variable(environment, agent_port_variable + ('=' + port.name()));
  const auto starters =
      std::make_shared<agent_starters>(names, options_.via, std::move(environment), inherited_);
  for (host_state* each : awaited) each->starters = starters;

  const clock::time_point deadline = clock::now() + options_.patience;
  while (
      !std::ranges::all_of(awaited, [](const host_state* each) { return each->link.has_value(); }))
    admit(port.accept({[&] { check_starters(awaited, deadline); }}), awaited, deadline);
}

void remote_hosts::admit(detail::descriptor socket, const std::vector<host_state*>& awaited,
                         clock::time_point deadline) {
  host_link link(std::move(socket));
  std::optional<agent_greeting> heard;
  while (!heard && !link.end()) {
    check_starters(awaited, deadline);
    waiter turn;
    link.watch(turn,
               [&](link_frame& frame) { heard = detail::unpack<agent_greeting>(frame.text); });
    turn.wake_by(deadline);
    turn.wait();
  }
  if (!heard) return;
  if (heard->version != link_version()) {
    throw detail::failure({.code = "run.other_version",
                           .reason = fmt::format("host {} has Parley {}, and this one has {}",
                                                 heard->host, heard->version, link_version()),
                           .remedy = "Install the same release on all hosts, under one path."});
  }
  const auto host = std::ranges::find(hosts_, heard->host, &host_state::name);
  if (host == hosts_.end() || host->link) return;
  const agent_terms terms{static_cast<int>(host - hosts_.begin()),
                          std::filesystem::current_path(),
                          options_.trace_folder,
                          ::isatty(STDOUT_FILENO) == 1,
                          ::isatty(STDERR_FILENO) == 1,
                          std::chrono::ceil<std::chrono::seconds>(silence_limit_).count()};
  host->link.emplace(std::move(link)).send({.kind = purpose::welcome, .text = detail::pack(terms)});
  linked_.push_back(&*host);
}

void remote_hosts::check_starters(const std::vector<host_state*>& awaited,
                                  clock::time_point deadline) {
  const bool is_late = clock::now() >= deadline;
  std::vector<std::string> missing;
  std::string said;
  for (const host_state* each : awaited) {
    if (each->link || !(is_late || each->starters->has_failed(each->place))) continue;
    missing.push_back(each->name);
    if (said.empty()) said = each->starters->last_words(each->place);
  }
  if (missing.empty()) return;
  const std::string named =
      (missing.size() == 1 ? "host " : "the hosts ") + detail::joined(missing);
  throw detail::failure(
      {.code = "run.host_unreachable",
       .reason =
           is_late ? fmt::format("there is no answer from {} within the start's time limit", named)
                   : "nothing can be started on " + named,
       .remedy = said + "\n  Each host needs that launcher and Parley under the same paths, and a "
                        "way to call this one by TCP."});
}

std::unique_ptr<process_handle> remote_hosts::expect(int host, int rank,
                                                     const remote_streams& streams) {
  return std::make_unique<remote_process>(hosts_[static_cast<std::size_t>(host)], next_job_, rank,
                                          streams);
}

std::string remote_hosts::start(const launch_plan& plan) {
  const link_frame order{.kind = purpose::start,
                         .job = next_job_++,
                         .text = linked_.empty() ? "" : detail::pack(plan)};
  std::vector<host_state*> asked;
  for (const int host : plan.other_hosts()) {
    asked.push_back(&hosts_[static_cast<std::size_t>(host)]);
    asked.back()->answer.reset();
    asked.back()->link->send(order);
  }
  while (!std::ranges::all_of(
      asked, [](const host_state* each) { return each->answer || each->link->end(); })) {
    waiter turn;
    for (host_state* each : asked) each->link->limit_stall(options_.patience, turn);
    watch(turn, false);
    turn.wait();
  }
  std::string bindings;
  for (const host_state* each : asked) {
    if (!each->answer)
      throw std::runtime_error(fmt::format("host {} is lost: {}", each->name, *each->link->end()));
    if (each->answer->number > 0)
      throw exec_error(each->answer->number, each->answer->text, each->name);
    if (each->answer->number < 0)
      throw std::runtime_error(fmt::format("on {}: {}", each->name, each->answer->text));
    bindings += each->answer->text;
  }
  return bindings;
}

// While the job runs.

void remote_hosts::watch(waiter& turn, bool is_room) {
  for (host_state* linked : linked_) {
    host_state& each = *linked;
    if (is_room && each.credit_owed >= output_window / 4)
      each.link->send({.kind = purpose::credit, .number = std::exchange(each.credit_owed, 0)});
    each.link->limit_silence(each.killed > 0 ? silence_after_a_kill : silence_limit_ + agents_lead,
                             turn);
    if (each.killed > 0) each.link->limit_stall(stall_after_a_kill, turn);
    each.link->watch(turn, [this, &each](link_frame& frame) { take(each, frame); });
  }
}

void remote_hosts::take(host_state& from, link_frame& frame) {
  if (frame.kind == purpose::started) {
    from.answer = std::move(frame);
  } else if (frame.kind == purpose::part) {
    const std::string_view name = frame.text.c_str();
    const std::filesystem::path file =
        options_.trace_folder / std::filesystem::path(name).filename();
    if (!(std::ofstream(file, std::ios::binary)
          << std::string_view(frame.text).substr(name.size() + 1) << std::flush))
      throw std::runtime_error("cannot write " + file.string());
  } else {
    if (frame.kind == purpose::output) from.credit_owed += static_cast<int>(frame.text.size());
    has_endings_ |= frame.kind == purpose::ended;
    if (const auto found = from.ranks.find({frame.job, frame.rank}); found != from.ranks.end())
      found->second->take(frame);
  }
}

bool remote_hosts::has_news() const {
  return has_endings_ || std::ranges::any_of(linked_, [](const host_state* each) {
           return each->link->end() && !each->is_known_lost;
         });
}

std::vector<remote_hosts::loss> remote_hosts::take_losses() {
  std::vector<loss> lost;
  for (std::size_t host = 0; host < hosts_.size(); ++host) {
    host_state& each = hosts_[host];
    if (!is_lost(static_cast<int>(host)) || std::exchange(each.is_known_lost, true)) continue;
    lost.push_back({static_cast<int>(host), *each.link->end()});
    for (const auto& [name, rank] : each.ranks) rank->end_with_host();
    has_endings_ = true;
  }
  return lost;
}

void remote_hosts::collect_trace() {
  if (options_.trace_folder.empty()) return;
  for (host_state* each : linked_) each->link->send({purpose::finish});
  while (!std::ranges::all_of(
      linked_, [](const host_state* each) { return each->link->end().has_value(); })) {
    waiter turn;
    for (host_state* each : linked_) each->link->limit_stall(silence_limit_, turn);
    watch(turn, true);
    turn.wait();
  }
}

}  // namespace parley::tool
