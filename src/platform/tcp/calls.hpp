#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "parley/component/descriptor.hpp"
#include "parley/component/settings.hpp"

// Calls between processes that share no job. All of these block, and throw `failure` or
// `std::system_error`.
namespace parley::detail::tcp {

struct patience {
  std::function<void()> meanwhile;  ///< Is called every few milliseconds of a wait.
  clock::time_point deadline = clock::time_point::max();
};

/// Sends `mine` on a stream socket, and returns what the other end sent in the same way.
std::string exchange_on(int socket, std::string_view mine, const patience& waiting);

/// Listens within its host, and on the interfaces that TCP may use. Its name says where, and holds
/// a secret, which each end of a call proves that it knows.
class call_taker {
 public:
  explicit call_taker(const settings& config);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  descriptor accept(const patience& waiting);

 private:
  std::array<std::uint64_t, 2> secret_;
  std::string name_;
  std::vector<descriptor> listeners_;
};

/// Returns once the call is accepted.
descriptor call(const std::string& name, const settings& config, const patience& waiting);

}  // namespace parley::detail::tcp
