// Counts the references to one framework, and takes the steps of its `negotiation` by message.
#include <deque>

#include "actor_base.hpp"
#include "base/trace/recorder.hpp"
#include "config/runtime_parameters.hpp"
#include "reactor/lane.hpp"
#include "selection/idle_ports.hpp"
#include "transport/routes.hpp"

namespace parley::detail {
namespace {

using names_of_components = std::vector<std::string>;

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
      : actor_base(config, setup->pool),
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
    return {
        [this](open_atom) { return line_up([this] { open(); }); },
        [this](release_atom) {
          line_up({[this] { release(); }, [](const opened&) {}});
        },
        [this](survey_atom) { return line_up([this] { made_ ? answer({}) : negotiate(false); }); },
        [this](ballot_atom) {
          return line_up(
              [this] { cast_ballot([this](const ballot& cast) { answer({.cast = cast}); }); });
        },
        [this](make_atom, const instance_request& wanted) {
          return line_up([this, wanted] { give_away(wanted); });
        },
        [this](verdict_atom) { return made_ ? decisions{*made_} : decisions{}; },
        [this](close_atom) { return line_up([this] { close({}); }); },
        run_deferred()};
  }

  void on_exit() override {
    for (const auto& [name, host] : hosts_) send_exit(host, caf::exit_reason::user_shutdown);
    hosts_.clear();
    requests_.clear();
  }

 private:
  struct queued_request {
    std::function<void()> serve;  ///< Ends with `answer`.
    reply<opened> respond;
  };

  /// Requests are served one at a time, so those that come during a negotiation share its result.
  void line_up(queued_request next) {
    requests_.push_back(std::move(next));
    if (requests_.size() == 1) std::exchange(requests_.front().serve, nullptr)();
  }

  caf::typed_response_promise<opened> line_up(std::function<void()> serve) {
    return reply_later<opened>([&](auto respond) { line_up({std::move(serve), respond}); });
  }

  void answer(opened outcome) {
    requests_.front().respond(std::move(outcome));
    requests_.pop_front();
    if (!requests_.empty()) std::exchange(requests_.front().serve, nullptr)();
  }

  void open() {
    if (!front_) return negotiate(true);
    ++references_;
    answer({.front = front_});
  }

  void release() { references_ > 0 && --references_ == 0 ? close({}) : answer({}); }

  void give_away(const instance_request& order) {
    const names_of_components asked{order.component};
    ask<make_atom, activated>(
        asked,
        [this](std::vector<activated> outcomes) {
          opened made{.front = std::move(outcomes.front().made)};
          if (const auto& cause = outcomes.front().failed) {
            made.refused.emplace(describe(severity::error, {}, {}, *cause), false);
          }
          answer(std::move(made));
        },
        order);
  }

  /// The components prepare one after the other, and are then probed all at once.
  void cast_ballot(const reply<const ballot&>& then, std::size_t prepared = 0) {
    if (prepared < names_.size()) {
      return ask<prepare_atom, done_atom>(
          {names_[prepared]}, [=, this](const auto&) { cast_ballot(then, prepared + 1); });
    }
    ask<query_atom, named_answer>(names_, [this, then](std::vector<named_answer> responses) {
      std::ranges::for_each(responses, complete_failed_probe);
      const settings& config = setup_->config;
      then({std::move(responses), config.components(framework_), config.components("transport"),
            requirement_named(config[runtime_parameters::require])});
    });
  }

  void negotiate(bool opens) {
    negotiation_.emplace(negotiation::options{
        .voter = setup_->ranks.rank, .opens = opens, .looks_up_addresses = true});
    cast_ballot([this](const ballot& cast) {
      follow(negotiation_->vote({.framework = framework_, .host_of = setup_->ranks.host_of}, cast));
    });
  }

  void follow(negotiation::step next) {
    if (negotiation_->outcome()) made_ = negotiation_->outcome();
    std::visit([this](auto& each) { this->take(std::move(each)); }, next);
  }

  void take(negotiation::gather mine) {
    const std::int64_t traced = trace_request("membership", mine.step);
    request(membership_, caf::infinite, exchange_atom::value,
            contribution{mine.step, {std::move(mine.payload)}, std::move(mine.address)})
        .then([this, traced](const gathered& all) {
          trace::record_reply(traced, all.refused ? all.refused->what() : "the parts of all ranks");
          guarded([&] {
            all.refused ? take(*all.refused)
                        : follow(negotiation_->on_gathered(all.result.payloads.at(0),
                                                           all.result.addresses));
          });
        });
  }

