// The module's entry, and the transport: it hands completions and events to the connections.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "config/module.hpp"
#include "reactor/lane.hpp"
#include "transport/verbs/module/connection.hpp"
#include "transport/verbs/module/loopback.hpp"

namespace parley::detail::verbs {
namespace {

constexpr duration handshake_tick = std::chrono::milliseconds{20};
constexpr std::uint64_t longest_greeting_pause = 64;  // ticks

// A peer answers in milliseconds, unless most of the job is calling it too.
constexpr duration patience_of_a_silent_port = std::chrono::seconds{4};
constexpr duration patience_for_each_rank = std::chrono::milliseconds{4};

struct pinned_memory final : open_memory {
  handle<ibv_mr> region;
};

class verbs_transport final : public transport, private event_source {
 public:
  verbs_transport(const rdma_port& port, const tuning& tuned, const activation& given)
      : lane_(lane::of(given.home)),
        shared_{given.ranks, given.log, tuned, open_port{port, tuned}},
        own_(shared_.port.address()),
        timer_(checked(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), "timerfd")) {
    own_.greeter = shared_.queues.greeter();
    own_.packet_limit = static_cast<std::uint32_t>(tuned.packet_limit);
    own_.credits = tuned.credits;
    own_.key_shift = tuned.key_shift;
    for (const int number : {shared_.queues.channel()->fd, shared_.port.context()->async_fd}) {
      checked(::fcntl(number, F_SETFL, O_NONBLOCK), "fcntl");
    }
    check_loopback(shared_.port, shared_.queues, own_);
  }

  [[nodiscard]] std::string address() const override {
    const auto text = std::bit_cast<std::array<char, sizeof own_>>(own_);
    return {text.begin(), text.end()};
  }

  void start(const address_book& addresses) override {
    addresses_ = addresses;
    peers_.resize(static_cast<std::size_t>(shared_.ranks.size));
    lane_.add(*this);
    for (watcher& each : watchers_) lane_.descriptors().watch(each.number, each);
    if (frees_.number >= 0) lane_.descriptors().watch(frees_.number, frees_, EPOLLIN | EPOLLET);
  }

  link& connect(int peer) override {
    connection* const made = connection_to(peer);
    if (made == nullptr) {
      throw failure({"verbs.no_address", fmt::format("rank {} has no verbs address", peer)});
    }
    if (made->is_connecting()) {
      if (calls_.empty()) set_timer(handshake_tick);
      calls_.push_back({made});
      made->greet();
    }
    return *made;
  }

  [[nodiscard]] path path_to(int /*peer*/) const override {
    const rdma_port& port = shared_.port.about();
    return {.transport = "verbs",
            .device = port.name(),
            .link = port.link,
            .gigabits_per_second = port.gigabits_per_second};
  }

  std::unique_ptr<open_memory> open_up(writable_bytes memory, bool wants_atomics) override {
    const open_port& port = shared_.port;
    auto opened = std::make_unique<pinned_memory>();
    opened->has_atomics = wants_atomics && port.has_atomics();
    if (memory.empty()) return opened;
    opened->region = shared_.pins.pin(memory, IBV_ACCESS_LOCAL_WRITE | port.remote_access());
    if (!opened->region) {
      shared_.log.log(verbosity::connections,
                      "cannot pin a window of {} bytes ({}), so it takes requests", memory.size(),
                      std::generic_category().message(errno));
      return nullptr;
    }
    opened->where = {std::bit_cast<std::uintptr_t>(memory.data()),
                     std::uint64_t{opened->region->rkey} << own_.key_shift};
    return opened;
  }

  void wind_down() override {
    shared_.winding_down = true;
    for (const auto& [number, each] : by_queue_pair_) each->advance();
  }

  [[nodiscard]] bool is_idle() const override {
    return std::all_of(by_queue_pair_.begin(), by_queue_pair_.end(),
                       [](const auto& entry) { return entry.second->is_idle(); });
  }

