#include "transport/tcp/greeting.hpp"

#include <fmt/core.h>

#include <bit>

namespace parley::detail::tcp {
namespace {

constexpr std::uint64_t magic_number = 0x0a'00'79'65'6c'72'61'50;  // "Parley\0\n"

std::uint64_t proof_of(const greeting& said, const job& ranks) {
  const auto words = std::bit_cast<std::array<std::uint64_t, 4>>(said);
  return siphash(ranks.key, std::span{words}.first<3>());
}

}  // namespace

greeting make_greeting(const job& ranks, greeting::purpose kind, int to) {
  greeting said{magic_number, wire_version, kind, ranks.rank, to, 0};
  if (kind != greeting::purpose::refusal) said.proof = proof_of(said, ranks);
  return said;
}

std::optional<std::string> fault_in(const greeting& heard, const job& ranks) {
  if (heard.magic != magic_number) return "it does not speak Parley's protocol";
  if (heard.version != wire_version) {
    return fmt::format("it speaks wire version {}, not {}", heard.version, wire_version);
  }
  if (heard.kind == greeting::purpose::refusal) return "it is another rank, or of another job";
  if (heard.proof != proof_of(heard, ranks)) return "it does not know this job's key";
  if (heard.to != ranks.rank) return fmt::format("it wants rank {}", heard.to);
  if (heard.from < 0 || heard.from >= ranks.size || heard.from == ranks.rank) {
    return fmt::format("it claims to be rank {}", heard.from);
  }
  return std::nullopt;
}

std::uint64_t siphash(const std::array<std::uint64_t, 2>& key,
                      std::span<const std::uint64_t> words) {
  std::uint64_t v0 = key[0] ^ 0x736f6d6570736575U;
  std::uint64_t v1 = key[1] ^ 0x646f72616e646f6dU;
  std::uint64_t v2 = key[0] ^ 0x6c7967656e657261U;
  std::uint64_t v3 = key[1] ^ 0x7465646279746573U;
  const auto mix = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      v0 += v1;
      v2 += v3;
      v1 = std::rotl(v1, 13) ^ v0;
      v3 = std::rotl(v3, 16) ^ v2;
      v0 = std::rotl(v0, 32) + v3;
      v2 += v1;
      v1 = std::rotl(v1, 17) ^ v2;
      v3 = std::rotl(v3, 21) ^ v0;
      v2 = std::rotl(v2, 32);
    }
  };
  const auto absorb = [&](std::uint64_t word) {
    v3 ^= word;
    mix(2);
    v0 ^= word;
  };
  for (const std::uint64_t word : words) absorb(word);
  absorb(std::uint64_t{words.size_bytes()} << 56U);
  v2 ^= 0xffU;
  mix(4);
  return v0 ^ v1 ^ v2 ^ v3;
}

}  // namespace parley::detail::tcp
