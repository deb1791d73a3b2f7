#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace parley::detail {

/// One value for each of some ranks. Equal values are kept once, and travel once.
class rank_values {
 public:
  rank_values() = default;
  explicit rank_values(const std::vector<std::string>& by_rank);

  /// These add the next ranks.
  void add(const std::string& value);
  void append(const rank_values& later);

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
  friend std::string pack_table(const std::vector<rank_values>& all);
  friend std::vector<rank_values> unpack_table(std::string_view bytes, int ranks);

  std::uint32_t number_for(const std::string& value);

  std::vector<std::string> kinds_;
  std::vector<std::uint32_t> kind_of_;
  std::unordered_map<std::string, std::uint32_t> numbers_;  // only while ranks are being added
};

/// Several things about the same ranks: at least one list of values, and all of one length.
using rank_table = std::vector<rank_values>;

/// That of one rank.
rank_table table_of(const std::vector<std::string>& values);

/// Where one of the two has more columns, the other's ranks get empty values in those.
void append(rank_table& all, const rank_table& later);

/// Its size follows the distinct values and the number of hosts, not that of ranks. This format
/// never changes, so that any two releases can tell each other their wire versions.
std::string pack_table(const rank_table& all);

/// Throws `failure` unless the bytes are a table of that many ranks.
rank_table unpack_table(std::string_view bytes, int ranks);

}  // namespace parley::detail
