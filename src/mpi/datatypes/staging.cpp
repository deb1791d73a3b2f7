#include "mpi/datatypes/staging.hpp"

#include <vector>

namespace parley::mpi {
namespace {

/// A region's packed bytes. It keeps the layout, since the program may free the datatype.
struct packed_copy {
  packed_copy(const region& given, std::size_t size)
      : data(given),
        shape(given.shape->shared_from_this()),
        memory(new std::byte[size]),
        bytes(memory.get(), size) {}

  region data;
  shared_layout shape;
  std::unique_ptr<std::byte[]> memory;  // NOLINT(modernize-avoid-c-arrays): left uninitialised
  writable_bytes bytes;
  bool is_read = false;
  bool is_written = false;
};

struct staged_copies final : experimental::attachment {
  errc finish(const envelope& /*received*/) noexcept override {
    for (const packed_copy& each : all) {
      if (each.is_written) each.data.bare_view().unpack(0, each.bytes);
    }
    return {};
  }

  std::vector<packed_copy> all;
};

}  // namespace

writable_bytes staging::stage(const region& data, bool is_read, bool is_written) {
  if (!copies_) copies_ = std::make_unique<staged_copies>();
  packed_copy& made = static_cast<staged_copies&>(*copies_).all.emplace_back(data, data.size());
  made.is_read = is_read;
  made.is_written = is_written;
  if (is_read) data.pack(made.bytes.data());
  return made.bytes;
}

void staging::refresh(experimental::attachment* keeper) {
  const auto* const copies = dynamic_cast<staged_copies*>(keeper);
  if (copies == nullptr) return;
  for (const packed_copy& each : copies->all) {
    if (each.is_read) each.data.pack(each.bytes.data());
  }
}

}  // namespace parley::mpi
