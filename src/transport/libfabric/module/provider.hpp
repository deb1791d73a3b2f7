#pragma once

#include <rdma/fabric.h>

#include <memory>

#include "platform/libfabric/entry.hpp"

namespace parley::detail::libfabric {

/// Later releases keep the behaviour of the one that is asked for.
inline constexpr std::uint32_t interface_version = FI_VERSION(1, 17);

struct release {
  void operator()(fi_info* list) const noexcept { fi_freeinfo(list); }
  void operator()(auto* object) const noexcept { fi_close(&object->fid); }
};

/// Owns an object of libfabric. One that others were made from must be declared before them.
template <class Object>
using handle = std::unique_ptr<Object, release>;

/// See `entry::survey`.
std::vector<domain> survey(const std::string& provider, const reporter& log);

/// What the provider demands and offers there. Throws `failure`.
handle<fi_info> terms_of(const domain& wanted);

}  // namespace parley::detail::libfabric
