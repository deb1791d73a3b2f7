// A bond over rails that are slow, full and failing at random.
#include "transport/bond.hpp"

#include <deque>
#include <random>

#include "support/catch.hpp"

namespace parley::detail {
namespace {

/// Both a rail's transport and its link, in one direction. What is on it when it closes is lost.
struct queued_rail final : transport, link {
  struct frame {
    std::optional<std::uint64_t> header;  // a part of the stream has none
    std::string bytes;
  };

  queued_rail() : link({.packet_limit = 1 << 16, .streams = true}) {}
  link& connect(int /*peer*/) override { return *this; }
  [[nodiscard]] path path_to(int /*peer*/) const override { return {.device = "rail"}; }
  void close() noexcept override { is_closed = true; }

  bool try_send(std::uint64_t header, bytes_view payload, bool /*more*/) override {
    if (frames.size() >= 12 || is_closed) return false;
    frames.push_back({header, std::string{as_text(payload)}});
    return true;
  }

  std::size_t try_stream(bytes_view data) override {
    if (!try_send(0, data, false)) return 0;
    frames.back().header.reset();
    return data.size();
  }

  std::deque<frame> frames;
  bool is_closed = false;
};

struct counting_plane final : control {
  void log(std::string_view /*origin*/, int /*verbosity*/, std::string /*line*/) override {}
  void report(std::string_view /*origin*/, finding /*found*/) override { ++warnings; }
  void used(std::string_view /*origin*/, int /*peer*/) override {}
  void lost(std::string_view /*origin*/, int /*peer*/, finding /*cause*/) override { ++losses; }
  void unanswered(std::string_view /*origin*/, int /*peer*/, finding /*cause*/) override {}
  [[noreturn]] void abort(int /*status*/, finding /*cause*/) override { std::abort(); }
  std::shared_ptr<instance> open(std::string_view /*framework*/) override { return {}; }

  int warnings = 0;
  int losses = 0;
};

/// It records packets and the stream in one text, so that their order shows.
struct bonded_end final : bond::owner, packet_sink {
  bonded_end(int rank, control& plane) : owner(rank, {plane, "transport/test", 0}) { user = this; }
  void attend_to(bond& /*waiting*/) override { is_due = true; }
  void on_packet(int /*source*/, std::uint64_t /*header*/, bytes_view payload) override {
    received += as_text(payload);
  }
  writable_bytes stream_target(int /*source*/) override {
    return std::as_writable_bytes(std::span{landing});
  }
  void on_streamed(int /*source*/, std::size_t bytes) override {
    received.append(landing, 0, bytes);
  }

  void send_some(std::minstd_rand& random) {
    const bool streams = random() % 4 == 0;
    const std::string data =
        std::to_string(sent.size()) +
        std::string(random() % (streams ? 90'000 : 99), static_cast<char>(random()));
    const bytes_view bytes = std::as_bytes(std::span{data});
    link& way = joined.open();
    sent.append(data, 0,
                streams                         ? way.try_stream(bytes)
                : way.try_send(7, bytes, false) ? data.size()
                                                : 0);
  }

  void receive_some(std::size_t rail, queued_rail& from, std::minstd_rand& random) {
    if (from.frames.empty() || rails.at(rail).is_closed) return;
    auto& [header, bytes] = from.frames.front();
    std::size_t size = bytes.size();
    if (header) {
      joined.on_packet(rail, *header, std::as_bytes(std::span{bytes}));
    } else {
      const writable_bytes target = joined.stream_target(rail);
      size = std::min({size, target.size(), random() % 70'000 + 1});
      std::memcpy(target.data(), bytes.data(), size);
      joined.on_streamed(rail, size);
    }
    if (bytes.erase(0, size).empty()) from.frames.pop_front();
  }

  std::array<queued_rail, 3> rails;
  bond joined{*this, 1 - own_rank, {{rails.data(), 0}, {&rails[1], 1}, {&rails[2], 2}}};
  bool is_due = false;
  std::string landing = std::string(20'000, ' ');
  std::string sent;
  std::string received;
};

}  // namespace

TEST_CASE("a bond delivers all, once and in order, while all rails but one fail") {
  const unsigned seed = GENERATE(range(1U, 41U));
  CAPTURE(seed);
  std::minstd_rand random(seed);
  counting_plane plane;
  std::array<bonded_end, 2> ends{{{0, plane}, {1, plane}}};
  const std::array fails_at{random() % 1500, random() % 1500};
  for (std::size_t step = 0; step < 8000; ++step) {
    const std::size_t side = random() % 2;
    bonded_end& end = ends.at(side);
    if (step < 1500 && random() % 3 == 0) end.send_some(random);
    const std::size_t rail = random() % 3;
    end.receive_some(rail, ends.at(1 - side).rails.at(rail), random);
    for (std::size_t each = 0; each < fails_at.size(); ++each) {
      if (step == fails_at.at(each)) end.joined.on_broken((seed + each) % 3, {});
    }
    if (!end.is_due) continue;
    end.joined.attend();
    end.is_due = !end.joined.leaves_list();
  }
  CHECK(ends[0].sent.size() > 100'000);
  CHECK((ends[0].sent == ends[1].received));
  CHECK((ends[1].sent == ends[0].received));
  CHECK(plane.warnings == 2);
  CHECK(plane.losses == 0);

  ends[0].joined.on_broken((seed + 2) % 3, {});
  CHECK(plane.losses == 1);
}

}  // namespace parley::detail
