// `parley agent`: the launcher's hand on another host. Its ranks end with its link.
#include <fcntl.h>
#include <sys/socket.h>

#include <filesystem>
#include <list>

#include "base/archive.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "commands.hpp"
#include "hosts/link.hpp"
#include "platform/tcp/calls.hpp"
#include "run/signals.hpp"

namespace parley::tool {
namespace {

using purpose = link_frame::purpose;

/// A descriptor, and what waits for room in it.
struct outlet {
  /// Says whether all is written. It closes if nobody reads.
  bool flush() {
    const auto written = ::write(end.get(), unsent.data(), unsent.size());
    if (written >= 0) unsent.erase(0, static_cast<std::size_t>(written));
    const bool is_broken = written < 0 && errno != EAGAIN;
    if (is_broken) unsent.clear();
    return !is_broken && unsent.empty();
  }

  detail::descriptor end;
  std::string unsent;
};

struct hosted_rank {
  int job = 0;
  int number = 0;
  outlet input;
  std::array<detail::descriptor, 2> outputs;
  outlet pmi;
  std::unique_ptr<local_process> process;
  bool is_reported = false;
  bool is_released = false;
};

class agent {
 public:
  agent(detail::descriptor socket, std::string host)
      : link_(std::move(socket)), inherited_{signals_.original_mask(), make_room_for(0)} {
    link_.send({.kind = purpose::hello,
                .text = detail::pack(agent_greeting{link_version(), std::move(host)})});
  }

  void serve() {
    while (!link_.end() && !(is_finished_ && link_.is_flushed())) take_turn();
    ranks_.clear();
    std::error_code ignored;
    if (owns_trace_folder_) std::filesystem::remove_all(terms_.trace_folder, ignored);
  }

 private:
  void take_turn() {
    waiter turn;
    for (hosted_rank& each : ranks_) watch(each, turn);
    link_.watch(turn, [this](link_frame& frame) { obey(frame); });
    if (terms_.silent_seconds != 0)
      link_.limit_silence(std::chrono::seconds(terms_.silent_seconds), turn);
    turn.when_ready(signals_.descriptor(), POLLIN, [this] {
      while (const auto signal = signals_.next()) handle(*signal);
    });
    turn.wait();
    ranks_.remove_if([](const hosted_rank& each) { return each.is_released; });
  }

  void watch(hosted_rank& rank, waiter& turn) {
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      turn.when_ready(window_ > 0 ? output_of(rank, stream).get() : -1, POLLIN, [=, this, &rank] {
        if (window_ > 0) pass_output(rank, stream);
      });
    }
    turn.when_ready(rank.pmi.end.get(), POLLIN, [this, &rank] { pass_requests(rank); });
    if (!rank.pmi.unsent.empty())
      turn.when_ready(rank.pmi.end.get(), POLLOUT, [&rank] { rank.pmi.flush(); });
    if (rank.input.unsent.empty()) return;
    turn.when_ready(rank.input.end.get(), POLLOUT, [this, &rank] {
      if (rank.input.flush()) link_.send({purpose::taken, rank.job, rank.number});
    });
  }

  static detail::descriptor& output_of(hosted_rank& rank, int stream) {
    return rank.outputs.at(static_cast<std::size_t>(stream - STDOUT_FILENO));
  }

  /// Sends what one read gives, or the end. Returns its size.
  std::size_t pass_on(detail::descriptor& source, link_frame frame) {
    if (!source) return 0;
    std::array<char, 16384> chunk;
    const auto size = ::read(source.get(), chunk.data(), chunk.size());
    if (size < 0 && errno == EAGAIN) return 0;
    size > 0 ? void(frame.text.assign(chunk.data(), static_cast<std::size_t>(size)))
             : source.close();
    link_.send(frame);
    return frame.text.size();
  }

  std::size_t pass_output(hosted_rank& rank, int stream) {
    const std::size_t size =
        pass_on(output_of(rank, stream), {purpose::output, rank.job, rank.number, stream});
    window_ -= static_cast<long>(size);
    return size;
  }

  std::size_t pass_requests(hosted_rank& rank) {
    return pass_on(rank.pmi.end, {purpose::pmi, rank.job, rank.number});
  }

  // A scheduler signals the launcher too, which passes that on. So only a stop counts here.
  void handle(int signal) {
    for (hosted_rank& each : ranks_) {
      if (signal == SIGCHLD) report_if_ended(each);
      if (asks_to_stop(signal)) each.process->signal(signal);
    }
  }

  // Its last words and requests come first. The bound is for a child that keeps on writing.
  void report_if_ended(hosted_rank& rank) {
    rank.process->refresh();
    if (!rank.process->ended() || std::exchange(rank.is_reported, true)) return;
    for (int reads = 0; reads < 256 && pass_output(rank, STDOUT_FILENO) +
                                               pass_output(rank, STDERR_FILENO) +
                                               pass_requests(rank) !=
                                           0;)
      ++reads;
    const auto [signal, status] = *rank.process->ended();
    link_.send({purpose::ended, rank.job, rank.number, signal != 0 ? -signal : status});
  }

