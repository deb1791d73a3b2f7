#include "device/staging.hpp"

namespace parley::detail {
namespace {

// The device's wide accesses want aligned ranges.
constexpr std::size_t staging_unit = 256;

}  // namespace

staging_pool::staging_pool(device_context& context, std::size_t size)
    : size_(in_whole_pages(size)),
      file_(make_shared_file(size_)),
      address_(peer_arenas::address_in(file_, 0)),
      free_(size_) {
  const auto mapping = std::make_shared<shared_mapping>(file_);
  populate(mapping->bytes());
  memory_ = context.pin({mapping, mapping->bytes().data()}, size_);
}

void staging_pool::take(std::size_t bytes, range_callback taken) {
  waiting_.emplace_back((bytes + staging_unit - 1) / staging_unit * staging_unit, std::move(taken));
  serve();
}

void staging_pool::serve() {
  if (std::exchange(is_serving_, true)) return;
  while (!waiting_.empty()) {
    const std::size_t bytes = waiting_.front().first;
    const std::optional<std::size_t> offset = free_.take(bytes);
    if (!offset) break;
    const range_callback taken = std::move(waiting_.front().second);
    waiting_.pop_front();
    taken({memory_.get() + *offset, [this, bytes](const std::byte* range) {
             free_.give_back(offset_of(range), bytes);
             serve();
           }});
  }
  is_serving_ = false;
}

void staging_pool::stop() {
  for (const auto& [bytes, taken] : std::exchange(waiting_, {})) taken(nullptr);
}

}  // namespace parley::detail
