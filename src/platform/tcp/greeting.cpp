#include "platform/tcp/greeting.hpp"

#include <fmt/format.h>

#include "platform/mac.hpp"

namespace parley::detail::tcp {
namespace {

constexpr std::uint64_t magic_number = 0x0a'00'79'65'6c'72'61'50;  // "Parley\0\n"

std::uint64_t mac_of(const greeting& reply, const job& ranks, const greeting& before) {
  return compute_mac(
      ranks, mac_purpose::tcp_call,
      {static_cast<int>(reply.kind), reply.from, reply.to, reply.nonce, before.nonce});
}

std::optional<std::string> fault_in_form(const greeting& heard) {
  if (heard.magic != magic_number) return "it does not speak Parley's protocol";
  if (heard.version == wire_version) return std::nullopt;
  return fmt::format("it speaks wire version {}, not {}", heard.version, wire_version);
}

}  // namespace

greeting make_greeting(greeting::purpose kind) {
  return {magic_number, wire_version, kind, 0, 0, static_cast<std::int64_t>(random_word()), 0};
}

greeting make_greeting(const job& ranks, greeting::purpose kind, int to, const greeting& heard) {
  greeting said = make_greeting(kind);
  said.from = ranks.rank;
  said.to = to;
  said.mac = mac_of(said, ranks, heard);
  return said;
}

std::optional<std::string> fault_in_challenge(const greeting& heard) {
  if (auto fault = fault_in_form(heard)) return fault;
  if (heard.kind != greeting::purpose::challenge) return "it speaks out of turn";
  return std::nullopt;
}

std::optional<std::string> fault_in(const greeting& heard, const job& ranks, const greeting& said) {
  if (auto fault = fault_in_form(heard)) return fault;
  if (heard.kind == greeting::purpose::refusal) return "it is another rank, or of another job";
  if (heard.mac != mac_of(heard, ranks, said)) return "it does not know this job's key";
  if (heard.to != ranks.rank) return fmt::format("it wants rank {}", heard.to);
  if (heard.from < 0 || heard.from >= ranks.size || heard.from == ranks.rank) {
    return fmt::format("it claims to be rank {}", heard.from);
  }
  return std::nullopt;
}

}  // namespace parley::detail::tcp
