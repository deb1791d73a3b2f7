// The life of datatypes, and questions about them.
#include "mpi/datatypes/datatype.hpp"

#include <algorithm>

#include "mpi/datatypes/element_types.hpp"

namespace parley::mpi {
namespace {

handle_table<MPI_Datatype, handle_kind::datatype, datatype> derived_types;
std::mutex holds_mutex;  // guards each `held_by_program`

std::array<datatype*, 256> make_predefined_types() {
  std::array<datatype*, 256> all{};
  for (const element_type& each : element_types()) {
    layout shape = each.make_layout();
    shape.element = &each;
    commit(shape);
    all.at(bits_of(each.handle) - bits_of(MPI_DATATYPE_NULL)) =
        new datatype{.shape = share(std::move(shape)), .is_committed = true, .name = each.name};
  }
  return all;
}

template <class T>
std::span<T> room_for(std::size_t needed, T* first, MPI_Count room, const char* argument) {
  if (std::cmp_less(room, needed))
    refuse(MPI_ERR_ARG, "{} needs room for {}, and has {}", argument, needed, room);
  return array_at(first, room, argument);
}

template <class T>
void give_list(const std::vector<T>& values, T* first, MPI_Count room, const char* argument) {
  std::ranges::copy(values, room_for(values.size(), first, room, argument).begin());
}

const recipe& narrow_recipe(MPI_Datatype type) {
  const recipe& made = type_of(type).made_by;
  if (!made.large_counts.empty())
    refuse(MPI_ERR_TYPE, "datatype was made with large counts, so only the _c functions decode it");
  return made;
}

template <class Count>
void give_envelope(const recipe& made, Count* integers, Count* addresses, Count* types,
                   int* combiner) {
  at(integers, "num_integers") = static_cast<Count>(made.integers.size());
  at(addresses, "num_addresses") = static_cast<Count>(made.addresses.size());
  at(types, "num_datatypes") = static_cast<Count>(made.types.size());
  at(combiner, "combiner") = made.combiner;
}

void give_contents(const recipe& made, MPI_Count max_integers, MPI_Count max_addresses,
                   MPI_Count max_types, int* integers, MPI_Aint* addresses, MPI_Datatype* types) {
  if (made.combiner == MPI_COMBINER_NAMED) refuse(MPI_ERR_TYPE, "datatype is predefined");
  give_list(made.integers, integers, max_integers, "integers");
  give_list(made.addresses, addresses, max_addresses, "addresses");
  std::ranges::transform(made.types,
                         room_for(made.types.size(), types, max_types, "datatypes").begin(),
                         hand_to_program);
}

template <class T>
void give_bounds(MPI_Aint lower, MPI_Aint upper, T* lb, T* extent) {
  at(lb, "lb") = lower;
  at(extent, "extent") = upper - lower;
}

}  // namespace

const std::array<datatype*, 256> predefined_types = make_predefined_types();

const std::array<std::uint8_t, 256> plain_sizes = [] {
  std::array<std::uint8_t, 256> sizes{};
  std::ranges::transform(predefined_types, sizes.begin(), [](const datatype* each) {
    return static_cast<std::uint8_t>(
        each != nullptr && each->shape->is_one_run(2) ? each->shape->size : 0);
  });
  return sizes;
}();

datatype& derived_type(MPI_Datatype type, const char* argument) {
  datatype* const found = derived_types.find(type);
  if (found == nullptr) refuse_handle(MPI_ERR_TYPE, type, argument, "datatype");
  return *found;
}

datatype_hold hold_on(MPI_Datatype type, const char* argument) {
  return {type_of(type, argument).self.lock(), type};
}

MPI_Datatype hand_to_program(const datatype_hold& held) {
  if (datatype* const derived = derived_types.find(held.get());
      derived && !derived->is_predefined) {
    const thread_lock locked(holds_mutex);
    derived->held_by_program.push_back(held);
  }
  return held.get();
}

MPI_Datatype make_datatype(layout shape, recipe made_by) {
  // Committing and freeing a type recurse through those below it.
  constexpr int deepest = 10'000;
  int depth = 1;
  for (const datatype_hold& each : made_by.types) {
    depth = std::max(depth, type_of(each.get()).depth + 1);
  }
  if (depth > deepest) refuse(MPI_ERR_TYPE, "datatypes are nested more than {} deep", deepest);
  const datatype_hold made(derived_types.add(share(std::move(shape)), std::move(made_by), depth),
                           [](MPI_Datatype unused) { derived_types.remove(unused); });
  type_of(made.get()).self = made;
  return hand_to_program(made);
}

extern "C" {

int MPI_Type_commit(MPI_Datatype* datatype) {
  return guarded(__func__, [&] {
    auto& given = type_of(at(datatype, "datatype"));
    if (given.is_committed) return;
    commit(*given.shape);
    given.is_committed = true;
  });
}

int MPI_Type_free(MPI_Datatype* datatype) {
  return guarded(__func__, [&] {
    const datatype_hold last = hold_on(at(datatype, "datatype"));
    auto& given = type_of(*datatype);
    if (given.held_by_program.empty())
      refuse(MPI_ERR_TYPE, "datatype is predefined, or freed already");
    if (given.held_by_program.size() == 1) given.attributes.clear(*datatype);
    const thread_lock locked(holds_mutex);
    given.held_by_program.pop_back();
    *datatype = MPI_DATATYPE_NULL;
  });
}

int MPI_Type_size_x(MPI_Datatype datatype, MPI_Count* size) {
  return MPI_Type_size_c(datatype, size);
}

int MPI_Type_get_extent_x(MPI_Datatype datatype, MPI_Count* lb, MPI_Count* extent) {
  return MPI_Type_get_extent(datatype, lb, extent);
}

int MPI_Type_get_true_extent_x(MPI_Datatype datatype, MPI_Count* true_lb, MPI_Count* true_extent) {
  return MPI_Type_get_true_extent(datatype, true_lb, true_extent);
}

int MPI_Type_get_envelope(MPI_Datatype datatype, int* num_integers, int* num_addresses,
                          int* num_datatypes, int* combiner) {
  return guarded(__func__, [&] {
    give_envelope(narrow_recipe(datatype), num_integers, num_addresses, num_datatypes, combiner);
  });
}

int MPI_Type_get_envelope_c(MPI_Datatype datatype, MPI_Count* num_integers,
                            MPI_Count* num_addresses, MPI_Count* num_large_counts,
                            MPI_Count* num_datatypes, int* combiner) {
  return guarded(__func__, [&] {
    const recipe& made = type_of(datatype).made_by;
    give_envelope(made, num_integers, num_addresses, num_datatypes, combiner);
    at(num_large_counts, "num_large_counts") = std::ssize(made.large_counts);
  });
}

int MPI_Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses,
                          int max_datatypes, int* integers, MPI_Aint* addresses,
                          MPI_Datatype* datatypes) {
  return guarded(__func__, [&] {
    give_contents(narrow_recipe(datatype), max_integers, max_addresses, max_datatypes, integers,
                  addresses, datatypes);
  });
}

int MPI_Type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                            MPI_Count max_large_counts, MPI_Count max_datatypes, int* integers,
                            MPI_Aint* addresses, MPI_Count* large_counts, MPI_Datatype* datatypes) {
  return guarded(__func__, [&] {
    const recipe& made = type_of(datatype).made_by;
    give_list(made.large_counts, large_counts, max_large_counts, "large_counts");
    give_contents(made, max_integers, max_addresses, max_datatypes, integers, addresses, datatypes);
  });
}

int MPI_Get_address(const void* location, MPI_Aint* address) {
  return guarded(__func__, [&] { at(address, "address") = reinterpret_cast<MPI_Aint>(location); });
}

MPI_Aint MPI_Aint_add(MPI_Aint base, MPI_Aint disp) { return base + disp; }

MPI_Aint MPI_Aint_diff(MPI_Aint addr1, MPI_Aint addr2) { return addr1 - addr2; }

}  // extern "C"
}  // namespace parley::mpi

#define COUNTED_CALLS "mpi/datatypes/datatype.inc"
#include "mpi/both_widths.inc"
