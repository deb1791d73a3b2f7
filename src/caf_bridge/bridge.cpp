#include "caf_bridge/bridge.hpp"

#include <fmt/core.h>

#include <caf/actor_proxy.hpp>
#include <caf/actor_registry.hpp>
#include <caf/binary_deserializer.hpp>
#include <caf/binary_serializer.hpp>
#include <caf/detail/sync_request_bouncer.hpp>
#include <caf/make_actor.hpp>

#include "parley/promise.hpp"
#include "reactor/refusals.hpp"
#include "rpc/service.hpp"

namespace parley::detail {
namespace {

/// Stands for a system's spawn server, whose id the other ranks cannot know.
constexpr caf::actor_id spawner_id = UINT64_MAX;

/// Set while this thread applies another rank's unlinking, which must not be sent back.
thread_local bool is_echo = false;

rpc::endpoint& lossy_endpoint_of(const group& members) {
  group_state& state = group_state::of(members);
  const lane::guard held(*state.home);
  rpc::endpoint& found = rpc::function_service::endpoint_of(state);
  found.may_lose_posts = true;
  return found;
}

void bounce_request(const caf::strong_actor_ptr& sender, caf::message_id id, caf::error cause) {
  caf::detail::sync_request_bouncer{std::move(cause)}(sender, id);
}

}  // namespace

class actor_bridge::proxy final : public caf::actor_proxy {
 public:
  proxy(caf::actor_config& config, std::shared_ptr<actor_bridge> bridge, int rank)
      : actor_proxy(config), bridge_(std::move(bridge)), rank_(rank) {}

  void enqueue(caf::mailbox_element_ptr sent, caf::execution_unit* /*unit*/) override {
    getf(is_terminated_flag) ? bounce(sent) : bridge_->forward(rank_, id(), *sent);
  }

  // The link may be on the other rank.
  bool remove_backlink(caf::abstract_actor* other) override {
    if (actor_proxy::remove_backlink(other)) return true;
    if (!is_echo && !getf(is_terminated_flag)) {
      bridge_->tell(rank_, {notice::unlinked, id(), 0, {other->id(), bridge_->rank_}});
    }
    return false;
  }

  void kill_proxy(caf::execution_unit* unit, caf::error reason) override {
    cleanup(std::move(reason), unit);
  }

 private:
  std::shared_ptr<actor_bridge> bridge_;
  int rank_;
};

/// Ends the proxies of a lost rank, which cannot be done with the lane held.
class actor_bridge::loss_notice final : public runnable {
 public:
  loss_notice(std::weak_ptr<actor_bridge> bridge, int rank)
      : bridge_(std::move(bridge)), rank_(rank) {}

  void run() noexcept override {
    if (const auto alive = bridge_.lock()) alive->proxies_.erase(alive->node_of(rank_));
    discard();
  }
  void discard() noexcept override { delete this; }

