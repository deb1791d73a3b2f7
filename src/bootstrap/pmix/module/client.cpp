// A rank's side of PMIx.
#include <fmt/format.h>
#include <pmix.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "bootstrap/pmix/entry.hpp"
#include "bootstrap/pmix/module/other_jobs.hpp"
#include "bootstrap/pmix/module/status.hpp"
#include "bootstrap/stored_bootstrap.hpp"
#include "config/module.hpp"

namespace parley::detail::pmix {
namespace {

using clock = std::chrono::steady_clock;

failure launcher_gone() {
  return failure({.code = "pmix.launcher_gone", .reason = "the launcher closed its connection"});
}

/// What libpmix's thread tells the others. Its handlers take no argument of ours, and may be called
/// after their client has gone, so there is one for the process.
struct mailbox {
  template <class Change>
  void tell(Change change) {
    const std::scoped_lock lock(mutex);
    change();
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::optional<pmix_status_t> fence;
  bool is_gone = false;
  bool has_left = false;
};

mailbox& news() {
  static auto* const only = new mailbox;
  return *only;
}

void on_connection_lost(std::size_t /*handler*/, pmix_status_t /*status*/,
                        const pmix_proc_t* /*source*/, pmix_info_t* /*info*/, std::size_t /*count*/,
                        pmix_info_t* /*results*/, std::size_t /*result_count*/,
                        pmix_event_notification_cbfunc_fn_t done, void* context) {
  news().tell([] { news().is_gone = true; });
  if (done != nullptr) done(PMIX_SUCCESS, nullptr, 0, nullptr, nullptr, context);
}

/// Only for scalars, which need no release.
template <class T>
pmix_info_t directive(const char* key, T value, pmix_data_type_t type) {
  pmix_info_t made{};
  PMIX_INFO_LOAD(&made, key, &value, type);
  return made;
}

struct release_value {
  void operator()(pmix_value_t* value) const noexcept { PMIX_VALUE_RELEASE(value); }
};

class client final : public stored_bootstrap {
 public:
  client() {
    if (const pmix_status_t status = PMIx_Init(&self_, nullptr, 0); status != PMIX_SUCCESS) {
      throw failure({.code = "pmix.unreachable",
                     .reason = fmt::format("the launcher is out of reach (PMIx_Init: {})",
                                           PMIx_Error_string(status)),
                     .remedy = "A wrapper or container must keep the PMIX_ variables, the "
                               "launcher's loopback and its temporary folder."});
    }
    const auto job_size = fetch(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, time_point::max());
    size_ = static_cast<int>(job_size->data.uint32);
    if (rank() < 0 || rank() >= size_) require(PMIX_ERR_BAD_PARAM, "reading the rank");
    news().tell([] { news().has_left = false; });
  }

  [[nodiscard]] int rank() const override { return static_cast<int>(self_.rank); }
  [[nodiscard]] int size() const override { return size_; }

  void put(const std::string& key, std::string_view value, time_point /*deadline*/) override {
    std::string bytes = '.' + std::string(value);  // an empty value would count as none
    pmix_value_t packed{.type = PMIX_BYTE_OBJECT, .data = {.bo = {bytes.data(), bytes.size()}}};
    require(PMIx_Put(PMIX_GLOBAL, full_key(key).c_str(), &packed), "PMIx_Put");
  }

  // Launchers differ in whether they fetch a rank's later values by themselves, so each barrier
  // brings all values to every host's server. Not all of them honour a time-out either.
  void barrier(time_point deadline) override {
    require(PMIx_Commit(), "PMIx_Commit");
    mailbox& box = news();
    box.tell([&] { box.fence.reset(); });
    const auto on_end = [](pmix_status_t status, void* /*unused*/) {
      news().tell([&] { news().fence = status; });
    };
    require(PMIx_Fence_nb(nullptr, 0, &collect_, 1, on_end, nullptr), "PMIx_Fence");
    std::unique_lock lock(box.mutex);
    if (!box.changed.wait_until(lock, deadline, [&] { return box.fence || box.is_gone; })) {
      throw ranks_are_late("pmix.timeout");
    }
    if (!box.fence) throw launcher_gone();
    require(*box.fence, "PMIx_Fence");
  }

