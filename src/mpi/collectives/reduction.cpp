// Operations, predefined and the program's own.
#include "mpi/collectives/reduction.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>

#include "mpi/bindings/other_abis.hpp"
#include "mpi/collectives/parts.hpp"
#include "mpi/datatypes/staging.hpp"

namespace parley::mpi {
namespace {

using experimental::builtin;

using any_user_function = std::shared_ptr<const other_abis::operation>;

template <class Count>
struct standard_operation final : other_abis::operation {
  explicit standard_operation(void (*given)(void*, void*, Count*, MPI_Datatype*))
      : function(given) {
    largest_count = std::numeric_limits<Count>::max();
  }

  void apply(void* in, void* inout, MPI_Count count, MPI_Datatype type) const override {
    auto length = static_cast<Count>(count);
    function(in, inout, &length, &type);
  }

  void (*function)(void*, void*, Count*, MPI_Datatype*);
};

struct user_operation {
  any_user_function function;
  bool commutes;
};

handle_table<MPI_Op, handle_kind::operation, user_operation> user_operations;

bool is_among(MPI_Op operation, std::initializer_list<MPI_Op> some) {
  return std::ranges::find(some, operation) != some.end();
}

bool is_defined(MPI_Op operation, type_family family) {
  using enum type_family;
  const bool is_real = family == integer || family == floating;
  if (is_among(operation, {MPI_SUM, MPI_PROD})) return is_real || family == complex;
  if (is_among(operation, {MPI_MIN, MPI_MAX})) return is_real;
  if (is_among(operation, {MPI_LAND, MPI_LOR, MPI_LXOR}))
    return family == integer || family == logical;
  if (is_among(operation, {MPI_BAND, MPI_BOR, MPI_BXOR}))
    return family == integer || family == byte;
  return is_among(operation, {MPI_MINLOC, MPI_MAXLOC}) && family == pair;
}

void require_predefined(MPI_Op operation) {
  if (!is_defined(operation, type_family::integer) &&
      !is_among(operation, {MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP})) {
    refuse_handle(MPI_ERR_OP, operation, "op", "operation");
  }
}

/// The program's function wants its operands as they lie in memory, and changes the second.
struct user_fold final : experimental::attachment {
  user_fold(any_user_function given, MPI_Datatype datatype, const layout& items)
      : operation(std::move(given)), handle(datatype), shape(items) {
    if (find_predefined(handle) == nullptr) type = hold_on(handle);
  }

  static void run(attachment* state, const std::byte* left, const std::byte* right, std::byte* out,
                  std::size_t bytes) {
    if (bytes == 0) return;
    auto& self = static_cast<user_fold&>(*state);
    if (self.is_packed_in_memory(left, right, out))
      return self.fold_in_place(left, right, out, bytes);
    const region in = self.unpacked({left, bytes}, self.rooms[0]);
    const region inout = self.unpacked({right, bytes}, self.rooms[1]);
    self.call(reinterpret_cast<void*>(in.origin), reinterpret_cast<void*>(inout.origin), bytes);
    inout.pack(out);
  }

  [[nodiscard]] bool is_packed_in_memory(const void* left, const void* right,
                                         const void* out) const noexcept {
    const auto misalignment = static_cast<std::uintptr_t>(shape.alignment - 1);
    return shape.is_dense && shape.extent() == shape.size && shape.lower == 0 &&
           shape.true_lower == 0 &&
           ((bits_of(left) | bits_of(right) | bits_of(out)) & misalignment) == 0;
  }

  // The operands never change sides, even if they commute, so that all ranks get the same bits.
  void fold_in_place(const std::byte* left, const std::byte* right, std::byte* out,
                     std::size_t bytes) {
    if (out == left) {
      rooms[0].assign(left, left + bytes);
      left = rooms[0].data();
    }
    if (out != right) std::memcpy(out, right, bytes);
    call(left, out, bytes);
  }

  // A call with a large count may use a function that takes an `int`.
  void call(const void* in, void* inout, std::size_t bytes) const {
    const MPI_Count items = static_cast<MPI_Count>(bytes) / shape.size;
    for (MPI_Count done = 0; done < items;) {
      const MPI_Count count = std::min(items - done, operation->largest_count);
      const auto offset = static_cast<std::uintptr_t>(done * shape.extent());
      done += count;
      operation->apply(reinterpret_cast<void*>(bits_of(in) + offset),
                       reinterpret_cast<void*>(bits_of(inout) + offset), count, handle);
    }
  }

  region unpacked(bytes_view packed, std::vector<std::byte>& room) const {
    constexpr MPI_Aint alignment = alignof(std::max_align_t);
    const MPI_Count count = std::ssize(packed) / shape.size;
    const MPI_Aint row = (count - 1) * shape.extent();
    // A function may copy whole structures, with their padding.
    const MPI_Aint low =
        (std::min(shape.true_lower, shape.lower) + std::min<MPI_Aint>(row, 0)) & -alignment;
    const MPI_Aint high = std::max(shape.true_upper, shape.upper) + std::max<MPI_Aint>(row, 0);
    room.resize(static_cast<std::size_t>(high - low));
    const region made{reinterpret_cast<MPI_Aint>(room.data()) - low, count, &shape};
    made.unpack(packed);
    return made;
  }

