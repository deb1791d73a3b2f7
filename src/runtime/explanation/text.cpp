// An explanation for people: the result first, and then the reasons.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text_table.hpp"
#include "parley/component/collective.hpp"
#include "runtime/explanation/explanation.hpp"

namespace parley::detail {
namespace {

/// Of a job on many hosts, the first line names this many.
constexpr std::size_t most_hosts_named = 4;

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string size_in_words(std::uint64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  std::string words = fmt::format("{} B", bytes);
  auto amount = static_cast<double>(bytes);
  for (const char* unit : units) {
    amount /= 1024;
    if (amount >= 1) words = fmt::format("{:.1f} {}", amount, unit);
  }
  return words;
}

std::string speed_in_words(double gigabits) { return fmt::format("{:g} Gb/s", gigabits); }

// TCP on `ib0` has the link, but not RDMA.
bool is_rdma(const path::wire& way) {
  return way.transport != "tcp" && !way.link.empty() && way.link != "memory" &&
         way.link != "loopback" && way.link != "Ethernet";
}

std::size_t job_size(const verdict& agreed) {
  std::size_t ranks = 0;
  for (const verdict::host& each : agreed.hosts) ranks += each.ranks.size();
  return ranks;
}

std::string placement(const verdict& agreed) {
  std::vector<std::string> hosts;
  for (const verdict::host& each : agreed.hosts) {
    const bool is_too_many = hosts.size() == most_hosts_named;
    hosts.push_back(is_too_many ? "…" : each.name + ": " + rank_ranges(each.ranks));
    if (is_too_many) break;
  }
  return fmt::format("{} on {} ({})\n", counted(job_size(agreed), "rank"),
                     counted(agreed.hosts.size(), "host"), joined(hosts, ", "));
}

std::string medium_of(const path::wire& way) {
  if (way.link == "memory") return "shared memory";
  return is_rdma(way) ? way.link : fmt::format("{} over {}", way.transport, way.link);
}

std::string outcome_text(const explanation& whole) {
  std::vector<std::string> clauses;
  for (const distance apart : {distance::same_host, distance::other_host}) {
    std::vector<std::string> media;
    for (const route& each : whole.routes) {
      if (each.apart != apart) continue;
      for (const path::wire& wire : wires_of(each.way)) {
        const std::string medium = medium_of(wire);
        if (std::ranges::count(media, medium) == 0) media.push_back(medium);
      }
    }
    if (media.empty()) continue;
    clauses.push_back(joined(media, " and ") +
                      (apart == distance::same_host ? " within a host" : " between hosts"));
  }
  return fmt::format("Messages go through messaging/{}: {}.\n", whole.routes.at(0).way.component,
                     clauses.empty() ? "they stay within the process" : joined(clauses, ", "));
}

std::string why_closed(std::string_view framework) {
  if (framework == balancer::framework) return "it is chosen at the first balance";
  if (framework == collective_algorithm::framework) return "there are only Parley's own algorithms";
  return "nothing needs it";
}

std::string candidates(const verdict& agreed) {
  const std::size_t ranks = job_size(agreed);
  std::vector<row> rows{{"framework", "component", "outcome", "why"}};
  for (const verdict::framework& framework : agreed.frameworks) {
    std::string label = framework.name;
    if (!framework.open) {
      rows.push_back({std::exchange(label, {}), "-", "closed", why_closed(framework.name)});
    }
    for (const verdict::candidate& each : framework.candidates) {
      const std::string where = each.ranks.size() == ranks ? "" : name_ranks(each.ranks) + ": ";
      rows.push_back({std::exchange(label, {}), each.component, std::string{name_of(each.outcome)},
                      where + each.why});
      // Another way in is no remedy for a job that has found one.
      if (!each.remedy.empty() && framework.name != "bootstrap") {
        rows.push_back({"", "", "", "(" + each.remedy + ")"});
      }
    }
  }
  return as_table(rows);
}

std::string paths(const explanation& whole) {
  constexpr std::array peers{"itself", "same host", "other hosts"};
  const bool has_traffic = std::any_of(whole.routes.begin(), whole.routes.end(),
                                       [](const route& each) { return each.bytes > 0; });
  std::vector<row> rows{{"ranks", "to", "sent", "path"}};
  for (const route& each : whole.routes) {
    rows.push_back({rank_ranges(each.ranks), peers.at(static_cast<std::size_t>(each.apart)),
                    size_in_words(each.bytes), in_words(each, whole)});
  }
  if (!has_traffic) {
    for (row& cells : rows) cells.erase(cells.begin() + 2);
  }
  return as_table(rows);
}

std::string device_paths(const explanation& whole) {
  if (whole.device_routes.empty()) return {};
  std::vector<row> rows{{"ranks", "received", "path of GPU buffers"}};
  for (const auto& [way, bytes, ranks] : whole.device_routes) {
    rows.push_back({rank_ranges(ranks), size_in_words(bytes),
                    std::string{device_way_names.at(way).description}});
  }
  return '\n' + as_table(rows);
}

std::string ports(const explanation& whole) {
  if (whole.ports.empty()) {
    const auto uses_rdma = [](const route& each) {
      return std::ranges::any_of(wires_of(each.way), is_rdma);
    };
    return std::ranges::any_of(whole.routes, uses_rdma) ? "No port of InfiniBand or RoCE found.\n"
                                                        : "No RDMA device found.\n";
  }
  std::vector<row> rows{{"RDMA port", "ranks", "state", "link", "speed", "driven by"}};
  for (const auto& [port, driver, ranks] : whole.ports) {
    rows.push_back({port.name(), rank_ranges(ranks), port.state, port.link,
                    speed_in_words(port.gigabits_per_second), driver.empty() ? "nobody" : driver});
    for (const finding& each : port.obstacles) {
      rows.push_back({"", fmt::format("{} [{}]", each.reason, each.code)});
      if (!each.remedy.empty()) rows.push_back({"", "(" + each.remedy + ")"});
    }
  }
  return as_table(rows);
}

std::string balances(const explanation& whole) {
  if (whole.balances.empty()) return {};
  std::vector<row> rows{
      {"balanced", "times", "objects moved", "balancer", "largest load over the mean"}};
  for (const balance_record& each : whole.balances) {
    rows.push_back({each.title, std::to_string(each.times), std::to_string(each.moved),
                    each.strategy,
                    fmt::format("{:.2f} → {:.2f}, as {}", each.imbalance_before,
                                each.imbalance_after, each.reason)});
  }
  return '\n' + as_table(rows);
}

/// A setting that would make a component win that could run on all ranks.
std::string another_choice(const verdict& agreed) {
  for (auto framework = agreed.frameworks.rbegin(); framework != agreed.frameworks.rend();
       ++framework) {
    for (const verdict::candidate& each : framework->candidates) {
      if (framework->open && each.ranks.size() == job_size(agreed) &&
          each.why.starts_with("it would work")) {
        return fmt::format(" To try another choice: --set {}={}", framework->name, each.component);
      }
    }
  }
  return {};
}

std::string parameters(const explanation& whole) {
  std::string text;
  if (!whole.changed.empty()) {
    std::vector<row> rows{{"parameter", "value", "set by"}};
    for (const setting& each : whole.changed) rows.push_back({each.name, each.value, each.origin});
    text = as_table(rows) + '\n';
  }
  return fmt::format("{}All {}parameters have their defaults.{}\n", text,
                     text.empty() ? "" : "other ", another_choice(whole.agreed));
}

}  // namespace

std::string in_words(const route& taken, const explanation& whole) {
  const path& way = taken.way;
  if (way.transport.empty()) return way.component + ", not connected";
  const bool is_own_transport = std::any_of(
      whole.agreed.frameworks.begin(), whole.agreed.frameworks.end(),
      [](const verdict::framework& each) { return each.name == "transport" && each.open; });
  const std::vector<path::wire> wires = wires_of(way);
  std::vector<std::string> parts;
  for (const path::wire& each : wires) {
    std::string& part = parts.emplace_back(each.transport);
    if (!each.device.empty()) part += " on " + each.device;
    if (!each.link.empty()) part += ", " + each.link;
    if (each.gigabits_per_second > 0) part += ", " + speed_in_words(each.gigabits_per_second);
  }
  std::string words = (is_own_transport ? "" : way.component + " → ") + joined(parts, " + ");
  if (taken.apart != distance::other_host || std::ranges::any_of(wires, is_rdma)) return words;
  return words + (whole.ports.empty() ? "; no RDMA device found" : "; RDMA is not used");
}

std::string to_text(const explanation& whole) {
  const std::string used =
      whole.interface.empty() ? "" : fmt::format("The program uses {}.\n", whole.interface);
  return joined(std::vector<std::string>{placement(whole.agreed) + used + outcome_text(whole),
                                         paths(whole) + device_paths(whole) + balances(whole),
                                         candidates(whole.agreed), ports(whole), parameters(whole)},
                "\n");
}

}  // namespace parley::detail
