#include "own_lanes.hpp"

#include <sched.h>

#include <algorithm>

#include "core/absence.hpp"
#include "core/archive.hpp"
#include "core/lane_set.hpp"
#include "core/limits.hpp"
#include "core/refusals.hpp"
#include "core/signals_blocked.hpp"
#include "group/formation.hpp"
#include "group/gathering.hpp"
#include "selection/activation_round.hpp"
#include "selection/weaving.hpp"

namespace parley::detail {
namespace {

using lane_ids = std::vector<std::uint64_t>;

/// What a rank says at each step after the first.
struct lane_report {
  std::string body;
  std::optional<finding> trouble = {};
};

}  // namespace

template <>
inline constexpr auto fields_of<lane_report> =
    std::tuple{&lane_report::body, &lane_report::trouble};

/// One call of `duplicate`. Its first step begins in the call, and so takes its turn among the
/// parent's collectives. The rest waits for the other ranks and for components, on a thread of its
/// own.
class own_lanes::making {
 public:
  /// With the parent's lane held.
  making(own_lanes& owner, const group& parent)
      : owner_(owner), parent_(parent), members_(group_state::of(parent)) {
    lane_ids offered{std::uint64_t{next_serial()} << 32U |
                     static_cast<std::uint32_t>(ranks().rank)};
    const std::scoped_lock lock(owner_.mutex_);
    for (berth& each : owner_.berths_) {
      if (each.reserved_for != nullptr || each.fitted->layers->groups_in_use > 0 ||
          each.members->job_ranks() != members_.members->job_ranks()) {
        continue;
      }
      each.reserved_for = this;
      offered.push_back(each.id);
    }
    mine_ = pack(offered);
  }

  /// Likewise.
  void begin() {
    step_ = {start_gathering(members_, collective_kind::split, turn_, mine_, texts_),
             hold::borrowing};
  }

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
    for (berth& each : owner_.berths_) {
      if (each.reserved_for == this) each.reserved_for = nullptr;
    }
  }

 private:
  [[nodiscard]] const job& ranks() const noexcept { return members_.ranks(); }

  std::vector<std::string> end_step() {
    if (operation* const running = step_.pending())
      members_.home->wait(*running, lane::user_code::held_back);
    step_.consume();
    return std::exchange(texts_, {});
  }

  /// What each rank gave. Throws on all if one has trouble.
  std::vector<std::string> gather(const lane_report& mine) {
    {
      const lane::guard held(*members_.home);
      mine_ = pack(mine);
      begin();
    }
    std::vector<std::string> bodies;
    for (const std::string& text : end_step()) {
      auto [body, trouble] = unpack<lane_report>(text);
      if (trouble) {
        throw error(errc::lane_failed,
                    fmt::format("rank {}: {}{}{}", bodies.size(), trouble->reason,
                                trouble->remedy.empty() ? "" : "; ", trouble->remedy));
      }
      bodies.push_back(std::move(body));
    }
    return bodies;
  }

