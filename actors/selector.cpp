// Counts the references to one framework, and negotiates with the other ranks to open it.
#include <algorithm>
#include <map>

#include "actor_base.hpp"
#include "core/runtime_parameters.hpp"
#include "core/started_instances.hpp"
#include "parley/component/lane.hpp"
#include "selection/activation_round.hpp"
#include "selection/idle_ports.hpp"
#include "selection/weaving.hpp"
#include "trace/recorder.hpp"

namespace parley::detail {
namespace {

using names_of_components = std::vector<std::string>;

/// Whether all ranks met it alike, and so can go on together to the next offer.
bool leaves_ranks_in_step(const refusal& refused) {
  return refused.agreed && !refused.said.code.starts_with("job.");
}

std::string gist_of(done_atom /*unused*/) { return "done"; }

std::string gist_of(const activated& outcome) {
  return outcome.failed ? "failed: " + outcome.failed->reason : "active";
}

std::string gist_of(const named_answer& given) {
  const auto* const no = std::get_if<decline>(&given.said);
  return no != nullptr ? "decline: " + no->reason
                       : fmt::format("offer, priority {}", std::get<offer>(given.said).priority);
}

class selector final : public actor_base<selector_actor> {
 public:
  selector(caf::actor_config& config, std::string_view framework,
           const std::vector<any_component>& components, membership_actor membership,
           shared_setup setup)
      : actor_base(config),
        framework_(framework),
        membership_(std::move(membership)),
        setup_(std::move(setup)) {
    for (const any_component& each : components) {
      if (each.framework != framework) continue;
      names_.emplace_back(each.name);
      hosts_[names_.back()] = spawn_component(system(), each, setup_);
    }
  }

  behavior_type make_behavior() override {
    return {[this](open_atom) { return request_of(purpose::open); },
            [this](release_atom) {
              if (references_ > 0 && --references_ == 0) close([] {});
            },
            [this](survey_atom) { return request_of(purpose::survey); },
            [this](ballot_atom) { return request_of(purpose::ballot); },
            [this](make_atom, commission& wanted) {
              return request_of(purpose::make, std::move(wanted));
            },
            [this](verdict_atom) { return made_ ? decisions{*made_} : decisions{}; },
            [this](close_atom) {
              auto reply = make_response_promise<done_atom>();
              close([reply]() mutable { reply.deliver(done_atom::value); });
              return reply;
            }};
  }

  void on_exit() override {
    for (const auto& [name, host] : hosts_) send_exit(host, caf::exit_reason::user_shutdown);
    hosts_.clear();
    petitions_.clear();  // a promise holds its actor
  }

 private:
  enum class purpose { open, survey, ballot, make };

  struct petition {
    purpose wanted;
    caf::typed_response_promise<opened> reply;
    commission order;
  };

  caf::typed_response_promise<opened> request_of(purpose wanted, commission order = {}) {
    auto reply = make_response_promise<opened>();
    petitions_.push_back({wanted, reply, std::move(order)});
    if (petitions_.size() == 1) serve();
    return reply;
  }

  /// Petitions are served one at a time, so those that come during a negotiation share its result.
  void serve() {
    if (petitions_.front().wanted == purpose::ballot) return prepare(0);
    if (petitions_.front().wanted == purpose::make) return give_away(petitions_.front().order);
    const bool wants_reference = petitions_.front().wanted == purpose::open;
    if (wants_reference ? !front_ : !made_) return prepare(0);
    references_ += wants_reference ? 1 : 0;
    answer_petition({.front = wants_reference ? front_ : nullptr});
  }

  void answer_petition(opened outcome) {
    petitions_.front().reply.deliver(std::move(outcome));
    petitions_.erase(petitions_.begin());
    if (!petitions_.empty()) serve();
  }

  void give_away(const commission& order) {
    const names_of_components asked{order.component};
    ask<make_atom, activated>(
        asked,
        [this](std::vector<activated> outcomes) {
          opened made{.front = std::move(outcomes.front().made)};
          if (const auto& cause = outcomes.front().failed) {
            made.refused.emplace(describe(severity::error, {}, {}, *cause), false);
          }
          answer_petition(std::move(made));
        },
        order);
  }

  // The steps of a negotiation, in their order.

  void prepare(std::size_t index) {
    if (index == names_.size()) return query();
    ask<prepare_atom, done_atom>({names_[index]},
                                 [this, index](const auto&) { prepare(index + 1); });
  }

  void query() {
    ask<query_atom, named_answer>(names_, [this](std::vector<named_answer> responses) {
      std::ranges::for_each(responses, complete_failed_probe);
      const settings& config = setup_->config;
      const ballot cast{std::move(responses), config.components(framework_),
                        config.components("transport"),
                        requirement_named(config[runtime_parameters::require])};
      if (petitions_.front().wanted == purpose::ballot) return answer_petition({.cast = cast});
      exchange({"choosing " + framework_, {pack_ballot(cast)}},
               [this](const exchanged& all) { count(all.payloads.at(0)); });
    });
  }

  void count(const tally& ballots) {
    election votes{.framework = framework_, .host_of = setup_->ranks.host_of};
    votes.count(ballots);
    if (petitions_.front().wanted == purpose::open) {
      beneath_.reset();
      return choose(std::move(votes));
    }
    made_ = std::make_shared<const decision>(decision{.votes = std::move(votes)});
    serve();
  }

