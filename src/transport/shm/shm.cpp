// Shared memory between the ranks of one host: a ring for each direction of each pair that talks.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <deque>

#include "base/limits.hpp"
#include "parley/component/transport.hpp"
#include "reactor/lane.hpp"
#include "transport/shm/sender.hpp"

namespace parley::detail {
namespace shm {
namespace {

using namespace std::chrono_literals;

const parameter<bool> cross_memory{
    .name = "cross_memory",
    .default_value = true,
    .help = "Copy large messages straight between processes, where the kernel allows it."};

// Bounds the sleep after raising a `sleep_flag`, and between attempts at a full doorbell.
constexpr duration short_sleep = 1ms;

// A packet from a core that shares a cache with this one comes within about this many polls.
constexpr std::uint64_t polls_for_a_near_answer = 12;

// Enough to keep a burst cheap, and few enough to be fair to other senders.
constexpr int packets_per_poll = 64;

// Beyond this many, a ring that has been silent for that many slow polls is left out of the polls
// in between, so that a rank's latency does not grow with the peers that it has ever heard from.
constexpr std::size_t always_polled = 2;
constexpr int slow_polls_until_dormant = 32;

// A rank's neighbours tend to be its busiest peers. The others get small rings, to bound its
// memory.
constexpr int farthest_neighbour = 2;
constexpr std::size_t large_data_size = 4 * least_data_size;

finding no_ring(const std::system_error& cause) {
  return with_limit({.code = "shm.no_memory",
                     .reason = fmt::format("shared memory cannot be set up ({})", cause.what())});
}

class shared_memory final : private event_source, public transport, private descriptor_handler {
 public:
  explicit shared_memory(const activation& given)
      : shared_{.bell = {given.ranks, given.log},
                .log = given.log,
                .rank = given.ranks.rank,
                .may_cross = given.config[cross_memory]},
        lane_(lane::of(given.home)) {}

  [[nodiscard]] std::string address() const override { return shared_.bell.address(); }

  void start(const address_book& addresses) override {
    shared_.bell.set_addresses(addresses);
    lane_.descriptors().watch(shared_.bell.get(), *this);
    lane_.add(*this);
  }

  void wind_down() override { shared_.bell.expect_end(); }

  [[nodiscard]] bool is_idle() const override {
    return !shared_.bell.owes() && std::ranges::none_of(shared_.busy, &ring_sender::is_reading);
  }

  void stop() override {
    lane_.remove(*this);
    lane_.descriptors().forget(shared_.bell.get());
  }

  link& connect(int peer) override {
    try {
      const bool is_neighbour = std::abs(peer - shared_.rank) <= farthest_neighbour;
      descriptor file = segment::make_file(is_neighbour ? large_data_size : least_data_size);
      ring_sender& made = senders_.emplace_back(shared_, peer, file);
      shared_.bell.ring(peer, std::move(file));
      pair_rings(peer);
      shared_.log.log(verbosity::connections, "made a ring to rank {}", peer);
      return made;
    } catch (const std::system_error& cause) {
      throw failure(no_ring(cause));
    }
  }

  std::unique_ptr<open_memory> open_up(writable_bytes memory, bool /*wants_atomics*/) override {
    if (!shared_.may_cross) return nullptr;
    auto opened = std::make_unique<open_memory>();
    opened->where.address = std::bit_cast<std::uintptr_t>(memory.data());
    opened->where.key = arena::key_of(memory);
    return opened;
  }

  [[nodiscard]] path path_to(int /*peer*/) const override {
    return {.transport = "shm", .link = "memory"};
  }

 private:
  void pair_rings(int peer) {
    const auto in = shared_.receivers.find(peer);
    const auto out = std::ranges::find(senders_, peer, &ring_sender::peer);
    if (in != shared_.receivers.end() && out != senders_.end())
      in->second.way_back = &out->writer();
  }

  int poll() override {
    for (ring_receiver* source : polled_) {
      if (!source->reader.has_packet()) continue;
      return empty_polls_ > 0 || is_conversing(*source) ? take_lone_packet(*source)
                                                        : take_packets();
    }
    ++empty_polls_;
    return has_other_work() ? attend_to_the_rest() : 0;
  }

  // Now and then it says no, or one lively peer could keep all others waiting.
  bool is_conversing(const ring_receiver& source) noexcept {
    return source.way_back != nullptr && !source.way_back->is_silent() &&
           ++conversational_turns_ % packets_per_poll != 0;
  }

  [[nodiscard]] bool has_other_work() const noexcept {
    return !shared_.busy.empty() || shared_.bell.owes();
  }

  // A packet that follows an empty poll or a send is probably waited for, and answered at once.
  // Looking past it would put a cache miss before that answer. Instead the answer's line is claimed
  // meanwhile. Its reader polls it, and so takes it back; the nearer that core, the later the claim
  // must come.
  [[gnu::noinline]] int take_lone_packet(ring_receiver& source) {
    ring_writer* const way_back = source.way_back;
    const std::uint64_t waited = std::exchange(empty_polls_, 0);
    const bool seems_near = waited > 0 && waited <= polls_for_a_near_answer;
    if (way_back != nullptr && !seems_near) way_back->claim_next_slot();
    if (!pass_on(source)) return 0;
    if (way_back != nullptr) way_back->claim_next_slot();
    announce_room(source);
    return 1;
  }

