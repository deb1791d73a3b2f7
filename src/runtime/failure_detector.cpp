#include "runtime/failure_detector.hpp"

#include <poll.h>

#include <algorithm>

#include "base/local_socket.hpp"
#include "base/signals_blocked.hpp"
#include "base/timespec.hpp"
#include "config/parameter_text.hpp"
#include "config/runtime_parameters.hpp"
#include "platform/mac.hpp"

namespace parley::detail {
namespace {

constexpr char are_you_there = '?';
constexpr char i_am_here = '!';

constexpr duration doorbell_retry = std::chrono::milliseconds{100};

/// The ranks can derive it, and so need not exchange it.
std::string detector_name(const job& ranks, int rank) {
  return fmt::format("parley-{:x}", compute_mac(ranks, mac_purpose::detector_name, {rank}));
}

}  // namespace

class failure_detector::watcher final : public descriptor_handler {
 public:
  explicit watcher(std::function<void()> react) : react_(std::move(react)) {}
  void on_ready(std::uint32_t /*epoll_events*/) override { react_(); }

 private:
  std::function<void()> react_;
};

failure_detector::failure_detector(job ranks, std::vector<verdict::host> hosts,
                                   const settings& config, reporter log)
    : ranks_(std::move(ranks)),
      hosts_(std::move(hosts)),
      log_(std::move(log)),
      partition_timeout_(config[runtime_parameters::partition_timeout]) {
  if (const int signal = ranks_.is_joint() ? 0 : hang_signal_in(config)) {
    signalled_ = make_event();
    diversion_.emplace(signal, signalled_.get());
    watch(signalled_.get(), [this] {
      clear_event(signalled_);
      told_.on_signal();
    });
  }
  if (hosts_[host_of(ranks_.rank)].ranks.size() > 1) {
    bell_.emplace(ranks_, log_, detector_name(ranks_, ranks_.rank));
    bell_->set_addresses([this](int peer) { return detector_name(ranks_, peer); });
    watch(bell_->get(), [this] {
      while (const auto heard = bell_->answer())
        on_word(heard->peer, static_cast<char>(heard->label));
    });
  }
  if (ranks_.hosts == 1 || !config[runtime_parameters::partition_watch]) return;
  try {
    keep_alives_ = tcp::keep_alives::make(ranks_, config, log_, watched_, *this);
  } catch (const failure& failed) {
    log_.log(verbosity::selection, "other hosts cannot watch this one: {}", failed.cause.reason);
  }
}

failure_detector::~failure_detector() { stop(); }

std::string failure_detector::address() const {
  return keep_alives_ ? keep_alives_->address() : "";
}

void failure_detector::watch(int number, std::function<void()> react) {
  watched_.watch(number, watchers_.emplace_back(std::move(react)));
}

void failure_detector::start(listener told, address_book addresses, bool watches_own_host) {
  told_ = std::move(told);
  addresses_ = std::move(addresses);
  const rank_set& here = hosts_[host_of(ranks_.rank)].ranks;
  const auto place = static_cast<std::size_t>(std::ranges::find(here, ranks_.rank) - here.begin());
  if (watches_own_host && here.size() > 1) hold(here[(place + 1) % here.size()]);
  if (watches_own_host && here.size() > 2) hold(here[(place + here.size() - 1) % here.size()]);
  const signals_blocked inherited;
  thread_ = std::thread(&failure_detector::run, this);
}

void failure_detector::stop() {
  if (!thread_.joinable()) return;
  requests_.post([this] { is_stopping_ = true; });
  thread_.join();
}

void failure_detector::run() try {
  connect_to_next_host();
  while (!is_stopping_) {
    duration limit = keep_alives_ ? keep_alives_->attend() : event_source::no_limit;
    if (bell_) bell_->pay_what_is_owed();
    if (bell_ && bell_->owes()) limit = std::min(limit, doorbell_retry);
    pollfd all{.fd = watched_.get(), .events = POLLIN};
    const timespec timeout = to_timespec(limit);
    ::ppoll(&all, 1, &timeout, nullptr);
    watched_.dispatch();
    requests_.deliver();
  }
} catch (...) {
  told_.on_lost({ranks_.rank}, caught_finding("job.lookout_failed"));
}

void failure_detector::hold(int neighbour) {
  local_call call = dial_locally(detector_name(ranks_, neighbour));
  if (call.error == ECONNREFUSED) return on_closed(neighbour);
  if (!call.socket) {
    return on_unreachable(neighbour, {.reason = std::generic_category().message(call.error)});
  }
  const int number = held_.emplace_back(std::move(call.socket)).get();
  watch(number, [this, number, neighbour] {
    watched_.forget(number);
    on_closed(neighbour);
  });
}

void failure_detector::connect_to_next_host() {
  const std::size_t own = host_of(ranks_.rank);
  if (!keep_alives_ || hosts_[own].ranks.front() != ranks_.rank) return;
  for (std::size_t step = 1; step < hosts_.size(); ++step) {
    const rank_set& living = hosts_[(own + step) % hosts_.size()].ranks;
    if (!living.empty()) return keep_alives_->connect(living.front(), addresses_);
  }
}

void failure_detector::forget(int rank) {
  if (rank == ranks_.rank) return;
  requests_.post([this, rank] {
    std::erase(hosts_[host_of(rank)].ranks, rank);
    connect_to_next_host();
  });
}

void failure_detector::ping(int peer) {
  requests_.post([this, peer] { tell(peer, are_you_there); });
}

void failure_detector::tell(int peer, char word) {
  if (peer != ranks_.rank && ranks_.shares_host_with(peer)) {
    bell_->ring(peer, {}, static_cast<std::uint64_t>(word));
  } else if (peer != ranks_.rank && keep_alives_) {
    keep_alives_->connect(peer, addresses_);
    keep_alives_->say(peer, word);
  } else {
    told_.on_alive(peer);
  }
}

void failure_detector::on_word(int peer, char word) {
  if (word == i_am_here) told_.on_alive(peer);
  if (word == are_you_there && told_.is_attentive()) tell(peer, i_am_here);
}

void failure_detector::on_closed(int peer) {
  told_.on_lost({peer}, {.code = "job.rank_lost",
                         .reason = fmt::format("rank {} has ended without leaving the job", peer)});
}

// Both sides of a partition see the other fall silent. If the job goes on, they must agree on which
// to give up: a host that hears nobody, or else the later of the only two.
void failure_detector::on_silent(int peer, bool is_alone) {
  const auto has_ranks = [](const verdict::host& each) { return !each.ranks.empty(); };
  const bool is_later_of_two =
      std::ranges::count_if(hosts_, has_ranks) == 2 && host_of(ranks_.rank) > host_of(peer);
  if (!includes(hosts_[host_of(peer)].ranks, peer)) return;
  const bool gives_way = ranks_.keeps_going && (is_alone || is_later_of_two);
  const verdict::host& host = hosts_[host_of(gives_way ? ranks_.rank : peer)];
  told_.on_lost(host.ranks,
                {.code = "job.host_lost",
                 .reason = fmt::format("host {} ({}) is cut off: no answer within {}", host.name,
                                       name_ranks(host.ranks), to_text(partition_timeout_)),
                 .remedy = "check the host and its network, or raise partition.timeout"});
}

// Its data may well take another network, so this is no loss.
void failure_detector::on_unreachable(int peer, const finding& cause) {
  log_.log(verbosity::selection, "cannot watch rank {}: {}", peer, cause.reason);
  told_.on_alive(peer);
}

}  // namespace parley::detail
