#include "caf_bridge/bridge.hpp"

#include <fmt/format.h>

#include <caf/detail/sync_request_bouncer.hpp>
#include <caf/make_actor.hpp>

#include "parley/promise.hpp"
#include "reactor/lane_set.hpp"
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

class actor_bridge::proxy final : public bridged::proxy_base {
 public:
  proxy(caf::actor_config& config, std::shared_ptr<actor_bridge> bridge, int rank)
      : proxy_base(config), bridge_(std::move(bridge)), rank_(rank) {}

  void take(caf::mailbox_element& sent) override {
    if (!getf(is_terminated_flag)) return bridge_->forward(rank_, id(), sent);
    bounce_request(sent.sender, sent.mid,
                   exclusive_critical_section([this] { return fail_state_; }));
  }

  // The link may be on the other rank.
  bool remove_backlink(caf::abstract_actor* other) override {
    if (actor_proxy::remove_backlink(other)) return true;
    if (!is_echo && !getf(is_terminated_flag)) {
      bridge_->tell(rank_, {notice::unlinked, id(), 0, {other->id(), bridge_->rank_}});
    }
    return false;
  }

  void kill_proxy(bridged::worker* unit, caf::error reason) override {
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
    if (const auto alive = bridge_.lock()) alive->on_gone(rank_);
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
}

caf::node_id actor_bridge::node_of(int rank) const {
  return caf::make_node_id(static_cast<std::uint32_t>(rank) + 1, host_);
}

std::optional<int> actor_bridge::rank_of(const caf::node_id& node) const {
  const std::uint32_t rank = bridged::process_on(host_, node) - 1;
  return rank < static_cast<unsigned>(size_) ? std::optional<int>(rank) : std::nullopt;
}

// The lock keeps the first arrivals from answering before all functions are there.
void actor_bridge::start() {
  const group members = *std::exchange(members_, std::nullopt);
  {
    const lane::guard held(*home_);
    group_state& state = group_state::of(members);
    rpc::endpoint& traffic = rpc::function_service::endpoint_of(state);
    traffic.on_loss = [self = weak_from_this(), home = home_.get(),
                       on_scheduler = where()](int rank) {
      home->continuations().submit(*new loss_notice(self, rank), on_scheduler);
      home->siblings().note_losses_seen();
    };
    traffic.on_report = [requests = requests_, &state](std::vector<std::string>& lines) {
      requests->for_each([&](const open_requests::request& each) {
        lines.push_back(fmt::format(
            "a request of actor {} to {} on rank {}", each.sender->id(),
            each.target == spawner_id ? "the spawner" : fmt::format("actor {}", each.target),
            state.job_rank(each.rank)));
      });
    };
  }
  const std::scoped_lock lock(functions_mutex_);
  functions_ = functions{
      {members, "actor message",
       [this](caller from, const heading& head, bytes_view body) {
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
       [this](caller from, const std::string& type, bytes_view arguments, const interface& wanted) {
         return on_spawn(from.rank, type, arguments, wanted);
       },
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
    if (const auto bridge = self.lock()) bridge->on_gone(rank);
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
  return id == spawner_id ? bridged::spawn_server(system_) : system_.registry().get(id);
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

void actor_bridge::tell(int rank, const heading& head, bytes_view body) noexcept {
  try {
    with_functions([&](const functions& all) { all.tell.post(rank, head, body); });
    poller_.note_post();
  } catch (const error&) {
    // This system or the runtime has ended, and actors' messages are then lost.
  }
}

void actor_bridge::forward(int rank, caf::actor_id target, caf::mailbox_element& sent) {
  thread_local bridged::buffer spare;
  bridged::buffer body = std::move(spare);  // saving a handle may send, and so come here again
  body.clear();
  caf::error failed = codec_.write_mail(body, sent);
  if (failed) {
    if (!sent.mid.is_request()) warn("sent", failed);
    return bounce_request(sent.sender, sent.mid, std::move(failed));
  }
  const bool is_own_request =
      sent.mid.is_request() && sent.sender && sent.sender->node() == system_.node();
  if (is_own_request && !requests_->add({sent.sender.get(), sent.mid, rank, target}))
    return bounce_request(sent.sender, sent.mid, caf::sec::request_receiver_down);
  tell(rank, {notice::message, target, sent.mid.integer_value(), name_of(sent.sender)},
       bytes_of(body));
  if (body.capacity() <= least_piece_size) spare = std::move(body);
}

void actor_bridge::tell_exit(int rank, caf::actor_id id, const caf::error& reason) {
  bridged::buffer body;
  if (codec_.write(body, reason)) body.clear();
  tell(rank, {notice::exited, id}, bytes_of(body));
}

void actor_bridge::warn(const char* verb, const caf::error& cause) const {
  home_->plane().report("actors",
                        {.code = "actors.message_lost",
                         .reason = fmt::format("a message between actors could not be {}: {}", verb,
                                               bridged::render(system_, cause)),
                         .remedy = bridged::remedy_for_types});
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
  promise<actor_name> result(unreported);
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
  bridged::buffer body;
  if (const caf::error failed = codec_.write(body, arguments)) {
    return {refuse({errc::invalid_argument, fmt::format("the arguments for '{}' cannot be sent: {}",
                                                        type, bridged::render(system_, failed))}),
            hold::owning};
  }
  const bytes_view copy = bytes_of(body);
  return resolve(with_functions([&](const functions& all) {
    return all.spawn.call(rank, type, std::vector(copy.begin(), copy.end()), wanted);
  }));
}

// Receiving.

void actor_bridge::on_gone(int rank) {
  for (const open_requests::request& each : requests_->give_up_on(rank))
    bounce_request(each.sender.lock(), each.id, caf::sec::request_receiver_down);
  proxies_.erase(node_of(rank));
}

void actor_bridge::on_told(int rank, const heading& head, bytes_view body) {
  switch (head.kind) {
    case notice::message: return on_message(head, body);
    case notice::unlinked: return on_unlinked(head);
    case notice::farewell: return on_gone(rank);
    case notice::exited:
      caf::error reason;
      if (codec_.read(body, reason)) {
        reason = caf::exit_reason::unknown;
      }
      return proxies_.erase(node_of(rank), head.target, std::move(reason));
  }
}

void actor_bridge::on_message(const heading& head, bytes_view body) {
  if (std::exchange(last_sender_name_, head.sender) != head.sender)
    last_sender_ = handle_of(head.sender);
  caf::strong_actor_ptr sender = last_sender_;
  const caf::message_id id = caf::make_message_id(head.message_id);
  if (id.is_response()) requests_->remove(head.target, id);
  if (id.is_request() && head.sender.rank == rank_)
    requests_->remove(head.sender.id, id);  // delegated back
  const caf::strong_actor_ptr target = local_actor(head.target);
  if (!target) return bounce_request(sender, id, caf::sec::request_receiver_down);

  caf::mailbox_element_ptr mail;
  if (caf::error failed = codec_.read_mail(body, std::move(sender), id, mail)) {
    if (!id.is_request()) warn("read", failed);
    if (!id.is_response()) return bounce_request(mail->sender, id, std::move(failed));
    mail = bridged::mail_of(mail->sender, id, std::move(failed));
  }
  target->enqueue(std::move(mail), poller_.unit());
}

void actor_bridge::on_unlinked(const heading& head) {
  const caf::strong_actor_ptr local = local_actor(head.target);
  const auto remote = proxies_.get(node_of(static_cast<int>(head.sender.rank)), head.sender.id);
  if (!local || !remote) return;
  is_echo = true;
  bridged::unlink(local, remote);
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
                                                bytes_view arguments, const interface& wanted) {
  caf::message given;
  const caf::error unreadable = codec_.read(arguments, given);
  const auto made = unreadable ? caf::expected<caf::strong_actor_ptr>(unreadable)
                               : system_.spawn<caf::strong_actor_ptr>(type, std::move(given),
                                                                      nullptr, true, &wanted);
  if (!made) {
    throw std::runtime_error(
        fmt::format("'{}' cannot be spawned: {}", type, bridged::render(system_, made.error())));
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
