// `parley check`: a job whose hosts test the links between them, and report to the first.
#include <sys/utsname.h>

#include <cstdio>
#include <list>
#include <parley/parley.hpp>
#include <thread>

#include "check/diagnosis.hpp"
#include "commands.hpp"
#include "rank_options.hpp"

namespace parley::tool {
namespace {

constexpr std::size_t most_rounds = 8;
constexpr tag own_report{1};
constexpr tag relayed_report{2};

/// The first rank of each host, or the first two of the only one.
std::map<int, std::string> testers_of(const verdict& agreed) {
  std::map<int, std::string> names;
  for (const verdict::host& each : agreed.hosts) {
    const bool is_unique = std::ranges::count(agreed.hosts, each.name, &verdict::host::name) == 1;
    for (const int rank : std::span{each.ranks}.first(agreed.hosts.size() == 1 ? 2 : 1)) {
      names[rank] = is_unique && agreed.hosts.size() > 1
                        ? each.name
                        : fmt::format("{} (rank {})", each.name, rank);
    }
  }
  return names;
}

void introduce(const verdict& agreed, std::size_t testers) {
  utsname system{};
  ::uname(&system);
  fmt::print("parley {} on {} {} {}\n", PARLEY_VERSION, system.sysname, system.release,
             system.machine);
  if (agreed.hosts.size() == 1) {
    fmt::print("The job has one host, so no network is tested. Try: srun -N 2 parley check\n\n");
  } else {
    fmt::print("Testing {} between {} hosts.\n\n",
               testers > most_rounds ? "a sample of the links" : "all links", testers);
  }
  std::fflush(stdout);
}

// After a broken link the job cannot come to the end at which it explains itself.
void list_selection(const verdict& agreed) {
  fmt::print("\n");
  for (const verdict::framework& framework : agreed.frameworks) {
    if (framework.name != "messaging" && framework.name != "transport") continue;
    std::set<std::pair<std::string, verdict::outcome>> listed;
    for (const verdict::candidate& each : framework.candidates) {
      if (!listed.emplace(each.component, each.outcome).second) continue;
      fmt::print("{}/{} is {}: {}\n", framework.name, each.component,
                 each.outcome == verdict::outcome::chosen ? "chosen" : "not used", each.why);
    }
  }
}

/// One host's part. No step waits for all hosts, since any link may be broken: each has a deadline
/// instead, which all count from their start.
class link_survey {
 public:
  link_survey(runtime& job, std::map<int, std::string> names,
              std::chrono::duration<double> patience)
      : job_(job), world_(job.world()), names_(std::move(names)), patience_(patience) {
    for (const auto& [rank, name] : names_) ranks_.push_back(rank);
  }

  // In round `sum`, the hosts whose places add up to that meet.
  void test_links() {
    const std::size_t count = ranks_.size();
    const auto own =
        static_cast<std::size_t>(std::ranges::find(ranks_, world_.rank()) - ranks_.begin());
    const std::size_t rounds = std::min(count, most_rounds);
    for (std::size_t round = 0; round < rounds; ++round) {
      const deadline limit = next_deadline();
      const int peer = ranks_[(round * count / rounds + count - own) % count];
      if (peer == world_.rank()) continue;
      const path planned = job_.path_to(peer);
      link_result& seen =
          results_.emplace_back(stuck_.emplace_back(world_, peer, limit, patience_).run());
      seen.way = job_.path_to(peer);
      for (const path::wire& each : planned.wires) {
        if (planned.component == "native" && std::ranges::count(seen.way.wires, each) == 0 &&
            seen.way.device != each.device) {
          seen.idle_rail = each.device;
        }
      }
      if (seen.is_whole) stuck_.pop_back();
    }
  }

