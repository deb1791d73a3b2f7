// Hosts one component. Its code runs in errands, so it may block, hang or throw.
#include <fmt/core.h>

#include "actor_base.hpp"
#include "core/parameter_text.hpp"
#include "core/runtime_parameters.hpp"

namespace parley::detail {
namespace {

using prepared_atom = caf::atom_constant<caf::atom("prepared")>;
using probed_atom = caf::atom_constant<caf::atom("probed")>;
using made_atom = caf::atom_constant<caf::atom("made")>;
using given_atom = caf::atom_constant<caf::atom("given")>;
using overdue_atom = caf::atom_constant<caf::atom("overdue")>;

using component_inbox = component_actor::extend<
    caf::reacts_to<prepared_atom, named_answer>, caf::reacts_to<probed_atom, named_answer>,
    caf::reacts_to<made_atom, activated>, caf::reacts_to<given_atom, activated>,
    caf::reacts_to<overdue_atom, int>>;

/// All that an errand needs. It holds no actor.
struct guest {
  any_component code;
  shared_setup setup;

  [[nodiscard]] reporter log() const {
    return setup->reporter_for(fmt::format("{}/{}", code.framework, code.name));
  }

  [[nodiscard]] named_answer says(answer said) const {
    return {std::string{code.name}, std::move(said)};
  }

  template <class Step>
  [[nodiscard]] named_answer examine(Step step, bool is_named = false) const {
    try {
      return says(
          step(probe_context{setup->config, setup->ranks, log(),
                             is_named || names(setup->config.components(code.framework), code.name),
                             setup->thorough, setup->own_bootstrap.get()}));
    } catch (...) {
      finding cause = caught_finding("probe.threw");
      return says(decline{cause.code, "its probe failed: " + cause.reason, cause.remedy});
    }
  }

  [[nodiscard]] named_answer prepare() const {
    return examine([this](const probe_context& context) {
      code.prepare(context);
      return offer{};
    });
  }

  [[nodiscard]] named_answer probe() const { return examine(code.probe); }

  [[nodiscard]] activated activate(const commission& wanted) const {
    const answer said = wanted.is_by_name ? examine(code.probe, true).said : offer{};
    if (const auto* const no = std::get_if<decline>(&said)) {
      return {.failed = finding{no->code, no->reason, no->remedy}};
    }
    try {
      std::shared_ptr<instance> made =
          code.activate({setup->config, setup->ranks, log(), *wanted.home, *setup->plane,
                         setup->own_bootstrap.get(), wanted.transports});
      std::string address = made->address();
      return {.made = std::move(made), .address = std::move(address)};
    } catch (const refusal& refused) {
      return {.failed = refused.cause, .beneath = refused};
    } catch (...) {
      return {.failed = caught_finding("activation.threw")};
    }
  }
};

class host final : public actor_base<component_inbox> {
 public:
  host(caf::actor_config& config, guest hosted) : actor_base(config), guest_(std::move(hosted)) {
    const std::string_view framework = guest_.code.framework;
    const name_list& listed = guest_.setup->config.components(framework);
    if (!admits(rules_of(framework), listed, guest_.code.name)) {
      known_ = guest_.says(decline{.code = "selection.excluded",
                                   .reason = as_setting(framework, listed) + " leaves it out"});
    }
  }

  behavior_type make_behavior() override {
    return {[this](prepare_atom) { return prepare(); },
            [this](query_atom) { return query(); },
            [this](activate_atom) { return activate(); },
            [this](make_atom, commission& wanted) { return make_for(std::move(wanted)); },
            [this](release_atom) {
              active_ = {};
              return done_atom::value;
            },
            [this](prepared_atom, named_answer& said) {
              ++examinations_;
              if (std::holds_alternative<decline>(said.said)) conclude(std::move(said));
              if (preparing_.pending()) preparing_.deliver(done_atom::value);
            },
            [this](probed_atom, named_answer& said) { conclude(std::move(said)); },
            [this](made_atom, activated& outcome) {
              if (outcome.made) active_ = outcome;
              activating_.deliver(std::move(outcome));
            },
            [this](given_atom, activated& outcome) { giving_.deliver(std::move(outcome)); },
            [this](overdue_atom, int examination) {
              if (examination == examinations_) give_up();
            }};
  }

  // A promise holds its actor.
  void on_exit() override {
    preparing_ = {};
    activating_ = {};
    giving_ = {};
    asking_.clear();
  }

 private:
  caf::typed_response_promise<done_atom> prepare() {
    auto reply = make_response_promise<done_atom>();
    if (known_ || !guest_.code.prepare) return reply.deliver(done_atom::value);
    set_deadline();
    run_errand<prepared_atom>(helpers(), [hosted = guest_] { return hosted.prepare(); });
    return preparing_ = reply;
  }

  caf::typed_response_promise<named_answer> query() {
    auto reply = make_response_promise<named_answer>();
    if (known_) return reply.deliver(*known_);
    if (asking_.empty()) {
      set_deadline();
      run_errand<probed_atom>(helpers(), [hosted = guest_] { return hosted.probe(); });
    }
    return asking_.emplace_back(reply);
  }

  caf::typed_response_promise<activated> activate() {
    auto reply = make_response_promise<activated>();
    if (active_.made) return reply.deliver(active_);
    run_errand<made_atom>(helpers(), [hosted = guest_] {
      return hosted.activate({.home = hosted.setup->home.get()});
    });
    return activating_ = reply;
  }

  caf::typed_response_promise<activated> make_for(commission wanted) {
    run_errand<given_atom>(helpers(), [hosted = guest_, wanted = std::move(wanted)] {
      return hosted.activate(wanted);
    });
    return giving_ = make_response_promise<activated>();
  }

  void set_deadline() { delayed_send(this, timeout(), overdue_atom::value, examinations_); }

  void give_up() {
    conclude(guest_.says(
        decline{.code = "probe.timeout",
                .reason = "it did not answer within " + to_text(parameter_value{timeout()}),
                .remedy = "check its device and driver, or raise probe.timeout"}));
    if (preparing_.pending()) preparing_.deliver(done_atom::value);
  }

  /// The first answer stands, since other ranks may have acted on it.
  void conclude(named_answer said) {
    if (!known_) known_ = std::move(said);
    for (auto& reply : std::exchange(asking_, {})) reply.deliver(*known_);
  }

  [[nodiscard]] duration timeout() const {
    return guest_.setup->config[runtime_parameters::probe_timeout];
  }
  [[nodiscard]] errands& helpers() const { return *guest_.setup->helpers; }

  guest guest_;
  std::optional<named_answer> known_;
  activated active_;
  int examinations_ = 0;  ///< Tells the deadline of `prepare` from that of the probe.
  caf::typed_response_promise<done_atom> preparing_;
  std::vector<caf::typed_response_promise<named_answer>> asking_;
  caf::typed_response_promise<activated> activating_;
  caf::typed_response_promise<activated> giving_;  ///< The selector asks for one at a time.
};

}  // namespace

component_actor spawn_component(caf::actor_system& system, any_component hosted,
                                shared_setup setup) {
  return system.spawn<host>(guest{std::move(hosted), std::move(setup)});
}

}  // namespace parley::detail
