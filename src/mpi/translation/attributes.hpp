#pragma once

#include <functional>

#include "mpi/translation/arguments.hpp"

// Parley holds a box for each attribute, and calls this library's functions to copy and delete it.
namespace parley::mpi::translation {

/// The language that sets or asks. C gets the address of an integer that Fortran has set.
enum class attribute_form : int { pointer = 0, address_integer = 1, default_integer = 3 };

struct attribute_box {
  void* value;
  attribute_form form;
};

/// Communicators, datatypes and windows have handles of one type.
using attribute_owner = abi::comm::foreign;
using copying_function = int(attribute_owner, int key, void* state, void* value, void* copy,
                             int* is_copied);
using deleting_function = int(attribute_owner, int key, void* value, void* state);

/// It stays for as long as the process, as Parley's keys do.
struct user_key {
  /// See callbacks.hpp.
  static inline thread_local user_key* latest = nullptr;

  copying_function* copy;
  deleting_function* destroy;
  void* state;

  // What calls those two for another language.
  int (*copy_proxy)(copying_function*, attribute_owner, int key, void* state, attribute_form,
                    void* value, void** copy, int* is_copied) = nullptr;
  int (*delete_proxy)(deleting_function*, attribute_owner, int key, attribute_form, void* value,
                      void* state) = nullptr;
};

/// `Rule` is `abi::comm`, `abi::datatype` or `abi::win`. Both return the program's codes.
template <class Rule>
int set_attribute(attribute_owner owner, int key, void* value, attribute_form form);

template <class Rule>
int get_attribute(attribute_owner owner, int key, void* result, int* flag, attribute_form form);

}  // namespace parley::mpi::translation
