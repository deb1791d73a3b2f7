#include <algorithm>

#include "parley/component/bytes.hpp"
#include "parley/detail/storage.hpp"

namespace parley::detail {
namespace {

class scattered_storage final : public attachment {
 public:
  explicit scattered_storage(std::vector<writable_bytes> pieces) : pieces_(std::move(pieces)) {}

  writable_bytes make_room(std::size_t bytes) override {
    std::size_t room = 0;
    for (const writable_bytes piece : pieces_) room += piece.size();
    whole_.resize(std::min(bytes, room));
    return whole_;
  }

  errc finish(const envelope& /*received*/) noexcept override {
    bytes_view rest = whole_;
    for (const writable_bytes piece : std::exchange(pieces_, {})) {
      const std::size_t size = std::min(piece.size(), rest.size());
      copy_bytes(piece.data(), rest.first(size));
      rest = rest.subspan(size);
    }
    return {};
  }

 private:
  std::vector<writable_bytes> pieces_;
  std::vector<std::byte> whole_;
};

}  // namespace

std::unique_ptr<attachment> scatter_over(std::vector<writable_bytes> pieces) {
  return std::make_unique<scattered_storage>(std::move(pieces));
}

}  // namespace parley::detail
