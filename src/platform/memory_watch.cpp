#include "platform/memory_watch.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <fstream>
#include <mutex>
#include <sstream>
#include <thread>

#include "base/event.hpp"
#include "base/shared_file.hpp"
#include "base/signals_blocked.hpp"
#include "base/threads.hpp"

namespace parley::detail {
namespace {

// Older headers lack these three.
constexpr int only_faults_of_user_code = 1;
constexpr std::uint64_t write_protect_faults = 1;
constexpr unsigned long write_protect_call = _IOWR(UFFDIO, 6, std::uint64_t[3]);

/// No page is ever protected, so the descriptor brings reports of changes and no faults.
descriptor open_reports() {
  for (const int scope : {only_faults_of_user_code, 0}) {
    descriptor made(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | scope)));
    if (!made && errno != EINVAL) break;  // that is the answer of a kernel without the flag
    uffdio_api wanted{.api = UFFD_API,
                      .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                  UFFD_FEATURE_EVENT_REMAP};
    if (made && ::ioctl(made.get(), UFFDIO_API, &wanted) == 0 &&
        (wanted.features & write_protect_faults) != 0) {
      return made;
    }
  }
  return {};
}

/// What all watches of a process share, since a mapping can have only one `userfaultfd`.
struct change_log {
  void append(address_range changed) noexcept {
    recent[count++ % recent.size()] = changed;
    raise_event(bell);
  }

  // It must not free memory, for it would wait for itself.
  void take_reports() noexcept {
    std::array<pollfd, 2> watched{{{reports.get(), POLLIN}, {stop.get(), POLLIN}}};
    while (::poll(watched.data(), watched.size(), -1) < 0 || watched[1].revents == 0) {
      // Reading releases the caller, whose next look at the log must find the change.
      const std::scoped_lock lock(mutex);
      uffd_msg said{};
      if (::read(reports.get(), &said, sizeof said) != sizeof said) continue;
      const auto& moved = said.arg.remap;
      append(said.event == UFFD_EVENT_REMAP
                 ? address_range{moved.from, moved.from + moved.len}
                 : address_range{said.arg.remove.start, said.arg.remove.end});
    }
    reports.close();  // before this thread gives up its stack
  }

  std::mutex users_mutex;  // guards the next four, and is taken before `mutex`
  int users = 0;
  descriptor reports;
  descriptor stop;
  std::thread reader;

  std::mutex mutex;  // guards the rest; its holder frees nothing
  descriptor bell = make_event();
  std::array<address_range, 1024> recent;
  std::uint64_t count = 0;
};

// Acquire and release publish a new log. A forked child leaves its parent's, and makes its own.
constinit std::atomic<change_log*> the_log{nullptr};

[[maybe_unused]] const int log_left_in_child = ::pthread_atfork(nullptr, nullptr, [] {
  if (change_log* const parents = the_log.exchange(nullptr)) parents->reports.close();
});

change_log& shared_log() {
  change_log* known = the_log.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto made = std::make_unique<change_log>();
  return the_log.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

/// The mappings that hold `pages`, if all are private and anonymous, or any will do.
std::optional<address_range> mappings_of(address_range pages, bool takes_any) {
  std::ifstream table("/proc/self/maps");
  std::optional<address_range> found;
  for (std::string line; std::getline(table, line);) {
    char* rest = nullptr;
    const std::uintptr_t start = std::strtoull(line.c_str(), &rest, 16);
    const std::uintptr_t end = std::strtoull(rest + 1, &rest, 16);
    if (end <= pages.start) continue;
    std::string rights;
    std::string skipped;
    std::uint64_t inode = 1;
    std::istringstream(rest) >> rights >> skipped >> skipped >> inode;
    if (!takes_any && (inode != 0 || !rights.ends_with('p'))) break;
    found = {found ? found->start : start, end};
    if (found->contains(pages)) return found;
  }
  return std::nullopt;
}

}  // namespace

