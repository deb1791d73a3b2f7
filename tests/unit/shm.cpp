// The parts of transport/shm, with both ends in one process.
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <deque>
#include <random>

#include "base/local_socket.hpp"
#include "config/registry.hpp"
#include "parley/component/transport.hpp"
#include "platform/doorbell.hpp"
#include "reactor/lane.hpp"
#include "support/catch.hpp"
#include "support/loss_record.hpp"
#include "transport/shm/cross_copy.hpp"
#include "transport/shm/segment.hpp"

namespace parley::detail::shm {

TEST_CASE("a ring keeps packets whole and in order, and refuses only while it holds some") {
  const unsigned seed = GENERATE(range(0U, 8U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const descriptor file = segment::make_file(least_data_size);
  const segment writers_view(file);
  const segment readers_view(file);
  ring_writer writer(writers_view.shared(), writers_view.data_size());
  ring_reader reader(readers_view.shared(), readers_view.data_size());
  const std::size_t largest = std::array<std::size_t, 4>{packet_limit, 100, 20, 60}[seed % 4];
  std::size_t size = 0;

  std::deque<std::string> inside;
  std::uint64_t pushed = 0;
  std::uint64_t popped = 0;
  int refusals = 0;
  int faults = 0;
  for (int burst = 0; burst < 40; ++burst) {
    for (auto count = random() % 500; count > 0; --count) {
      // Packets of one size share slots.
      if (random() % 5 == 0) size = random() % (largest + 1);
      std::string packet(size, static_cast<char>(pushed));
      if (writer.try_push(pushed, std::as_bytes(std::span{packet}))) {
        inside.push_back(std::move(packet));
        ++pushed;
      } else {
        faults += static_cast<int>(inside.empty());
        ++refusals;
      }
    }
    for (auto count = random() % 200; count > 0 && !inside.empty(); --count) {
      REQUIRE(reader.has_packet());
      const auto take_some = [&](std::span<const arrived_packet> packets) {
        const std::size_t taken = random() % 3 == 0 ? random() % packets.size() : packets.size();
        for (const arrived_packet& each : packets.first(taken)) {
          faults += static_cast<int>(each.header != popped++ ||
                                     as_text(each.payload()) != inside.front());
          inside.pop_front();
        }
        return taken;
      };
      count % 2 == 0 ? reader.pop<1>(take_some) : reader.pop<2>(take_some);
    }
    REQUIRE((reader.has_packet() || inside.empty()));
    REQUIRE(reader.pop<1>([](auto /*packets*/) { return std::size_t{0}; }) == 0);
    REQUIRE(reader.has_packet() == !inside.empty());
  }
  REQUIRE(faults == 0);
  REQUIRE(refusals > 0);
}

TEST_CASE("a ring that grows overwrites nothing that its reader has yet to take") {
  const unsigned seed = GENERATE(range(0U, 4U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const segment memory(segment::make_file(largest_data_size));
  ring_writer writer(memory.shared(), memory.data_size());
  ring_reader reader(memory.shared(), memory.data_size());
  std::deque<std::string> inside;
  std::size_t pushed = 0;
  std::size_t held = 0;
  std::size_t most_held = 0;
  int faults = 0;
  while (pushed < growth_point + 3 * largest_data_size) {
    std::string packet(random() % (packet_limit + 1), static_cast<char>(random()));
    if (writer.try_push(0, std::as_bytes(std::span{packet}))) {
      pushed += packet.size();
      most_held = std::max(most_held, held += packet.size());
      faults += static_cast<int>(pushed < growth_point / 2 && held > first_data_size);
      inside.push_back(std::move(packet));
      continue;
    }
    REQUIRE(reader.has_packet());
    reader.pop<1>([&](std::span<const arrived_packet> packets) {
      faults += static_cast<int>(as_text(packets.front().payload()) != inside.front());
      held -= inside.front().size();
      inside.pop_front();
      return std::size_t{1};
    });
  }
  CHECK(faults == 0);
  CHECK(most_held > largest_data_size / 2);
}

TEST_CASE("packets in the reply slot keep their place among those of the rings") {
  const unsigned seed = GENERATE(range(0U, 8U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const std::array<segment, 2> memories{segment(segment::make_file(least_data_size)),
                                        segment(segment::make_file(least_data_size))};
  struct rank {
    ring_writer out;
    ring_reader in;
    std::deque<std::string> coming = {};
  };
  const auto rank_of = [&](std::size_t own) {
    return rank{{memories[own].shared(), least_data_size},
                {memories[1 - own].shared(), least_data_size}};
  };
  std::array ranks{rank_of(0), rank_of(1)};
  for (rank& each : ranks) {
    each.out.replies().open(memories[0].shared().replies, &each == &ranks[1]);
    each.in.take_replies_from(each.out.replies());
  }
  int replies = 0;
  int faults = 0;
  for (std::size_t step = 0, size = 0; step < 20'000; ++step) {
    const std::size_t own = random() % 2;
    rank& self = ranks[own];
    if (random() % 5 < 2) {
      if (random() % 3 == 0) size = random() % (random() % 2 == 0 ? 20 : 300);
      const std::string packet(size, static_cast<char>(step));
      const bytes_view payload = std::as_bytes(std::span{packet});
      if (self.out.try_push_quickly(size, payload) || self.out.try_push(size, payload)) {
        ranks[1 - own].coming.push_back(packet);
      }
      continue;
    }
    faults += static_cast<int>(!self.coming.empty() && !self.in.has_packet());
    replies += static_cast<int>(self.in.has_reply());
    self.in.pop<2>([&](std::span<const arrived_packet> packets) {
      const std::size_t taken = random() % 4 == 0 ? random() % packets.size() : packets.size();
      for (const arrived_packet& each : packets.first(taken)) {
        REQUIRE_FALSE(self.coming.empty());
        faults += static_cast<int>(each.header != each.size ||
                                   as_text(each.payload()) != self.coming.front());
        self.coming.pop_front();
      }
      return taken;
    });
    if (random() % 2 == 0) self.out.claim_next_slot();
  }
  CHECK(faults == 0);
  CHECK(replies > 100);
}

TEST_CASE("streamed bytes arrive whole, and nothing beyond their last line changes") {
  const auto size = GENERATE(as<std::size_t>{}, 1, 63, 64, 1024, 1025, 4095);
  std::string source(size + 3, 0);
  std::ranges::generate(source, std::minstd_rand(1));
  alignas(line_size) std::array<std::byte, 4096 + line_size> target{};
  target.fill(std::byte{7});
  stream_bytes(target.data(), std::as_bytes(std::span{source}).subspan(3));
  CHECK(as_text(std::span{target}.first(size)) == source.substr(3));
  CHECK(target[(size + line_size - 1) / line_size * line_size] == std::byte{7});
}

TEST_CASE("a slot with an impossible size is not delivered") {
  const segment memory(segment::make_file(least_data_size));
  const std::array<std::byte, 100> payload{};
  REQUIRE(ring_writer(memory.shared(), memory.data_size()).try_push(1, payload));
  slot& first = memory.shared().slots[0];
  SECTION("too long") { first.state += packet_limit; }
  SECTION("too many") { first.state += slot_state::of(1, 0).bits; }
  ring_reader reader(memory.shared(), memory.data_size());
  REQUIRE(reader.pop<1>([](auto packets) { return packets.size(); }) == 0);
  REQUIRE(reader.is_damaged());
}

TEST_CASE("small packets in a burst share cache lines") {
  const segment memory(segment::make_file(least_data_size));
  ring_writer writer(memory.shared(), memory.data_size());
  std::uint64_t pushed = 0;
  while (writer.try_push(pushed, encode(pushed))) ++pushed;
  CHECK(pushed > 2.9 * slot_count);
}

TEST_CASE("a file that could shrink is not mapped as a ring") {
  const descriptor file(checked(memfd_create("unsealed", MFD_CLOEXEC), "memfd_create"));
  checked(ftruncate(file.get(), sizeof(ring) + least_data_size), "ftruncate");
  REQUIRE_THROWS_AS(segment(file), std::system_error);
}

TEST_CASE("a large copy is whole however much of it the sender takes") {
  const auto size = GENERATE(as<std::size_t>{}, 1, 16385, 100'000, 3'000'001);
  const int helpings = GENERATE(0, 1, 1000);
  CAPTURE(size, helpings);
  std::vector<std::byte> source(size);
  for (std::size_t at = 0; at < size; at += 509) source[at] = static_cast<std::byte>(at % 251 + 1);
  std::vector<std::byte> target(size + 1, std::byte{7});
  joint_copy shared{};
  peer_memory self;
  self.process = getpid();
  cross_read copy(shared, self, {.address = reinterpret_cast<std::uintptr_t>(source.data())},
                  std::span{target}.first(size));
  int helped = 0;
  while (helped < helpings && help_with(shared, self) == help::given) ++helped;
  REQUIRE((helped > 0) == (helpings > 0 && copy.has_parts()));
  auto result = copy.advance();
  while (result == cross_read::outcome::copied_some) result = copy.advance();
  REQUIRE(result == cross_read::outcome::succeeded);
  REQUIRE(std::memcmp(source.data(), target.data(), size) == 0);
  REQUIRE(target.back() == std::byte{7});
}

TEST_CASE("a doorbell takes rings only from its own job, and owes what the kernel refuses") {
  loss_record plane;
  const reporter log(plane, "transport/shm", verbosity::normal);
  const job first{.rank = 0, .size = 2, .key = {1, 2}};
  const job second{.rank = 1, .size = 2, .key = {1, 2}};
  const job another{.rank = 1, .size = 2, .key = {1, 3}};
  doorbell listener(first, log);
  doorbell member(second, log);
  doorbell outsider(another, log);
  for (doorbell* each : {&member, &outsider}) {
    each->set_addresses([&](int /*rank*/) { return listener.address(); });
  }

  outsider.ring(0, segment::make_file(least_data_size));
  REQUIRE_FALSE(listener.answer());

  while (!member.owes()) member.ring(0);
  member.ring(0, segment::make_file(least_data_size));
  REQUIRE_FALSE(listener.answer());
  member.pay_what_is_owed();
  REQUIRE_FALSE(member.owes());
  const auto given = listener.answer();
  REQUIRE(given);
  REQUIRE(given->peer == 1);
  REQUIRE(given->process == getpid());
  REQUIRE(segment(given->file).data_size() == least_data_size);
  REQUIRE(plane.losses.empty());
}

TEST_CASE("a doorbell gives no memory to another user who has taken a peer's name") {
  const job ranks{.rank = 0, .size = 2, .key = {1, 2}};
  if (::seteuid(65534) != 0) test::skip("only root can play another user");
  const descriptor impostor = listen_locally("taken");
  REQUIRE(::seteuid(0) == 0);

  loss_record plane;
  doorbell bell(ranks, {plane, "transport/shm", verbosity::normal});
  bell.set_addresses([](int /*rank*/) { return "taken"; });
  bell.ring(1, segment::make_file(least_data_size));
  CHECK(plane.losses.at(0).remedy == "run all ranks of a host as one user");
  const descriptor visit(::accept(impostor.get(), nullptr, nullptr));
  char byte = 0;
  CHECK(::recv(visit.get(), &byte, 1, MSG_DONTWAIT) == 0);
}

namespace {

/// The whole transport, on one of three ranks.
struct shm_end final : packet_sink {
  explicit shm_end(int rank) : ranks{.rank = rank, .size = 3, .host_of = {0, 0, 0}} {
    const auto declared = std::ranges::find(known_components(), "shm", &any_component::name);
    made = declared->activate({config, ranks, {plane, "transport/shm", 0}, home, plane});
    carrier().deliver_to(*this);
  }

  [[nodiscard]] transport& carrier() const { return static_cast<transport&>(*made); }
  void on_packet(int source, std::uint64_t, bytes_view) override { ++heard.at(source); }
  writable_bytes stream_target(int) override { return {}; }
  void on_streamed(int, std::size_t) override {}

  std::array<int, 3> heard{};
  job ranks;
  settings config;
  loss_record plane;
  lane home{plane};
  std::unique_ptr<instance> made;
};

}  // namespace

TEST_CASE("a lively conversation with one peer does not shut out another") {
  std::array<shm_end, 3> ends{shm_end(0), shm_end(1), shm_end(2)};
  for (shm_end& each : ends)
    each.made->start([&](int rank) { return ends.at(rank).made->address(); });
  link& from_lively = ends[1].carrier().connect(0);
  link& from_quiet = ends[2].carrier().connect(0);
  link& to_lively = ends[0].carrier().connect(1);
  ends[0].home.descriptors().dispatch();

  REQUIRE(from_quiet.try_send(0, {}, false));
  for (int turn = 0; turn < 200; ++turn) {
    REQUIRE(from_lively.try_send(0, {}, false));
    REQUIRE(to_lively.try_send(0, {}, false));
    ends[0].home.polling().poll_thoroughly();
  }
  REQUIRE(ends[0].heard[2] == 1);
}

TEST_CASE("a ring that has long been silent is still heard, and still wakes its reader") {
  std::array<shm_end, 3> ends{shm_end(0), shm_end(1), shm_end(2)};
  for (shm_end& each : ends)
    each.made->start([&](int rank) { return ends.at(rank).made->address(); });
  ends[0].carrier().connect(0);
  ends[1].carrier().connect(0);
  link& way = ends[2].carrier().connect(0);
  lane& home = ends[0].home;
  for (const bool is_asleep : {false, true}) {
    for (int turn = 0; turn < 200; ++turn) home.polling().poll_thoroughly();
    if (is_asleep) REQUIRE(home.polling().arm() > duration::zero());
    REQUIRE(way.try_send(0, {}, false));
    pollfd woken{.fd = home.descriptors().get(), .events = POLLIN};
    REQUIRE(::poll(&woken, 1, 0) == (is_asleep ? 1 : 0));
    REQUIRE(home.polling().poll_thoroughly() == (is_asleep ? 2 : 1));
  }
  REQUIRE(ends[0].heard[2] == 2);
}

TEST_CASE("a sender that was refused is woken for room, although a smaller packet left since") {
  shm_end sender(0);
  shm_end receiver(1);
  sender.made->start([&](int /*rank*/) { return receiver.made->address(); });
  receiver.made->start([&](int /*rank*/) { return sender.made->address(); });
  link& way = sender.carrier().connect(1);
  const std::vector<std::byte> large(packet_limit);
  while (way.try_send(0, large, false)) continue;
  REQUIRE(way.try_send(0, {}, false));
  REQUIRE(sender.home.polling().arm() > duration::zero());

  while (receiver.home.polling().poll_thoroughly() > 0) continue;
  pollfd woken{.fd = sender.home.descriptors().get(), .events = POLLIN};
  REQUIRE(::poll(&woken, 1, 0) == 1);
  REQUIRE(sender.home.polling().poll_thoroughly() > 0);
}

}  // namespace parley::detail::shm
