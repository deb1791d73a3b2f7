#include "platform/tcp/keep_alive.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <list>
#include <map>

#include "platform/tcp/options.hpp"

namespace parley::detail::tcp {
namespace {

using namespace std::chrono_literals;

/// The kernel probes once a second, and its timers run late by up to a tenth.
duration silence_limit(duration timeout) {
  return std::min<duration>(timeout - 1s, timeout * 9 / 10);
}

/// UCX over TCP neither moves to another network nor notices that its own is silent.
bool names_ucx(const settings& config) {
  const name_list& listed = config.components("messaging");
  return !listed.excludes && std::ranges::count(listed.names, "ucx") != 0;
}

class tcp_keep_alives final : public keep_alives {
 public:
  tcp_keep_alives(const job& ranks, const settings& config, reporter log, watch_set& watched,
                  holder& told)
      : log_(std::move(log)),
        watched_(watched),
        told_(told),
        own_addresses_(list_addresses()),
        limit_(silence_limit(options_from(config).partition)) {
    networks_.emplace_back(ranks, log_, options_from(config),
                           outward_addresses(ranks, config, own_addresses_));
    if (const auto apart = separate_networks(ranks, config, own_addresses_);
        apart.size() > 1 && !names_ucx(config)) {
      networks_.emplace_back(ranks, log_, options_from(config),
                             std::vector(apart.begin() + 1, apart.end()));
    }
    for (connection_manager& each : networks_) {
      each.start(
          watched, [this](int peer, descriptor socket) { on_connected(peer, std::move(socket)); },
          [this, is_first = &each == &networks_.front()](int peer, const finding& cause) {
            if (is_first) told_.on_unreachable(peer, cause);
          });
    }
  }

  ~tcp_keep_alives() override {
    for (connection_manager& each : networks_) each.stop();
    for (const held_socket& each : held_) watched_.forget(each.socket.get());
  }

  [[nodiscard]] std::string address() const override {
    return publish(networks_.front().points()) + '|' +
           (networks_.size() > 1 ? publish(networks_.back().points()) : "");
  }

  void connect(int peer, const address_book& addresses) override {
    if (networks_.front().address_of(peer)) return;
    const std::string published = addresses(peer);
    const std::size_t bar = published.find('|');
    networks_.front().call(
        peer, points_to_try(read_published(published.substr(0, bar)), false, own_addresses_));
    std::vector<listening_point> others = read_published(published.substr(bar + 1));
    std::erase_if(others, [this](const listening_point& each) {
      return !is_neighbour(each.address, own_addresses_);
    });
    if (networks_.size() > 1 && !others.empty()) networks_.back().call(peer, std::move(others));
  }

  void say(int peer, char word) override {
    if (!holds(peer)) unsaid_[peer] = word;
    for (const held_socket& each : held_) {
      if (each.peer == peer) ::send(each.socket.get(), &word, 1, MSG_NOSIGNAL);
    }
  }

  duration attend() override {
    duration longest = event_source::no_limit;
    for (connection_manager& each : networks_) {
      while (each.is_busy() && each.poll() > 0) continue;
      if (each.is_busy()) longest = connection_manager::timer_resolution;
    }
    return longest;
  }

 private:
  struct held_socket final : descriptor_handler {
    held_socket(tcp_keep_alives& all, int rank, descriptor given)
        : owner(all), peer(rank), socket(std::move(given)) {}
    void on_ready(std::uint32_t /*epoll_events*/) override { owner.hear(*this); }

    tcp_keep_alives& owner;
    int peer;
    descriptor socket;
  };

  [[nodiscard]] bool holds(int peer) const {
    return std::ranges::count(held_, peer, &held_socket::peer) != 0;
  }

  void on_connected(int peer, descriptor socket) {
    keep_alive(socket.get(), 1s, 1s);
    const auto milliseconds = static_cast<int>(limit_ / 1ms);  // replaces the number of probes
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
    held_socket& made = held_.emplace_back(*this, peer, std::move(socket));
    watched_.watch(made.socket.get(), made);
    if (const auto word = unsaid_.extract(peer)) say(peer, word.mapped());
  }

  void hear(held_socket& from) {
    const int peer = from.peer;
    char word = 0;
    const ssize_t size = ::recv(from.socket.get(), &word, 1, 0);
    if (size > 0) return told_.on_word(peer, word);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    const bool has_ended = size == 0 || errno == ECONNRESET || errno == EPIPE;
    watched_.forget(from.socket.get());
    held_.remove_if([&](const held_socket& each) { return &each == &from; });
    if (holds(peer)) return;
    if (has_ended) return told_.on_closed(peer);
    const bool is_alone = (has_had_silence_ || !held_.empty()) &&
                          std::ranges::all_of(held_, [this](const auto& each) {
                            return silence_on(each.socket) > limit_ - 1500ms;
                          });
    has_had_silence_ = is_alone;
    told_.on_silent(peer, is_alone);
  }

  // Two keep-alive connections are probed up to a second apart.
  static duration silence_on(const descriptor& socket) {
    tcp_info state{};
    socklen_t size = sizeof state;
    ::getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &state, &size);
    const bool has_answered = state.tcpi_state == TCP_ESTABLISHED && state.tcpi_probes == 0;
    return has_answered ? 0ms : std::chrono::milliseconds{state.tcpi_last_ack_recv};
  }

  reporter log_;
  watch_set& watched_;
  holder& told_;
  std::vector<local_address> own_addresses_;
  duration limit_;
  std::list<connection_manager> networks_;  // the second avoids the best interface
  std::list<held_socket> held_;
  std::map<int, char> unsaid_;
  bool has_had_silence_ = false;
};

}  // namespace

std::unique_ptr<keep_alives> keep_alives::make(const job& ranks, const settings& config,
                                               reporter log, watch_set& watched, holder& told) {
  return std::make_unique<tcp_keep_alives>(ranks, config, std::move(log), watched, told);
}

}  // namespace parley::detail::tcp
