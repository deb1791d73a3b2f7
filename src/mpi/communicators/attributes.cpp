// What programs attach to communicators, datatypes and windows: attributes and names.
#include "mpi/communicators/attributes.hpp"

#include <algorithm>
#include <climits>
#include <deque>

#include "mpi/communicators/communicator.hpp"
#include "mpi/datatypes/datatype.hpp"
#include "mpi/one_sided/window.hpp"
#include "mpi/processes/startup.hpp"
#include "parley/other_jobs.hpp"

namespace parley::mpi {
namespace {

std::mutex attribute_mutex;  // guards all keys and lists

template <class Handle>
struct attribute_key {
  using copier = int(Handle, int, void*, void*, void*, int*);
  using deleter = int(Handle, int, void*, void*);

  // Each kind of object has numbers of its own, above the standard's.
  static constexpr int first = std::is_same_v<Handle, MPI_Comm>  ? 1024
                               : std::is_same_v<Handle, MPI_Win> ? 1025
                                                                 : 1026;
  static constexpr int stride = 3;

  /// A freed key stays, for the attributes that have it.
  static inline std::deque<attribute_key> all;

  static attribute_key numbered(int key) {
    const thread_lock held(attribute_mutex);
    const auto index = static_cast<std::size_t>(key - first) / stride;
    if (key < first || (key - first) % stride != 0 || index >= all.size()) {
      refuse(MPI_ERR_KEYVAL, "keyval ({}) is no key that the program made for this kind of object",
             key);
    }
    return all[index];
  }

  static void make(attribute_key made, int* keyval) {
    const thread_lock held(attribute_mutex);
    at(keyval, "keyval") = first + stride * static_cast<int>(all.size());
    all.push_back(made);
  }

  static void free(int* keyval) {
    numbered(at(keyval, "keyval"));
    *keyval = MPI_KEYVAL_INVALID;
  }

