#include <memory>

#include "parley/component/transport.hpp"

namespace parley::detail {

bool link::try_pack(std::uint64_t header, const const_buffer_view& data, std::size_t position,
                    std::size_t size, bool more) {
  const auto packed = std::make_unique_for_overwrite<std::byte[]>(size);
  data.pack(position, {packed.get(), size});
  return try_send(header, {packed.get(), size}, more);
}

}  // namespace parley::detail
