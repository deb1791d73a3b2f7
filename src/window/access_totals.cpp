#include "window/access_totals.hpp"

#include <pthread.h>

#include <mutex>
#include <set>

#include "parley/detail/access_counts.hpp"

namespace parley::detail {
namespace {

void add_accesses(counters::window_accesses& sum, const access_counts& more) noexcept {
  const access_count* next = more.data();
  for (counters::traffic* each : {&sum.puts, &sum.gets, &sum.atomics}) {
    each->messages += next->accesses.load(std::memory_order_relaxed);
    each->bytes += next->bytes.load(std::memory_order_relaxed);
    ++next;
  }
}

void clear_accesses(access_counts& counted) noexcept {
  for (access_count& each : counted) each.accesses = each.bytes = 0;
}

// A key's destructor, unlike a thread-local object's, does not run before the exit handlers.
struct access_registry {
  access_registry() { ::pthread_key_create(&key, on_thread_end); }

  static access_registry& get() {
    static access_registry only;
    return only;
  }

  static void on_thread_end(void* /*unused*/) {
    access_registry& all = get();
    const std::scoped_lock lock(all.mutex);
    add_accesses(all.of_ended_threads, own_accesses);
    clear_accesses(own_accesses);
    all.threads.erase(&own_accesses);
  }

  pthread_key_t key{};
  std::mutex mutex;  // guards the rest; no other lock is taken under it
  std::set<access_counts*> threads;
  counters::window_accesses of_ended_threads;
};

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local access_counts own_accesses{};

void list_own_accesses() noexcept {
  access_registry& all = access_registry::get();
  const std::scoped_lock lock(all.mutex);
  all.threads.insert(&own_accesses);
  ::pthread_setspecific(all.key, &own_accesses);
}

counters::window_accesses count_window_accesses() {
  access_registry& all = access_registry::get();
  const std::scoped_lock lock(all.mutex);
  counters::window_accesses sum = all.of_ended_threads;
  for (const access_counts* each : all.threads) add_accesses(sum, *each);
  return sum;
}

void reset_window_accesses() {
  access_registry& all = access_registry::get();
  const std::scoped_lock lock(all.mutex);
  all.of_ended_threads = {};
  for (access_counts* each : all.threads) clear_accesses(*each);
}

}  // namespace parley::detail