  copier* copy;
  deleter* destroy;
  void* state;
};

void require_success(int code, const char* which, int key) {
  if (code != MPI_SUCCESS) refuse(code, "the {} function of keyval {} failed", which, key);
}

void give_attribute(std::optional<void*> found, void* attribute_val, int* flag) {
  at(flag, "flag") = found.has_value();
  if (found) at(static_cast<void**>(attribute_val), "attribute_val") = *found;
}

std::optional<void*> communicator_attribute(const communicator& owner, int key) {
  static int largest_tag = INT_MAX;
  static int any_rank_can = MPI_ANY_SOURCE;
  static int no_rank = MPI_PROC_NULL;
  static int zero = 0;
  static int universe = this_job().world.size();
  switch (key) {
    case MPI_TAG_UB: return &largest_tag;
    case MPI_IO: return &any_rank_can;
    case MPI_HOST: return &no_rank;
    case MPI_WTIME_IS_GLOBAL: return &zero;
    case MPI_APPNUM: {
      static std::optional<int> number = experimental::program_number();
      return number ? std::optional<void*>(&*number) : std::nullopt;
    }
    case MPI_LASTUSEDCODE: return &last_used_code();
    case MPI_UNIVERSE_SIZE: return &universe;
    default: return owner.attributes.get(key);
  }
}

std::optional<void*> window_attribute(window& owner, int key) {
  static int model = MPI_WIN_UNIFIED;
  switch (key) {
    case MPI_WIN_BASE: return owner.base;
    case MPI_WIN_SIZE: return &owner.size;
    case MPI_WIN_DISP_UNIT:
      return &owner.parts[static_cast<std::size_t>(owner.members.rank())].unit;
    case MPI_WIN_CREATE_FLAVOR: return &owner.flavour;
    case MPI_WIN_MODEL: return &model;
    default: return owner.attributes.get(key);
  }
}

void set_name(std::string& name, const char* given) {
  const std::string_view text =
      std::string_view(&at(given, "name")).substr(0, MPI_MAX_OBJECT_NAME - 1);
  name = text.substr(0, text.find_last_not_of(' ') + 1);
}

void get_name(std::string_view name, char* to, int* resultlen) {
  at(resultlen, "resultlen") = write_text(name, to, MPI_MAX_OBJECT_NAME);
}

}  // namespace

template <class Handle>
auto attribute_list<Handle>::snapshot() const -> std::vector<attribute> {
  const thread_lock held(attribute_mutex);
  return all_;
}

template <class Handle>
void attribute_list<Handle>::set(Handle owner, int key, void* value) {
  erase(owner, key);
  const thread_lock held(attribute_mutex);
  all_.push_back({key, value});
}

template <class Handle>
std::optional<void*> attribute_list<Handle>::get(int key) const {
  attribute_key<Handle>::numbered(key);
  const thread_lock held(attribute_mutex);
  const auto found = std::ranges::find(all_, key, &attribute::key);
  return found != all_.end() ? std::optional(found->value) : std::nullopt;
}

template <class Handle>
void attribute_list<Handle>::erase(Handle owner, int key) {
  const std::optional<void*> value = get(key);
  if (!value) return;
  if (const auto made = attribute_key<Handle>::numbered(key); made.destroy != nullptr) {
    require_success(made.destroy(owner, key, *value, made.state), "delete", key);
  }
  const thread_lock held(attribute_mutex);
  std::erase_if(all_, [key](attribute each) { return each.key == key; });
}

template <class Handle>
void attribute_list<Handle>::clear(Handle owner) {
  for (auto left = snapshot(); !left.empty(); left = snapshot()) erase(owner, left.back().key);
}

template <class Handle>
attribute_list<Handle> attribute_list<Handle>::copied(Handle owner) const {
  attribute_list copy;
  for (const auto [key, value] : snapshot()) {
    const auto made = attribute_key<Handle>::numbered(key);
    void* result = value;
    int is_wanted = made.copy != nullptr;
    if (made.copy != nullptr && bits_of(made.copy) != bits_of(MPI_COMM_DUP_FN)) {
      require_success(made.copy(owner, key, made.state, value, &result, &is_wanted), "copy", key);
    }
    if (is_wanted != 0) copy.all_.push_back({key, result});
  }
  return copy;
}

template class attribute_list<MPI_Comm>;
template class attribute_list<MPI_Datatype>;
template class attribute_list<MPI_Win>;

extern "C" {

int MPI_Comm_create_keyval(MPI_Comm_copy_attr_function* copy_fn,
                           MPI_Comm_delete_attr_function* delete_fn, int* keyval,
                           void* extra_state) {
  return guarded(__func__, [&] {
    attribute_key<MPI_Comm>::make({copy_fn, delete_fn, extra_state}, keyval);
  });
}

int MPI_Comm_free_keyval(int* keyval) {
  return guarded(__func__, [&] { attribute_key<MPI_Comm>::free(keyval); });
}

int MPI_Comm_set_attr(MPI_Comm comm, int keyval, void* attribute_val) {
  return guarded(__func__, comm,
                 [&] { communicator_of(comm).attributes.set(comm, keyval, attribute_val); });
}

int MPI_Comm_get_attr(MPI_Comm comm, int keyval, void* attribute_val, int* flag) {
  return guarded(__func__, comm, [&] {
    give_attribute(communicator_attribute(communicator_of(comm), keyval), attribute_val, flag);
  });
}

int MPI_Comm_delete_attr(MPI_Comm comm, int keyval) {
  return guarded(__func__, comm, [&] { communicator_of(comm).attributes.erase(comm, keyval); });
}

int MPI_Comm_set_name(MPI_Comm comm, const char* name) {
  return guarded(__func__, comm, [&] { set_name(communicator_of(comm).name, name); });
}

int MPI_Comm_get_name(MPI_Comm comm, char* name, int* resultlen) {
  return guarded(__func__, comm, [&] {
    get_name(comm == MPI_COMM_NULL ? std::string_view("MPI_COMM_NULL") : communicator_of(comm).name,
             name, resultlen);
  });
}

// The names of MPI 1.

int MPI_Keyval_create(MPI_Copy_function* copy_fn, MPI_Delete_function* delete_fn, int* keyval,
                      void* extra_state) {
  return MPI_Comm_create_keyval(copy_fn, delete_fn, keyval, extra_state);
}

int MPI_Keyval_free(int* keyval) { return MPI_Comm_free_keyval(keyval); }

int MPI_Attr_put(MPI_Comm comm, int keyval, void* attribute_val) {
  return MPI_Comm_set_attr(comm, keyval, attribute_val);
}

int MPI_Attr_get(MPI_Comm comm, int keyval, void* attribute_val, int* flag) {
  return MPI_Comm_get_attr(comm, keyval, attribute_val, flag);
}

int MPI_Attr_delete(MPI_Comm comm, int keyval) { return MPI_Comm_delete_attr(comm, keyval); }

int MPI_Type_create_keyval(MPI_Type_copy_attr_function* copy_fn,
                           MPI_Type_delete_attr_function* delete_fn, int* keyval,
                           void* extra_state) {
  return guarded(__func__, [&] {
    attribute_key<MPI_Datatype>::make({copy_fn, delete_fn, extra_state}, keyval);
  });
}

int MPI_Type_free_keyval(int* keyval) {
  return guarded(__func__, [&] { attribute_key<MPI_Datatype>::free(keyval); });
}

int MPI_Type_set_attr(MPI_Datatype type, int keyval, void* attribute_val) {
  return guarded(__func__, [&] { type_of(type).attributes.set(type, keyval, attribute_val); });
}

int MPI_Type_get_attr(MPI_Datatype type, int keyval, void* attribute_val, int* flag) {
  return guarded(
      __func__, [&] { give_attribute(type_of(type).attributes.get(keyval), attribute_val, flag); });
}

int MPI_Type_delete_attr(MPI_Datatype type, int keyval) {
  return guarded(__func__, [&] { type_of(type).attributes.erase(type, keyval); });
}

int MPI_Type_set_name(MPI_Datatype type, const char* name) {
  return guarded(__func__, [&] { set_name(type_of(type).name, name); });
}

int MPI_Type_get_name(MPI_Datatype type, char* name, int* resultlen) {
  return guarded(__func__, [&] {
    get_name(type == MPI_DATATYPE_NULL ? std::string_view("MPI_DATATYPE_NULL") : type_of(type).name,
             name, resultlen);
  });
}

int MPI_Win_create_keyval(MPI_Win_copy_attr_function* copy_fn,
                          MPI_Win_delete_attr_function* delete_fn, int* keyval, void* extra_state) {
  return guarded(__func__, [&] {
    attribute_key<MPI_Win>::make({copy_fn, delete_fn, extra_state}, keyval);
  });
}

int MPI_Win_free_keyval(int* keyval) {
  return guarded(__func__, [&] { attribute_key<MPI_Win>::free(keyval); });
}

int MPI_Win_set_attr(MPI_Win win, int keyval, void* attribute_val) {
  return guarded(__func__, win, [&] { window_of(win).attributes.set(win, keyval, attribute_val); });
}

int MPI_Win_get_attr(MPI_Win win, int keyval, void* attribute_val, int* flag) {
  return guarded(__func__, win, [&] {
    give_attribute(window_attribute(window_of(win), keyval), attribute_val, flag);
  });
}

int MPI_Win_delete_attr(MPI_Win win, int keyval) {
  return guarded(__func__, win, [&] { window_of(win).attributes.erase(win, keyval); });
}

int MPI_Win_set_name(MPI_Win win, const char* name) {
  return guarded(__func__, win, [&] { set_name(window_of(win).name, name); });
}

int MPI_Win_get_name(MPI_Win win, char* name, int* resultlen) {
  return guarded(__func__, win, [&] {
    get_name(win == MPI_WIN_NULL ? std::string_view("MPI_WIN_NULL") : window_of(win).name, name,
             resultlen);
  });
}

}  // extern "C"
}  // namespace parley::mpi