  void stop() override {
    for (const watcher& each : watchers_) lane_.descriptors().forget(each.number);
    if (frees_.number >= 0) lane_.descriptors().forget(frees_.number);
    lane_.remove(*this);
    for (const auto& [number, each] : by_queue_pair_) each->close();
  }

 private:
  /// A handshake that this rank waits for. Time counts only while this rank looks for the answer.
  struct call {
    connection* callee;
    std::uint64_t ticks = 0;
  };

  struct watcher final : descriptor_handler {
    watcher(verbs_transport& owner, int watched, void (verbs_transport::*handler)())
        : self(owner), number(watched), handle_event(handler) {}
    void on_ready(std::uint32_t /*epoll_events*/) override { (self.*handle_event)(); }

    verbs_transport& self;
    int number;
    void (verbs_transport::*handle_event)();
  };

  /// Makes it if need be. Null if `rank` is not one that this transport reaches.
  connection* connection_to(int rank) {
    if (rank < 0 || rank >= shared_.ranks.size) return nullptr;
    std::unique_ptr<connection>& way = peers_[static_cast<std::size_t>(rank)];
    if (way) return way.get();
    const std::string text = addresses_(rank);
    const auto published = decode<port_address>(std::as_bytes(std::span{text}));
    if (!published) return nullptr;

    port_address agreed = *published;
    agreed.largest_message = std::min(agreed.largest_message, own_.largest_message);
    agreed.packet_limit = std::min(agreed.packet_limit, own_.packet_limit);
    agreed.credits = std::min(agreed.credits, own_.credits);
    agreed.mtu = std::min(agreed.mtu, own_.mtu);
    agreed.reads_in_flight = std::min(agreed.reads_in_flight, own_.reads_in_flight);
    way = std::make_unique<connection>(shared_, rank, agreed);
    by_queue_pair_.emplace(way->queue_pair(), way.get());
    return way.get();
  }

  [[nodiscard]] connection* owner_of(std::uint32_t queue_pair) const {
    const auto found = by_queue_pair_.find(queue_pair);
    return found == by_queue_pair_.end() ? nullptr : found->second;
  }

  int poll() override {
    const int count =
        ibv_poll_cq(shared_.queues.completions(), static_cast<int>(batch_.size()), batch_.data());
    if (count == 0) return 0;
    for (const ibv_wc* done = batch_.data(); done < batch_.data() + count; ++done) {
      const auto id = std::bit_cast<work_id>(done->wr_id);
      // Packets come in runs from one peer.
      if (id.what != work_id::kind::receive || done->status != IBV_WC_SUCCESS ||
          done->qp_num != last_sender_.first) [[unlikely]] {
        on_other_completion(*done, id);
        continue;
      }
      last_sender_.second->on_received(*done, sink());
      check_posted(shared_.queues.post_soon(id));
    }
    return count < 0 || !shared_.stalled.empty() ? follow_up(count) : count;
  }

  [[gnu::noinline]] int follow_up(int completions) {
    if (completions < 0) fail_all(shared_.port.fault(EIO, "poll the completion queue"));
    for (connection* stalled : std::exchange(shared_.stalled, {})) stalled->resume();
    return std::max(completions, 0);
  }

  [[gnu::noinline]] void on_other_completion(const ibv_wc& done, work_id id) {
    if (id.what == work_id::kind::receive) return check_posted(on_arrival(done, id));
    if (id.what == work_id::kind::receive_greeting) return check_posted(on_datagram(done, id));
    shared_.queues.retire(id);
    connection& sender = *peers_[static_cast<std::size_t>(id.peer)];
    if (done.status != IBV_WC_SUCCESS) {
      sender.fail(broken(ibv_wc_status_str(done.status)));
    } else if (id.what != work_id::kind::greeting) {
      sender.on_sent(id);
    }
  }

