#include "transport/rails.hpp"

#include <algorithm>
#include <cereal/types/utility.hpp>
#include <deque>

#include "base/archive.hpp"
#include "base/spelling.hpp"
#include "reactor/lane.hpp"
#include "transport/bond.hpp"

namespace parley::detail {
namespace {

/// The network and the address of each rail.
using rail_addresses = std::vector<std::pair<std::string, std::string>>;

struct open_on_rails final : open_memory {
  std::vector<std::unique_ptr<open_memory>> parts;
};

class rail_transport final : public transport, private event_source, public bond::owner {
 public:
  rail_transport(const activation& given, const std::vector<rail_plan>& plans)
      : owner(given.ranks.rank, given.log),
        ranks_(given.ranks),
        plane_(given.plane),
        lane_(lane::of(given.home)),
        peers_(static_cast<std::size_t>(given.ranks.size)) {
    std::vector<finding> faults;
    for (const rail_plan& plan : plans) {
      rail& added = rails_.emplace_back(*this, rails_.size(), plan);
      activation own = given;
      own.log = {added, log.origin(), given.config.verbosity(log.origin())};
      try {
        added.carrier = plan.make(own);
        added.carrier->deliver_to(added);
      } catch (const failure& failed) {
        if (plan.is_required) throw;
        faults.push_back(failed.cause);
        rails_.pop_back();
      }
    }
    if (rails_.empty()) throw failure(faults.at(0));
    for (finding& each : faults) log.report(std::move(each));
    wants_poll = false;
  }

  [[nodiscard]] std::string address() const override {
    rail_addresses all;
    for (const rail& each : rails_) all.emplace_back(each.network, each.carrier->address());
    return pack(all);
  }

  void start(const address_book& addresses) override {
    addresses_ = addresses;
    for (rail& each : rails_) {
      each.carrier->start([this, &each](int peer) {
        for (const rail_pair& pair : pairs_with(peer)) {
          if (pair.own == each.index) return addresses_of(peer)[pair.peers].second;
        }
        return std::string{};
      });
    }
    // After the rails, so that it answers what they bring in the same poll.
    if (rails_.size() > 1) lane_.add(*this);
  }

  link& connect(int peer) override {
    bond* const joined = bond_with(peer);
    return joined != nullptr ? joined->open()
                             : rails_[pairs_with(peer).front().own].carrier->connect(peer);
  }

  [[nodiscard]] path path_to(int peer) const override {
    const bond* const joined = peers_[static_cast<std::size_t>(peer)].joined.get();
    std::vector<rail_pair> pairs = pairs_with(peer);
    std::erase_if(pairs, [&](rail_pair each) { return joined && joined->does_without(each.own); });
    std::ranges::sort(pairs, {}, &rail_pair::own);
    path whole = rails_[pairs.empty() ? 0 : pairs.front().own].carrier->path_to(peer);
    if (pairs.size() < 2) return whole;
    std::vector<std::string> devices;
    for (const rail_pair& pair : pairs) {
      const path part = rails_[pair.own].carrier->path_to(peer);
      whole.wires.push_back({part.transport, part.device, part.link, part.gigabits_per_second});
      devices.push_back(part.device);
    }
    whole.device = detail::joined(devices, ",");
    return whole;
  }

  // Two devices' atomics are not atomic against each other, and one that fails cannot be repeated.
  std::unique_ptr<open_memory> open_up(writable_bytes memory, bool wants_atomics) override {
    if (rails_.size() == 1) return rails_.front().carrier->open_up(memory, wants_atomics);
    auto whole = std::make_unique<open_on_rails>();
    for (const rail& each : rails_) {
      const auto& part = whole->parts.emplace_back(each.carrier->open_up(memory, false));
      if (!part) return nullptr;
      whole->where = with_rail(whole->where, part->where);
    }
    return whole;
  }

  void deliver_to(packet_sink& given) noexcept override {
    user = &given;
    if (rails_.size() == 1) rails_.front().carrier->deliver_to(given);
  }

  void wind_down() override {
    is_winding_down = true;
    for (const rail& each : rails_) each.carrier->wind_down();
  }

  [[nodiscard]] bool is_idle() const override {
    return std::ranges::all_of(due_, &bond::is_idle) &&
           std::ranges::all_of(rails_, [](const rail& each) { return each.carrier->is_idle(); });
  }

  void stop() override {
    lane_.remove(*this);
    for (const peer_state& each : peers_) {
      if (each.joined) each.joined->close();
    }
    for (const rail& each : rails_) each.carrier->stop();
  }

 private:
  /// Stands between one device's transport and both planes.
  struct rail final : control, packet_sink {
    rail(rail_transport& whole, std::size_t place, const rail_plan& plan)
        : all(whole),
          index(place),
          network(plan.network),
          reaches_own_host(plan.reaches_own_host) {}