  /// The first id that a rank offers is for a new lane, and the others are free ones.
  outfit& choose_lane() {
    std::vector<lane_ids> offers;
    for (const std::string& text : end_step()) offers.push_back(unpack<lane_ids>(text));
    for (const std::uint64_t id : offers.front()) {
      const auto has_it = [id](const lane_ids& each) { return std::ranges::count(each, id) > 0; };
      if (id == offers.front().front() || !std::ranges::all_of(offers, has_it)) continue;
      const std::scoped_lock lock(owner_.mutex_);
      return *std::ranges::find(owner_.berths_, id, &berth::id)->fitted;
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

  /// Returns the instances by their origin, transports first.
  std::vector<std::pair<std::string, instance*>> activate(outfit& made) const {
    control_plane& plane = owner_.plane_;
    const auto& [engine, transports] = owner_.recipe_;
    std::vector<std::pair<std::string, instance*>> all;
    if (transports) {
      instances_by_name carriers;
      for (const std::string& name : transports->winners_on(ranks().rank)) {
        carriers[name] = plane.make(transport::framework, {name, made.home.get()});
        all.emplace_back(transports->votes.origin_of(name), carriers[name].get());
      }
      made.own_transports =
          weave(transports, carriers, plane, members_.config(), ranks().rank, std::identity{});
    }
    made.engine = std::static_pointer_cast<messaging>(
        plane.make(messaging::framework, {engine, made.home.get(), made.own_transports}));
    all.emplace_back("messaging", made.engine.get());
    return all;
  }

  outfit& make_lane(std::uint64_t id) {
    const auto made =
        std::make_shared<outfit>(outfit{.started = std::make_shared<started_instances>()});
    std::vector<std::pair<std::string, instance*>> instances;
    lane_report mine;
    try {
      made->home = take_bare_lane();
      instances = activate(*made);
      std::vector<attempt> attempts;
      attempts.reserve(instances.size());
      for (const auto& [origin, each] : instances) attempts.push_back({origin, each->address()});
      mine.body = pack_attempts(attempts);
    } catch (...) {
      mine.trouble = caught_finding({});
    }
    std::shared_ptr<const activation_round> round;
    try {
      round = std::make_shared<const activation_round>(tally(gather(mine)));
    } catch (...) {
      const std::scoped_lock lock(owner_.mutex_);
      if (made->home) owner_.bare_lanes_.push_back(made->home.get());
      throw;
    }

    trace::name_lane(made->home->number(), id);
    {
      const lane::guard held(*made->home);
      for (const auto& each : instances) {
        made->started->start(
            *each.second, [round, origin = each.first, list = members_.members](int rank) {
              return list->contains(rank) ? round->address_of(origin, list->rank_of(rank)) : "";
            });
      }
      made->attach(owner_.surroundings_);
    }
    enrol(made, id);
    return *made;
  }

  // A loss reaches the main lane first, and then all that are listed. So none is missed.
  void enrol(const std::shared_ptr<outfit>& made, std::uint64_t id) {
    owner_.outfits_.add(made);
    std::vector<int> lost;
    {
      const outfit& first = *owner_.outfits_.at(0);
      const lane::guard held(*first.home);
      lost = first.layers->lost->among(members_);
    }
    {
      const lane::guard held(*made->home);
      for (const int member : lost) made->layers->lost->add(members_.job_rank(member));
    }
    try {
      owner_.crew_.add(*made, makers_cpu_);
      const std::scoped_lock lock(owner_.mutex_);
      owner_.berths_.push_back({id, made.get(), members_.members, this});
    } catch (...) {
      trouble_ = caught_finding({});
    }
  }

  // This step also shows that all ranks have started the lane.
  group form_group(const outfit& fitted) {
    group_family& family = *fitted.layers;
    std::optional<context_lease> lease;
    {
      const lane::guard held(*fitted.home);
      lease.emplace(family.contexts);
    }
    if (lease->first() == context_lease::none)
      trouble_ = {.reason = "the lane has no context left"};
    const application mine{lease->first(), members_.rank, 0, 0, next_serial()};
    std::vector<application> all;
    try {
      for (const std::string& body :
           gather({{reinterpret_cast<const char*>(&mine), sizeof mine}, trouble_})) {
        all.push_back(decode<application>(std::as_bytes(std::span{body})).value());
      }
    } catch (...) {
      // Other ranks may have succeeded, and then send on these contexts.
      const lane::guard held(*fitted.home);
      if (mine.context != context_lease::none)
        family.lost->abandon_contexts(mine.context, errc::lane_failed);
      lease->forfeit();
      lease.reset();
      throw;
    }
    const lane::guard held(*fitted.home);
    return make_group(members_, fitted.layers, *std::move(lease), all);
  }

  own_lanes& owner_;
  group parent_;
  group_state& members_;
  int makers_cpu_ = ::sched_getcpu();
  std::optional<finding> trouble_;
  std::optional<int> turn_;
  std::string mine_;
  std::vector<std::string> texts_;
  future_base step_;
};

own_lanes::own_lanes(control_plane& plane, const rank_setup& setup, overseer* judge, recipe chosen,
                     outfits& all, progress_crew& crew)
    : plane_(plane),
      setup_(setup),
      surroundings_{setup.config, setup.ranks, plane, *this, judge},
      recipe_(std::move(chosen)),
      outfits_(all),
      crew_(crew) {}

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
    setup_.helpers->run([steps, done = result.get()] { steps->finish(*done); }, end_one);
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
