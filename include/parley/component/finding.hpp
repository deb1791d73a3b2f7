#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace parley::detail {

/// Something that a component saw. It has no severity: the logger derives one from what became of
/// the component. Equal findings of many ranks are printed once, so leave out this rank's number.
struct finding {
  std::string code;  ///< Stable, such as `tcp.no_interface`.
  std::string reason;
  std::string remedy = {};

  friend bool operator==(const finding&, const finding&) = default;
};

/// How a component fails to activate.
class failure : public std::runtime_error {
 public:
  explicit failure(finding found) : std::runtime_error(found.reason), cause(std::move(found)) {}

  finding cause;
};

}  // namespace parley::detail