bool memory_watch::sees_ordinary_memory() {
  static const bool is_allowed = static_cast<bool>(open_reports());
  return is_allowed;
}

void memory_watch::note_change(address_range changed) noexcept {
  change_log* const log = the_log.load(std::memory_order_acquire);
  if (log == nullptr) return;
  const std::scoped_lock lock(log->mutex);
  log->append(changed);
}

memory_watch::memory_watch()
    : bell_(checked(::fcntl(shared_log().bell.get(), F_DUPFD_CLOEXEC, 0), "fcntl")) {
  change_log& log = shared_log();
  const std::scoped_lock lock(log.users_mutex);
  if (log.users == 0) {
    log.stop = make_event();
    if (sees_ordinary_memory()) log.reports = open_reports();
    const signals_blocked inherited;
    if (log.reports) {
      log.reader = std::thread([&log] {
        note_own_thread();
        log.take_reports();
      });
    }
  }
  ++log.users;
}

memory_watch::~memory_watch() {
  change_log& log = *the_log.load(std::memory_order_acquire);
  const std::scoped_lock lock(log.users_mutex);
  if (--log.users != 0) return;
  raise_event(log.stop);
  if (log.reader.joinable()) log.reader.join();
  log.stop.close();
}

// Watching part of a mapping would split it, and `mremap` refuses what has been split.
bool memory_watch::add(address_range pages, bool is_in_arena) {
  const auto watch = [reports = shared_log().reports.get()](address_range wanted) {
    uffdio_register request{.range = {wanted.start, wanted.size()},
                            .mode = UFFDIO_REGISTER_MODE_WP};
    return ::ioctl(reports, UFFDIO_REGISTER, &request) == 0;
  };
  if (!shared_log().reports) return false;
  if (std::ranges::none_of(mappings_, [&](address_range each) { return each.contains(pages); })) {
    const std::optional<address_range> whole = mappings_of(pages, is_in_arena);
    if (!whole || !watch(*whole)) return false;
    mappings_.push_back(*whole);
  }
  // Another thread may have replaced a part of the mapping before it was watched.
  return watch(pages);
}

// The kernel fills only a page that is watched and absent, so `EEXIST` says that all is well.
bool memory_watch::still_holds(address_range pages) {
  const auto is_present = [](std::uintptr_t page) {
    uffdio_zeropage request{.range = {page, size_of_page()}};
    return ::ioctl(shared_log().reports.get(), UFFDIO_ZEROPAGE, &request) != 0 && errno == EEXIST;
  };
  if (is_present(pages.start) && is_present(pages.end - size_of_page())) return true;
  std::erase_if(mappings_, [&](address_range each) { return each.overlaps(pages); });
  return false;
}

// The kernel refuses this call from a change until its report is read. Its range is empty.
bool memory_watch::is_settled() const noexcept {
  const descriptor& reports = the_log.load(std::memory_order_acquire)->reports;
  const std::array<std::uint64_t, 3> no_page{};
  return !reports || ::ioctl(reports.get(), write_protect_call, no_page.data()) == 0 ||
         errno != EAGAIN;
}

std::vector<address_range> memory_watch::take_changes() {
  change_log& log = shared_log();
  std::vector<address_range> changes;
  for (;;) {
    std::unique_lock lock(log.mutex);
    if (changes_seen_ == log.count) return changes;
    const bool has_missed_some = log.count - changes_seen_ > log.recent.size();
    const address_range changed = has_missed_some ? address_range{0, UINTPTR_MAX}
                                                  : log.recent[changes_seen_ % log.recent.size()];
    changes_seen_ = has_missed_some ? log.count : changes_seen_ + 1;
    lock.unlock();
    changes.push_back(changed);
    std::erase_if(mappings_, [&](address_range each) { return each.overlaps(changed); });
  }
}

}  // namespace parley::detail
