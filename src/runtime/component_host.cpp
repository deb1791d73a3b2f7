#include "runtime/component_host.hpp"

#include "config/parameter_text.hpp"
#include "config/runtime_parameters.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {

/// All that a blocking job needs. It holds no actor.
struct component_host::guest {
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

  [[nodiscard]] activated activate(const instance_request& wanted) const {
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

component_host::component_host(scheduler& host, any_component code, shared_setup setup)
    : host_(host), guest_(std::make_shared<const guest>(guest{std::move(code), std::move(setup)})) {
  const std::string_view framework = guest_->code.framework;
  const name_list& listed = guest_->setup->config.components(framework);
  if (!admits(rules_of(framework), listed, guest_->code.name)) {
    known_ = guest_->says(decline{.code = "selection.excluded",
                                  .reason = as_setting(framework, listed) + " leaves it out"});
  }
}

void component_host::prepare(reply<> done) {
  if (known_ || !guest_->code.prepare) return done();
  preparing_ = std::move(done);
  set_deadline();
  host_.compute([hosted = guest_] { return hosted->prepare(); },
                [this](named_answer said) {
                  ++examinations_;
                  if (std::holds_alternative<decline>(said.said)) conclude(std::move(said));
                  end_preparing();
                });
}

void component_host::end_preparing() {
  if (preparing_) std::exchange(preparing_, nullptr)();
}

void component_host::query(reply<named_answer> done) {
  if (known_) return done(*known_);
  asking_.push_back(std::move(done));
  if (asking_.size() > 1) return;
  set_deadline();
  host_.compute([hosted = guest_] { return hosted->probe(); },
                [this](named_answer said) { conclude(std::move(said)); });
}

void component_host::activate(reply<activated> done) {
  if (active_.made) return done(active_);
  make({.home = guest_->setup->home.get()}, [this, done = std::move(done)](activated outcome) {
    if (outcome.made) active_ = outcome;
    done(std::move(outcome));
  });
}

void component_host::make(instance_request wanted, reply<activated> done) {
  making_ = std::move(done);
  const auto end = [this, request = ++requests_](activated outcome) {
    if (request == requests_ && making_) std::exchange(making_, nullptr)(std::move(outcome));
  };
  if (wanted.is_by_name) host_.after(timeout(), [this, end] { end({.failed = overdue()}); });
  host_.compute([hosted = guest_, wanted = std::move(wanted)] { return hosted->activate(wanted); },
                end);
}

duration component_host::timeout() const {
  return guest_->setup->config[runtime_parameters::probe_timeout];
}

finding component_host::overdue() const {
  return {.code = "probe.timeout",
          .reason = "it did not answer within " + to_text(parameter_value{timeout()}),
          .remedy = "check its device and driver, or raise probe.timeout"};
}

void component_host::set_deadline() {
  host_.after(timeout(), [this, examination = examinations_] {
    if (examination != examinations_) return;
    const auto [code, reason, remedy] = overdue();
    conclude(guest_->says(decline{code, reason, remedy}));
    end_preparing();
  });
}

// The first answer stands, since other ranks may have acted on it.
void component_host::conclude(named_answer said) {
  if (!known_) known_ = std::move(said);
  for (const auto& done : std::exchange(asking_, {})) done(*known_);
}

}  // namespace parley::detail
