#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace parley::detail {

/// One value for each of some ranks. Equal values are kept once, and travel once.
class tally {
 public:
  tally() = default;
  explicit tally(const std::vector<std::string>& by_rank);

  /// These add the next ranks.
  void add(const std::string& value);
  void append(const tally& later);

  [[nodiscard]] int ranks() const noexcept { return static_cast<int>(kind_of_.size()); }

  /// The distinct values, in the order of their first ranks.
  [[nodiscard]] const std::vector<std::string>& kinds() const noexcept { return kinds_; }
  [[nodiscard]] std::size_t kind_of(int rank) const {
    return kind_of_.at(static_cast<std::size_t>(rank));
  }
  [[nodiscard]] const std::string& operator[](int rank) const { return kinds_[kind_of(rank)]; }

  /// The ranks of each kind, rising.
  [[nodiscard]] std::vector<std::vector<int>> ranks_by_kind() const;

 private:
  friend std::string pack_census(const std::vector<tally>& all);
  friend std::vector<tally> unpack_census(std::string_view bytes, int ranks);

  std::uint32_t number_for(const std::string& value);

  std::vector<std::string> kinds_;
  std::vector<std::uint32_t> kind_of_;
  std::unordered_map<std::string, std::uint32_t> numbers_;  // only while ranks are being added
};

/// Several things about the same ranks: at least one tally, and all of one length.
using census = std::vector<tally>;

/// That of one rank.
census census_of(const std::vector<std::string>& values);

/// Where one of the two has more tallies, the other's ranks get empty values in those.
void append(census& all, const census& later);

/// Its size follows the distinct values and the number of hosts, not that of ranks. This format
/// never changes, so that any two releases can tell each other their wire versions.
std::string pack_census(const census& all);

/// Throws `failure` unless the bytes are a census of that many ranks.
census unpack_census(std::string_view bytes, int ranks);

}  // namespace parley::detail