  // A report also goes through each partner, in case the link to the first host is broken.
  void report() {
    const int first = ranks_.front();
    std::vector<int> partners;
    for (const link_result& each : results_) {
      if (each.is_whole && each.peer != first) partners.push_back(each.peer);
    }
    std::ignore = world_.send(first, results_, own_report);
    for (const int each : partners) std::ignore = world_.send(each, results_, own_report);
    const deadline limit = next_deadline();
    std::vector<link_result> of_partners;
    for (const int each : partners) take(each, own_report, limit, of_partners);
    std::ignore = world_.send(first, of_partners, relayed_report);
    if (stuck_.empty()) return;
    std::this_thread::sleep_until(limit + 2 * patience_);  // the first host ends the job sooner
    job_.abort(1);
  }

  int judge() {
    next_deadline();
    const deadline limit = next_deadline();
    std::set<int> unheard;
    for (const int each : std::span{ranks_}.subspan(1)) {
      if (!take(each, own_report, limit, results_) ||
          !take(each, relayed_report, limit, results_)) {
        unheard.insert(each);
      }
    }
    const diagnosis found = diagnose(names_, results_, unheard);
    fmt::print("{}", found.text);
    const auto is_whole = [](const link_result& each) { return each.is_whole; };
    const bool can_end = unheard.empty() && std::ranges::all_of(results_, is_whole);
    can_end ? fmt::print("\n") : list_selection(job_.verdict());
    std::fflush(stdout);
    if (!can_end) job_.abort(1);
    return found.has_broken || found.has_slow ? 1 : 0;
  }

 private:
  deadline next_deadline() {
    return last_deadline_ += std::chrono::duration_cast<deadline::duration>(patience_);
  }

  bool take(int source, tag label, deadline limit, std::vector<link_result>& all) {
    auto& coming = reports_.emplace_back(world_.receive<std::vector<link_result>>(source, label));
    if (!coming.wait_for(std::max<deadline::duration>(limit - deadline::clock::now(), {})))
      return false;
    std::ranges::move(coming.get().data, std::back_inserter(all));
    return true;
  }

  runtime& job_;
  group world_;
  std::map<int, std::string> names_;
  std::vector<int> ranks_;
  std::chrono::duration<double> patience_;
  deadline last_deadline_ = deadline::clock::now();
  std::vector<link_result> results_;
  std::list<pair_test> stuck_;
  std::list<future<message<std::vector<link_result>>>> reports_;
};

int check_as_rank(const check_request& request) {
  options chosen = options_of(request.settings);
  chosen.settings["explain"] = "true";
  chosen.settings["probe.thorough"] = "true";
  // A broken link is to be named, and must not end the job first.
  chosen.settings["partition.watch"] = "false";
  for (const char* limit :
       {"partition.timeout", "transport.tcp.connect_timeout", "transport.verbs.connect_timeout",
        "transport.libfabric.connect_timeout", "messaging.ucx.connect_timeout"}) {
    chosen.settings[limit] = "2h";
  }
  chosen.sink = [](const diagnostic& said) {
    std::fputs(said.text.c_str(), said.severity == severity::explanation ? stdout : stderr);
  };
  try {
    runtime job(chosen);
    if (job.world().size() == 1) throw std::invalid_argument("a check needs two ranks or more");
    const verdict agreed = job.verdict();
    const std::map<int, std::string> names = testers_of(agreed);
    const int rank = job.world().rank();
    if (!names.contains(rank)) return 0;
    if (rank == 0) introduce(agreed, names.size());
    link_survey survey(job, names, request.patience);
    survey.test_links();
    if (rank == 0) return survey.judge();
    survey.report();
    return 0;
  } catch (const error&) {
    return 1;  // One rank has said why.
  }
}

}  // namespace

int check(const check_request& request) {
  if (started_by_launcher(false)) return check_as_rank(request);
  const std::string limit = fmt::format("--timeout={}", request.patience.count());
  return run({{{{"/proc/self/exe", "check", limit}, 2}}, request.settings});
}

}  // namespace parley::tool
