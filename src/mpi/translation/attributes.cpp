#include "mpi/translation/attributes.hpp"

#include <atomic>

namespace parley::mpi::translation {
namespace {

template <class Rule>
struct attribute_calls;

template <>
struct attribute_calls<abi::comm> {
  static constexpr auto& create = native::MPI_Comm_create_keyval;
  static constexpr auto& set = native::MPI_Comm_set_attr;
  static constexpr auto& get = native::MPI_Comm_get_attr;
};

template <>
struct attribute_calls<abi::datatype> {
  static constexpr auto& create = native::MPI_Type_create_keyval;
  static constexpr auto& set = native::MPI_Type_set_attr;
  static constexpr auto& get = native::MPI_Type_get_attr;
};

template <>
struct attribute_calls<abi::win> {
  static constexpr auto& create = native::MPI_Win_create_keyval;
  static constexpr auto& set = native::MPI_Win_set_attr;
  static constexpr auto& get = native::MPI_Win_get_attr;
};

void* as_seen_from_c(attribute_box& box) noexcept {
  return box.form == attribute_form::pointer ? box.value : &box.value;
}

template <class Rule>
int copy_box(typename Rule::native owner, int key, void* state, void* value, void* copy,
             int* is_copied) {
  const auto& made = *static_cast<user_key*>(state);
  auto& box = *static_cast<attribute_box*>(value);
  auto result = std::make_unique<attribute_box>(box);
  *is_copied = 0;
  if (made.copy == nullptr) return MPI_SUCCESS;
  int code = MPI_SUCCESS;
  if (made.copy_proxy != nullptr) {
    code = made.copy_proxy(made.copy, Rule::outward(owner), key, made.state, box.form, box.value,
                           &result->value, is_copied);
  } else {
    result->form = attribute_form::pointer;
    code = made.copy(Rule::outward(owner), key, made.state, as_seen_from_c(box), &result->value,
                     is_copied);
    if (result->value == as_seen_from_c(box)) *result = box;  // it must outlive the original
  }
  if (code == MPI_SUCCESS && *is_copied != 0) *static_cast<void**>(copy) = result.release();
  return abi::error_code::inward(code);
}

template <class Rule>
int delete_box(typename Rule::native owner, int key, void* value, void* state) {
  const auto& made = *static_cast<user_key*>(state);
  auto* const box = static_cast<attribute_box*>(value);
  int code = MPI_SUCCESS;
  if (made.destroy != nullptr) {
    code = made.delete_proxy != nullptr
               ? made.delete_proxy(made.destroy, Rule::outward(owner), key, box->form, box->value,
                                   made.state)
               : made.destroy(Rule::outward(owner), key, as_seen_from_c(*box), made.state);
  }
  if (code == MPI_SUCCESS) delete box;  // otherwise the attribute stays
  return abi::error_code::inward(code);
}

template <class Rule>
int create_key(const char* call, const user_key& given, int* keyval) {
  return translated(call, [&] {
    auto made = std::make_unique<user_key>(given);
    const int code =
        attribute_calls<Rule>::create(copy_box<Rule>, delete_box<Rule>, keyval, made.get());
    if (code == MPI_SUCCESS) user_key::latest = made.release();
    return code;
  });
}

/// The address of a predefined attribute's value, in the program's terms.
void* predefined_outward(int key, void* value) {
  static std::array<std::atomic<int>, 16> converted;  // threads store the same values
  const auto keep = [&](auto outward) {
    const int number = *static_cast<int*>(value);
    std::atomic<int>& place =
        converted.at(key == MPI_WIN_CREATE_FLAVOR ? 10 + number - MPI_WIN_FLAVOR_CREATE
                     : key == MPI_WIN_MODEL       ? 9
                                                  : key - MPI_TAG_UB);
    place = outward(number);
    return &place;
  };
  switch (key) {
    case MPI_IO:
    case MPI_HOST: return keep(abi::rank::outward);
    case MPI_LASTUSEDCODE: return keep(abi::error_code::outward);
    case MPI_WIN_CREATE_FLAVOR: return keep(abi::window_flavour::outward);
    case MPI_WIN_MODEL: return keep(abi::window_model::outward);
    default: return value;
  }
}

/// Fortran gets the value itself.
void* predefined_as_integer(int key, void* value) {
  if (key == MPI_WIN_BASE) return value;
  return reinterpret_cast<void*>(key == MPI_WIN_SIZE ? *static_cast<MPI_Aint*>(value)
                                                     : MPI_Aint{*static_cast<int*>(value)});
}

}  // namespace

template <class Rule>
int set_attribute(attribute_owner owner, int key, void* value, attribute_form form) {
  return translated("setting an attribute", [&] {
    auto box = std::make_unique<attribute_box>(attribute_box{value, form});
    const int code =
        attribute_calls<Rule>::set(Rule::inward(owner), abi::key::inward(key), box.get());
    if (code == MPI_SUCCESS) std::ignore = box.release();
    return code;
  });
}

template <class Rule>
int get_attribute(attribute_owner owner, int key, void* result, int* flag, attribute_form form) {
  const int native_key = abi::key::inward(key);
  void* value = nullptr;
  const int code = attribute_calls<Rule>::get(Rule::inward(owner), native_key,
                                              result != nullptr ? &value : nullptr, flag);
  if (code != MPI_SUCCESS || *flag == 0) return abi::error_code::outward(code);
  const bool asks_for_pointer = form == attribute_form::pointer;
  if (native_key <= MPI_WIN_MODEL) {
    value = predefined_outward(native_key, value);
    if (!asks_for_pointer) value = predefined_as_integer(native_key, value);
  } else {
    auto& box = *static_cast<attribute_box*>(value);
    value = asks_for_pointer ? as_seen_from_c(box) : box.value;
  }
  *static_cast<void**>(result) = value;
  return MPI_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `Rule` is a type.
#define ATTRIBUTE_CALLS(Rule, create, set, get)                                                \
  EXPORTED(                                                                                    \
      int, create,                                                                             \
      (copying_function * copy_fn, deleting_function * delete_fn, int* keyval, void* state)) { \
    return create_key<Rule>(#create, {copy_fn, delete_fn, state}, keyval);                     \
  }                                                                                            \
  EXPORTED(int, set, (attribute_owner owner, int keyval, void* value)) {                       \
    return set_attribute<Rule>(owner, keyval, value, attribute_form::pointer);                 \
  }                                                                                            \
  EXPORTED(int, get, (attribute_owner owner, int keyval, void* value, int* flag)) {            \
    return get_attribute<Rule>(owner, keyval, value, flag, attribute_form::pointer);           \
  }

#define INSTANCES(Rule)                                                          \
  template int set_attribute<Rule>(attribute_owner, int, void*, attribute_form); \
  template int get_attribute<Rule>(attribute_owner, int, void*, int*, attribute_form);
// NOLINTEND(bugprone-macro-parentheses)

INSTANCES(abi::comm)
INSTANCES(abi::datatype)
INSTANCES(abi::win)

ATTRIBUTE_CALLS(abi::comm, MPI_Comm_create_keyval, MPI_Comm_set_attr, MPI_Comm_get_attr)
ATTRIBUTE_CALLS(abi::comm, MPI_Keyval_create, MPI_Attr_put, MPI_Attr_get)
ATTRIBUTE_CALLS(abi::datatype, MPI_Type_create_keyval, MPI_Type_set_attr, MPI_Type_get_attr)
ATTRIBUTE_CALLS(abi::win, MPI_Win_create_keyval, MPI_Win_set_attr, MPI_Win_get_attr)

#undef INSTANCES
#undef ATTRIBUTE_CALLS

}  // namespace parley::mpi::translation
