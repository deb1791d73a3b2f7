#include "parley/detail/keyed_core.hpp"

#include <fmt/format.h>

#include "object/host.hpp"
#include "parley/detail/keys.hpp"
#include "parley/task_pool.hpp"
#include "reactor/outcome.hpp"

namespace parley::detail {
namespace {

constexpr unsigned shards_on_a_pool = 256;
constexpr std::size_t most_talks = std::size_t{1} << 17U;

// Reading the clock twice costs about a fiftieth of the time between two timed runs.
constexpr float seconds_between_timings = 2.5e-6F;
constexpr int most_runs_between_timings = 1024;

[[gnu::tls_model("initial-exec")]] constinit thread_local keyed_core::timing* innermost_timing =
    nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local const keyed_core::walk* innermost_walk =
    nullptr;

class later_work final : public runnable, public pooled {
 public:
  later_work(std::shared_ptr<const keyed_core> owner, std::function<void()> work)
      : owner_(std::move(owner)),
        hold_(&owner_->host().functions.tasks()),
        work_(std::move(work)) {}

  void run() noexcept override {
    this_code.scope = hold_.get();
    try {
      if (!owner_->host().is_closed()) work_();
    } catch (...) {
      fail_spawned_task(std::current_exception());
    }
    delete this;
  }

  void discard() noexcept override { delete this; }

