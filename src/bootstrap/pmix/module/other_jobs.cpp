#include "bootstrap/pmix/module/other_jobs.hpp"

#include <array>
#include <deque>

#include "base/environment.hpp"
#include "bootstrap/pmix/module/status.hpp"

namespace parley::detail::pmix {
namespace {

// Not a name of Parley's own, since those are all parameters.
constexpr const char* parent_variable = "PMIX_PARLEY_PARENT_PORT";

std::string key_for(const std::string& name) {
  std::string key = "parley." + name;
  if (key.size() <= PMIX_MAX_KEYLEN) return key;
  throw failure({.code = "pmix.name_too_long", .reason = "a name may have 500 characters"});
}

}  // namespace

void spawn_job(std::vector<experimental::program> programs, const std::string& parent_port) {
  std::string assignment = fmt::format("{}={}", parent_variable, parent_port);
  std::array<char*, 2> environment{assignment.data()};
  std::deque<std::vector<char*>> words;
  std::vector<pmix_app_t> all;
  for (experimental::program& each : programs) {
    std::vector<char*>& own = words.emplace_back();
    for (std::string& word : each.command) own.push_back(word.data());
    own.push_back(nullptr);
    all.push_back({.cmd = own.front(),
                   .argv = own.data(),
                   .env = environment.data(),
                   .cwd = each.folder.data(),
                   .maxprocs = each.ranks});
  }
  pmix_nspace_t made{};
  require(PMIx_Spawn(nullptr, 0, all.data(), all.size(), made), "PMIx_Spawn");
}

std::string port_of_parent() { return std::string{variable(parent_variable)}; }

// Launchers differ in whether they refuse a name that is taken, or one that is not there.

bool publish_name(const std::string& name, const std::string& port) {
  if (look_up_name(name)) return false;
  pmix_info_t entry{};
  const std::string key = key_for(name);
  PMIX_INFO_LOAD(&entry, key.c_str(), port.c_str(), PMIX_STRING);
  const pmix_status_t status = PMIx_Publish(&entry, 1);
  PMIX_INFO_DESTRUCT(&entry);
  require(status, "PMIx_Publish");
  return true;
}

bool unpublish_name(const std::string& name) {
  if (!look_up_name(name)) return false;
  std::string key = key_for(name);
  std::array<char*, 2> keys{key.data()};
  require(PMIx_Unpublish(keys.data(), nullptr, 0), "PMIx_Unpublish");
  return true;
}

std::optional<std::string> look_up_name(const std::string& name) {
  pmix_pdata_t entry{};
  key_for(name).copy(entry.key, PMIX_MAX_KEYLEN);
  const pmix_status_t status = PMIx_Lookup(&entry, 1, nullptr, 0);
  if (status == PMIX_ERR_NOT_FOUND) return std::nullopt;
  require(status, "PMIx_Lookup");
  std::optional<std::string> port;
  if (entry.value.type == PMIX_STRING) port = entry.value.data.string;
  PMIX_PDATA_DESTRUCT(&entry);
  return port;
}

}  // namespace parley::detail::pmix
