// The module's entry, and the transport: it hands completions to the connections.
#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>

#include "config/module.hpp"
#include "platform/mac.hpp"
#include "reactor/lane.hpp"
#include "reactor/poll_backoff.hpp"
#include "transport/libfabric/module/connection.hpp"

namespace parley::detail::libfabric {
namespace {

constexpr std::size_t receive_buffers = 128;

// Slingshot's provider may miss a wake-up while another thread polls.
constexpr duration longest_sleep_on_cxi = std::chrono::milliseconds{10};

// A provider may say for long that there is work, while it waits for a peer.
constexpr int refusals_before_naps = 100;

constexpr duration doubt_tick = std::chrono::milliseconds{500};

struct registered_memory final : open_memory {
  explicit registered_memory(lane& owner) : home(owner) {}
  registered_memory(const registered_memory&) = delete;
  registered_memory& operator=(const registered_memory&) = delete;
  ~registered_memory() override {
    const lane::guard held(home);
    region.reset();
  }

  lane& home;
  handle<fid_mr> region;
};

struct cache_watcher final : descriptor_handler {
  explicit cache_watcher(registration_cache& watched) : cache(watched) {}
  void on_ready(std::uint32_t /*epoll_events*/) override { cache.drop_stale(); }

  registration_cache& cache;
};

class fabric_transport final : public transport,
                               private event_source,
                               private descriptor_handler,
                               private alarms::listener {
 public:
  fabric_transport(choice chosen, const tuning& tuned, const activation& given)
      : lane_(lane::of(given.home)),
        chosen_(std::move(chosen)),
        peers_(static_cast<std::size_t>(given.ranks.size)),
        shared_{
            given.ranks,
            given.log,
            tuned,
            endpoint{chosen_.taken, chosen_.may_sleep, given.log, peers_.size()},
            retry_timer{lane_},
            static_cast<std::uint32_t>(compute_mac(given.ranks, mac_purpose::fabric_packet, {}))},
        longest_sleep_(chosen_.taken.core() == "cxi" ? longest_sleep_on_cxi : no_limit) {
    while (unposted_.size() < std::min(receive_buffers, shared_.port.terms().rx_attr->size)) {
      work* const buffer = shared_.port.take_buffer();
      if (buffer == nullptr) throw failure(shared_.port.fault(-FI_ENOMEM, "register buffers"));
      buffer->what = work::kind::receive;
      unposted_.push_back(buffer);
    }
  }
  fabric_transport(const fabric_transport&) = delete;
  fabric_transport& operator=(const fabric_transport&) = delete;

  // The connections' regions must end before the endpoint, and their contexts after it.
  ~fabric_transport() override {
    for (connection* each : connections_) each->close();
  }

  [[nodiscard]] std::string address() const override { return shared_.port.address(); }

  void start(const address_book& addresses) override {
    addresses_ = addresses;
    shared_.on_doubt = [this] { watch_for_doubts(); };
    post_receives();
    lane_.add(*this);
    if (shared_.cache.bell() >= 0)
      lane_.descriptors().watch(shared_.cache.bell(), frees_, EPOLLIN | EPOLLET);
    shared_.log.log(verbosity::connections, "{} on {}: an idle lane {}", chosen_.taken.provider,
                    chosen_.taken.name, shared_.port.wake_descriptor() >= 0 ? "sleeps" : "polls");
  }

  link& connect(int peer) override { return connection_to(peer); }

  [[nodiscard]] path path_to(int /*peer*/) const override {
    return {.transport = "libfabric",
            .device = chosen_.behind.name,
            .link = chosen_.behind.link,
            .gigabits_per_second = chosen_.behind.gigabits_per_second};
  }

  // The provider allows one thread at a time in the domain.
  std::unique_ptr<open_memory> open_up(writable_bytes memory, bool /*wants_atomics*/) override {
    if (!shared_.uses_rma) return nullptr;
    auto opened = std::make_unique<registered_memory>(lane_);
    if (memory.empty()) return opened;
    {
      const lane::guard held(lane_);
      opened->region = shared_.port.register_memory(memory, FI_REMOTE_READ | FI_REMOTE_WRITE);
    }
    if (!opened->region) return nullptr;
    opened->where = shared_.port.publish(memory.data(), memory.data(), *opened->region);
    return opened;
  }

  void wind_down() override { shared_.winding_down = true; }

  [[nodiscard]] bool is_idle() const override {
    return std::ranges::all_of(connections_, &connection::is_idle);
  }

  void stop() override {
    lane_.remove(*this);
    shared_.retry.stop();
    lane_.descriptors().forget(shared_.cache.bell());
    lane_.descriptors().forget(shared_.port.wake_descriptor());
    if (next_tick_) lane_.timers().remove(*std::exchange(next_tick_, std::nullopt));
    for (connection* each : connections_) each->close();
  }

 private:
  struct doubt {
    std::uint32_t signs_of_life = 0;
    duration lasted = {};
  };

  /// Throws `failure`.
  connection& connection_to(int rank) {
    std::unique_ptr<connection>& way = peers_[static_cast<std::size_t>(rank)];
    if (!way) [[unlikely]] {
      way = std::make_unique<connection>(shared_, rank, shared_.port.add_peer(addresses_(rank)));
      connections_.push_back(way.get());
    }
    return *way;
  }

  int poll() override {
    std::array<fi_cq_msg_entry, 16> batch;  // NOLINT(cppcoreguidelines-pro-type-member-init): hot
    const ssize_t count = fi_cq_read(shared_.port.completions(), batch.data(), batch.size());
    int done = 0;
    if (count > 0) {
      for (const fi_cq_msg_entry& each : std::span{batch.data(), static_cast<std::size_t>(count)}) {
        on_completion(*static_cast<work*>(each.op_context), each.len);
      }
      done = static_cast<int>(count);
    } else if (count != -FI_EAGAIN) [[unlikely]] {
      done = on_error(count);
    }
    if (!unposted_.empty()) post_receives();
    if (!shared_.stalled.empty()) [[unlikely]] {
      for (connection* each : std::exchange(shared_.stalled, {})) done += each->resume();
    }
    if (done == 0) return 0;
    backoff_.reset();
    shared_.retry.on_work();
    refusals_ = 0;
    return done;
  }

  void on_completion(work& ended, std::size_t size) {
    if (ended.what != work::kind::receive) return connection_to(ended.peer).on_done(ended);
    unposted_.push_back(&ended);
    const bytes_view bytes{ended.buffer, size};
    const auto head = decode<packet_head>(bytes.first(std::min(size, sizeof(packet_head))));
    const auto pinged = decode<ping>(bytes);
    if (!head && !pinged) return;
    const std::uint32_t rank = (head ? head->source : pinged->source) ^ shared_.mask;
    if (rank >= peers_.size()) return;  // it is a stranger's
    const auto source = static_cast<int>(rank);
    try {
      connection& from = connection_to(source);
      if (!head) return from.on_ping(*pinged);
      from.on_received(*head, bytes.subspan(sizeof *head), sink());
      if (from.is_in_doubt()) watch_for_doubts();
    } catch (const failure& failed) {
      shared_.log.lost(source, failed.cause);
    }
  }

  int on_error(ssize_t result) {
    fi_cq_err_entry error{};
    if (result != -FI_EAVAIL) {
      fail_all(shared_.port.fault(result, "read the completion queue"));
      return 0;
    }
    if (fi_cq_readerr(shared_.port.completions(), &error, 0) != 1) return 0;
    shared_.log.log(verbosity::connections, "an operation has failed: {}", fi_strerror(error.err));
    // An injected packet has no context. If its peer lives, that sees the gap.
    auto* const ended = static_cast<work*>(error.op_context);
    if (ended == nullptr) return 1;
    if (ended->what == work::kind::receive) {
      unposted_.push_back(ended);
      return 1;
    }
    connection& to = connection_to(ended->peer);
    to.fail(broken(fi_strerror(error.err)));
    to.on_done(*ended);
    return 1;
  }

  void post_receives() {
    for (; !unposted_.empty(); unposted_.pop_back()) {
      const ssize_t result = shared_.port.post_receive(*unposted_.back());
      if (result == 0) continue;
      shared_.retry.set();
      if (result != -FI_EAGAIN) fail_all(shared_.port.fault(result, "post a receive"));
      return;
    }
  }

  duration arm() override {
    if (shared_.port.wake_descriptor() < 0) return backoff_.next();
    if (!shared_.port.try_arm()) {
      return ++refusals_ < refusals_before_naps ? duration::zero() : backoff_.next();
    }
    // Only the next `try_arm` takes an event away, so the descriptor is to fire once.
    if (!std::exchange(is_watching_, true)) {
      lane_.descriptors().watch(shared_.port.wake_descriptor(), *this, EPOLLIN | EPOLLONESHOT);
    }
    return longest_sleep_;
  }

  void on_ready(std::uint32_t /*epoll_events*/) override { is_watching_ = false; }

  void watch_for_doubts() {
    if (!next_tick_) next_tick_ = lane_.timers().set(clock::now() + doubt_tick, *this);
  }

  // Time counts only while this rank looks.
  void on_alarm(errc cause) noexcept override {
    next_tick_.reset();
    if (cause != errc{}) return;
    std::map<const connection*, doubt> earlier = std::exchange(doubts_, {});
    if (shared_.winding_down) return;
    for (connection* each : connections_) {
      if (!each->is_in_doubt()) continue;
      each->ask();
      const doubt before = earlier[each];
      doubt& now = doubts_[each] = {each->signs_of_life()};
      if (now.signs_of_life == before.signs_of_life) now.lasted = before.lasted + doubt_tick;
      if (now.lasted < shared_.tuned.connect_timeout) continue;
      now.lasted = {};
      shared_.log.unanswered(each->peer(), unanswered());
    }
    if (!doubts_.empty()) watch_for_doubts();
  }

  void fail_all(const finding& cause) {
    for (connection* each : connections_) each->fail(cause);
  }

  [[nodiscard]] finding broken(std::string_view symptom) const {
    return {.code = "libfabric.connection_lost",
            .reason = fmt::format("a transfer by {} on {} failed: {}", chosen_.taken.provider,
                                  chosen_.behind.name, symptom),
            .remedy = "check that the rank still runs, and the network with `parley check`"};
  }

  [[nodiscard]] finding unanswered() const {
    return {
        .code = "libfabric.no_answer",
        .reason = fmt::format("{} on {} has carried nothing to it or from it for {:g} s",
                              chosen_.taken.provider, chosen_.behind.name,
                              std::chrono::duration<double>{shared_.tuned.connect_timeout}.count()),
        .remedy =
            "check with fi_pingpong -e rdm that the devices reach each other, and name "
            "ones that do in transport.libfabric.devices"};
  }

  lane& lane_;
  choice chosen_;
  std::vector<std::unique_ptr<connection>> peers_;  // by rank
  surroundings shared_;
  std::vector<connection*> connections_;
  cache_watcher frees_{shared_.cache};
  address_book addresses_;
  std::vector<work*> unposted_;  // receives

  duration longest_sleep_;
  poll_backoff backoff_;
  int refusals_ = 0;  // to sleep, since the last work
  bool is_watching_ = false;

  std::optional<alarms::entry> next_tick_;
  std::map<const connection*, doubt> doubts_;
};

std::unique_ptr<transport> make_transport(const choice& chosen, const tuning& tuned,
                                          const activation& given) {
  return std::make_unique<fabric_transport>(chosen, tuned, given);
}

bool gives_descriptor(const domain& given, const reporter& log) {
  return endpoint(given, true, log, 1).wake_descriptor() >= 0;
}

std::string library_version() {
  return fmt::format("{}.{}", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
}

constexpr entry functions{
    .survey = survey, .gives_descriptor = gives_descriptor, .activate = make_transport};

}  // namespace

extern "C" const module_exports parley_module{PARLEY_MODULE_VERSION, &functions, library_version};

}  // namespace parley::detail::libfabric