 private:
  std::weak_ptr<actor_bridge> bridge_;
  int rank_;
};

actor_bridge::actor_bridge(caf::actor_system& system, const group& members)
    : face(*this, system),
      system_(system),
      members_(members),
      home_(group_state::of(members).home),
      rank_(members.rank()),
      size_(members.size()),
      poller_(system, lossy_endpoint_of(members)) {
  // Handles of an earlier system, whose actors had the same ids, must not reach this one's.
  const std::uint64_t id = group_state::of(members).id;
  std::memcpy(host_.data(), &id, sizeof id);
  coding_unit_.proxy_registry_ptr(&proxies_);
}

caf::node_id actor_bridge::node_of(int rank) const {
  return caf::make_node_id(static_cast<std::uint32_t>(rank) + 1, host_);
}

std::optional<int> actor_bridge::rank_of(const caf::node_id& node) const {
  using numbered = caf::node_id::default_data;
  if (!node || node->implementation_id() != numbered::class_id) return std::nullopt;
  const auto& known = static_cast<const numbered&>(*node);
  if (known.host_id() != host_ || known.process_id() - 1 >= static_cast<unsigned>(size_)) return {};
  return static_cast<int>(known.process_id()) - 1;
}

// The lock keeps the first arrivals from answering before all functions are there.
void actor_bridge::start() {
  const group members = *std::exchange(members_, std::nullopt);
  {
    const lane::guard held(*home_);
    group_state& state = group_state::of(members);
    rpc::function_service::endpoint_of(state).on_loss =
        [self = weak_from_this(), home = home_.get(), on_scheduler = where()](int rank) {
          home->continuations().submit(*new loss_notice(self, rank), on_scheduler);
        };
  }
  const std::scoped_lock lock(functions_mutex_);
  functions_ = functions{
      {members, "actor message",
       [this](caller from, const heading& head, std::span<const char> body) {
         on_told(from.rank, head, body);
       },
       where()},
      {members, "actor watch", [this](caller from, caf::actor_id id) { on_watch(from.rank, id); },
       where()},
      {members, "actor lookup",
       [this](std::string name, interface wanted) {
         return on_lookup(std::move(name), std::move(wanted));
       },
       where()},
      {members, "actor spawn",
       [this](caller from, const std::string& type, const std::vector<char>& arguments,
              const interface& wanted) { return on_spawn(from.rank, type, arguments, wanted); },
       where()}};
}

// The ranks that watch actors here are told. Any other learns it when its first watch fails.
void actor_bridge::stop() {
  std::unique_lock lock(functions_mutex_);
  functions ended = *std::exchange(functions_, std::nullopt);
  lock.unlock();
  ended.watch = {};
  ended.lookup = {};
  ended.spawn = {};
  try {
    const code_frame never_waits({.what = this});
    for (const int rank : watchers_) ended.tell.post(rank, {notice::farewell}, {});
  } catch (const error&) {
    // The runtime has ended first, and the other ranks with it.
  }
  poller_.close();
  ended.tell = {};
  last_sender_.reset();
  directory_.clear();
  proxies_.clear();
}

template <class Use>
auto actor_bridge::with_functions(Use use) {
  const code_frame never_waits({.what = this});
  const std::shared_lock lock(functions_mutex_);
  if (!functions_) throw error(errc::closed, "the actor system has ended");
  return use(*functions_);
}

// Names.

caf::strong_actor_ptr actor_bridge::make_proxy(caf::node_id node, caf::actor_id id) {
  const std::optional<int> rank = rank_of(node);
  if (!rank) return nullptr;
  try {
    static_cast<void>(expect_watching(
        weak_from_this(), *rank,
        with_functions([&](const functions& all) { return all.watch.call(*rank, id); })));
  } catch (const error&) {
    return nullptr;
  }
  caf::actor_config config;
  return caf::make_actor<proxy, caf::strong_actor_ptr>(id, std::move(node), &system_, config,
                                                       shared_from_this(), *rank);
}

task<> actor_bridge::expect_watching(std::weak_ptr<actor_bridge> self, int rank,
                                     future<void> reply) {
  const placement on_scheduler = self.lock()->where();
  co_await on_scheduler;
  try {
    co_await reply;
  } catch (const error&) {
    if (const auto bridge = self.lock()) bridge->proxies_.erase(bridge->node_of(rank));
  }
}

actor_bridge::actor_name actor_bridge::name_of(const caf::strong_actor_ptr& handle) {
  const std::optional<int> rank = handle ? rank_of(handle->nid) : std::nullopt;
  if (!rank) return {};
  if (*rank == rank_ && last_registered_.load(std::memory_order_acquire) != handle->aid) {
    system_.registry().put(handle->aid, handle);
    last_registered_.store(handle->aid, std::memory_order_release);
  }
  return {handle->aid, *rank};
}

caf::strong_actor_ptr actor_bridge::local_actor(caf::actor_id id) {
  return id == spawner_id ? system_.registry().get(caf::atom("SpawnServ"))
                          : system_.registry().get(id);
}

caf::strong_actor_ptr actor_bridge::handle_of(actor_name named) {
  if (named.id == 0) return nullptr;
  if (named.rank == rank_) return local_actor(named.id);
  return proxies_.get_or_put(node_of(static_cast<int>(named.rank)), named.id);
}

caf::strong_actor_ptr actor_bridge::spawner(int rank) {
  if (rank < 0 || rank >= size_) throw no_such_rank(rank, size_);
  return rank == rank_ ? local_actor(spawner_id) : proxies_.get_or_put(node_of(rank), spawner_id);
}

// Sending.

void actor_bridge::tell(int rank, const heading& head, std::span<const char> body) noexcept {
  try {
    with_functions([&](const functions& all) { all.tell.post(rank, head, body); });
    poller_.note_post();
  } catch (const error&) {
    // This system or the runtime has ended, and actors' messages are then lost.
  }
}

void actor_bridge::forward(int rank, caf::actor_id target, caf::mailbox_element& sent) {
  thread_local std::vector<char> spare;
  std::vector<char> body = std::move(spare);  // saving a handle may send, and so come here again
  body.clear();
  caf::binary_serializer sink(&coding_unit_, body);
  const notice kind = sent.stages.empty() ? notice::message : notice::staged_message;
  caf::error failed = kind == notice::message ? caf::error{} : sink(sent.stages);
  if (!failed) failed = caf::message::save(sink, sent.content());
  if (failed) {
    if (!sent.mid.is_request()) warn("sent", failed);
    return bounce_request(sent.sender, sent.mid, std::move(failed));
  }
  tell(rank, {kind, target, sent.mid.integer_value(), name_of(sent.sender)}, body);
  if (body.capacity() <= least_piece_size) spare = std::move(body);
}

void actor_bridge::tell_exit(int rank, caf::actor_id id, const caf::error& reason) {
  std::vector<char> body;
  if (caf::binary_serializer(&coding_unit_, body)(reason)) body.clear();
  tell(rank, {notice::exited, id}, body);
}

void actor_bridge::warn(const char* verb, const caf::error& cause) const {
  home_->plane().report("actors",
                        {.code = "actors.message_lost",
                         .reason = fmt::format("a message between actors could not be {}: {}", verb,
                                               system_.render(cause)),
                         .remedy = "give its types to add_message_type on every rank"});
}

void actor_bridge::publish(const std::string& name, const actor_directory::entry& offered) {
  if (!offered.handle) throw error(errc::invalid_argument, "the actor '" + name + "' is null");
  directory_.publish(name, offered);
}

future<caf::strong_actor_ptr> actor_bridge::resolve(future<actor_name> reply) {
  poller_.note_post();
  return reply.then(
      where(), [self = shared_from_this()](actor_name found) { return self->handle_of(found); });
}

// A call that has started cannot time out. A lookup changes nothing, so a promise stands for it.
future<caf::strong_actor_ptr> actor_bridge::lookup(int rank, const std::string& name,
                                                   const interface& wanted) {
  auto reply =
      with_functions([&](const functions& all) { return all.lookup.call(rank, name, wanted); });
  promise<actor_name> result;
  future<actor_name> answered = result.get_future();
  auto passed_on =
      reply.then(where(), [result = std::move(result)](future<actor_name> found) mutable {
        try {
          result.set_value(found.get());
        } catch (const error&) {
          result.set_exception(std::current_exception());
        }
      });
  future_access::base(passed_on).detach();
  return resolve(std::move(answered));
}

future<caf::strong_actor_ptr> actor_bridge::spawn(int rank, const std::string& type,
                                                  const caf::message& arguments,
                                                  const interface& wanted) {
  std::vector<char> body;
  caf::binary_serializer sink(&coding_unit_, body);
  if (const caf::error failed = arguments.save(sink)) {
    return {refuse({errc::invalid_argument, fmt::format("the arguments for '{}' cannot be sent: {}",
                                                        type, system_.render(failed))}),
            hold::owning};
  }
  return resolve(with_functions(
      [&](const functions& all) { return all.spawn.call(rank, type, std::move(body), wanted); }));
}

// Receiving.

void actor_bridge::on_told(int rank, const heading& head, std::span<const char> body) {
  switch (head.kind) {
    case notice::message:
    case notice::staged_message: return on_message(head, body);
    case notice::unlinked: return on_unlinked(head);
    case notice::farewell: return proxies_.erase(node_of(rank));
    case notice::exited:
      caf::error reason;
      if (caf::binary_deserializer(&coding_unit_, body.data(), body.size())(reason)) {
        reason = caf::exit_reason::unknown;
      }
      return proxies_.erase(node_of(rank), head.target, std::move(reason));
  }
}

void actor_bridge::on_message(const heading& head, std::span<const char> body) {
  if (std::exchange(last_sender_name_, head.sender) != head.sender)
    last_sender_ = handle_of(head.sender);
  caf::strong_actor_ptr sender = last_sender_;
  const caf::message_id id = caf::make_message_id(head.message_id);
  const caf::strong_actor_ptr target = local_actor(head.target);
  if (!target) return bounce_request(sender, id, caf::sec::request_receiver_down);

  caf::binary_deserializer source(&coding_unit_, body.data(), body.size());
  caf::mailbox_element::forwarding_stack stages;
  caf::message content;
  caf::error failed = head.kind == notice::message ? caf::error{} : source(stages);
  if (!failed) failed = content.load(source);
  if (failed) {
    if (!id.is_request()) warn("read", failed);
    if (!id.is_response()) return bounce_request(sender, id, std::move(failed));
    content = caf::make_message(std::move(failed));
  }
  target->enqueue(
      caf::make_mailbox_element(std::move(sender), id, std::move(stages), std::move(content)),
      poller_.unit());
}

void actor_bridge::on_unlinked(const heading& head) {
  const caf::strong_actor_ptr local = local_actor(head.target);
  const auto remote = proxies_.get(node_of(static_cast<int>(head.sender.rank)), head.sender.id);
  if (!local || !remote) return;
  is_echo = true;
  local->get()->remove_link(remote->get());
  is_echo = false;
}

void actor_bridge::on_watch(int rank, caf::actor_id id) {
  watchers_.insert(rank);
  if (id == spawner_id) return;
  const caf::strong_actor_ptr watched = local_actor(id);
  if (!watched) return tell_exit(rank, id, caf::exit_reason::unknown);
  watched->get()->attach_functor([self = shared_from_this(), rank, id](const caf::error& reason) {
    self->tell_exit(rank, id, reason);
  });
}

actor_bridge::actor_name actor_bridge::on_spawn(int rank, const std::string& type,
                                                const std::vector<char>& arguments,
                                                const interface& wanted) {
  caf::binary_deserializer source(&coding_unit_, arguments);
  caf::message given;
  const caf::error unreadable = given.load(source);
  const auto made = unreadable ? caf::expected<caf::strong_actor_ptr>(unreadable)
                               : system_.spawn<caf::strong_actor_ptr>(type, std::move(given),
                                                                      nullptr, true, &wanted);
  if (!made) {
    throw std::runtime_error(
        fmt::format("'{}' cannot be spawned: {}", type, system_.render(made.error())));
  }
  const actor_name name = name_of(*made);
  // At once, so that the reason is not lost if it exits before the caller has a proxy.
  if (rank != rank_) on_watch(rank, name.id);
  return name;
}

task<actor_bridge::actor_name> actor_bridge::on_lookup(std::string name, interface wanted) {
  const auto self = shared_from_this();
  const actor_directory::entry found = co_await directory_.find(name);
  if (!system_.assignable(found.interface, wanted)) {
    throw std::runtime_error(fmt::format("the actor '{}' has another interface", name));
  }
  co_return name_of(found.handle);
}

}  // namespace parley::detail
