// The module that users load, and its public face.
#include <map>
#include <mutex>

#include "caf_bridge/bridge.hpp"

namespace parley {
namespace {

// CAF has no way to ask a system for this module.
std::mutex networks_mutex;
std::map<const caf::actor_system*, actor_network*> networks;

class network_module final : public caf::actor_system::module {
 public:
  network_module(caf::actor_system& system, const group& members)
      : system_(system),
        bridge_(std::make_shared<detail::actor_bridge>(system, members)),
        rank_(members.rank()) {}

  // CAF has no setter either. Without an id of its own, a system takes every handle for local.
  void init(caf::actor_system_config& /*config*/) override {
    if (system_.has_middleman()) {
      throw error(errc::invalid_argument, "a system cannot have both caf::io and an actor_network");
    }
    const_cast<caf::node_id&>(system_.node()) = bridge_->node_of(rank_);
  }

  void start() override {
    {
      const std::scoped_lock lock(networks_mutex);
      networks[&system_] = &bridge_->face;
    }
    bridge_->start();
  }

  void stop() override {
    bridge_->stop();
    const std::scoped_lock lock(networks_mutex);
    networks.erase(&system_);
  }

  [[nodiscard]] id_t id() const override { return network_manager; }
  void* subtype_ptr() override { return this; }

 private:
  caf::actor_system& system_;
  std::shared_ptr<detail::actor_bridge> bridge_;
  int rank_;
};

}  // namespace

void actor_network::load(caf::actor_system_config& config, const group& members) {
  auto own = std::make_shared<std::optional<group>>(members.duplicate().get());
  config.module_factories.emplace_back([own](caf::actor_system& system) {
    if (!*own) throw error(errc::invalid_argument, "one load of actor_network serves one system");
    return new network_module(system, *std::exchange(*own, std::nullopt));
  });
}

actor_network& actor_network::of(caf::actor_system& system) {
  const std::scoped_lock lock(networks_mutex);
  const auto found = networks.find(&system);
  if (found == networks.end()) {
    throw error(errc::invalid_argument, "actor_network::load was not given this system's config");
  }
  return *found->second;
}

void actor_network::publish_pointer(const std::string& name, caf::strong_actor_ptr handle,
                                    interface offered) {
  bridge_.publish(name, {std::move(handle), std::move(offered)});
}

future<caf::strong_actor_ptr> actor_network::lookup_pointer(int rank, const std::string& name,
                                                            const interface& wanted) {
  return bridge_.lookup(rank, name, wanted);
}

future<caf::strong_actor_ptr> actor_network::spawn_pointer(int rank, const std::string& type,
                                                           const caf::message& arguments,
                                                           const interface& wanted) {
  return bridge_.spawn(rank, type, arguments, wanted);
}

caf::actor actor_network::spawner(int rank) {
  return caf::actor_cast<caf::actor>(bridge_.spawner(rank));
}

placement actor_network::on_scheduler() const noexcept { return bridge_.where(); }

}  // namespace parley
