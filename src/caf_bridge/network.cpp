// The module that users load, and its public face.
#include <map>
#include <mutex>

#include "caf_bridge/bridge.hpp"
#include "parley/detail/keys.hpp"

namespace parley {
namespace {

// CAF has no way to ask a system for this module.
std::mutex networks_mutex;
std::map<const caf::actor_system*, actor_network*> networks;

// Nor can a module's factory capture anything. A config has a number, and this the group for that.
const std::string ticket_setting = "parley-network";
std::map<std::int64_t, group> unused_groups;

class network_module : public detail::bridged::module_base {
 public:
  static detail::bridged::module_base* make(caf::actor_system& system) {
    std::unique_lock lock(networks_mutex);
    const auto found = unused_groups.extract(
        caf::get_or(content(system.config()), ticket_setting, std::int64_t{0}));
    lock.unlock();
    if (!found) throw error(errc::invalid_argument, "one load of actor_network serves one system");
    return new network_module(system, found.mapped());
  }

  network_module(caf::actor_system& system, const group& members)
      : system_(system),
        bridge_(std::make_shared<detail::actor_bridge>(system, members)),
        rank_(members.rank()) {}

  // Without an id of its own, a system takes every handle for local.
  void init(caf::actor_system_config& /*config*/) override {
    if (system_.has_middleman()) {
      throw error(errc::invalid_argument, "a system cannot have both caf::io and an actor_network");
    }
    detail::bridged::set_node(system_, bridge_->node_of(rank_));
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
  const group own = members.duplicate().get();
  const std::uint64_t types = detail::hash_of(detail::bridged::table_of_types());
  const std::array<std::uint64_t, 2> largest =
      own.allreduce(std::array{types, ~types}, op::max).get();
  if (largest[0] != ~largest[1])
    throw error(errc::collective_mismatch,
                "the ranks have given CAF different type IDs; call init_global_meta_objects for "
                "the same blocks on all");
  detail::bridged::load_module<network_module>(config);
  const std::scoped_lock lock(networks_mutex);
  static std::int64_t last_ticket = 0;
  caf::put(config.content, ticket_setting, ++last_ticket);
  unused_groups.emplace(last_ticket, own);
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
