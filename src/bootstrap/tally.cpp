#include "bootstrap/tally.hpp"

#include "core/archive.hpp"

namespace parley::detail {
namespace {

/// Ranks whose kinds are equal, as on one host, or count up, as over a host's cores.
struct stretch {
  std::uint32_t first;
  std::uint32_t length;
  bool counts_up;
};

struct packed_tally {
  std::vector<std::string> kinds;
  std::vector<stretch> stretches;
};

constexpr std::size_t most_tallies = 64;

failure garbled_census() {
  return failure({.code = "job.garbled",
                  .reason = "the ranks' values came back from the launcher damaged",
                  .remedy = "run the same build of Parley on all ranks"});
}

std::vector<stretch> stretches_of(const std::vector<std::uint32_t>& kinds) {
  std::vector<stretch> all;
  for (const std::uint32_t kind : kinds) {
    stretch* const last = all.empty() ? nullptr : &all.back();
    if (last != nullptr && last->length == 1) last->counts_up = kind == last->first + 1;
    if (last != nullptr && kind == last->first + (last->counts_up ? last->length : 0)) {
      ++last->length;
    } else {
      all.push_back({kind, 1, false});
    }
  }
  return all;
}

tally blank_tally(int ranks) {
  return tally(std::vector<std::string>(static_cast<std::size_t>(ranks)));
}

}  // namespace

template <>
inline constexpr auto fields_of<stretch> =
    std::tuple{&stretch::first, &stretch::length, &stretch::counts_up};
template <>
inline constexpr auto fields_of<packed_tally> =
    std::tuple{&packed_tally::kinds, &packed_tally::stretches};

tally::tally(const std::vector<std::string>& by_rank) {
  for (const std::string& value : by_rank) add(value);
}

std::uint32_t tally::number_for(const std::string& value) {
  if (numbers_.empty()) {
    for (std::uint32_t kind = 0; kind < kinds_.size(); ++kind) numbers_.emplace(kinds_[kind], kind);
  }
  const auto [known, is_new] = numbers_.try_emplace(value, kinds_.size());
  if (is_new) kinds_.push_back(value);
  return known->second;
}

void tally::add(const std::string& value) { kind_of_.push_back(number_for(value)); }

void tally::append(const tally& later) {
  std::vector<std::uint32_t> renumbered;
  renumbered.reserve(later.kinds_.size());
  for (const std::string& value : later.kinds_) renumbered.push_back(number_for(value));
  for (const std::uint32_t kind : later.kind_of_) kind_of_.push_back(renumbered[kind]);
}

std::vector<std::vector<int>> tally::ranks_by_kind() const {
  std::vector<std::vector<int>> all(kinds_.size());
  for (int rank = 0; rank < ranks(); ++rank) all[kind_of(rank)].push_back(rank);
  return all;
}

census census_of(const std::vector<std::string>& values) {
  census mine(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) mine[index].add(values[index]);
  return mine;
}

void append(census& all, const census& later) {
  const int before = all.empty() ? 0 : all.front().ranks();
  while (all.size() < later.size()) all.push_back(blank_tally(before));
  for (std::size_t index = 0; index < all.size(); ++index) {
    all[index].append(index < later.size() ? later[index] : blank_tally(later.front().ranks()));
  }
}

std::string pack_census(const census& all) {
  std::vector<packed_tally> packed;
  packed.reserve(all.size());
  for (const tally& each : all) packed.push_back({each.kinds_, stretches_of(each.kind_of_)});
  return pack(packed);
}

census unpack_census(std::string_view bytes, int ranks) {
  auto packed = unpack<std::vector<packed_tally>>(bytes);
  if (packed.empty() || packed.size() > most_tallies) throw garbled_census();
  census all;
  for (packed_tally& each : packed) {
    tally& made = all.emplace_back();
    made.kinds_ = std::move(each.kinds);
    std::size_t kinds_met = 0;
    for (const auto [first, length, counts_up] : each.stretches) {
      if (length > static_cast<std::uint32_t>(ranks - made.ranks())) throw garbled_census();
      for (std::uint32_t index = 0; index < length; ++index) {
        const std::uint32_t kind = first + (counts_up ? index : 0);
        if (kind > kinds_met) throw garbled_census();
        if (kind == kinds_met) ++kinds_met;
        made.kind_of_.push_back(kind);
      }
    }
    if (made.ranks() != ranks || kinds_met != made.kinds_.size()) throw garbled_census();
  }
  return all;
}

}  // namespace parley::detail