  any_user_function operation;
  MPI_Datatype handle;
  const layout& shape;
  datatype_hold type;  // empty for a predefined one
  std::array<std::vector<std::byte>, 2> rooms;
};

/// What `reduction_for` gave for a predefined operation on a predefined type. Threads may race to
/// store the same values, and `fold` comes last.
struct known_reduction {
  std::atomic<experimental::fold_function> fold;
  std::atomic<std::uint16_t> identity;
  std::atomic<std::uint16_t> element_size;
};

known_reduction* find_known(MPI_Op operation, MPI_Datatype type) noexcept {
  static constinit std::array<std::array<known_reduction, 256>, 32> table{};
  const std::uintptr_t row = bits_of(operation) - bits_of(MPI_OP_NULL);
  const std::uintptr_t column = bits_of(type) - bits_of(MPI_DATATYPE_NULL);
  return row < table.size() && column < table[0].size() ? &table[row][column] : nullptr;
}

}  // namespace

std::optional<builtin> native_operation(MPI_Op operation, const element_type& type) {
  if (!type.kind || !is_defined(operation, type.family)) return std::nullopt;
  if (operation == MPI_SUM) return builtin::sum;
  if (operation == MPI_PROD) return builtin::product;
  if (operation == MPI_MIN) return builtin::min;
  if (operation == MPI_MAX) return builtin::max;
  if (operation == MPI_BAND) return builtin::bit_and;
  if (operation == MPI_BOR) return builtin::bit_or;
  if (operation == MPI_BXOR) return builtin::bit_xor;
  return std::nullopt;
}

bool is_made_by_program(MPI_Op operation) { return user_operations.find(operation) != nullptr; }

packed_reduction reduction_for(MPI_Op operation, MPI_Datatype type) {
  const layout& shape = committed_layout(type);
  if (const user_operation* const made = user_operations.find(operation)) {
    return {{.fold = user_fold::run,
             .state = std::make_unique<user_fold>(made->function, type, shape),
             .identity = 1,  // ranks may give different datatypes with one type signature
             .commutes = made->commutes,
             .is_user_code = true},
            static_cast<std::size_t>(std::max<MPI_Count>(shape.size, 1))};
  }
  const element_type* const element = shape.element;
  if (element == nullptr || !is_defined(operation, element->family)) {
    require_predefined(operation);
    refuse(MPI_ERR_OP, "op does not reduce {}",
           element != nullptr ? element->name : "a mix of types");
  }
  if (const auto native = native_operation(operation, *element)) {
    return {experimental::builtin_reduction(*native, *element->kind, element->size), element->size};
  }
  // The halves add up by themselves, also on a device.
  if (operation == MPI_SUM && element->family == type_family::complex) {
    const std::size_t half = element->size / 2;
    if (half == sizeof(float) || half == sizeof(double)) {
      return {
          experimental::builtin_reduction(builtin::sum, experimental::number_kind::floating, half),
          half};
    }
  }
  return {{.fold = element->own_fold(operation),
           .identity = static_cast<std::uint16_t>(bits_of(operation)),
           .commutes = true},
          element->size};
}

std::size_t describe_reduction(experimental::reduction& combine, MPI_Op operation,
                               MPI_Datatype type) {
  known_reduction* const known = find_known(operation, type);
  const experimental::fold_function fold =
      known != nullptr ? known->fold.load(std::memory_order_acquire) : nullptr;
  if (fold == nullptr) [[unlikely]] {
    auto [made, element_size] = reduction_for(operation, type);
    combine = std::move(made);
    if (known == nullptr) return element_size;
    known->identity.store(combine.identity, std::memory_order_relaxed);
    known->element_size.store(static_cast<std::uint16_t>(element_size), std::memory_order_relaxed);
    known->fold.store(combine.fold, std::memory_order_release);
    return element_size;
  }
  combine.fold = fold;
  combine.identity = known->identity.load(std::memory_order_relaxed);
  combine.commutes = true;
  return known->element_size.load(std::memory_order_relaxed);
}

int other_abis::create_operation(std::shared_ptr<const operation> function, int commute,
                                 MPI_Op* op) noexcept {
  return guarded("MPI_Op_create", [&] {
    at(function.get(), "user_fn");
    at(op, "op") = user_operations.add(std::move(function), commute != 0);
  });
}

extern "C" {

int MPI_Op_free(MPI_Op* op) {
  return guarded(__func__, [&] {
    if (!is_made_by_program(at(op, "op")))
      refuse_handle(MPI_ERR_OP, *op, "op", "operation of the program's");
    user_operations.remove(std::exchange(*op, MPI_OP_NULL));
  });
}

int MPI_Op_commutative(MPI_Op op, int* commute) {
  return guarded(__func__, [&] {
    const user_operation* const made = user_operations.find(op);
    if (made == nullptr) require_predefined(op);
    at(commute, "commute") =
        made != nullptr ? made->commutes : !is_among(op, {MPI_REPLACE, MPI_NO_OP});
  });
}

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/collectives/reduction.inc"
#include "mpi/both_widths.inc"
