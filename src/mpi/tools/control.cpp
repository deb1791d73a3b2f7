// The control variables, which are Parley's parameters.
#include <algorithm>
#include <cstring>
#include <map>

#include "mpi/processes/startup.hpp"
#include "mpi/tools/tools.hpp"

namespace parley::mpi {
namespace {

constexpr int longest_value = 4096;  // with its terminator

std::map<MPI_T_cvar_handle, int> control_handles;  // each with its variable
std::uintptr_t control_handles_made = 0;

MPI_Datatype type_for(const experimental::parameter_facts& parameter) {
  return parameter.type == "boolean" ? MPI_INT : parameter.type == "integer" ? MPI_COUNT : MPI_CHAR;
}

const experimental::parameter_facts& parameter_behind(MPI_T_cvar_handle handle) {
  const auto found = control_handles.find(handle);
  if (found == control_handles.end()) throw fault(MPI_T_ERR_INVALID_HANDLE, {});
  return entry_at(control_variables(), found->second);
}

}  // namespace

void free_control_handles() { control_handles.clear(); }

extern "C" {

int MPI_T_cvar_get_num(int* num_cvar) {
  return tool_call(
      [&] { at(num_cvar, "num_cvar") = static_cast<int>(control_variables().size()); });
}

int MPI_T_cvar_get_info(int cvar_index, char* name, int* name_len, int* verbosity,
                        MPI_Datatype* datatype, MPI_T_enum* enumtype, char* desc, int* desc_len,
                        int* bind, int* scope) {
  return tool_call([&] {
    const experimental::parameter_facts& found = entry_at(control_variables(), cvar_index);
    give_if_wanted(name, name_len, found.name);
    give_if_wanted(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    give_if_wanted(datatype, type_for(found));
    give_if_wanted(enumtype, MPI_T_ENUM_NULL);
    give_if_wanted(desc, desc_len, found.help);
    give_if_wanted(bind, MPI_T_BIND_NO_OBJECT);
    give_if_wanted(scope, may_write_controls() ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_CONSTANT);
  });
}

int MPI_T_cvar_get_index(const char* name, int* cvar_index) {
  return tool_call([&] {
    at(cvar_index, "cvar_index") = index_where(
        control_variables(), [&](const auto& each) { return each.name == &at(name, "name"); });
  });
}

int MPI_T_cvar_handle_alloc(int cvar_index, void* /*obj_handle*/, MPI_T_cvar_handle* handle,
                            int* count) {
  return tool_call([&] {
    at(count, "count") =
        type_for(entry_at(control_variables(), cvar_index)) == MPI_CHAR ? longest_value : 1;
    at(handle, "handle") =
        handle_from<MPI_T_cvar_handle>(handle_kind::tool, ++control_handles_made);
    control_handles[*handle] = cvar_index;
  });
}

int MPI_T_cvar_handle_free(MPI_T_cvar_handle* handle) {
  return tool_call([&] {
    parameter_behind(at(handle, "handle"));
    control_handles.erase(std::exchange(*handle, MPI_T_CVAR_HANDLE_NULL));
  });
}

int MPI_T_cvar_read(MPI_T_cvar_handle handle, void* buf) {
  return tool_call([&] {
    const experimental::parameter_facts& declared = parameter_behind(handle);
    const auto all = experimental::parameters(start_options());
    const std::string& value =
        entry_at(all,
                 index_where(all, [&](const auto& each) { return each.name == declared.name; }))
            .value;
    if (type_for(declared) == MPI_INT) {
      at(static_cast<int*>(buf), "buf") = value == "true";
    } else if (type_for(declared) == MPI_COUNT) {
      at(static_cast<MPI_Count*>(buf), "buf") = std::stoll(value);
    } else {
      write_text(value, static_cast<char*>(buf), longest_value);
    }
  });
}

int MPI_T_cvar_write(MPI_T_cvar_handle handle, const void* buf) {
  return tool_call([&] {
    const experimental::parameter_facts& declared = parameter_behind(handle);
    if (!may_write_controls()) throw fault(MPI_T_ERR_CVAR_SET_NEVER, {});
    std::string value;
    if (type_for(declared) == MPI_INT) {
      value = at(static_cast<const int*>(buf), "buf") != 0 ? "true" : "false";
    } else if (type_for(declared) == MPI_COUNT) {
      value = std::to_string(at(static_cast<const MPI_Count*>(buf), "buf"));
    } else {
      value = &at(static_cast<const char*>(buf), "buf");
    }
    if (!set_before_start(declared.name, value)) throw fault(MPI_T_ERR_CVAR_SET_NOT_NOW, {});
  });
}

}  // extern "C"
}  // namespace parley::mpi
