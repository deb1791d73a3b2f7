#pragma once

#include <infiniband/verbs.h>

#include <memory>

namespace parley::detail::verbs {

struct release {
  void operator()(ibv_device** list) const noexcept { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const noexcept { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const noexcept { ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const noexcept { ibv_dereg_mr(region); }
  void operator()(ibv_comp_channel* channel) const noexcept { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* queue) const noexcept { ibv_destroy_cq(queue); }
  void operator()(ibv_srq* queue) const noexcept { ibv_destroy_srq(queue); }
  void operator()(ibv_qp* pair) const noexcept { ibv_destroy_qp(pair); }
  void operator()(ibv_ah* route) const noexcept { ibv_destroy_ah(route); }
};

/// Owns an object of libibverbs. One that others were made from must be declared before them.
template <class Object>
using handle = std::unique_ptr<Object, release>;

}  // namespace parley::detail::verbs
