#include "platform/tcp/keep_alive.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <map>

#include "platform/tcp/options.hpp"

namespace parley::detail::tcp {
namespace {

using namespace std::chrono_literals;

/// The kernel probes once a second, and its timers run late by up to a tenth.
duration silence_limit(duration timeout) {
  return std::min<duration>(timeout - 1s, timeout * 9 / 10);
}

class tcp_keep_alives final : public keep_alives {
 public:
  tcp_keep_alives(const job& ranks, const settings& config, reporter log, watch_set& watched,
                  holder& told)
      : log_(std::move(log)),
        watched_(watched),
        told_(told),
        own_addresses_(list_addresses()),
        limit_(silence_limit(options_from(config).partition)),
        connections_(ranks, log_, options_from(config),
                     outward_addresses(ranks, config, own_addresses_)) {
    connections_.start(
        watched, [this](int peer, descriptor socket) { on_connected(peer, std::move(socket)); },
        [this](int peer, const finding& cause) { told_.on_unreachable(peer, cause); });
  }

  ~tcp_keep_alives() override {
    connections_.stop();
    for (const auto& [peer, each] : held_) watched_.forget(each.socket.get());
  }

  [[nodiscard]] std::string address() const override { return publish(connections_.points()); }

  void connect(int peer, const address_book& addresses) override {
    if (connections_.address_of(peer)) return;
    connections_.call(peer, points_to_try(read_published(addresses(peer)), false, own_addresses_));
  }

  void say(int peer, char word) override {
    if (const auto found = held_.find(peer); found != held_.end()) {
      ::send(found->second.socket.get(), &word, 1, MSG_NOSIGNAL);
    } else {
      unsaid_[peer] = word;
    }
  }

  duration attend() override {
    while (connections_.is_busy() && connections_.poll() > 0) continue;
    return connections_.is_busy() ? connection_manager::timer_resolution : event_source::no_limit;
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

  void on_connected(int peer, descriptor socket) {
    keep_alive(socket.get(), 1s, 1s);
    const auto milliseconds = static_cast<int>(limit_ / 1ms);  // replaces the number of probes
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
    held_socket& made = held_.try_emplace(peer, *this, peer, std::move(socket)).first->second;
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
    held_.erase(peer);
    if (has_ended) return told_.on_closed(peer);
    const bool is_alone = (has_had_silence_ || !held_.empty()) &&
                          std::ranges::all_of(held_, [this](const auto& each) {
                            return silence_on(each.second.socket) > limit_ - 1500ms;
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
  connection_manager connections_;
  std::map<int, held_socket> held_;
  std::map<int, char> unsaid_;
  bool has_had_silence_ = false;
};

}  // namespace

std::unique_ptr<keep_alives> keep_alives::make(const job& ranks, const settings& config,
                                               reporter log, watch_set& watched, holder& told) {
  return std::make_unique<tcp_keep_alives>(ranks, config, std::move(log), watched, told);
}

}  // namespace parley::detail::tcp
