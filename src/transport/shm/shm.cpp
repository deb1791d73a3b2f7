// Shared memory between the ranks of one host: a ring for each direction of each pair that talks.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "base/limits.hpp"
#include "parley/component/transport.hpp"
#include "reactor/lane.hpp"
#include "transport/shm/answer_delay.hpp"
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
constexpr std::size_t slots_per_batch = 8;

// A rank's neighbours tend to be its busiest peers. The others get small rings, to bound its
// memory.
constexpr int farthest_neighbour = 2;

// A tight limit on files or on address space must not fail for the sake of a ring's growth.
std::size_t data_size_for_neighbours() noexcept {
  const bool has_room = soft_limit(RLIMIT_FSIZE) >= 2 * largest_data_size &&
                        soft_limit(RLIMIT_AS) >= 2048 * largest_data_size;
  return has_room ? largest_data_size : first_data_size;
}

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
        lane_(lane::of(given.home)) {
    // Under Yama only a process's ancestors may read its memory, unless it names others. Ranks
    // are siblings, and only one process can be named. Without Yama the call fails.
    if (shared_.may_cross && given.ranks.size > 1) ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  }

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
      descriptor file =
          segment::make_file(is_neighbour ? data_size_for_neighbours() : least_data_size);
      ring_sender& made = senders_.try_emplace(peer, shared_, peer, file).first->second;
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
    ring_receiver* const in = shared_.receivers.find(peer);
    const auto out = senders_.find(peer);
    if (in == nullptr || out == senders_.end() || in->way_back != nullptr) return;
    ring_writer& writer = out->second.writer();
    in->way_back = &writer;
    if (peer == shared_.rank) return;
    // The higher rank begins. The lower has made its ring by then, and so pairs before it reads.
    const bool is_higher = shared_.rank > peer;
    writer.replies().open((is_higher ? in->reader.shared() : writer.shared()).replies, is_higher);
    in->reader.take_replies_from(writer.replies());
  }

  int poll() override { return answering_ == nullptr ? poll_rings() : poll_after_lone_packet(); }

  [[gnu::noinline]] int poll_after_lone_packet() {
    if (std::exchange(answering_, nullptr)->is_silent()) return poll_rings();
    delay_.wait();
    const int work = poll_rings();
    delay_.note_first_look(work != 0);
    return work;
  }

  [[gnu::always_inline]] int poll_rings() {
    for (ring_receiver* source : shared_.receivers.polled()) {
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
    if (way_back != nullptr && !seems_near) way_back->claim_next_slot(source.reader.has_reply());
    offer_state state;
    offer<1>(source, state);
    if (source.reader.is_damaged()) return report_damage(source.peer);
    if (way_back != nullptr) way_back->claim_next_slot();
    answering_ = way_back;
    announce_room(source);
    return 1;
  }

  [[gnu::noinline]] int take_packets() {
    int work = 0;
    for (ring_receiver* source : shared_.receivers.polled()) {
      if (source->reader.has_packet()) work += take_batch(*source);
    }
    return has_other_work() ? work + attend_to_the_rest() : work;
  }

  int take_batch(ring_receiver& source) {
    offer_state state;
    int count = offer<1>(source, state);
    while (state.wants_more && count < packets_per_poll && source.reader.has_packet() &&
           !source.reader.is_damaged()) {
      count += offer<slots_per_batch>(source, state);
    }
    if (source.reader.is_damaged()) return report_damage(source.peer);
    if (source.way_back != nullptr) source.way_back->end_burst();
    announce_room(source);
    return count;
  }

  template <std::size_t Slots>
  [[gnu::always_inline]] int offer(ring_receiver& source, offer_state& state) {
    return static_cast<int>(source.reader.pop<Slots>([&](std::span<const arrived_packet> packets) {
      return sink().offer_packets(source.peer, packets, state);
    }));
  }

  void announce_room(const ring_receiver& source) {
    if (source.reader.shared().writer_sleeps.take()) shared_.bell.ring(source.peer);
  }

  [[gnu::cold, gnu::noinline]] int report_damage(int peer) const {
    shared_.log.lost(
        peer, {.code = "shm.bad_packet", .reason = "something has overwritten its shared memory"});
    return 0;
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
    answering_ = nullptr;
    shared_.receivers.survey();
  }

  [[gnu::flatten]] int glance() override {
    slow_poll();
    return poll();
  }

  duration arm() override {
    bool must_look_again = shared_.receivers.arm() || shared_.bell.owes();
    for (ring_sender* each : shared_.busy) must_look_again |= each->arm();
    return must_look_again ? short_sleep : no_limit;
  }

  void disarm() override {
    shared_.receivers.disarm();
    for (ring_sender* each : shared_.busy) each->disarm();
  }

  void on_ready(std::uint32_t /*epoll_events*/) override {
    constexpr auto first_board = static_cast<std::uint64_t>(handover_label::board);
    while (auto given = shared_.bell.answer()) {
      if (handover_label{given->label} == handover_label::ring) {
        take_ring(*given);
      } else if (handover_label{given->label} == handover_label::arena) {
        shared_.memories[given->peer].take_arena(std::move(given->file));
      } else if (const auto found = senders_.find(given->peer); found != senders_.end()) {
        found->second.take_board(given->file, given->label - first_board);
      }
    }
  }

  void take_ring(const doorbell::handover& given) try {
    if (!given.file) throw std::system_error(EMFILE, std::generic_category(), "recvmsg");
    shared_.receivers.add(given.peer, given.file);
    shared_.memories[given.peer].process = given.process;
    pair_rings(given.peer);
  } catch (const std::system_error& cause) {
    shared_.log.lost(shared_.rank, no_ring(cause));
  }

  std::uint64_t empty_polls_ = 0;  // since the last packet
  unsigned conversational_turns_ = 0;
  const ring_writer* answering_ = nullptr;  // the last lone packet, until the next poll
  answer_delay delay_;
  surroundings shared_;
  std::map<int, ring_sender> senders_;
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
