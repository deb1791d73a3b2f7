#include "mpi/datatypes/representation.hpp"

#include <unordered_map>

#include "mpi/datatypes/staging.hpp"

namespace parley::mpi {
namespace {

class external_representation final : public representation {
 public:
  [[nodiscard]] bool is_the_programs() const noexcept override { return false; }

  [[nodiscard]] MPI_Aint size_of(const element_type& element) const override {
    return static_cast<MPI_Aint>(element.external.size);
  }

  void write(const region& data, MPI_Datatype /*type*/, writable_bytes to) const override {
    staging copies;
    const std::byte* from = copies.read(data).data();
    for_each_element(*data.shape, data.count, [&](const element_type& element, MPI_Count many) {
      const auto count = static_cast<std::size_t>(many);
      if (!element.external.write(from, to.data(), count)) {
        refuse(MPI_ERR_CONVERSION,
               "a value of {} does not fit the {} bytes that external32 gives it", element.name,
               element.external.size);
      }
      from += count * element.size;
      to = to.subspan(count * element.external.size);
      return true;
    });
  }

  std::size_t read(bytes_view from, const region& data, MPI_Datatype /*type*/) const override {
    staging copies;
    const writable_bytes room = data.is_plain() ? data.run() : copies.scratch(data);
    std::size_t filled = 0;
    for_each_element(*data.shape, data.count, [&](const element_type& element, MPI_Count many) {
      const auto count =
          std::min(static_cast<std::size_t>(many), from.size() / element.external.size);
      element.external.read(from.data(), room.data() + filled, count);
      filled += count * element.size;
      from = from.subspan(count * element.external.size);
      return std::cmp_equal(count, many);
    });
    if (!data.is_plain() && filled != 0) data.unpack(room.first(filled));
    return filled;
  }
};

/// Translates each layout of a tree once.
class layout_translator {
 public:
  explicit layout_translator(const representation& into) : into_(into) {}

  const shared_layout& stored(const layout& shape) {
    shared_layout& made = known_[&shape];
    if (made) return made;
    layout whole =
        shape.blocks.empty() && shape.size != 0 ? basic(*shape.element) : composed(shape);
    if (shape.own_bounds == layout::given_bounds::in_units) {
      whole = resized(std::move(whole), 0, scaled(shape, shape.extent()));
    } else if (shape.own_bounds == layout::given_bounds::in_bytes) {
      whole = resized(std::move(whole), shape.lower, shape.extent());
    }
    return made = share(std::move(whole));
  }

 private:
  layout basic(const element_type& element) { return basic_layout(into_.size_of(element), 1); }

  MPI_Aint scaled(const layout& shape, MPI_Aint bytes) {
    if (!shape.unit || shape.unit->extent() == 0) return bytes;
    return product_of(bytes / shape.unit->extent(), stored(*shape.unit)->extent());
  }

  layout composed(const layout& shape) {
    std::vector<layout::block> blocks;
    for (const layout::block& each : shape.blocks) {
      blocks.push_back({stored(*each.inner), scaled(shape, each.offset), each.length, each.repeats,
                        scaled(shape, each.stride)});
    }
    const bool is_pair = shape.element != nullptr && shape.element->family == type_family::pair &&
                         shape.blocks.front().inner->blocks.empty();
    if (is_pair) blocks.back().offset = blocks.front().inner->size;
    return compose(std::move(blocks));
  }

  const representation& into_;
  std::unordered_map<const layout*, shared_layout> known_;
};

}  // namespace

const representation& external32() {
  static const external_representation only;
  return only;
}

std::size_t representation::stored_size(const region& data) const {
  MPI_Count of_one = 0;
  for_each_element(*data.shape, 1, [&](const element_type& element, MPI_Count count) {
    of_one = sum_of(of_one, product_of(count, size_of(element)));
    return true;
  });
  return static_cast<std::size_t>(product_of(of_one, data.count));
}

shared_layout representation::stored_layout(const layout& shape) const {
  return layout_translator(*this).stored(shape);
}

}  // namespace parley::mpi