  void check_posted(int error) {
    if (error != 0) [[unlikely]] {
      on_posting_failed(error);
    }
  }

  [[gnu::cold, gnu::noinline]] void on_posting_failed(int error) {
    fail_all(shared_.port.fault(error, "post a receive"));
  }

  // These two post the buffer again, and return an error number.

  int on_arrival(const ibv_wc& done, work_id id) {
    connection* const receiver = owner_of(done.qp_num);
    if (receiver != nullptr) {
      if (done.status != IBV_WC_SUCCESS) receiver->fail(broken(ibv_wc_status_str(done.status)));
      receiver->on_received(done, sink());
    }
    if (shared_.queues.shares_receives()) {
      if (receiver != nullptr) last_sender_ = {done.qp_num, receiver};
      return shared_.queues.post_soon(id);
    }
    // A queue pair that has failed would complete it again at once.
    ibv_qp* const pair = receiver != nullptr ? receiver->receiving_pair() : nullptr;
    return pair != nullptr ? shared_.queues.post_receive(id, pair) : 0;
  }

  // Anyone on the fabric can send a datagram, so one that is not from this job is just dropped.
  int on_datagram(const ibv_wc& done, work_id id) {
    if (done.status == IBV_WC_WR_FLUSH_ERR) return EIO;
    // Its length always counts the room for a route header, with or without one.
    const auto message =
        done.status == IBV_WC_SUCCESS
            ? decode<greeting>(shared_.queues.received(done).subspan(sizeof(ibv_grh)))
            : std::nullopt;
    if (message && message->mac == mac_of(*message, shared_.ranks) &&
        message->destination == shared_.ranks.rank) {
      has_heard_ = true;
      if (connection* const from = connection_to(message->source)) from->on_greeting(*message);
    }
    return shared_.queues.await_greeting(id);
  }

  void on_memory_freed() { shared_.pins.cache.drop_stale(); }

  [[nodiscard]] duration patience() const {
    const duration brief = patience_of_a_silent_port + patience_for_each_rank * shared_.ranks.size;
    return has_heard_ || !shared_.tuned.has_default_timeout
               ? shared_.tuned.connect_timeout
               : std::min(shared_.tuned.connect_timeout, brief);
  }

  duration arm() override {
    if (armed_) return no_limit;
    armed_ = ibv_req_notify_cq(shared_.queues.completions(), 0) == 0;
    return armed_ ? no_limit : handshake_tick;
  }

  // A notification comes once for each arming. The lane polls next.
  void on_notification() {
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    if (ibv_get_cq_event(shared_.queues.channel(), &queue, &unused) != 0) return;
    ibv_ack_cq_events(queue, 1);
    armed_ = false;
  }

  void on_device_event() {
    ibv_async_event event{};
    if (ibv_get_async_event(shared_.port.context(), &event) != 0) return;
    const char* const text = ibv_event_type_str(event.event_type);
    shared_.log.log(verbosity::connections, "{}: {}", shared_.port.about().device, text);
    switch (event.event_type) {
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR:
        if (connection* const hit = owner_of(event.element.qp->qp_num)) hit->fail(broken(text));
        break;
      case IBV_EVENT_DEVICE_FATAL:
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_SRQ_ERR: fail_all(broken(text)); break;
      case IBV_EVENT_PORT_ERR:
        // Connections survive a short outage, and fail by themselves in a long one. Then a
        // rank with another port goes on, and says so once.
        if (event.element.port_num != shared_.port.number() || shared_.tuned.has_other_port) break;
        shared_.log.report({.code = "verbs.port_down",
                            .reason = fmt::format("{} went down", shared_.port.about().name()),
                            .remedy = "check its cable and its switch"});
        break;
      default: break;
    }
    ibv_ack_async_event(&event);
  }

