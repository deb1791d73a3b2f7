// Error classes and codes, and their texts. Parley's own codes are the classes themselves.
#include <algorithm>
#include <map>

#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"

namespace parley::mpi {
namespace {

struct error_class {
  const char* name;
  const char* meaning;
};

constexpr auto error_classes = std::to_array<error_class>({
    {"MPI_SUCCESS", "no error"},
    {"MPI_ERR_BUFFER", "invalid buffer"},
    {"MPI_ERR_COUNT", "invalid count"},
    {"MPI_ERR_TYPE", "invalid datatype"},
    {"MPI_ERR_TAG", "invalid tag"},
    {"MPI_ERR_COMM", "invalid communicator"},
    {"MPI_ERR_RANK", "invalid rank"},
    {"MPI_ERR_REQUEST", "invalid request"},
    {"MPI_ERR_ROOT", "invalid root"},
    {"MPI_ERR_GROUP", "invalid group"},
    {"MPI_ERR_OP", "invalid operation"},
    {"MPI_ERR_TOPOLOGY", "invalid topology"},
    {"MPI_ERR_DIMS", "invalid dimensions"},
    {"MPI_ERR_ARG", "invalid argument"},
    {"MPI_ERR_UNKNOWN", "unknown error"},
    {"MPI_ERR_TRUNCATE", "the message was longer than the buffer"},
    {"MPI_ERR_OTHER", "an error of no other class"},
    {"MPI_ERR_INTERN", "internal error"},
    {"MPI_ERR_PENDING", "the request is still pending"},
    {"MPI_ERR_IN_STATUS", "the statuses hold the errors"},
    {"MPI_ERR_ACCESS", "access is denied"},
    {"MPI_ERR_AMODE", "invalid file mode"},
    {"MPI_ERR_ASSERT", "invalid assertion"},
    {"MPI_ERR_BAD_FILE", "invalid file name"},
    {"MPI_ERR_BASE", "invalid base address"},
    {"MPI_ERR_CONVERSION", "a conversion failed"},
    {"MPI_ERR_DISP", "invalid displacement"},
    {"MPI_ERR_DUP_DATAREP", "the representation is defined already"},
    {"MPI_ERR_FILE_EXISTS", "the file exists"},
    {"MPI_ERR_FILE_IN_USE", "the file is in use"},
    {"MPI_ERR_FILE", "invalid file"},
    {"MPI_ERR_INFO_KEY", "invalid info key"},
    {"MPI_ERR_INFO_NOKEY", "no such info key"},
    {"MPI_ERR_INFO_VALUE", "invalid info value"},
    {"MPI_ERR_INFO", "invalid info object"},
    {"MPI_ERR_IO", "input or output failed"},
    {"MPI_ERR_KEYVAL", "invalid attribute key"},
    {"MPI_ERR_LOCKTYPE", "invalid lock type"},
    {"MPI_ERR_NAME", "no such service name"},
    {"MPI_ERR_NO_MEM", "out of memory"},
    {"MPI_ERR_NOT_SAME", "the ranks' arguments differ"},
    {"MPI_ERR_NO_SPACE", "no space is left"},
    {"MPI_ERR_NO_SUCH_FILE", "no such file"},
    {"MPI_ERR_PORT", "invalid port"},
    {"MPI_ERR_QUOTA", "a quota is exceeded"},
    {"MPI_ERR_READ_ONLY", "the file is read-only"},
    {"MPI_ERR_RMA_ATTACH", "the memory cannot be attached"},
    {"MPI_ERR_RMA_CONFLICT", "accesses to a window conflict"},
    {"MPI_ERR_RMA_RANGE", "the access lies outside the window"},
    {"MPI_ERR_RMA_SHARED", "the memory cannot be shared"},
    {"MPI_ERR_RMA_SYNC", "wrong synchronisation of a window"},
    {"MPI_ERR_SERVICE", "invalid service"},
    {"MPI_ERR_SIZE", "invalid size"},
    {"MPI_ERR_SPAWN", "processes could not be started"},
    {"MPI_ERR_UNSUPPORTED_DATAREP", "unsupported representation"},
    {"MPI_ERR_UNSUPPORTED_OPERATION", "unsupported operation"},
    {"MPI_ERR_WIN", "invalid window"},
    {"MPI_ERR_RMA_FLAVOR", "wrong kind of window"},
    {"MPI_ERR_PROC_ABORTED", "a rank is lost"},
    {"MPI_ERR_VALUE_TOO_LARGE", "the value is too large to return"},
    {"MPI_ERR_SESSION", "invalid session"},
    {"MPI_ERR_ERRHANDLER", "invalid error handler"},
    {"MPI_ERR_ABI", "error in the binary interface"},
});
static_assert(error_classes.size() == MPI_ERR_ABI + 1);

constexpr auto tool_error_classes = std::to_array<error_class>({
    {"MPI_T_ERR_CANNOT_INIT", "the tools interface cannot start"},
    {"MPI_T_ERR_NOT_ACCESSIBLE", "not accessible now"},
    {"MPI_T_ERR_NOT_INITIALIZED", "the tools interface has not been started"},
    {"MPI_T_ERR_NOT_SUPPORTED", "not supported"},
    {"MPI_T_ERR_MEMORY", "out of memory"},
    {"MPI_T_ERR_INVALID", "invalid argument or value"},
    {"MPI_T_ERR_INVALID_INDEX", "invalid index"},
    {"MPI_T_ERR_INVALID_ITEM", "invalid item"},
    {"MPI_T_ERR_INVALID_SESSION", "invalid session"},
    {"MPI_T_ERR_INVALID_HANDLE", "invalid handle"},
    {"MPI_T_ERR_INVALID_NAME", "invalid name"},
    {"MPI_T_ERR_OUT_OF_HANDLES", "no handle is left"},
    {"MPI_T_ERR_OUT_OF_SESSIONS", "no session is left"},
    {"MPI_T_ERR_CVAR_SET_NOT_NOW", "the variable can be set only before MPI starts"},
    {"MPI_T_ERR_CVAR_SET_NEVER", "the variable cannot be set"},
    {"MPI_T_ERR_PVAR_NO_WRITE", "the variable cannot be written"},
    {"MPI_T_ERR_PVAR_NO_STARTSTOP", "the variable cannot be started or stopped"},
    {"MPI_T_ERR_PVAR_NO_ATOMIC", "the variable cannot be read and reset at once"},
});
static_assert(tool_error_classes.size() == MPI_T_ERR_PVAR_NO_ATOMIC - MPI_T_ERR_CANNOT_INIT + 1);

struct added_code {
  int its_class;
  std::string text = {};
};

std::mutex added_codes_mutex;
std::map<int, added_code> added_codes;
thread_local std::map<int, std::string> latest_causes;

bool is_standard(int code) noexcept {
  return (code >= 0 && code <= MPI_ERR_ABI) || code == MPI_ERR_LASTCODE ||
         (code >= MPI_T_ERR_CANNOT_INIT && code <= MPI_T_ERR_PVAR_NO_ATOMIC);
}

error_class standard_class(int code) {
  if (code == MPI_ERR_LASTCODE) return {"MPI_ERR_LASTCODE", "the last error code"};
  return code <= MPI_ERR_ABI
             ? error_classes.at(static_cast<std::size_t>(code))
             : tool_error_classes.at(static_cast<std::size_t>(code - MPI_T_ERR_CANNOT_INIT));
}

/// With the mutex held.
added_code& added(int code) {
  const auto found = added_codes.find(code);
  if (found == added_codes.end())
    refuse(MPI_ERR_ARG, "the program has added no error code {}", code);
  return found->second;
}

void remove_added(int code) {
  const thread_lock held(added_codes_mutex);
  const auto is_within = [code](const auto& each) {
    return each.first != code && each.second.its_class == code;
  };
  if (!added(code).text.empty() || std::ranges::any_of(added_codes, is_within)) {
    refuse(MPI_ERR_ARG, "{} still has a string, or codes of its own", code);
  }
  added_codes.erase(code);
}

}  // namespace

void remember_cause(int code, std::string text) {
  if (is_standard(code) && code != MPI_SUCCESS) latest_causes[code] = std::move(text);
}

std::string class_name(int code) {
  return is_standard(code) ? standard_class(code).name : fmt::format("error code {}", code);
}

int& last_used_code() {
  static int last = MPI_ERR_LASTCODE;
  return last;
}

extern "C" {

int MPI_Error_class(int errorcode, int* errorclass) {
  return guarded(__func__, [&] {
    const thread_lock held(added_codes_mutex);
    at(errorclass, "errorclass") = is_standard(errorcode) ? errorcode : added(errorcode).its_class;
  });
}

int MPI_Error_string(int errorcode, char* string, int* resultlen) {
  return guarded(__func__, [&] {
    const thread_lock held(added_codes_mutex);
    std::string text;
    if (!is_standard(errorcode)) {
      text = added(errorcode).text;
    } else if (latest_causes.contains(errorcode)) {
      text = latest_causes[errorcode];
    } else {
      text = fmt::format("{} ({})", standard_class(errorcode).meaning, class_name(errorcode));
    }
    at(resultlen, "resultlen") = write_text(text, string, MPI_MAX_ERROR_STRING);
  });
}

int MPI_Add_error_class(int* errorclass) {
  return guarded(__func__, [&] {
    const thread_lock held(added_codes_mutex);
    const int code = at(errorclass, "errorclass") = ++last_used_code();
    added_codes[code] = {code};
  });
}

int MPI_Add_error_code(int errorclass, int* errorcode) {
  return guarded(__func__, [&] {
    const thread_lock held(added_codes_mutex);
    if (!is_standard(errorclass)) added(errorclass);
    added_codes[at(errorcode, "errorcode") = ++last_used_code()] = {errorclass};
  });
}

int MPI_Add_error_string(int errorcode, const char* string) {
  return guarded(__func__, [&] {
    const thread_lock held(added_codes_mutex);
    added(errorcode).text = &at(string, "string");
  });
}

int MPI_Remove_error_class(int errorclass) {
  return guarded(__func__, [&] { remove_added(errorclass); });
}

int MPI_Remove_error_code(int errorcode) {
  return guarded(__func__, [&] { remove_added(errorcode); });
}

int MPI_Remove_error_string(int errorcode) {
  return guarded(__func__, [&] {
    const thread_lock held(added_codes_mutex);
    added(errorcode).text.clear();
  });
}

}  // extern "C"
}  // namespace parley::mpi
