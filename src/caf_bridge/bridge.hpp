#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "caf_bridge/caf_adapter.hpp"
#include "caf_bridge/directory.hpp"
#include "caf_bridge/poller.hpp"
#include "caf_bridge/requests.hpp"
#include "parley/caf.hpp"
#include "parley/function.hpp"
#include "parley/task.hpp"

namespace parley::detail {

/// Carries one actor system's traffic as remote functions of a group of its own.
///
/// A remote actor is a proxy here. Making one asks its rank to say when the actor exits, and the
/// proxy then exits too, which is all that monitors need. A link exists only on the rank that made
/// it: the remote actor's exit comes through the proxy, and the local one's is sent as a message.
class actor_bridge final : public std::enable_shared_from_this<actor_bridge>,
                           private caf::proxy_registry::backend {
 public:
  using interface = std::set<std::string>;

  actor_bridge(caf::actor_system& system, const group& members);

  [[nodiscard]] caf::node_id node_of(int rank) const;
  void start();
  void stop();

  // For `actor_network`.

  void publish(const std::string& name, const actor_directory::entry& offered);
  future<caf::strong_actor_ptr> lookup(int rank, const std::string& name, const interface& wanted);
  future<caf::strong_actor_ptr> spawn(int rank, const std::string& type,
                                      const caf::message& arguments, const interface& wanted);
  caf::strong_actor_ptr spawner(int rank);
  [[nodiscard]] placement where() const noexcept { return poller_.where(); }

  actor_network face;

 private:
  class proxy;
  class loss_notice;

  /// An actor anywhere in the group. The id of none is zero.
  struct actor_name {
    friend bool operator==(actor_name, actor_name) = default;

    caf::actor_id id = 0;
    std::int64_t rank = 0;
  };

  enum class notice : std::uint64_t { message, exited, unlinked, farewell };

  struct heading {
    notice kind;
    caf::actor_id target = 0;  ///< For `exited`, the sending rank's actor.
    std::uint64_t message_id = 0;
    actor_name sender = {};
  };

  struct functions {
    function<void(heading, bytes_view)> tell;
    function<void(caf::actor_id)> watch;
    function<actor_name(std::string, interface)> lookup;
    function<actor_name(std::string, bytes_view, interface)> spawn;
  };

  caf::strong_actor_ptr make_proxy(caf::node_id node, caf::actor_id id) override;
  void set_last_hop(caf::node_id* /*node*/) override {}

  [[nodiscard]] std::optional<int> rank_of(const caf::node_id& node) const;
  actor_name name_of(const caf::strong_actor_ptr& handle);
  caf::strong_actor_ptr handle_of(actor_name named);
  caf::strong_actor_ptr local_actor(caf::actor_id id);

  /// Calls `use` with the functions, or throws `errc::closed`.
  template <class Use>
  auto with_functions(Use use);
  future<caf::strong_actor_ptr> resolve(future<actor_name> reply);
  static task<> expect_watching(std::weak_ptr<actor_bridge> self, int rank, future<void> reply);

  void tell(int rank, const heading& head, bytes_view body = {}) noexcept;
  void forward(int rank, caf::actor_id target, caf::mailbox_element& sent);
  void tell_exit(int rank, caf::actor_id id, const caf::error& reason);
  void warn(const char* verb, const caf::error& cause) const;

  /// That rank is lost, or its system has ended.
  void on_gone(int rank);
  void on_told(int rank, const heading& head, bytes_view body);
  void on_message(const heading& head, bytes_view body);
  void on_unlinked(const heading& head);
  void on_watch(int rank, caf::actor_id id);
  actor_name on_spawn(int rank, const std::string& type, bytes_view arguments,
                      const interface& wanted);
  task<actor_name> on_lookup(std::string name, interface wanted);

  caf::actor_system& system_;
  std::optional<group> members_;  // until the start
  std::shared_ptr<lane> home_;
  int rank_;
  int size_;
  bridged::host_id host_{};
  actor_poller poller_;
  caf::proxy_registry proxies_{system_, *this};
  bridged::codec codec_{system_, proxies_};
  actor_directory directory_;
  std::shared_ptr<open_requests> requests_ = std::make_shared<open_requests>();
  std::atomic<caf::actor_id> last_registered_{0};  // releasing it shows the registry's entry

  // For the code that the poller runs, and for `stop` after that.
  std::set<int> watchers_;
  actor_name last_sender_name_;
  caf::strong_actor_ptr last_sender_;  // saves most messages the search

  std::shared_mutex functions_mutex_;
  std::optional<functions> functions_;
};

}  // namespace parley::detail
