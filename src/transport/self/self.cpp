// Carries what a rank sends to itself.
#include <bit>
#include <deque>
#include <vector>

#include "parley/component/transport.hpp"
#include "reactor/lane.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t packet_limit = std::size_t{16} << 10U;
constexpr std::size_t queue_limit = std::size_t{256} << 10U;

/// A transport may call back only from `poll`, so packets and copies wait for the next one.
class loopback final : public transport, private link, private event_source {
 public:
  explicit loopback(const activation& given)
      : link({.packet_limit = packet_limit}), lane_(lane::of(given.home)), rank_(given.ranks.rank) {
    wants_poll = false;
  }

  void start(const address_book& /*addresses*/) override { lane_.add(*this); }
  [[nodiscard]] bool is_idle() const override { return !wants_poll; }
  void stop() override { lane_.remove(*this); }

  link& connect(int /*peer*/) override { return *this; }
  [[nodiscard]] path path_to(int /*peer*/) const override {
    return {.transport = "self", .link = "memory"};
  }

 private:
  struct frame {
    std::uint64_t header;
    std::uint64_t size;
  };

  struct copy {
    writable_bytes to;
    const std::byte* from;
    copy_observer* observer;
  };

  bool try_send(std::uint64_t header, bytes_view payload, bool /*more*/) override {
    if (queued_.size() >= queue_limit) return false;
    const frame head{header, payload.size()};
    for (const bytes_view part : {encode(head), payload}) {
      queued_.insert(queued_.end(), part.begin(), part.end());
    }
    return wants_poll = true;
  }

  std::optional<remote_memory> expose(bytes_view memory) override {
    return remote_memory{.address = std::bit_cast<std::uintptr_t>(memory.data())};
  }

  bool read(writable_bytes to, remote_memory from, copy_observer& observer) override {
    copies_.push_back({to, std::bit_cast<const std::byte*>(from.address), &observer});
    return wants_poll = true;
  }

  void close() noexcept override {
    queued_.clear();
    copies_.clear();
  }

  int poll() override {
    wants_poll = false;
    int work = 0;
    delivering_.swap(queued_);
    for (bytes_view rest = delivering_; !rest.empty(); ++work) {
      const frame head = *decode<frame>(rest.first(sizeof(frame)));
      sink().on_packet(rank_, head.header, rest.subspan(sizeof head, head.size));
      rest = rest.subspan(sizeof head + head.size);
    }
    delivering_.clear();
    for (; !copies_.empty(); ++work) {
      const copy next = copies_.front();
      copies_.pop_front();
      std::memmove(next.to.data(), next.from, next.to.size());
      next.observer->on_copied(true);
    }
    return work;
  }

  lane& lane_;
  int rank_;
  std::vector<std::byte> queued_;
  std::vector<std::byte> delivering_;
  std::deque<copy> copies_;
};

answer probe(const probe_context& /*context*/) {
  return offer{.priority = 100,
               .capabilities = capability::reaches_self,
               .merit = "it carries what a rank sends to itself"};
}

std::unique_ptr<transport> activate(const activation& given) {
  return std::make_unique<loopback>(given);
}

}  // namespace

extern const component<transport> transport_self{
    .name = "self", .probe = probe, .activate = activate};

}  // namespace parley::detail
