// libFuzzer's way into all that parses what another process has sent. The first byte chooses one.
#include <sys/socket.h>

#include <array>
#include <cstdlib>

#include "base/hash.hpp"
#include "bootstrap/pmi/client.hpp"
#include "platform/tcp/greeting.hpp"
#include "rpc/wire.hpp"
#include "run/pmi_server.hpp"
#include "support/loss_record.hpp"
#include "transport/tcp/connection.hpp"

namespace parley::detail {
namespace {

void insist(bool holds) {
  if (!holds) std::abort();
}

/// A socket that has `input` to read, and then ends. What is written to it goes nowhere.
struct replay {
  explicit replay(std::string_view input) {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), "socketpair");
    near = descriptor(ends[0]);
    far = descriptor(ends[1]);
    ::send(far.get(), input.data(), input.size(), 0);
    ::shutdown(far.get(), SHUT_WR);
  }

  descriptor near;
  descriptor far;
};

struct bounded_sink final : packet_sink {
  // A call's records are what a packet holds at its deepest.
  void on_packet(int /*source*/, std::uint64_t /*header*/, bytes_view payload) override {
    insist(payload.size() <= tcp::packet_limit);
    const std::vector<std::byte> exact(payload.begin(), payload.end());
    for (bytes_view rest = exact; const auto next = rpc::first_record(rest);) {
      insist(next->size() <= rest.size());
      rest = rest.subspan(next->size());
    }
  }
  writable_bytes stream_target(int /*source*/) override { return std::span{room}.subspan(filled); }
  void on_streamed(int /*source*/, std::size_t bytes) override {
    insist((filled += bytes) <= room.size());
  }

  std::vector<std::byte> room = std::vector<std::byte>(300);
  std::size_t filled = 0;
};

void fuzz_frames(std::string_view input) {
  replay wire(input);
  loss_record plane;
  const reporter log(plane, "transport/tcp", verbosity::normal);
  watch_set watched;
  bounded_sink sink;
  tcp::connection reader(0, 1, watched, log);
  reader.open(std::move(wire.near), sink);
  while (reader.receive()) continue;
  reader.receive();
  insist(plane.losses.size() == 1);
}

void fuzz_greeting(std::string_view input) {
  const auto heard = decode<tcp::greeting>(std::as_bytes(std::span{input}));
  if (!heard) return;
  static_cast<void>(tcp::fault_in_challenge(*heard));
  // The fuzzer sees what its input is compared with, so the key must be one that it has not met.
  const job ranks{.size = 2, .key = {random_word(), random_word()}};
  insist(tcp::fault_in(*heard, ranks, tcp::greeting{}).has_value());
}

void fuzz_census(std::string_view input) try {
  const rank_table all = unpack_table(input, 5);
  for (const rank_values& each : all) {
    for (const auto& ranks : each.ranks_by_kind()) insist(!ranks.empty());
  }
  insist(unpack_table(pack_table(all), 5).back()[4] == all.back()[4]);
} catch (const failure&) {
}

struct checking_audience final : failure_service::listener {
  void on_lost(int rank) override { insist(rank >= 0 && rank < 3); }
  void on_shrinking(std::uint64_t /*group*/, int lost) override { on_lost(lost); }
  void on_survivors(std::uint64_t /*group*/, rank_values proposals) override {
    insist(proposals.ranks() <= 3);
  }
  void on_report_wanted() override {}
};

void fuzz_pmi_client(std::string_view input) try {
  replay wire("cmd=response_to_init\ncmd=my_kvsname kvsname=k\ncmd=maxes vallen_max=1024" +
              std::string(input));
  constexpr auto never = bootstrap::time_point::max();
  pmi::client rank(std::move(wire.near), {.rank = 0, .size = 3}, never);
  insist(rank.gather({"mine"}, never).at(0).ranks() == 3);
  checking_audience told;
  rank.listen(told);
} catch (const failure&) {
}

// Each line goes to the next of three ranks, and an empty one loses that rank.
void fuzz_pmi_server(std::string_view input) {
  tool::launch_plan plan{.programs = {{.command = {"any"}, .ranks = 3}}};
  plan.host_of.assign(3, tool::launch_plan::launchers_host);
  tool::pmi_server::name_table names;
  tool::pmi_server server(plan, true, names, "");
  const std::array sockets{server.open(0), server.open(1), server.open(2)};
  for (int rank = 0; !input.empty(); rank = (rank + 1) % 3) {
    const std::string_view line = input.substr(0, std::min(input.find('\n'), input.size() - 1) + 1);
    input.remove_prefix(line.size());
    if (line == "\n") server.declare_lost(rank);
    ::send(sockets.at(static_cast<std::size_t>(rank)).get(), line.data(), line.size(),
           MSG_DONTWAIT | MSG_NOSIGNAL);
    server.drain(rank);
  }
  for (const auto& each : server.take_accusations()) {
    for (const int rank : each.ranks) insist(rank >= 0 && rank < 3);
  }
}

}  // namespace
}  // namespace parley::detail

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace parley::detail;
  constexpr std::array targets{fuzz_frames, fuzz_greeting, fuzz_census, fuzz_pmi_client,
                               fuzz_pmi_server};
  if (size > 0)
    targets.at(static_cast<unsigned char>(data[0]) % targets.size())({data + 1, size - 1});
  return 0;
}
