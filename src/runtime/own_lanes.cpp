#include "runtime/own_lanes.hpp"

#include <sched.h>

#include <algorithm>

#include "base/archive.hpp"
#include "base/limits.hpp"
#include "base/signals_blocked.hpp"
#include "collective/formation.hpp"
#include "collective/group_negotiation.hpp"
#include "reactor/lane_set.hpp"
#include "reactor/refusals.hpp"
#include "transport/routes.hpp"

namespace parley::detail {
namespace {

using lane_ids = std::vector<std::uint64_t>;

/// What a rank says at the last step.
struct lane_report {
  application joining;
  std::optional<finding> trouble;
};

error lane_failure(std::size_t rank, const finding& cause) {
  return {errc::lane_failed, fmt::format("rank {}: {}{}{}", rank, cause.reason,
                                         cause.remedy.empty() ? "" : "; ", cause.remedy)};
}

}  // namespace

template <>
inline constexpr auto fields_of<lane_report> =
    std::tuple{&lane_report::joining, &lane_report::trouble};

/// One call of `duplicate`. Its first step begins in the call, and so takes its turn among the
/// parent's collectives. The rest waits for the other ranks and for components, on a thread of its
/// own.
class own_lanes::making {
 public:
  /// With the parent's lane held.
  making(own_lanes& owner, const group& parent)
      : owner_(owner), parent_(parent), members_(collective_group::of(parent)) {
    lane_ids offered{std::uint64_t{next_serial()} << 32U |
                     static_cast<std::uint32_t>(ranks().rank)};
    const std::scoped_lock lock(owner_.mutex_);
    for (lane_entry& each : owner_.entries_) {
      if (each.reserved_for != nullptr || each.context->groups_in_use > 0 ||
          each.members->job_ranks() != members_.members->job_ranks()) {
        continue;
      }
      each.reserved_for = this;
      offered.push_back(each.id);
    }
    offer_ = pack(offered);
  }

  /// Likewise.
  void begin() { ranks_.begin(std::move(offer_)); }

  /// Without a lane. Completes `result`.
  void finish(operation& result) noexcept {
    { const lane::guard has_begun(*members_.home); }
    try {
      result.attached = std::make_unique<stored_value<group>>(form_group(choose_lane()));
    } catch (const error&) {
      result.exception = std::current_exception();
    } catch (...) {
      result.exception =
          std::make_exception_ptr(error(errc::lane_failed, caught_finding({}).reason));
    }
    release_reserved();
    const lane::guard held(*members_.home);
    members_.home->complete(result, result.exception ? thrown : errc{});
  }

  void release_reserved() {
    const std::scoped_lock lock(owner_.mutex_);
    for (lane_entry& each : owner_.entries_) {
      if (each.reserved_for == this) each.reserved_for = nullptr;
    }
  }

 private:
  [[nodiscard]] const job& ranks() const noexcept { return members_.ranks(); }

  /// The first id that a rank offers is for a new lane, and the others are free ones.
  std::shared_ptr<lane_context> choose_lane() {
    std::vector<lane_ids> offers;
    for (const std::string& text : ranks_.end()) offers.push_back(unpack<lane_ids>(text));
    for (const std::uint64_t id : offers.front()) {
      const auto has_it = [id](const lane_ids& each) { return std::ranges::count(each, id) > 0; };
      if (id == offers.front().front() || !std::ranges::all_of(offers, has_it)) continue;
      const std::scoped_lock lock(owner_.mutex_);
      return std::ranges::find(owner_.entries_, id, &lane_entry::id)->context;
    }
    return make_lane(offers.front().front());
  }

  std::shared_ptr<lane> take_bare_lane() {
    const std::shared_ptr<lane>& first = owner_.setup_.home;
    std::unique_lock lock(owner_.mutex_);
    lane* bare = nullptr;
    if (owner_.bare_lanes_.empty()) {
      lock.unlock();
      bare = first->siblings().add();
    } else {
      bare = owner_.bare_lanes_.back();
      owner_.bare_lanes_.pop_back();
    }
    if (bare == nullptr) {
      throw failure({.reason = fmt::format("it has {} lanes of groups already, which is the limit",
                                           lane_set::most_own_lanes)});
    }
    return {first, bare};  // the main lane owns the others
  }

  /// The job's winners, or else no lane at all. `home` is taken with the first of them.
  negotiation activate(std::shared_ptr<const decision> chosen, std::shared_ptr<lane>& home,
                       const std::shared_ptr<transport_router>& transports = nullptr) try {
    negotiation again({.voter = ranks().rank, .falls_back = false});
    negotiate(again, again.resume(std::move(chosen)), ranks_,
              [&](const std::string& name) -> activated {
                try {
                  if (!home) home = take_bare_lane();
                } catch (...) {
                  return {.failed = caught_finding({})};
                }
                return try_to_make(owner_.plane_, again.outcome()->votes.framework,
                                   {name, home.get(), transports});
              });
    return again;
  } catch (const refusal& refused) {
    throw lane_failure(static_cast<std::size_t>(refused.said.ranks.front()), refused.cause);
  }

