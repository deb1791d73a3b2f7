#pragma once

#include <ucp/api/ucp.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "platform/ucx/inventory.hpp"
#include "platform/ucx/module/log_route.hpp"

namespace parley::detail::ucx {

/// Owns one of UCX's objects, which `Release` ends.
template <class Object, void (*Release)(Object*)>
struct releaser {
  void operator()(Object* object) const noexcept { Release(object); }
};
template <class Object, void (*Release)(Object*)>
using handle = std::unique_ptr<Object, releaser<Object, Release>>;

/// Whether the UCX that is loaded came before 1.`first_minor`.
bool is_older_than(unsigned first_minor);

/// What `print` writes to the stream that it is given.
std::string printed_by(const std::function<void(std::FILE*)>& print);

/// Throws `failure`, with UCX's own complaints, unless `status` is a success.
void check_start(ucs_status_t status, const log_route& log);

/// UCX with its devices open, under the user's settings. It has no sockets or queues yet.
class context {
 public:
  /// If it `wakes`, its workers take only lanes that can wake a sleeper. With `devices`, it uses no
  /// network device but those. Throws `failure`.
  context(const log_route& log, const job& ranks, bool wakes = true,
          const std::optional<std::string>& devices = {});

  [[nodiscard]] const inventory& found() const noexcept { return found_; }
  [[nodiscard]] ucp_context_h get() const noexcept { return handle_.get(); }

 private:
  handle<ucp_context, ucp_cleanup> handle_;
  inventory found_;
};

}  // namespace parley::detail::ucx