  void choose(election votes) {
    made_ = std::make_shared<const decision>(decide(std::move(votes)));
    if (made_->error)
      return fail(beneath_ ? with_other_ways(*beneath_) : refusal{*made_->error, true});
    const names_of_components winners = made_->winners_on(setup_->ranks.rank);
    names_of_components losers = names_;
    std::erase_if(losers, [&](const std::string& name) {
      return std::find(winners.begin(), winners.end(), name) != winners.end();
    });
    for (const std::string& name : losers) active_.erase(name);
    ask<release_atom, done_atom>(losers, [this, winners](const auto&) { activate(winners); });
  }

  void activate(const names_of_components& winners) {
    ask<activate_atom, activated>(winners, [this, winners](std::vector<activated> outcomes) {
      std::vector<attempt> attempts;
      std::vector<attempt> addresses;
      for (activated& each : outcomes) {
        const std::string& name = winners[attempts.size()];
        const bool is_apart = !each.address.empty() && !each.made->has_common_address();
        if (is_apart) addresses.push_back({name, std::exchange(each.address, {})});
        if (each.beneath) beneath_ = each.beneath;
        if (each.made) active_[name] = std::move(each.made);
        attempts.push_back({name, std::move(each.address), std::move(each.failed), is_apart});
      }
      if (beneath_ && !leaves_ranks_in_step(*beneath_)) return fail(*beneath_);
      exchange({"starting " + framework_,
                {pack_attempts(attempts)},
                addresses.empty() ? "" : pack_attempts(addresses)},
               [this](const exchanged& all) { conclude(all); });
    });
  }

  void conclude(const exchanged& all) {
    const auto round = std::make_shared<const activation_round>(all.payloads.at(0), all.addresses);
    if (!round->succeeded()) return choose(round->without_failures(made_->votes));
    {
      const lane::guard held(*setup_->home);
      for (const auto& each : active_) {
        setup_->started->start(*each.second, [round, name = each.first](int rank) {
          return round->address_of(name, rank);
        });
      }
    }
    front_ = rules_of(framework_).chosen_for == scope::pair
                 ? weave(made_, active_, *setup_->plane, setup_->config, setup_->ranks.rank,
                         std::identity{})
                 : active_.begin()->second;
    setup_->reporter_for(framework_).log(verbosity::connections, "{} is open", framework_);
    serve();
  }

  /// A requirement that the framework beneath cannot meet might have been met in this one.
  [[nodiscard]] refusal with_other_ways(refusal refused) const {
    if (refused.said.code != "require.unmet") return refused;
    for (const verdict::candidate& each : candidates_of(*made_)) {
      if (each.outcome == verdict::outcome::failed) continue;
      refused.said.details.push_back(made_->votes.origin_of(each.component) + ": " + each.why);
    }
    return refused;
  }

  void fail(const refusal& refused) {
    close([this, refused] { answer_petition({.refused = refused}); });
  }

  void close(std::function<void()> then) {
    {
      const lane::guard held(*setup_->home);
      for (const auto& [name, made] : active_) setup_->started->stop(*made);
    }
    if (front_) {
      setup_->reporter_for(framework_).log(verbosity::connections, "{} is closed", framework_);
    }
    active_.clear();
    front_.reset();
    references_ = 0;
    if (made_ && made_->open) made_ = std::make_shared<const decision>(decision{made_->votes});
    ask<release_atom, done_atom>(names_, [then = std::move(then)](const auto&) { then(); });
  }

  // Plumbing.

  /// Asks the components all at once, and goes on with their replies, in the same order.
  template <class Atom, class Reply, class... Arguments>
  void ask(const names_of_components& asked, std::function<void(std::vector<Reply>)> then,
           const Arguments&... arguments) {
    if (asked.empty()) return then({});
    const auto replies = std::make_shared<std::vector<Reply>>(asked.size());
    const auto missing = std::make_shared<std::size_t>(asked.size());
    for (std::size_t index = 0; index < asked.size(); ++index) {
      const std::int64_t traced =
          trace_request(framework_ + '/' + asked[index], to_string(Atom::get_value()));
      request(hosts_.at(asked[index]), caf::infinite, Atom::value, arguments...)
          .then([=, this](Reply& reply) {
            if (trace::is_on()) trace::record_reply(traced, gist_of(reply));
            (*replies)[index] = std::move(reply);
            if (--*missing == 0) guarded([&] { then(std::move(*replies)); });
          });
    }
  }

  void exchange(contribution mine, std::function<void(const exchanged&)> then) {
    const std::int64_t traced = trace_request("membership", mine.step);
    request(membership_, caf::infinite, exchange_atom::value, std::move(mine))
        .then([this, traced, then = std::move(then)](const gathered& all) {
          trace::record_reply(traced, all.refused ? all.refused->what() : "the parts of all ranks");
          guarded([&] { all.refused ? fail(*all.refused) : then(all.result); });
        });
  }

  [[nodiscard]] std::int64_t trace_request(std::string_view to, std::string_view name) const {
    return trace::record_request(framework_ + " selector", to, name);
  }

  /// An exception would end the actor, and leave the petitioner waiting.
  void guarded(const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      fail({describe(severity::error, {}, framework_, caught_finding("selection.failed")), false});
    }
  }

  std::string framework_;
  membership_actor membership_;
  shared_setup setup_;
  names_of_components names_;
  std::map<std::string, component_actor> hosts_;

  std::vector<petition> petitions_;
  std::shared_ptr<const decision> made_;
  std::optional<refusal> beneath_;
  instances_by_name active_;
  std::shared_ptr<instance> front_;  ///< Set while the framework is open.
  int references_ = 0;
};

}  // namespace

selector_actor spawn_selector(caf::actor_system& system, std::string_view framework,
                              const std::vector<any_component>& components,
                              membership_actor membership, shared_setup setup) {
  return system.spawn<selector>(framework, components, std::move(membership), std::move(setup));
}

}  // namespace parley::detail
