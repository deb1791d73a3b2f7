#include "runtime/shuffle_setting.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/shuffle.hpp"
#include "base/spelling.hpp"
#include "config/parameter_text.hpp"
#include "config/runtime_parameters.hpp"
#include "parley/component/reporter.hpp"
#include "platform/mac.hpp"

namespace parley::detail {

shuffle_setting::shuffle_setting(const settings& config)
    : longest_delay_(config[runtime_parameters::shuffle_delay]) {
  const std::string value = lower_case(trimmed(config[runtime_parameters::shuffle]));
  is_on_ = value != "off" && !value.empty();
  if (!is_on_ || value == "random") return;
  const char* const end = value.data() + value.size();
  const auto [last, problem] = std::from_chars(value.data(), end, seed_.emplace());
  if (problem == std::errc{} && last == end) return;
  throw failure({"setting.bad_value", fmt::format("shuffle: {} is no seed", quoted_briefly(value)),
                 "Give a whole number from 0 to 2^64-1, `random` or `off`."});
}

shuffle_setting::~shuffle_setting() { shuffle::end(); }

void shuffle_setting::begin(const job& ranks, control& plane) const {
  if (!is_on_) return;
  constexpr std::uint64_t short_seeds = 1'000'000'000;
  const std::uint64_t seed =
      seed_.value_or(compute_mac(ranks, mac_purpose::shuffle, {}) % short_seeds);
  shuffle::begin({seed, ranks.rank, longest_delay_});
  if (ranks.rank != 0) return;
  plane.log("", verbosity::normal,
            fmt::format("shuffling; to repeat these delays, run on {} rank{} with --set shuffle={} "
                        "--set shuffle_delay={}",
                        ranks.size, ranks.size == 1 ? "" : "s", seed,
                        to_text(parameter_value(longest_delay_))));
}

}  // namespace parley::detail
