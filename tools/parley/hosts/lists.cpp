#include "hosts/lists.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <sstream>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/spelling.hpp"
#include "process/child.hpp"

namespace parley::tool {
namespace {

using detail::lower_case;
using detail::quoted_briefly;

int count_of_slots(std::string_view text) {
  const auto count = detail::whole_number(detail::trimmed(text));
  if (count && *count >= 1 && *count <= 65536) return *count;
  throw std::runtime_error(quoted_briefly(text) + " is no number of slots, from 1 to 65536");
}

/// `a` or `a:4`.
host_slots read_host(std::string_view entry) {
  const std::size_t colon = entry.find(':');
  host_slots host{std::string(detail::trimmed(entry.substr(0, colon)))};
  const auto is_allowed = [](unsigned char each) {
    return std::isalnum(each) != 0 ||
           std::string_view("._-@").find(static_cast<char>(each)) != std::string::npos;
  };
  if (host.name.empty() || host.name.starts_with('-') ||
      !std::ranges::all_of(host.name, is_allowed)) {
    throw std::runtime_error(quoted_briefly(host.name) + " is no name of a host" +
                             (host.name.find('[') != std::string::npos
                                  ? "; `scontrol show hostnames` writes out a range"
                                  : ""));
  }
  if (colon != std::string::npos) host.slots = count_of_slots(entry.substr(colon + 1));
  return host;
}

void add_host(std::vector<host_slots>& hosts, host_slots added) {
  // Most repeats follow each other.
  const auto known = std::find_if(hosts.rbegin(), hosts.rend(), [&](const host_slots& each) {
    return ::strcasecmp(each.name.c_str(), added.name.c_str()) == 0;
  });
  if (known == hosts.rend()) return hosts.push_back(std::move(added));
  known->slots = std::min(known->slots + added.slots, 1 << 20);
  known->most = std::min(known->most, added.most);
}

void add_hostfile_line(std::vector<host_slots>& hosts, const std::string& line) {
  std::string text;
  for (const char each : line.substr(0, line.find('#'))) {
    const bool is_space = std::isspace(static_cast<unsigned char>(each)) != 0;
    if (each == '=' || each == ':') text = detail::trimmed(text);
    if (!is_space || !(text.ends_with('=') || text.ends_with(':'))) text += each;
  }
  std::istringstream words(text);
  std::string word;
  if (!(words >> word)) return;
  host_slots host = read_host(word);
  bool has_slots = word.find(':') != std::string::npos;
  while (words >> word) {
    const std::string key = lower_case(word.substr(0, word.find('=') + 1));
    if (key == "slots=" || key == "cpu=" || key == "count=") {
      host.slots = count_of_slots(word.substr(key.size()));
      has_slots = true;
    } else if (key == "max_slots=" || key == "max-slots=") {
      host.most = count_of_slots(word.substr(key.size()));
      if (!has_slots) host.slots = host.most;
    } else {
      throw std::runtime_error(
          quoted_briefly(word) +
          " cannot be honoured; a line has one host, and may have slots=N and max_slots=N");
    }
  }
  add_host(hosts, std::move(host));
}

/// `4(x2),1`.
std::vector<int> slots_in_slurm(const std::string& text) {
  std::vector<int> counts;
  std::istringstream runs(text);
  for (std::string run; std::getline(runs, run, ',');) {
    const std::size_t times = run.find("(x");
    counts.insert(counts.end(), times == std::string::npos ? 1 : std::stoul(run.substr(times + 2)),
                  count_of_slots(run.substr(0, times)));
  }
  return counts;
}

}  // namespace

void add_host_list(std::vector<host_slots>& hosts, std::string_view list) {
  std::istringstream entries{std::string(list)};
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (!detail::trimmed(entry).empty()) add_host(hosts, read_host(entry));
  }
  if (hosts.empty()) throw std::runtime_error(quoted_briefly(list) + " names no host");
}

void add_hostfile(std::vector<host_slots>& hosts, const std::string& path) {
  constexpr std::size_t largest_hostfile = std::size_t{16} << 20U;
  std::string text = detail::read_file(path, largest_hostfile);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    try {
      std::istringstream parts(line);
      for (std::string part; std::getline(parts, part, '\r');) add_hostfile_line(hosts, part);
    } catch (const std::runtime_error& bad) {
      throw std::runtime_error(fmt::format("{}, line {}: {}", path, number, bad.what()));
    }
  }
  if (hosts.empty()) throw std::runtime_error(path + " names no host");
}

std::vector<host_slots> allocated_hosts() {
  using detail::variable;
  const std::string nodes(variable("SLURM_JOB_NODELIST"));
  // srun gives its tasks the number of a step. That of salloc's shell is too large for an int.
  const bool is_task = detail::whole_number(variable("SLURM_STEP_ID")).value_or(-1) >= 0 &&
                       variable("SLURM_STEP_NUM_TASKS") != "1";
  if (nodes.empty() || is_task || !variable("PMI_FD").empty() || !variable("PMIX_RANK").empty())
    return {};

  const bool is_one_name = nodes.find_first_of("[,") == std::string::npos;
  std::istringstream names(is_one_name ? nodes
                                       : bench::child({"scontrol", "show", "hostnames", nodes}, {})
                                             .finish(std::chrono::minutes(1)));
  const std::vector<int> counts = slots_in_slurm(std::string(variable("SLURM_TASKS_PER_NODE")));
  std::vector<host_slots> hosts;
  for (std::string name; names >> name;)
    hosts.push_back({name, hosts.size() < counts.size() ? counts[hosts.size()] : 1});
  return hosts;
}

bool is_this_host(const std::string& name) {
  utsname system{};
  ::uname(&system);
  const std::string own = lower_case(system.nodename);
  const std::string given = lower_case(name);
  const bool is_longer_form = given.starts_with(own + '.') && own.find('.') == std::string::npos;
  return given == own || own.starts_with(given + '.') || is_longer_form || given == "localhost" ||
         given == "127.0.0.1" || name == detail::variable("SLURMD_NODENAME");
}

}  // namespace parley::tool