    void on_packet(int source, std::uint64_t header, bytes_view payload) override {
      bond* const joined = all.bond_with(source);
      if (joined == nullptr) return all.user->on_packet(source, header, payload);
      joined->on_packet(index, header, payload);
    }

    writable_bytes stream_target(int source) override {
      bond* const joined = all.bond_with(source);
      return joined != nullptr ? joined->stream_target(index) : all.user->stream_target(source);
    }

    void on_streamed(int source, std::size_t bytes) override {
      bond* const joined = all.bond_with(source);
      joined != nullptr ? joined->on_streamed(index, bytes) : all.user->on_streamed(source, bytes);
    }

    void lost(std::string_view /*origin*/, int peer, finding cause) override {
      bond* const joined = all.bond_with(peer);
      joined != nullptr ? joined->on_broken(index, cause) : all.log.lost(peer, std::move(cause));
    }

    void unanswered(std::string_view /*origin*/, int peer, finding cause) override {
      bond* const joined = all.bond_with(peer);
      joined != nullptr ? joined->on_unanswered(index, cause)
                        : all.log.unanswered(peer, std::move(cause));
    }

    void log(std::string_view /*origin*/, int level, std::string line) override {
      all.log.log(level, "{}", line);
    }
    void report(std::string_view /*origin*/, finding found) override {
      all.log.report(std::move(found));
    }
    void used(std::string_view /*origin*/, int peer) override { all.log.used(peer); }
    [[noreturn]] void abort(int status, finding cause) override {
      all.plane_.abort(status, std::move(cause));
      std::terminate();
    }
    std::shared_ptr<instance> open(std::string_view name) override { return all.plane_.open(name); }

    rail_transport& all;
    std::size_t index;
    std::string network;
    bool reaches_own_host;
    std::unique_ptr<transport> carrier;
  };

  struct rail_pair {
    std::size_t own;
    std::size_t peers;
  };

  struct peer_state {
    bool is_known = false;
    std::unique_ptr<bond> joined;  ///< Null if the two ranks share one rail.
  };

  [[nodiscard]] rail_addresses addresses_of(int peer) const {
    const std::string published = addresses_(peer);
    return published.empty() ? rail_addresses(1) : unpack<rail_addresses>(published);
  }

  /// In the same order on both ranks.
  [[nodiscard]] std::vector<rail_pair> pairs_with(int peer) const {
    const rail_addresses theirs = addresses_of(peer);
    std::vector<rail_pair> pairs;
    for (const rail& own : rails_) {
      if (ranks_.shares_host_with(peer) && !own.reaches_own_host) continue;
      for (std::size_t index = 0; index < theirs.size(); ++index) {
        if (theirs[index].first == own.network) pairs.push_back({own.index, index});
      }
    }
    std::ranges::sort(pairs, {}, [this](rail_pair each) { return rails_[each.own].network; });
    if (pairs.empty()) pairs.push_back({0, 0});
    return pairs;
  }

  bond* bond_with(int peer) {
    peer_state& state = peers_[static_cast<std::size_t>(peer)];
    if (!state.is_known) [[unlikely]] {
      meet(peer, state);
    }
    return state.joined.get();
  }

  [[gnu::noinline]] void meet(int peer, peer_state& state) {
    const std::vector<rail_pair> pairs = pairs_with(peer);
    state.is_known = true;
    if (pairs.size() == 1) return;
    std::vector<bond::rail_end> ends;
    ends.reserve(pairs.size());
    for (const rail_pair& each : pairs) {
      ends.push_back({rails_[each.own].carrier.get(), each.own});
    }
    state.joined = std::make_unique<bond>(*this, peer, ends);
  }

  void attend_to(bond& waiting) override {
    due_.push_back(&waiting);
    if (!std::exchange(wants_poll, true)) lane_.waiting().wake_sleepers();
  }

  int poll() override {
    int work = 0;
    // NOLINTNEXTLINE(modernize-loop-convert): attending may add to the list
    for (std::size_t index = 0; index < due_.size(); ++index) work += due_[index]->attend();
    std::erase_if(due_, [](bond* each) { return each->leaves_list(); });
    wants_poll = !due_.empty();
    return work;
  }

  const job& ranks_;
  control& plane_;
  lane& lane_;
  address_book addresses_;
  std::deque<rail> rails_;
  std::vector<peer_state> peers_;
  std::vector<bond*> due_;
};

}  // namespace

std::unique_ptr<transport> join_rails(const activation& given,
                                      const std::vector<rail_plan>& plans) {
  return std::make_unique<rail_transport>(given, plans);
}

}  // namespace parley::detail
