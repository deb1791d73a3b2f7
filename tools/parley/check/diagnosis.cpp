#include "check/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/text.hpp"

namespace parley::tool {
namespace {

// In a large job the table has only the links with a fault.
constexpr std::size_t most_sound_links_shown = 28;

// One core moves about this much over TCP, whatever the link.
constexpr double gigabits_of_one_socket = 10;

/// Both ends' results together.
struct tested_link {
  link_result lower;
  path upper;
  std::string fault = {};
};

double gigabits_of(const link_result& link) { return link.bytes_per_second * 8e-9; }

bool is_over_sockets(const path& way) { return way.transport == "tcp" || way.link == "Ethernet"; }

std::string path_text(const path& way) {
  std::string text = way.transport.empty() ? "unknown" : way.transport;
  if (!way.device.empty()) text += " on " + way.device;
  if (way.gigabits_per_second > 0) text += fmt::format(", {:g} Gb/s", way.gigabits_per_second);
  return text;
}

std::string why_broken(const link_result& link) {
  const std::string passed = bench::size_text(link.largest_passed);
  if (link.is_whole && !link.is_garbled) {
    return fmt::format(
        "its rail through {} is dead or far too slow, and the rest carries all; check its cable",
        link.idle_rail);
  }
  if (link.is_garbled) return "data arrived changed; check the adapters' firmware and the memory";
  if (link.largest_passed == 0) {
    return is_over_sockets(link.way)
               ? "nothing gets through; check cables, routes and firewalls, or name another "
                 "interface in transport.tcp.interfaces"
               : "nothing gets through; check that both ports are in one fabric and one partition, "
                 "and on RoCE that their addresses reach each other";
  }
  if (link.largest_passed >= 512 && link.largest_passed <= 8192) {
    return fmt::format(
        "{} gets through, but no more; the MTU of a host or a switch probably differs", passed);
  }
  return fmt::format("it stalled after {}; the link probably loses packets, or is very slow",
                     passed);
}

/// Empty unless it is slow. `good` is among the fastest.
std::string why_slow(const tested_link& link, const link_result& good) {
  const link_result& seen = link.lower;
  const double nominal = std::min(seen.way.gigabits_per_second, link.upper.gigabits_per_second);
  const double least =
      is_over_sockets(seen.way) ? std::min(nominal, gigabits_of_one_socket) / 10 : nominal / 5;
  std::string symptom;
  if (3 * seen.bytes_per_second < good.bytes_per_second) {
    symptom = fmt::format("others carry {} Gb/s", bench::rounded(gigabits_of(good)));
  } else if (seen.seconds_one_way > 4 * good.seconds_one_way + 50e-6) {
    symptom = fmt::format("others answer in {} us", bench::rounded(good.seconds_one_way * 1e6));
  } else if (gigabits_of(seen) < least) {
    symptom = fmt::format("its ports have {:g} Gb/s", nominal);
  } else {
    return {};
  }
  if (seen.way.transport != good.way.transport || seen.way.link != good.way.link) {
    return fmt::format("{}, as they take {}; the selection below says why this pair does not",
                       symptom, path_text(good.way));
  }
  if (nominal < good.way.gigabits_per_second) {
    return fmt::format("{}; one port runs at {:g} Gb/s, so check its cable", symptom, nominal);
  }
  return symptom + "; likely causes are congestion, a rate limit, lost packets or a busy host";
}

std::vector<tested_link> join_ends(const std::vector<link_result>& results) {
  std::map<std::pair<int, int>, tested_link> by_ends;
  for (const link_result& each : results) {
    const auto [known, is_new] =
        by_ends.try_emplace(std::minmax(each.rank, each.peer), tested_link{each, each.way});
    if (each.rank < each.peer) {
      known->second.lower = each;
    } else {
      known->second.upper = each.way;
    }
  }
  std::vector<tested_link> links;
  for (auto& [ends, link] : by_ends) {
    // Without the lower end's report, a sound link has no figures.
    if (link.lower.rank > link.lower.peer && link.lower.is_whole) continue;
    std::tie(link.lower.rank, link.lower.peer) = ends;
    links.push_back(std::move(link));
  }
  return links;
}

/// Names each host that has several links, all with a fault, while some other link is sound.
std::string blame(const std::map<int, std::string>& names, const std::vector<tested_link>& links) {
  std::string text;
  for (const auto& [rank, name] : names) {
    std::size_t faulty = 0;
    std::size_t sound = 0;
    for (const tested_link& each : links) {
      if (each.lower.rank == rank || each.lower.peer == rank)
        ++(each.fault.empty() ? sound : faulty);
    }
    if (faulty > 1 && sound == 0 && std::ranges::count(links, "", &tested_link::fault) > 0) {
      text += fmt::format(
          "All links of {} have a fault, so begin with its adapter and its cable.\n", name);
    }
  }
  return text;
}

}  // namespace

diagnosis diagnose(const std::map<int, std::string>& names, const std::vector<link_result>& results,
                   const std::set<int>& unheard) {
  std::vector<tested_link> links = join_ends(results);
  std::vector<link_result> whole;
  for (const tested_link& each : links) {
    if (each.lower.is_whole) whole.push_back(each.lower);
  }
  std::ranges::sort(whole, {}, &link_result::bytes_per_second);

  diagnosis found{.has_broken = !unheard.empty()};
  std::vector<std::vector<std::string>> rows{{"between", "and", "latency", "bandwidth", "path"}};
  std::string faults;
  for (tested_link& each : links) {
    const link_result& seen = each.lower;
    const bool is_broken = !seen.is_whole || seen.is_garbled || !seen.idle_rail.empty();
    each.fault = is_broken ? why_broken(seen) : why_slow(each, whole[whole.size() * 3 / 4]);
    (is_broken ? found.has_broken : found.has_slow) |= !each.fault.empty();
    if (!each.fault.empty()) {
      if (seen.way.device.find(',') != std::string::npos && seen.idle_rail.empty()) {
        each.fault +=
            fmt::format(". Any one of {} may be the cause, so check each alone", seen.way.device);
      }
      faults += fmt::format("{} to {} is {}: {}.\n", names.at(seen.rank), names.at(seen.peer),
                            is_broken ? "broken" : "slow", each.fault);
    } else if (links.size() > most_sound_links_shown) {
      continue;
    }
    rows.push_back({names.at(seen.rank), names.at(seen.peer),
                    seen.is_whole ? bench::rounded(seen.seconds_one_way * 1e6) + " us" : "-",
                    seen.is_whole ? bench::rounded(gigabits_of(seen)) + " Gb/s" : "-",
                    path_text(seen.way)});
  }
  for (const int rank : unheard) {
    faults += fmt::format("The report of {} did not reach {} directly.\n", names.at(rank),
                          names.begin()->second);
  }

  if (rows.size() > 1) found.text = bench::table(rows) + '\n';
  if (links.size() > most_sound_links_shown && !whole.empty()) {
    const link_result& middle = whole[whole.size() / 2];
    found.text += fmt::format("The median link has {} us and {} Gb/s, by {}.\n",
                              bench::rounded(middle.seconds_one_way * 1e6),
                              bench::rounded(gigabits_of(middle)), path_text(middle.way));
  }
  found.text += faults.empty()
                    ? fmt::format("Every link works, and none is slow ({} tested).\n", links.size())
                    : faults + blame(names, links);
  return found;
}

}  // namespace parley::tool