 private:
  std::shared_ptr<const keyed_core> owner_;
  activity_hold hold_;
  std::function<void()> work_;
};

}  // namespace

keyed_core::keyed_core(const group& all, std::string its_title, std::string its_placing,
                       placement where)
    : members(all),
      title(std::move(its_title)),
      placing(std::move(its_placing)),
      shard_count(where.host() != nullptr && where.host()->is_concurrent() ? shards_on_a_pool : 1),
      meters_(shard_count),
      host_(std::make_unique<object_host>(*this, where)) {}

keyed_core::~keyed_core() = default;

void keyed_core::open(const action* const& actions) {
  placement where;
  std::shared_ptr<function_body> body = host_->open(actions, where);
  function_ = function_core(title, std::move(body), where);
}

void keyed_core::close() noexcept {
  if (is_forked_child) return;
  try {
    const code_frame never_waits({.what = this, .scope = &host_->functions.tasks()});
    before_closing();
  } catch (const error&) {
    // The runtime has ended first.
  }
  function_ = {};
  host_->close();
}

void keyed_core::note_sending(std::uint64_t hash, int rank, bool is_call) const {
  if (is_quiet_.load(std::memory_order_relaxed) && this_code.scope != &host_->functions.tasks()) {
    throw error(errc::object_busy,
                title + " is being balanced, saved or restored; wait for that first");
  }
  if (is_call && walk::is_under_way(*this)) {
    throw error(errc::would_block, title + " cannot answer a call while this thread walks it");
  }
  const timing* const sampled = innermost_timing;
  if (sampled == nullptr || &sampled->owner_ != this || rank == every_rank) return;
  object_host::shard_state& own = host_->shards[sampled->shard_];
  const object_host::talk heard{
      sampled->hash_, hash, rank,
      sampled->meter_ != nullptr ? static_cast<float>(sampled->meter_->interval) : 1};
  if (own.talks.size() < most_talks / shard_count) return own.talks.push_back(heard);
  own.talks[own.next_talk++ % own.talks.size()] = heard;
}

void keyed_core::run_later(std::function<void()> work) const {
  auto* const due = new later_work(shared_from_this(), std::move(work));
  lane& home = host_->functions.home();
  {
    const lane::guard held(home);
    if (!home.is_closed()) return home.continuations().push(*due);
  }
  due->discard();
  throw error(errc::closed);
}

void keyed_core::on_each_shard(responder& reply, const std::function<void(unsigned shard)>& step) {
  if (shard_count == 1) return step(0);
  reply.defer();
  const auto shared = std::make_shared<std::function<void(unsigned)>>(step);
  for (unsigned shard = 0; shard < shard_count; ++shard)
    host_->queue(
        shard, 0, [shared, shard] { (*shared)(shard); }, reply);
}

void keyed_core::refuse_for_exception(const std::string& what_threw) {
  const std::exception_ptr cause = std::current_exception();
  throw refused_request(code_of(cause) == errc::rank_lost ? errc::rank_lost : errc::function_threw,
                        fmt::format("threw in {}: {}", what_threw, text_of(cause)));
}

// Timing.

keyed_core::timing::timing(const keyed_core& owner, unsigned shard, std::uint64_t hash,
                           method_meter* meter, float& load) noexcept
    : owner_(owner),
      shard_(shard),
      hash_(hash),
      meter_(meter),
      load_(&load),
      outer_(std::exchange(innermost_timing, this)) {
  owner_.attention_.fetch_add(1, std::memory_order_relaxed);
}

keyed_core::timing::~timing() {
  charge();
  owner_.attention_.fetch_sub(1, std::memory_order_relaxed);
  innermost_timing = outer_;
}

void keyed_core::timing::charge() noexcept {
  if (load_ == nullptr) return;
  const auto end = std::chrono::steady_clock::now();
  const float seconds = std::chrono::duration<float>(end - start_).count();
  float& load = *std::exchange(load_, nullptr);
  load += seconds;
  if (meter_ == nullptr) return;

  // A run that was interrupted says little about those that were not timed.
  load += static_cast<float>(meter_->interval - 1) * std::min(seconds, 8 * meter_->mean_seconds);
  meter_->mean_seconds = meter_->mean_seconds >= 1
                             ? seconds
                             : meter_->mean_seconds + (seconds - meter_->mean_seconds) / 16;
  const auto usual = static_cast<unsigned>(std::clamp<float>(
      seconds_between_timings / meter_->mean_seconds, 1, most_runs_between_timings));
  // A fixed interval could fall in step with a loop over the keys.
  const std::uint64_t chance =
      mix_hash(hash_, static_cast<std::uint64_t>(end.time_since_epoch().count()));
  meter_->countdown = meter_->interval = static_cast<int>(1 + chance % (2 * usual - 1));
}

// Suspended methods.

keyed_core::suspension::suspension(std::shared_ptr<keyed_core> owner, unsigned shard,
                                   std::uint64_t hash, float& load,
                                   std::function<std::string()> describe)
    : owner_(std::move(owner)),
      executor_(&owner_->host().objects.executors.take({owner_.get(), shard, hash, &load},
                                                       std::move(describe))) {
  this_code.where = {executor_, owner_->host().where.level()};
}

// An object that has been erased ends with its last method.
keyed_core::suspension::~suspension() {
  const float* const load = owner_->host().objects.executors.give_back(*executor_);
  if (innermost_timing != nullptr && innermost_timing->load_ == load) innermost_timing->charge();
}

keyed_core::placement_keeper::placement_keeper() noexcept : before_(this_code.where) {}
keyed_core::placement_keeper::~placement_keeper() { this_code.where = before_; }

// Walks.

bool keyed_core::walk::is_under_way(const keyed_core& owner) noexcept {
  const walk* each = innermost_walk;
  while (each != nullptr && &each->owner_ != &owner) each = each->outer_;
  return each != nullptr;
}

keyed_core::walk::walk(const keyed_core& owner) : owner_(owner), outer_(innermost_walk) {
  object_host& host = owner.host();
  const strand* const inside = strand::occupant::current();
  // Two methods that each waited for the other's shard would never end.
  if (inside != nullptr &&
      (owner.shard_count != 1 || inside->where().host() != host.where.host())) {
    throw error(errc::would_block, "a method cannot walk " + owner.title +
                                       ", whose work may be running on another thread");
  }
  has_entered_ = inside != host.shards.front().order.get() && !is_under_way(owner);
  if (has_entered_) {
    host.note_walks(1);
    for (const auto& each : host.shards) each.order->enter();
  }
  owner_.attention_.fetch_add(1, std::memory_order_relaxed);
  innermost_walk = this;
}

keyed_core::walk::~walk() {
  innermost_walk = outer_;
  owner_.attention_.fetch_sub(1, std::memory_order_relaxed);
  if (!has_entered_) return;
  for (const auto& each : owner_.host().shards) each.order->leave();
  owner_.host().note_walks(-1);
}

}  // namespace parley::detail
