#pragma once

#include <ucp/api/ucp.h>

#include <algorithm>
#include <new>

#include "parley/layout.hpp"

namespace parley::detail::ucx {

/// A datatype of UCP's whose buffer is one `buffer_view`. UCX then packs straight into its
/// fragments and unpacks straight out of them, in any order.
class strided_type {
 public:
  strided_type() {
    if (ucp_dt_create_generic(&operations, nullptr, &type_) != UCS_OK) throw std::bad_alloc();
  }
  strided_type(const strided_type&) = delete;
  strided_type& operator=(const strided_type&) = delete;
  ~strided_type() { ucp_dt_destroy(type_); }

  [[nodiscard]] ucp_datatype_t get() const noexcept { return type_; }

 private:
  static const buffer_view& view_in(void* state) noexcept {
    return *static_cast<const buffer_view*>(state);
  }

  static void* start_pack(void* /*context*/, const void* view, std::size_t /*count*/) noexcept {
    return const_cast<void*>(view);
  }

  static void* start_unpack(void* /*context*/, void* view, std::size_t /*count*/) noexcept {
    return view;
  }

  static std::size_t packed_size(void* state) noexcept { return view_in(state).size; }

  static std::size_t pack(void* state, std::size_t position, void* to, std::size_t room) noexcept {
    const std::size_t size = std::min(room, view_in(state).size - position);
    view_in(state).pack(position, {static_cast<std::byte*>(to), size});
    return size;
  }

  static ucs_status_t unpack(void* state, std::size_t position, const void* from,
                             std::size_t size) noexcept {
    const buffer_view& room = view_in(state);
    if (position > room.size || size > room.size - position) return UCS_ERR_MESSAGE_TRUNCATED;
    room.unpack(position, {static_cast<const std::byte*>(from), size});
    return UCS_OK;
  }

  static void finish(void* /*state*/) noexcept {}

  static constexpr ucp_generic_dt_ops_t operations{start_pack, start_unpack, packed_size,
                                                   pack,       unpack,       finish};

  ucp_datatype_t type_{};
};

}  // namespace parley::detail::ucx