  void take(const negotiation::activate& next) {
    names_of_components losers = names_;
    std::erase_if(losers, [&](const std::string& name) {
      return std::ranges::count(next.winners, name) != 0;
    });
    ask<release_atom, done_atom>(losers, [this, next](const auto&) {
      ask<activate_atom, activated>(next.winners, [this](std::vector<activated> outcomes) {
        follow(negotiation_->on_activated(std::move(outcomes)));
      });
    });
  }

  void take(negotiation::agreed /*unused*/) {
    if (!made_->open) return answer({});
    with_lane(
        [](lane& home, const negotiation& over) {
          for (const auto& [name, made] : over.active())
            home.instances().start(*made, over.addresses_of(name));
        },
        [this] {
          front_ =
              rules_of(framework_).chosen_for == scope::pair
                  ? build_routes(*negotiation_, *setup_->plane, setup_->config, setup_->ranks.rank)
                  : negotiation_->active().begin()->second;
          setup_->reporter_for(framework_).log(verbosity::connections, "{} is open", framework_);
          open();
        });
  }

  void take(const refusal& refused) { close({.refused = refused}); }

  void close(const opened& outcome) {
    with_lane(
        [](lane& home, const negotiation& over) {
          for (const auto& [name, made] : over.active()) home.instances().stop(*made);
        },
        [this, outcome] {
          if (front_)
            setup_->reporter_for(framework_)
                .log(verbosity::connections, "{} is closed", framework_);
          negotiation_.reset();
          front_.reset();
          references_ = 0;
          if (made_ && made_->open)
            made_ = std::make_shared<const decision>(decision{made_->votes});
          ask<release_atom, done_atom>(names_, [this, outcome](const auto&) { answer(outcome); });
        });
  }

  // Plumbing.

  /// An actor waits for no lane, and nobody polls this one yet. So `work` runs on the pool.
  void with_lane(void (*work)(lane&, const negotiation&), const std::function<void()>& then) {
    if (!negotiation_ || negotiation_->active().empty()) return then();
    compute(
        [work, setup = setup_, over = *negotiation_]() -> std::exception_ptr {
          try {
            const lane::guard held(*setup->home);
            work(*setup->home, over);
            return nullptr;
          } catch (...) {
            return std::current_exception();
          }
        },
        [this, then](const std::exception_ptr& thrown_there) {
          guarded([&] { thrown_there ? std::rethrow_exception(thrown_there) : then(); });
        });
  }

  /// Asks the components all at once, and goes on with their replies, in the same order.
  template <class Atom, class Reply, class... Arguments>
  void ask(const names_of_components& asked, std::function<void(std::vector<Reply>)> then,
           const Arguments&... arguments) {
    if (asked.empty()) return then({});
    const auto replies = std::make_shared<std::vector<Reply>>(asked.size());
    const auto missing = std::make_shared<std::size_t>(asked.size());
    for (std::size_t index = 0; index < asked.size(); ++index) {
      const std::int64_t traced = trace_request(framework_ + '/' + asked[index], Atom::name);
      request(hosts_.at(asked[index]), caf::infinite, Atom::value, arguments...)
          .then([=, this](Reply& reply) {
            if (trace::is_on()) trace::record_reply(traced, gist_of(reply));
            (*replies)[index] = std::move(reply);
            if (--*missing == 0) guarded([&] { then(std::move(*replies)); });
          });
    }
  }

  [[nodiscard]] std::int64_t trace_request(std::string_view to, std::string_view name) const {
    return trace::record_request(framework_ + " selector", to, name);
  }

  /// An exception would end the actor, and leave the asker waiting.
  void guarded(const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      take(refusal{describe(severity::error, {}, framework_, caught_finding("selection.failed")),
                   false});
    }
  }

  std::string framework_;
  membership_actor membership_;
  shared_setup setup_;
  names_of_components names_;
  std::map<std::string, component_actor> hosts_;

  std::deque<queued_request> requests_;

  std::optional<negotiation> negotiation_;
  std::shared_ptr<const decision> made_;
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
