#include "sweep/units.hpp"

#include <map>

namespace parley::tool::sweeps {
namespace {

using unit_sizes = std::map<std::string_view, double>;

// The micro sign and the Greek letter look the same.
const unit_sizes nanoseconds_in{{"ns", 1},   {"us", 1e3}, {"µs", 1e3},   {"μs", 1e3},
                                {"ms", 1e6}, {"s", 1e9},  {"min", 60e9}, {"h", 3600e9}};
// Not KB, which is 1000 bytes to some and 1024 to others.
const unit_sizes bytes_in{{"B", 1},        {"kB", 1e3},     {"MB", 1e6},
                          {"GB", 1e9},     {"TB", 1e12},    {"KiB", 0x1p10},
                          {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};

}  // namespace

std::optional<double> conversion(std::string_view from, std::string_view to) {
  if (from == to) return 1;
  if (from.ends_with("/s") && to.ends_with("/s")) {
    from.remove_suffix(2);
    to.remove_suffix(2);
  }
  for (const unit_sizes* family : {&nanoseconds_in, &bytes_in}) {
    if (family->contains(from) && family->contains(to)) return family->at(from) / family->at(to);
  }
  return std::nullopt;
}

}  // namespace parley::tool::sweeps
