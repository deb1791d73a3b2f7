#include "mpi/translation/callbacks.hpp"

#include <limits>

namespace parley::mpi::translation {
namespace {

using foreign_type = abi::datatype::foreign;

template <class Count>
using reducing_function = void(void*, void*, Count*, foreign_type*);

template <class Count>
int create_plain_operation(reducing_function<Count>* function, int commute, abi::op::foreign* op) {
  if (function == nullptr) return create_operation(nullptr, commute, op);
  auto made = std::make_shared<user_operation>();
  made->largest_count = std::numeric_limits<Count>::max();
  made->function = function_cast<void()>(function);
  made->call = [function](void* in, void* inout, MPI_Count count, foreign_type type) {
    auto length = static_cast<Count>(count);
    function(in, inout, &length, &type);
  };
  return create_operation(std::move(made), commute, op);
}

using handling_function = void(void* address_of_handle, int* code, ...);

int create_plain_handler(const char* call, handle_kind kind, handling_function* function,
                         abi::errhandler::foreign* errhandler) {
  user_handler made{.kind = kind, .function = function_cast<void()>(function)};
  if (function != nullptr)
    made.call = [function](void* owner, int* code) { function(owner, code); };
  return create_handler(call, std::move(made), errhandler);
}

void call_handler(const user_handler& handler, void* owner, int* code) {
  const auto call_as = [&]<class Rule>(Rule) {
    auto handle = Rule::outward(static_cast<typename Rule::native>(owner));
    int foreign_code = abi::error_code::outward(*code);
    handler.call(&handle, &foreign_code);
    *code = abi::error_code::inward(foreign_code);
  };
  switch (handler.kind) {
    case handle_kind::window: return call_as(abi::win{});
    case handle_kind::file: return call_as(abi::file{});
    case handle_kind::session: return call_as(abi::session{});
    default: return call_as(abi::comm{});
  }
}

int query_request(void* state, MPI_Status* status) {
  MPI_Status described = *status;
  described.MPI_ERROR = MPI_SUCCESS;  // Parley has not written it
  abi::status foreign{};
  hand_back(described, foreign);
  const int code = static_cast<user_request*>(state)->query(&foreign);
  const int untouched = status->MPI_ERROR;
  *status = status_inward(foreign);
  status->MPI_ERROR =
      foreign.MPI_ERROR == MPI_SUCCESS ? untouched : abi::error_code::inward(foreign.MPI_ERROR);
  return abi::error_code::inward(code);
}

int free_request(void* state) {
  const std::unique_ptr<user_request> owned(static_cast<user_request*>(state));
  return abi::error_code::inward(owned->free());
}

int cancel_request(void* state, int is_complete) {
  return abi::error_code::inward(static_cast<user_request*>(state)->cancel(is_complete));
}

template <class Count>
struct user_representation {
  using converter = int(void*, foreign_type, Count, void*, MPI_Offset, void*);
  using measurer = int(foreign_type, MPI_Aint*, void*);

  template <converter* user_representation::*Which>
  static int convert(void* memory, MPI_Datatype type, Count count, void* file, MPI_Offset position,
                     void* own) {
    const auto& self = *static_cast<user_representation*>(own);
    return abi::error_code::inward(
        (self.*Which)(memory, abi::datatype::outward(type), count, file, position, self.state));
  }

  static int measure(MPI_Datatype type, MPI_Aint* result, void* own) {
    const auto& self = *static_cast<user_representation*>(own);
    return abi::error_code::inward(self.extent(abi::datatype::outward(type), result, self.state));
  }

  /// A representation stays for as long as the process.
  int register_through(auto& native_function, const char* name) const {
    auto kept = std::make_unique<user_representation>(*this);
    const int code = native_function(name, read ? convert<&user_representation::read> : nullptr,
                                     write ? convert<&user_representation::write> : nullptr,
                                     extent ? measure : nullptr, kept.get());
    if (code == MPI_SUCCESS) std::ignore = kept.release();
    return code;
  }