  void on_tick() {
    std::uint64_t expirations = 0;
    if (::read(timer_.get(), &expirations, sizeof expirations) < 0) return;
    for (call& each : calls_) {
      if (!each.callee->is_connecting()) continue;
      ++each.ticks;
      if (handshake_tick * each.ticks >= patience()) {
        each.ticks = 0;
        shared_.log.unanswered(each.callee->peer(), unanswered());
      } else if (std::has_single_bit(each.ticks) || each.ticks % longest_greeting_pause == 0) {
        each.callee->greet();
      }
    }
    std::erase_if(calls_, [](const call& each) { return !each.callee->is_connecting(); });
    if (calls_.empty()) set_timer({});
  }

  void set_timer(duration period) {
    const timespec interval{.tv_nsec = period.count()};
    const itimerspec setting{.it_interval = interval, .it_value = interval};
    ::timerfd_settime(timer_.get(), 0, &setting, nullptr);
  }

  void fail_all(const finding& cause) {
    for (const auto& [number, each] : by_queue_pair_) each->fail(cause);
  }

  [[nodiscard]] finding broken(std::string_view symptom) const {
    return {.code = "verbs.connection_lost",
            .reason =
                fmt::format("the connection on {} broke: {}", shared_.port.about().name(), symptom),
            .remedy = "check that the rank still runs, and the fabric with ibv_rc_pingpong"};
  }

  [[nodiscard]] finding unanswered() const {
    return {
        .code = "verbs.no_answer",
        .reason = fmt::format("it did not answer on {} (GID {}) within {:.3g} s",
                              shared_.port.about().name(), shared_.port.gid_index(),
                              std::chrono::duration<double>{patience()}.count()),
        .remedy =
            "check with ibv_ud_pingpong that the ports reach each other, and name ones that do in "
            "transport.verbs.devices; or set transport=^verbs, or raise its connect_timeout"};
  }

  lane& lane_;
  surroundings shared_;
  port_address own_;
  descriptor timer_;
  bool armed_ = false;
  bool has_heard_ = false;
  address_book addresses_;
  std::vector<std::unique_ptr<connection>> peers_;  // by rank
  std::unordered_map<std::uint32_t, connection*> by_queue_pair_;
  std::pair<std::uint32_t, connection*> last_sender_{UINT32_MAX, nullptr};  // into the shared queue
  std::array<ibv_wc, 16> batch_{};
  std::vector<call> calls_;
  std::array<watcher, 3> watchers_{{
      {*this, shared_.queues.channel()->fd, &verbs_transport::on_notification},
      {*this, shared_.port.context()->async_fd, &verbs_transport::on_device_event},
      {*this, timer_.get(), &verbs_transport::on_tick},
  }};
  watcher frees_{*this, shared_.pins.cache.bell(), &verbs_transport::on_memory_freed};
};

port_abilities try_port(const rdma_port& port, const tuning& tuned) {
  return {open_port{port, tuned}.shares_receives(), registration_cache::keeps_ordinary_memory()};
}

std::unique_ptr<transport> activate(const rdma_port& port, const tuning& tuned,
                                    const activation& given) {
  return std::make_unique<verbs_transport>(port, tuned, given);
}

// No call tells the version, but the file's name ends in it: libibverbs.so.1.14.44.0.
std::string library_version() {
  Dl_info library{};
  std::array<char, PATH_MAX> path{};
  if (::dladdr(ibv_wc_status_str(IBV_WC_SUCCESS), &library) == 0 ||
      ::realpath(library.dli_fname, path.data()) == nullptr) {
    return "unknown";
  }
  const std::string name = path.data();
  const std::string_view mark = ".so.";
  const std::size_t found = name.rfind(mark);
  return found == std::string::npos ? "unknown" : name.substr(found + mark.size());
}

constexpr entry functions{.try_port = try_port, .activate = activate};

}  // namespace

extern "C" const module_exports parley_module{PARLEY_MODULE_VERSION, &functions, library_version};

}  // namespace parley::detail::verbs
