#pragma once

#include <functional>

#include "mpi/translation/arguments.hpp"

// The program's functions, as Parley calls them. A language binding may change how one is called,
// right after it has made the object: `latest` is what the calling thread has made last.
namespace parley::mpi::translation {

struct user_operation final : other_abis::operation {
  static inline thread_local user_operation* latest = nullptr;

  void apply(void* in, void* inout, MPI_Count count, MPI_Datatype type) const override {
    call(in, inout, count, abi::datatype::outward(type));
  }

  std::function<void(void* in, void* inout, MPI_Count count, abi::datatype::foreign type)> call;
  void (*function)() = nullptr;  ///< As the program gave it.
};

/// `made` is null if the program's function is.
int create_operation(std::shared_ptr<user_operation> made, int commute, abi::op::foreign* op);

struct user_handler {
  static inline thread_local user_handler* latest = nullptr;

  handle_kind kind;
  std::function<void(void* address_of_handle, int* code)> call;
  void (*function)() = nullptr;  ///< As the program gave it.
};

/// `made.call` is empty if the program's function is null.
int create_handler(const char* call, user_handler made, abi::errhandler::foreign* errhandler);

struct user_request {
  static inline thread_local user_request* latest = nullptr;

  std::function<int(abi::status* status)> query;
  std::function<int()> free;
  std::function<int(int is_complete)> cancel;

  // As the program gave them.
  std::array<void (*)(), 3> functions;
  void* state;
};

/// A function pointer as another type. Only the type that it really has may be called.
template <class To, class From>
To* function_cast(From* function) noexcept {
  return reinterpret_cast<To*>(reinterpret_cast<void (*)()>(function));
}

}  // namespace parley::mpi::translation