  void obey(link_frame& frame) {
    switch (frame.kind) {
      case purpose::welcome: terms_ = detail::unpack<agent_terms>(frame.text); return;
      case purpose::start: return start(frame.job, detail::unpack<launch_plan>(frame.text));
      case purpose::credit: window_ += frame.number; return;
      case purpose::finish: return finish();
      default:
        for (hosted_rank& each : ranks_) {
          if (each.job == frame.job && each.number == frame.rank) obey(each, frame);
        }
    }
  }

  static void obey(hosted_rank& rank, const link_frame& frame) {
    outlet& target = frame.kind == purpose::pmi ? rank.pmi : rank.input;
    switch (frame.kind) {
      case purpose::signal: return rank.process->signal(frame.number);
      case purpose::close: return output_of(rank, frame.number).close();
      case purpose::release: rank.is_released = true; return;
      default: frame.text.empty() ? target.end.close() : void(target.unsent += frame.text);
    }
  }

  void start(int job, launch_plan plan) {
    link_frame answer{purpose::started, job};
    try {
      prepare(plan);
      const rank_starter starter(plan, inherited_, terms_.host);
      for (const int rank : plan.ranks_on(terms_.host))
        start(starter, job, rank, job == 0 && rank == std::max(plan.debugged, 0));
      answer.text = starter.report_bindings();
    } catch (const exec_error& failed) {
      answer = {purpose::started, job, 0, failed.code().value(), failed.program};
    } catch (const std::exception& failed) {
      answer = {purpose::started, job, 0, -1, failed.what()};
    }
    link_.send(answer);
  }

  void prepare(launch_plan& plan) {
    make_room_for(static_cast<int>(ranks_.size() + plan.ranks_on(terms_.host).size()));
    for (planned_program& each : plan.programs)
      each.folder = each.folder.empty()
                        ? terms_.folder
                        : (std::filesystem::path(terms_.folder) / each.folder).string();
    // These describe one host, and a scheduler sets them for each.
    for (const std::string name : {"HOSTNAME", "SLURMD_NODENAME", "SLURM_NODEID",
                                   "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
      if (const auto own = detail::variable(name.c_str()); !own.empty())
        set_variable(plan.environment, name + '=' + std::string(own));
    }
    // If this host does not see the launcher's folder, the parts travel at the end.
    if (!terms_.trace_folder.empty())
      owns_trace_folder_ |= std::filesystem::create_directories(terms_.trace_folder);
  }

  void start(const rank_starter& starter, int job, int number, bool reads_input) {
    channel input = reads_input ? make_pipe() : channel{no_input(), {}};
    channel output = terms_.output_is_terminal ? make_terminal_like(-1) : make_pipe();
    channel errors = terms_.errors_are_terminal ? make_terminal_like(-1) : make_pipe();
    channel pmi = make_socket_pair();
    ranks_.push_back(
        {.job = job,
         .number = number,
         .input = {reads_input ? nonblocking(std::move(input.writer)) : detail::descriptor()},
         .outputs = {nonblocking(std::move(output.reader)), nonblocking(std::move(errors.reader))},
         .pmi = {nonblocking(std::move(pmi.reader))},
         .process = starter.start(number, {std::move(input.reader), std::move(output.writer),
                                           std::move(errors.writer), std::move(pmi.writer)})});
  }

  void finish() {
    is_finished_ = true;
    for (hosted_rank& each : ranks_) each.is_released = true;
    if (!owns_trace_folder_) return;
    for (const auto& each : std::filesystem::directory_iterator(terms_.trace_folder))
      link_.send({.kind = purpose::part,
                  .text = each.path().filename().string() + '\0' + detail::read_file(each.path())});
  }

  signal_queue signals_;
  host_link link_;
  inheritance inherited_;
  agent_terms terms_;
  std::list<hosted_rank> ranks_;
  long window_ = output_window;
  bool owns_trace_folder_ = false;
  bool is_finished_ = false;
};

}  // namespace

int serve_as_agent(const std::string& host) {
  const std::string port(detail::variable(agent_port_variable));
  if (port.empty())
    throw std::runtime_error("`parley run` starts this command; it is of no other use");
  // No rank may take the launcher that has started this for its own.
  if (const auto socket = detail::whole_number(detail::variable("PMI_FD")))
    ::fcntl(*socket, F_SETFD, FD_CLOEXEC);
  agent(detail::tcp::call(port, detail::load_settings({.environment = {}}), {[] {}}),
        host.empty() ? std::string(detail::variable("SLURMD_NODENAME")) : host)
      .serve();
  return 0;
}

}  // namespace parley::tool
