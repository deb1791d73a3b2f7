#pragma once

#include <caf/actor.hpp>
#include <caf/actor_cast.hpp>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/message.hpp>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "parley/future.hpp"
#include "parley/group.hpp"

// Link `Parley::caf` to use this.
namespace parley {

namespace detail {
class actor_bridge;
}

/// Connects one CAF actor system on each rank of a group. Their actors can then `send`, `request`,
/// `monitor` and `link` across ranks, and put handles in messages. Any thread may use it.
///
/// A system must end before the runtime does. For the other ranks its actors have then exited with
/// `remote_link_unreachable`. Actors' messages do not count for `quiesce`.
class actor_network {
 public:
  /// Adds the module to `config`, which can then make one system, without `caf::io`. Collective,
  /// and waits for the other ranks.
  static void load(caf::actor_system_config& config, const group& members);

  /// Lives as long as `system`. Throws `errc::invalid_argument` if that has no such module.
  static actor_network& of(caf::actor_system& system);

  actor_network(const actor_network&) = delete;
  actor_network& operator=(const actor_network&) = delete;

  /// Lets all ranks find `handle` under `name` on this one, in place of any earlier.
  template <class Handle>
  void publish(const std::string& name, const Handle& handle) {
    publish_pointer(name, caf::actor_cast<caf::strong_actor_ptr>(handle),
                    system_.message_types(handle));
  }

  // An actor must not wait for these two. They fail with a `remote_error` that names the cause,
  // also if the actor does not have the interface of `Handle`.

  /// Becomes ready once `rank` has published `name`.
  template <class Handle = caf::actor>
  future<Handle> lookup(int rank, const std::string& name) {
    return typed<Handle>(lookup_pointer(rank, name, system_.message_types<Handle>()));
  }

  /// Spawns on `rank` an actor of a type that its config has from `add_actor_type`.
  template <class Handle = caf::actor>
  future<Handle> spawn(int rank, const std::string& type, const caf::message& arguments = {}) {
    return typed<Handle>(spawn_pointer(rank, type, arguments, system_.message_types<Handle>()));
  }

  /// How an actor spawns on `rank`: it requests `(spawn_atom, type, arguments, interface)` of this
  /// one, with `system.message_types<Handle>()` as the last, and gets a `strong_actor_ptr`. Throws
  /// `errc::invalid_rank`.
  [[nodiscard]] caf::actor spawner(int rank);

 private:
  using interface = std::set<std::string>;

  friend class detail::actor_bridge;
  actor_network(detail::actor_bridge& bridge, caf::actor_system& system) noexcept
      : bridge_(bridge), system_(system) {}

  void publish_pointer(const std::string& name, caf::strong_actor_ptr handle, interface offered);
  future<caf::strong_actor_ptr> lookup_pointer(int rank, const std::string& name,
                                               const interface& wanted);
  future<caf::strong_actor_ptr> spawn_pointer(int rank, const std::string& type,
                                              const caf::message& arguments,
                                              const interface& wanted);
  [[nodiscard]] placement on_scheduler() const noexcept;

  template <class Handle>
  future<Handle> typed(future<caf::strong_actor_ptr> found) {
    return found.then(on_scheduler(), [](caf::strong_actor_ptr pointer) {
      return caf::actor_cast<Handle>(std::move(pointer));
    });
  }

  detail::actor_bridge& bridge_;
  caf::actor_system& system_;
};

}  // namespace parley
