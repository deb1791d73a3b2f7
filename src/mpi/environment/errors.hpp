#pragma once

#include <fmt/format.h>
#include <mpi.h>

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

// Inside the library a mistake is an exception. Each entry point turns it into MPI's error class.
namespace parley::mpi {

class fault : public std::runtime_error {
 public:
  fault(int error_code, const std::string& cause) : runtime_error(cause), code(error_code) {}

  int code;
  MPI_Comm comm = MPI_COMM_NULL;  ///< Whose handler is asked, if the call names none.
  MPI_Win win = MPI_WIN_NULL;
  MPI_File file = MPI_FILE_NULL;
};

template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(int code, fmt::format_string<Values...> text,
                                                   Values... values) {
  throw fault(code, fmt::format(text, std::move(values)...));
}

[[noreturn, gnu::cold]] void refuse_handle(int code, const void* handle, const char* argument,
                                           const char* noun);

/// The exception that is being handled, in MPI's terms.
fault current_fault();

/// Hands the exception that is being handled to the error handler, and returns its code.
[[gnu::cold]] int raise(const char* call, MPI_Comm comm) noexcept;
[[gnu::cold]] int raise(const char* call, MPI_Win win) noexcept;
[[gnu::cold]] int raise(const char* call, MPI_File fh) noexcept;
[[gnu::cold]] int raise(const char* call, MPI_Session session) noexcept;

/// For a call that makes an object, and is given its handler.
template <class Handle>
struct unmade {
  MPI_Errhandler handler;
};
using unmade_communicator = unmade<MPI_Comm>;
[[gnu::cold]] int raise(const char* call, unmade_communicator owner) noexcept;
[[gnu::cold]] int raise(const char* call, unmade<MPI_Session> owner) noexcept;

/// These return it, if it is one for that kind of object.
MPI_Errhandler communicator_handler(MPI_Errhandler handler);
MPI_Errhandler session_handler(MPI_Errhandler handler);

template <class Handle, class Body>
[[gnu::always_inline]] inline int guarded(const char* call, Handle owner, Body body) noexcept {
  try {
    body();
    return MPI_SUCCESS;
  } catch (...) {
    return raise(call, owner);
  }
}

template <class Body>
[[gnu::always_inline]] inline int guarded(const char* call, Body body) noexcept {
  return guarded(call, MPI_COMM_NULL, body);
}

/// Lets `MPI_Error_string` of this thread give the cause of the latest error with that code.
void remember_cause(int code, std::string text);

/// The name of the code's class, such as `MPI_ERR_RANK`.
std::string class_name(int code);

/// The value of the attribute `MPI_LASTUSEDCODE`.
int& last_used_code();

// Checks of arguments.

template <class T>
T& at(T* pointer, const char* argument) {
  if (pointer == nullptr) refuse(MPI_ERR_ARG, "{} is NULL", argument);
  return *pointer;
}

template <class T>
T not_negative(T value, const char* argument, int code = MPI_ERR_COUNT) {
  if (value < 0) refuse(code, "{} is negative ({})", argument, value);
  return value;
}

/// What a call gives for a result that its argument cannot hold.
template <class Count>
Count or_undefined(MPI_Count value) noexcept {
  return std::in_range<Count>(value) ? static_cast<Count>(value) : MPI_UNDEFINED;
}

template <class T>
std::span<T> array_at(T* first, MPI_Count count, const char* argument) {
  if (count < 0) refuse(MPI_ERR_COUNT, "the length of {} is negative ({})", argument, count);
  return {count == 0 ? first : &at(first, argument), static_cast<std::size_t>(count)};
}

/// Writes as much as fits into `room` characters, and a terminator. Returns the length written.
inline int write_text(std::string_view text, char* to, std::size_t room) {
  const std::size_t length = text.copy(&at(to, "the string"), room - 1);
  to[length] = '\0';
  return static_cast<int>(length);
}

}  // namespace parley::mpi
