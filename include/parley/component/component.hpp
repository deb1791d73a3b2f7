#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "parley/component/answer.hpp"
#include "parley/component/job.hpp"
#include "parley/component/lane.hpp"
#include "parley/component/reporter.hpp"
#include "parley/component/settings.hpp"

namespace parley {
struct custom_bootstrap;
}

namespace parley::detail {

class instance;

/// What a probe may look at. The references outlive even a probe that is abandoned.
struct probe_context {
  const settings& config;
  const job& ranks;  ///< A job of one while `bootstrap` is being chosen.
  reporter log;
  bool named = false;     ///< The user's list asks for this component by name.
  bool thorough = false;  ///< For `explain`: find out all, even if the component is not needed.
  const custom_bootstrap* own_bootstrap = nullptr;  ///< The program's, if it gave one.
};

/// What a chosen component is made from. The references outlive the instance.
struct activation {
  const settings& config;
  const job& ranks;
  reporter log;
  lane_interface& home;
  control& plane;
  const custom_bootstrap* own_bootstrap = nullptr;
  std::shared_ptr<instance> transports = {};  ///< Those of `home`, if they are not the job's.
};

/// Looks up the `instance::address` that a rank published for the same component. In a large job
/// the first call for a rank waits for the launcher, so ask only for those that are needed.
using address_book = std::function<std::string(int rank)>;

/// A running component. It is made and destroyed without the lane, on any thread. The other steps
/// come in the order below, with the lane held; one that is released before `start` gets none.
class instance {
 public:
  instance() = default;
  instance(const instance&) = delete;
  instance& operator=(const instance&) = delete;
  virtual ~instance() = default;

  /// What other ranks need in order to reach this one: any bytes.
  [[nodiscard]] virtual std::string address() const { return {}; }

  /// Whether most ranks have the same one, so that all should get it at the start.
  [[nodiscard]] virtual bool has_common_address() const { return false; }

  /// Every rank has activated: join the lane. Connections wait for their first use.
  virtual void start(const address_book& /*addresses*/) {}

  /// Every rank has reached its shutdown, or this one is done with the instance. Begin no more
  /// transfers, and let peers go. At shutdown the lane is still polled until `is_idle` on all
  /// ranks.
  virtual void wind_down() {}
  [[nodiscard]] virtual bool is_idle() const { return true; }

  /// Leave the lane, and fail what is still pending with `errc::closed`.
  virtual void stop() {}
};

/// One way to do the job of the framework whose interface is `Interface`.
template <class Interface>
struct component {
  static constexpr std::string_view framework = Interface::framework;

  std::string_view name;
  std::vector<any_parameter> parameters = {};

  /// Optional. Runs before any probe of its framework, while no other thread of Parley's is busy:
  /// the place to load a library whose loading is not thread-safe.
  void (*prepare)(const probe_context&) = nullptr;

  /// Says whether it could run here. It prints nothing, and keeps no thread or descriptor.
  answer (*probe)(const probe_context&);

  /// Throws `failure` if it cannot run after all.
  std::unique_ptr<Interface> (*activate)(const activation&);
};

/// The `activate` of a component that its constructor makes, with or without the activation.
template <class Made>
std::unique_ptr<typename Made::interface_type> make([[maybe_unused]] const activation& given) {
  if constexpr (std::is_constructible_v<Made, const activation&>) {
    return std::make_unique<Made>(given);
  } else {
    return std::make_unique<Made>();
  }
}

}  // namespace parley::detail