  std::string get(int owner, const std::string& key, time_point deadline) override {
    const auto found =
        fetch(static_cast<pmix_rank_t>(owner), full_key(key), PMIX_BYTE_OBJECT, deadline);
    const auto [bytes, size] = found->data.bo;
    return size == 0 ? std::string{} : std::string(bytes + 1, size - 1);
  }

  void spawn(const std::vector<experimental::program>& programs, const std::string& parent_port,
             time_point /*deadline*/) override {
    spawn_job(programs, parent_port);
  }

  std::string parent_port(time_point /*deadline*/) override { return port_of_parent(); }

  std::optional<int> program_number(time_point deadline) override try {
    return static_cast<int>(fetch(self_.rank, PMIX_APPNUM, PMIX_UINT32, deadline)->data.uint32);
  } catch (const failure&) {
    return std::nullopt;
  }

  bool publish(const std::string& name, const std::string& port, time_point /*deadline*/) override {
    return publish_name(name, port);
  }

  bool unpublish(const std::string& name, time_point /*deadline*/) override {
    return unpublish_name(name);
  }

  std::optional<std::string> look_up(const std::string& name, time_point /*deadline*/) override {
    return look_up_name(name);
  }

  void go_live() override {
    std::array<pmix_status_t, 2> events{PMIX_ERR_LOST_CONNECTION, PMIX_ERR_UNREACH};
    handler_ = PMIx_Register_event_handler(events.data(), events.size(), nullptr, 0,
                                           on_connection_lost, nullptr, nullptr);
  }

  void listen(failure_service::listener& /*told*/) override {
    mailbox& box = news();
    std::unique_lock lock(box.mutex);
    box.changed.wait(lock, [&] { return box.is_gone || box.has_left; });
    if (!box.has_left) throw launcher_gone();
  }

  void leave() override {
    news().tell([] { news().has_left = true; });
    if (handler_ >= 0) {
      PMIx_Deregister_event_handler(static_cast<std::size_t>(handler_), nullptr, nullptr);
    }
    PMIx_Finalize(nullptr, 0);
  }

  // `PMIx_Abort` waits for an answer, which a launcher that is cut off would never give. Every
  // launcher that serves PMIx ends a job when a rank exits without `PMIx_Finalize`.
  void abort(int /*status*/) noexcept override {}

 private:
  static std::string full_key(const std::string& key) { return "parley." + key; }

  [[nodiscard]] std::unique_ptr<pmix_value_t, release_value> fetch(pmix_rank_t owner,
                                                                   const std::string& key,
                                                                   pmix_data_type_t type,
                                                                   time_point deadline) const {
    pmix_proc_t whose = self_;
    whose.rank = owner;
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(deadline - clock::now()).count();
    const pmix_info_t limit = directive(
        PMIX_TIMEOUT, static_cast<int>(std::clamp<std::int64_t>(seconds, 1, 86'400)), PMIX_INT);
    pmix_value_t* found = nullptr;
    require(PMIx_Get(&whose, key.c_str(), &limit, 1, &found), "PMIx_Get");
    std::unique_ptr<pmix_value_t, release_value> owned(found);
    if (found->type != type) require(PMIX_ERR_TYPE_MISMATCH, "PMIx_Get");
    return owned;
  }

  pmix_proc_t self_{};
  int size_ = 0;
  pmix_status_t handler_ = -1;
  const pmix_info_t collect_ = directive(PMIX_COLLECT_DATA, true, PMIX_BOOL);
};

std::unique_ptr<bootstrap> join() { return std::make_unique<client>(); }

// The text goes on: `OpenPMIx 4.2.2 (PMIx Standard: ...`.
std::string library_version() {
  const std::string text = PMIx_Get_version();
  const std::size_t start = std::min(text.find_first_of("0123456789"), text.size());
  return text.substr(start, text.find(' ', start) - start);
}

constexpr entry functions{.join = join};

}  // namespace

extern "C" const module_exports parley_module{PARLEY_MODULE_VERSION, &functions, library_version};

}  // namespace parley::detail::pmix
