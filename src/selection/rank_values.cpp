#include "selection/rank_values.hpp"

#include "parley/component/bytes.hpp"
#include "parley/component/finding.hpp"
#include "parley/detail/encoding.hpp"

namespace parley::detail {
namespace {

/// Ranks whose kinds are equal, as on one host, or count up, as over a host's cores.
struct stretch {
  std::uint32_t first;
  std::uint32_t length;
  bool counts_up;
};

constexpr std::size_t most_columns = 64;

failure garbled_table() {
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

void put_count(encoder& out, std::size_t count) {
  const auto narrow = static_cast<std::uint32_t>(count);
  out.write(&narrow, sizeof narrow);
}

template <class Number = std::uint32_t>
Number get_number(decoder& in) {
  Number number = 0;
  in.read(&number, sizeof number);
  return number;
}

rank_values blank_values(int ranks) {
  return rank_values(std::vector<std::string>(static_cast<std::size_t>(ranks)));
}

}  // namespace

rank_values::rank_values(const std::vector<std::string>& by_rank) {
  for (const std::string& value : by_rank) add(value);
}

std::uint32_t rank_values::number_for(const std::string& value) {
  if (numbers_.empty()) {
    for (std::uint32_t kind = 0; kind < kinds_.size(); ++kind) numbers_.emplace(kinds_[kind], kind);
  }
  const auto [known, is_new] = numbers_.try_emplace(value, kinds_.size());
  if (is_new) kinds_.push_back(value);
  return known->second;
}

void rank_values::add(const std::string& value) { kind_of_.push_back(number_for(value)); }

void rank_values::append(const rank_values& later) {
  std::vector<std::uint32_t> renumbered;
  renumbered.reserve(later.kinds_.size());
  for (const std::string& value : later.kinds_) renumbered.push_back(number_for(value));
  for (const std::uint32_t kind : later.kind_of_) kind_of_.push_back(renumbered[kind]);
}

std::vector<std::vector<int>> rank_values::ranks_by_kind() const {
  std::vector<std::vector<int>> all(kinds_.size());
  for (int rank = 0; rank < ranks(); ++rank) all[kind_of(rank)].push_back(rank);
  return all;
}

rank_table table_of(const std::vector<std::string>& values) {
  rank_table mine(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) mine[index].add(values[index]);
  return mine;
}

void append(rank_table& all, const rank_table& later) {
  const int before = all.empty() ? 0 : all.front().ranks();
  while (all.size() < later.size()) all.push_back(blank_values(before));
  for (std::size_t index = 0; index < all.size(); ++index) {
    all[index].append(index < later.size() ? later[index] : blank_values(later.front().ranks()));
  }
}

std::string pack_table(const rank_table& all) {
  encoder out;
  put_count(out, all.size());
  for (const rank_values& each : all) {
    put_count(out, each.kinds_.size());
    for (const std::string& kind : each.kinds_) {
      put_count(out, kind.size());
      out.write(kind.data(), kind.size());
    }
    const std::vector<stretch> stretches = stretches_of(each.kind_of_);
    put_count(out, stretches.size());
    for (const auto [first, length, counts_up] : stretches) {
      put_count(out, first);
      put_count(out, length);
      out.write(&counts_up, 1);
    }
  }
  return std::string{as_text(out.result().bytes)};
}

rank_table unpack_table(std::string_view bytes, int ranks) try {
  decoder in(std::as_bytes(std::span{bytes}));
  const std::size_t columns = get_number(in);
  if (columns == 0 || columns > most_columns) throw garbled_table();
  rank_table all(columns);
  for (rank_values& made : all) {
    for (auto left = get_number(in); left > 0; --left) {
      made.kinds_.emplace_back(as_text(in.take(get_number(in))));
    }
    std::size_t kinds_met = 0;
    for (auto left = get_number(in); left > 0; --left) {
      const auto [first, length, counts_up] =
          stretch{get_number(in), get_number(in), get_number<char>(in) != 0};
      if (length > static_cast<std::uint32_t>(ranks - made.ranks())) throw garbled_table();
      for (std::uint32_t index = 0; index < length; ++index) {
        const std::uint32_t kind = first + (counts_up ? index : 0);
        if (kind > kinds_met) throw garbled_table();
        if (kind == kinds_met) ++kinds_met;
        made.kind_of_.push_back(kind);
      }
    }
    if (made.ranks() != ranks || kinds_met != made.kinds_.size()) throw garbled_table();
  }
  return all;
} catch (const decoding_failure&) {
  throw garbled_table();
}

}  // namespace parley::detail