  converter* read;
  converter* write;
  measurer* extent;
  void* state;
};

using narrow_representation = user_representation<int>;
using wide_representation = user_representation<MPI_Count>;

}  // namespace

int create_operation(std::shared_ptr<user_operation> made, int commute, abi::op::foreign* op) {
  user_operation::latest = made.get();
  return other_abis::create_operation(std::move(made), commute, out<abi::op>(op));
}

int create_handler(const char* call, user_handler made, abi::errhandler::foreign* errhandler) {
  const auto kept = std::make_shared<user_handler>(std::move(made));
  user_handler::latest = kept.get();
  other_abis::handler_function function;
  if (kept->call) function = [kept](void* owner, int* code) { call_handler(*kept, owner, code); };
  return other_abis::create_handler(call, kept->kind, std::move(function),
                                    out<abi::errhandler>(errhandler));
}

EXPORTED(int, MPI_Op_create,
         (reducing_function<int> * user_fn, int commute, abi::op::foreign* op)) {
  return translated("MPI_Op_create", [&] { return create_plain_operation(user_fn, commute, op); });
}

EXPORTED(int, MPI_Op_create_c,
         (reducing_function<MPI_Count> * user_fn, int commute, abi::op::foreign* op)) {
  return translated("MPI_Op_create_c",
                    [&] { return create_plain_operation(user_fn, commute, op); });
}

#define HANDLER_MAKER(name, kind)                                                              \
  EXPORTED(int, name, (handling_function * function, abi::errhandler::foreign * errhandler)) { \
    return translated(#name, [&] {                                                             \
      return create_plain_handler(#name, handle_kind::kind, function, errhandler);             \
    });                                                                                        \
  }

HANDLER_MAKER(MPI_Comm_create_errhandler, communicator)
HANDLER_MAKER(MPI_Errhandler_create, communicator)
HANDLER_MAKER(MPI_Win_create_errhandler, window)
HANDLER_MAKER(MPI_File_create_errhandler, file)
HANDLER_MAKER(MPI_Session_create_errhandler, session)

#undef HANDLER_MAKER

EXPORTED(int, MPI_Grequest_start,
         (int (*query_fn)(void*, abi::status*), int (*free_fn)(void*), int (*cancel_fn)(void*, int),
          void* extra_state, abi::request::foreign* request)) {
  return translated("MPI_Grequest_start", [&] {
    auto made = std::make_unique<user_request>(
        user_request{.query = std::bind_front(query_fn, extra_state),
                     .free = std::bind_front(free_fn, extra_state),
                     .cancel = std::bind_front(cancel_fn, extra_state),
                     .functions = {function_cast<void()>(query_fn), function_cast<void()>(free_fn),
                                   function_cast<void()>(cancel_fn)},
                     .state = extra_state});
    const int code = native::MPI_Grequest_start(
        query_fn ? query_request : nullptr, free_fn ? free_request : nullptr,
        cancel_fn ? cancel_request : nullptr, made.get(), out<abi::request>(request));
    if (code == MPI_SUCCESS) user_request::latest = made.release();  // until `free_request`
    return code;
  });
}

EXPORTED(int, MPI_Register_datarep,
         (const char* datarep, narrow_representation::converter* read_fn,
          narrow_representation::converter* write_fn, narrow_representation::measurer* extent_fn,
          void* extra_state)) {
  return translated("MPI_Register_datarep", [&] {
    return narrow_representation{read_fn, write_fn, extent_fn, extra_state}.register_through(
        native::MPI_Register_datarep, datarep);
  });
}

EXPORTED(int, MPI_Register_datarep_c,
         (const char* datarep, wide_representation::converter* read_fn,
          wide_representation::converter* write_fn, wide_representation::measurer* extent_fn,
          void* extra_state)) {
  return translated("MPI_Register_datarep_c", [&] {
    return wide_representation{read_fn, write_fn, extent_fn, extra_state}.register_through(
        native::MPI_Register_datarep_c, datarep);
  });
}

}  // namespace parley::mpi::translation