  std::shared_ptr<lane_context> make_lane(std::uint64_t id) {
    std::shared_ptr<lane> home;
    std::shared_ptr<transport_router> router;
    std::vector<negotiation> layers;
    try {
      if (const auto& transports = owner_.recipe_.transports) {
        router = build_routes(layers.emplace_back(activate(transports, home)), owner_.plane_,
                              members_.config(), ranks().rank);
      }
      layers.push_back(activate(owner_.recipe_.messaging, home, router));
    } catch (...) {
      const std::scoped_lock lock(owner_.mutex_);
      if (home) owner_.bare_lanes_.push_back(home.get());
      throw;
    }

    trace::name_lane(home->number(), id);
    std::shared_ptr<lane_context> made;
    {
      const lane::guard held(*home);
      for (const negotiation& each : layers) start_winners(each, *home, members_);
      made = make_lane_context(
          home, std::static_pointer_cast<messaging>(layers.back().active().begin()->second), router,
          owner_.surroundings_, owner_.plane_);
    }
    add(made, id);
    return made;
  }

  // A loss is posted to the main lane first, and then to all that are listed. So none is missed.
  void add(const std::shared_ptr<lane_context>& made, std::uint64_t id) {
    owner_.lanes_.add(made);
    std::vector<int> lost;
    {
      const lane_context& first = *owner_.lanes_.at(0);
      const lane::guard held(*first.home);
      first.home->polling().mail().deliver();
      lost = first.lost.among(members_);
    }
    {
      const lane::guard held(*made->home);
      for (const int member : lost) made->lost.add(members_.job_rank(member));
    }
    try {
      owner_.progress_.add(*made->home, makers_cpu_, owner_.plane_);
      const std::scoped_lock lock(owner_.mutex_);
      owner_.entries_.push_back({id, made, members_.members, this});
    } catch (...) {
      trouble_ = caught_finding({});
    }
  }

  // This step also shows that all ranks have started the lane.
  group form_group(const std::shared_ptr<lane_context>& chosen) {
    std::optional<context_lease> lease;
    {
      const lane::guard held(*chosen->home);
      lease.emplace(chosen->contexts);
    }
    if (lease->first() == context_lease::none)
      trouble_ = {.reason = "the lane has no context left"};
    const application mine{lease->first(), members_.rank, 0, 0, next_serial()};
    std::vector<application> all;
    try {
      for (const std::string& text : ranks_.gather(pack(lane_report{mine, trouble_}))) {
        const auto [joining, trouble] = unpack<lane_report>(text);
        if (trouble) throw lane_failure(all.size(), *trouble);
        all.push_back(joining);
      }
    } catch (...) {
      // Other ranks may have succeeded, and then send on these contexts.
      const lane::guard held(*chosen->home);
      if (mine.context != context_lease::none)
        chosen->lost.abandon_contexts(mine.context, errc::lane_failed);
      lease->forfeit();
      lease.reset();
      throw;
    }
    const lane::guard held(*chosen->home);
    return make_group(members_, chosen, *std::move(lease), all);
  }

  own_lanes& owner_;
  group parent_;
  collective_group& members_;
  int makers_cpu_ = ::sched_getcpu();
  std::optional<finding> trouble_;
  std::string offer_;
  group_allgather ranks_{members_, collective_kind::split, lane::user_code::held_back};
};

own_lanes::own_lanes(control_plane& plane, const rank_setup& setup, failure_service* failures,
                     recipe chosen, lane_list& all, progress_manager& progress_actors)
    : plane_(plane),
      setup_(setup),
      surroundings_{setup.config, setup.ranks, *this, failures},
      recipe_(std::move(chosen)),
      lanes_(all),
      progress_(progress_actors) {}

// The caller's copy of the parent outlives this call, so none that ends here is the last.
operation* own_lanes::start_duplicate(const group& parent) {
  {
    const std::scoped_lock lock(mutex_);
    if (is_closed_) return refuse_closed();
    ++under_way_;
  }
  const auto end_one = [this] {
    const std::scoped_lock lock(mutex_);
    --under_way_;
    all_made_.notify_all();
  };
  const auto steps = std::make_shared<making>(*this, parent);
  auto result = std::make_unique<operation>(group_state::of(parent).home.get());
  try {
    const signals_blocked inherited;
    setup_.pool->run([steps, done = result.get()] { steps->finish(*done); }, end_one);
  } catch (const std::system_error& cause) {
    steps->release_reserved();
    end_one();
    return refuse({errc::lane_failed, cause_of(cause)});
  }
  steps->begin();
  return result.release();
}

void own_lanes::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  all_made_.wait(lock, [this] { return under_way_ == 0; });
}

}  // namespace parley::detail
