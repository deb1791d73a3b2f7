// A transport that wraps another, and gives each of its links a delay and a bandwidth.
#include <algorithm>
#include <deque>
#include <parley/component.hpp>
#include <vector>

namespace slow {
namespace {

using namespace std::chrono_literals;
using parley::experimental::activation;
using parley::experimental::address_book;
using parley::experimental::answer;
using parley::experimental::byte_count;
using parley::experimental::bytes_view;
using parley::experimental::clock;
using parley::experimental::component;
using parley::experimental::duration;
using parley::experimental::link;
using parley::experimental::parameter;
using parley::experimental::transport;
namespace sdk = parley::experimental;

const parameter<std::string> over{
    .name = "over", .default_value = "tcp", .help = "The transport that carries the packets."};

const parameter<duration> delay{.name = "delay",
                                .default_value = 100us,
                                .help = "What each packet waits.",
                                .minimum = 0s,
                                .maximum = 1min};

const parameter<byte_count> bandwidth{.name = "bandwidth",
                                      .default_value = {std::size_t{1} << 30U},
                                      .help = "The bytes that a link carries in a second.",
                                      .minimum = byte_count{1}};

/// Holds each packet back until it is due. It offers no direct copy and no stream, so that all
/// bytes come this way.
class slow_link final : public link {
 public:
  slow_link(link& inner, duration wait, double bytes_per_second)
      : link({.packet_limit = inner.traits.packet_limit}),
        inner_(inner),
        delay_(wait),
        bytes_per_second_(bytes_per_second) {}

  bool try_send(std::uint64_t header, bytes_view payload, bool /*more*/) override {
    if (is_closed_ || held_bytes_ >= most_held_bytes) return false;
    const std::size_t size = sizeof header + payload.size();
    const std::chrono::duration<double> on_the_wire{static_cast<double>(size) / bytes_per_second_};
    wire_is_free_ =
        std::max(wire_is_free_, clock::now()) + std::chrono::ceil<duration>(on_the_wire);
    held_.push_back({wire_is_free_ + delay_, header, {payload.begin(), payload.end()}});
    held_bytes_ += size;
    return true;
  }

  void close() noexcept override {
    is_closed_ = true;
    held_.clear();
    inner_.close();
  }

  /// Passes on the packets that are due, and returns their number.
  int release() {
    int count = 0;
    for (is_refused_ = false; !held_.empty() && held_.front().due <= clock::now(); ++count) {
      const packet& next = held_.front();
      is_refused_ = !inner_.try_send(next.header, next.payload, false);
      if (is_refused_) break;
      held_bytes_ -= sizeof next.header + next.payload.size();
      held_.pop_front();
    }
    return count;
  }

  /// After a refusal it is for the inner transport to wake the lane.
  [[nodiscard]] duration longest_sleep() const {
    if (held_.empty() || is_refused_) return sdk::event_source::no_limit;
    return std::max(held_.front().due - clock::now(), duration::zero());
  }

  [[nodiscard]] bool is_idle() const { return held_.empty(); }

 private:
  static constexpr std::size_t most_held_bytes = std::size_t{16} << 20U;

  struct packet {
    clock::time_point due;
    std::uint64_t header;
    std::vector<std::byte> payload;
  };

  link& inner_;
  duration delay_;
  double bytes_per_second_;
  clock::time_point wire_is_free_;
  std::deque<packet> held_;
  std::size_t held_bytes_ = 0;
  bool is_refused_ = false;
  bool is_closed_ = false;
};

class slow_transport final : public transport, private sdk::event_source {
 public:
  explicit slow_transport(const activation& given)
      : inner_(sdk::activate_transport(given.config[over], given)),
        lane_(given.home),
        delay_(given.config[delay]),
        bytes_per_second_(static_cast<double>(given.config[bandwidth].bytes)) {}

  [[nodiscard]] std::string address() const override { return inner_->address(); }
  void deliver_to(sdk::packet_sink& taker) noexcept override { inner_->deliver_to(taker); }

  void start(const address_book& addresses) override {
    inner_->start(addresses);
    lane_.add(*this);
  }

  void wind_down() override { inner_->wind_down(); }

  [[nodiscard]] bool is_idle() const override {
    return inner_->is_idle() && std::ranges::all_of(links_, &slow_link::is_idle);
  }

  void stop() override {
    lane_.remove(*this);
    inner_->stop();
  }

  link& connect(int peer) override {
    return links_.emplace_back(inner_->connect(peer), delay_, bytes_per_second_);
  }

  [[nodiscard]] parley::path path_to(int peer) const override {
    return {.transport = "slow",
            .device = inner_->path_to(peer).device,
            .link = "emulated",
            .gigabits_per_second = bytes_per_second_ * 8 / 1e9};
  }

 private:
  int poll() override {
    int work = 0;
    for (slow_link& each : links_) work += each.release();
    return work;
  }

  duration arm() override {
    duration limit = no_limit;
    for (const slow_link& each : links_) limit = std::min(limit, each.longest_sleep());
    return limit;
  }

  std::unique_ptr<transport> inner_;
  sdk::lane& lane_;
  duration delay_;
  double bytes_per_second_;
  std::deque<slow_link> links_;
};

answer probe(const sdk::probe_context& context) {
  const std::string& inner = context.config[over];
  if (!context.named)
    return sdk::decline{"slow.not_named", "it runs only when asked for by name",
                        "set transport=slow"};
  if (inner == "slow")
    return sdk::decline{"slow.over_itself", "it cannot wrap itself",
                        "set transport.slow.over to another"};
  answer theirs = sdk::probe_transport(inner, context);
  if (auto* const offered = std::get_if<sdk::offer>(&theirs))
    offered->merit = inner + ", made slower";
  return theirs;
}

const component<transport> declared{.name = "slow",
                                    .parameters = {&over, &delay, &bandwidth},
                                    .probe = probe,
                                    .activate = sdk::make<slow_transport>};

}  // namespace
}  // namespace slow

PARLEY_COMPONENT(slow::declared);
