// The parts of transport/tcp, driven step by step over real sockets.
#include <sys/socket.h>

#include <random>

#include "base/hash.hpp"
#include "platform/tcp/connection_manager.hpp"
#include "support/catch.hpp"
#include "support/loss_record.hpp"
#include "transport/tcp/connection.hpp"

namespace parley::detail::tcp::tests {
namespace {

using namespace std::chrono_literals;
using asio::ip::make_address;
using byte_string = std::vector<std::byte>;

struct arrivals final : packet_sink {
  void on_packet(int, std::uint64_t header, bytes_view payload) override {
    packets.emplace_back(header, byte_string(payload.begin(), payload.end()));
  }
  writable_bytes stream_target(int) override {
    const std::size_t piece = 70'001;  // Receives end in the middle of frames.
    const writable_bytes rest = std::span{stream}.subspan(streamed);
    return rest.first(std::min(rest.size(), piece - streamed % piece));
  }
  void on_streamed(int, std::size_t bytes) override { streamed += bytes; }

  std::vector<std::pair<std::uint64_t, byte_string>> packets;
  byte_string stream;
  std::size_t streamed = 0;
};

/// Two connections that lead to each other.
struct wire {
  explicit wire(int socket_buffer = 1 << 17) {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | socket_flags, 0, ends.data()), "socketpair");
    ::setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &socket_buffer, sizeof socket_buffer);
    senders_socket = ends[0];
    sender.open(descriptor(ends[0]), arrived);
    receiver.open(descriptor(ends[1]), arrived);
  }

  loss_record plane;
  reporter log{plane, "transport/tcp", verbosity::normal};
  watch_set watched;
  arrivals arrived;
  connection sender{0, 1, watched, log};
  connection receiver{1, 0, watched, log};
  int senders_socket = -1;
};