  [[gnu::noinline]] int take_packets() {
    int work = 0;
    for (ring_receiver* source : polled_) {
      int count = 0;
      while (count < packets_per_poll && source->reader.has_packet() && pass_on(*source)) ++count;
      if (count > 0) announce_room(*source);
      work += count;
    }
    return has_other_work() ? work + attend_to_the_rest() : work;
  }

  bool pass_on(ring_receiver& source) {
    const bool is_sound = source.reader.pop([&](std::uint64_t header, bytes_view payload) {
      sink().on_packet(source.peer, header, payload);
    });
    if (!is_sound) report_damage(source.peer);
    return is_sound;
  }

  void announce_room(const ring_receiver& source) {
    if (source.reader.shared().writer_sleeps.take()) shared_.bell.ring(source.peer);
  }

  [[gnu::cold, gnu::noinline]] void report_damage(int peer) const {
    shared_.log.lost(
        peer, {.code = "shm.bad_packet", .reason = "something has overwritten its shared memory"});
  }

  [[gnu::noinline]] int attend_to_the_rest() {
    shared_.bell.pay_what_is_owed();
    int work = 0;
    // NOLINTNEXTLINE(modernize-loop-convert): a finished copy may add to the list
    for (std::size_t index = 0; index < shared_.busy.size(); ++index) {
      work += shared_.busy[index]->attend();
    }
    std::erase_if(shared_.busy, [](ring_sender* each) { return !each->stays_busy(); });
    return work;
  }

  void slow_poll() override {
    if (shared_.receivers.size() <= always_polled) return;
    std::erase_if(polled_, [this](ring_receiver* source) {
      const std::uint32_t slots = source->reader.slots_taken();
      if (std::exchange(source->slots_at_last_survey, slots) != slots) source->silent_surveys = 0;
      if (++source->silent_surveys < slow_polls_until_dormant) return false;
      dormant_.push_back({source->reader.watch(), source});
      return true;
    });
    std::erase_if(dormant_, [this](const dormant_inlet& each) {
      if (!each.next.has_come()) return false;
      polled_.emplace_back(each.source)->silent_surveys = 0;
      return true;
    });
  }

  duration arm() override {
    bool must_look_again = shared_.bell.owes();
    for (auto& [peer, source] : shared_.receivers)
      must_look_again |= source.reader.shared().reader_sleeps.raise();
    for (ring_sender* each : shared_.busy) must_look_again |= each->arm();
    return must_look_again ? short_sleep : no_limit;
  }

  void disarm() override {
    for (auto& [peer, source] : shared_.receivers) source.reader.shared().reader_sleeps.lower();
    for (ring_sender* each : shared_.busy) each->disarm();
  }

  void on_ready(std::uint32_t /*epoll_events*/) override {
    while (auto given = shared_.bell.answer()) {
      if (given->label != 0) {
        shared_.memories[given->peer].take_arena(std::move(given->file));
        continue;
      }
      try {
        if (!given->file) throw std::system_error(EMFILE, std::generic_category(), "recvmsg");
        const auto [place, is_new] = shared_.receivers.try_emplace(given->peer, *given);
        if (is_new) polled_.push_back(&place->second);
        shared_.memories[given->peer].process = given->process;
        pair_rings(given->peer);
      } catch (const std::system_error& cause) {
        shared_.log.lost(shared_.rank, no_ring(cause));
      }
    }
  }

  struct dormant_inlet {
    ring_reader::next_packet next;
    ring_receiver* source;
  };

  std::vector<ring_receiver*> polled_;
  std::vector<dormant_inlet> dormant_;
  std::uint64_t empty_polls_ = 0;  // since the last packet
  unsigned conversational_turns_ = 0;
  surroundings shared_;
  std::deque<ring_sender> senders_;
  lane& lane_;
};

answer probe(const probe_context& context) {
  try {
    const segment trial(segment::make_file(least_data_size));
    const doorbell bell(context.ranks, context.log);
  } catch (const std::system_error& cause) {
    finding found = no_ring(cause);
    return decline{std::move(found.code), std::move(found.reason), std::move(found.remedy)};
  }
  return offer{.priority = 80,
               .capabilities = capability::reaches_host,
               .merit = "shared memory is the fastest way within a host"};
}

std::unique_ptr<transport> activate(const activation& given) {
  try {
    return std::make_unique<shared_memory>(given);
  } catch (const std::system_error& cause) {
    throw failure(no_ring(cause));
  }
}

}  // namespace
}  // namespace shm

extern const component<transport> transport_shm{.name = "shm",
                                                .parameters = {&shm::cross_memory},
                                                .probe = shm::probe,
                                                .activate = shm::activate};

}  // namespace parley::detail