TEST_CASE("packets and a stream arrive whole and in order, wherever the socket cuts them") {
  const unsigned seed = GENERATE(range(0U, 6U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  byte_string data(1'000'000);
  for (std::byte& each : data) each = static_cast<std::byte>(random());
  wire both(seed % 2 == 0 ? 4096 : 1 << 18);
  both.arrived.stream.resize(data.size());

  const std::array<std::size_t, 9> sizes{0, 1, 8, 2048, 2049, 4080, 4081, 33'000, packet_limit};
  decltype(arrivals::packets) sent;
  for (bytes_view rest = data; !rest.empty() || sent.size() < 200;) {
    if (random() % 3 == 0) both.watched.dispatch();
    if (random() % 8 == 0) {
      const std::size_t offered = std::min<std::size_t>(rest.size(), random() % 400'000);
      rest = rest.subspan(both.sender.try_stream(rest.first(offered)));
    } else {
      const auto payload =
          std::span{data}.subspan(random() % 999, sizes.at(random() % sizes.size()));
      if (both.sender.try_send(sent.size(), payload, random() % 2 == 0)) {
        sent.emplace_back(sent.size(), byte_string(payload.begin(), payload.end()));
      }
    }
    REQUIRE(both.plane.losses.empty());
  }
  both.sender.flush();
  while (both.watched.dispatch() > 0) continue;
  CHECK((both.arrived.packets == sent));
  CHECK((both.arrived.stream == data));
}

TEST_CASE("packets that are sent with `more` wait for the flush") {
  wire both;
  for (std::uint64_t i = 0; i < 64; ++i) REQUIRE(both.sender.try_send(i, encode(i), true));
  CHECK_FALSE(both.receiver.receive());
  both.sender.flush();
  CHECK(both.receiver.receive());
  CHECK(both.arrived.packets.size() == 64);
}

TEST_CASE("a frame that makes no sense loses the connection, once") {
  const frame bad =
      GENERATE(frame{0, 0, frame::content{7}}, frame{0, packet_limit + 1, frame::content::packet},
               frame{0, stream_frame_limit + 1, frame::content::stream},
               frame{0, 8, frame::content::stream});
  wire both;
  const std::array twice{bad, bad};
  REQUIRE(::write(both.senders_socket, twice.data(), sizeof twice) == sizeof twice);
  both.receiver.receive();
  both.receiver.receive();
  REQUIRE(both.plane.losses.size() == 1);
  CHECK(both.plane.losses[0].code == "tcp.bad_frame");
  CHECK_FALSE(both.receiver.try_send(0, {}, false));
}

TEST_CASE("the end of a connection is a loss, unless the job is ending") {
  const bool expected = GENERATE(false, true);
  wire both;
  if (expected) both.sender.expect_end();
  both.receiver.close();
  both.sender.try_send(0, {}, false);  // It must raise no SIGPIPE.
  CHECK(both.plane.losses.size() == (expected ? 0 : 1));
}

/// One rank's connection manager, on loopback.
struct caller {
  explicit caller(int rank, std::uint64_t key = 1, duration patience = 60s)
      : ranks{.rank = rank, .size = 3, .host_of = {0, 0, 0}, .key = {key, 2}},
        board(ranks, log, {60s, patience, 60s}, {{{"lo"}, make_address("127.0.0.1"), 8}}) {
    board.start(
        watched, [this](int, descriptor socket) { connected.push_back(std::move(socket)); },
        [this](int, finding cause) { plane.losses.push_back(std::move(cause)); });
  }
  ~caller() { board.stop(); }

  void step() {
    watched.dispatch();
    if (board.is_busy()) board.poll();
  }

  job ranks;
  loss_record plane;
  reporter log{plane, "transport/tcp", verbosity::normal};
  watch_set watched;
  connection_manager board;
  std::vector<descriptor> connected;
};

void settle(std::initializer_list<caller*> all) {
  while (std::any_of(all.begin(), all.end(), [](caller* each) { return each->board.is_busy(); })) {
    for (caller* each : all) each->step();
  }
}

bool lead_to_each_other(const descriptor& one, const descriptor& other) {
  asio::ip::tcp::endpoint local;
  asio::ip::tcp::endpoint remote;
  auto size = static_cast<socklen_t>(local.capacity());
  return ::getsockname(one.get(), local.data(), &size) == 0 &&
         ::getpeername(other.get(), remote.data(), &size) == 0 && local == remote;
}

TEST_CASE("two ranks that call each other share one connection, in whatever order they step") {
  for (unsigned order = 0; order < 256; ++order) {
    CAPTURE(order);
    std::array<caller, 2> pair{caller(0), caller(1)};
    std::array has_called{false, false};
    const auto step = [&](unsigned who) {
      if (std::exchange(has_called.at(who), true)) return pair.at(who).step();
      pair.at(who).board.call(static_cast<int>(1 - who), pair.at(1 - who).board.points());
    };
    for (unsigned bit = 0; bit < 8; ++bit) step((order >> bit) & 1U);
    step(0);
    step(1);
    settle({&pair[0], &pair[1]});
    REQUIRE(pair[0].connected.size() == 1);
    REQUIRE(pair[1].connected.size() == 1);
    REQUIRE(lead_to_each_other(pair[0].connected[0], pair[1].connected[0]));
    REQUIRE(pair[0].plane.losses.size() + pair[1].plane.losses.size() == 0);
  }
}

TEST_CASE("a call that reaches another job or another rank goes on to the next address") {
  caller first(0);
  caller wanted(1);
  caller other_job(1, 99);
  caller other_rank(2);
  first.board.call(1, {other_job.board.points().at(0), other_rank.board.points().at(0),
                       wanted.board.points().at(0)});
  settle({&first, &wanted, &other_job, &other_rank});
  CHECK(other_job.connected.empty());
  CHECK(other_rank.connected.empty());
  CHECK(lead_to_each_other(first.connected.at(0), wanted.connected.at(0)));
}

TEST_CASE("a peer that is slow to answer is called again and again, and then has one connection") {
  caller first(0, 1, 1ms);
  caller slow(1);
  first.board.call(1, slow.board.points());
  for (const auto end = std::chrono::steady_clock::now() + 50ms;
       std::chrono::steady_clock::now() < end;) {
    first.step();
  }
  while (first.connected.empty() && first.plane.losses.empty()) {
    slow.step();
    first.step();
  }
  CHECK(lead_to_each_other(first.connected.at(0), slow.connected.at(0)));
}

TEST_CASE("a call that was overheard is worthless on another connection, and holds no key") {
  const job caller{.rank = 0, .size = 2, .key = {0x1111111111111111, 0x2222222222222222}};
  job callee = caller;
  callee.rank = 1;
  const greeting challenge = make_greeting(greeting::purpose::challenge);
  const greeting call = make_greeting(caller, greeting::purpose::call, 1, challenge);
  CHECK_FALSE(fault_in(call, callee, challenge));
  CHECK(fault_in(call, callee, make_greeting(greeting::purpose::challenge)));
  const auto words = std::bit_cast<std::array<std::uint64_t, sizeof call / 8>>(call);
  CHECK(std::ranges::find_first_of(words, caller.key) == words.end());
}

TEST_CASE("the greeting's hash gives SipHash-2-4's published values") {
  const std::array<std::uint64_t, 2> counting{0x0706050403020100, 0x0f0e0d0c0b0a0908};
  CHECK(siphash(counting, {}) == 0x726fdb47dd0e0e31);
  CHECK(siphash(counting, std::span{counting}.first(1)) == 0x93f5f5799a932462);
}

TEST_CASE("a peer is tried in this host's subnets first, and at this host's own address last") {
  const std::vector<local_address> own{{{"docker0"}, make_address("172.17.0.1"), 16},
                                       {{"eth0"}, make_address("10.1.0.1"), 23}};
  const auto points = read_published("172.17.0.1 1 10.1.2.1 2 10.1.1.9 3 127.0.0.1 4 ");
  CHECK(publish(points_to_try(points, false, own)) == "10.1.1.9 3 10.1.2.1 2 172.17.0.1 1 ");
  CHECK(publish(points_to_try(points, true, own)) == "127.0.0.1 4 ");
}

}  // namespace
}  // namespace parley::detail::tcp::tests
