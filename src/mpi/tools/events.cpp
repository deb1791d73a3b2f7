// Parley has no events, sources or enumerations, as the standard allows. So no index, name or
// handle of one is valid.
#include "mpi/tools/tools.hpp"

namespace parley::mpi {
namespace {

int no_such(int code) {
  return tool_call([code] { throw fault(code, {}); });
}

}  // namespace

extern "C" {

int MPI_T_event_get_num(int* num_events) {
  return tool_call([&] { at(num_events, "num_events") = 0; });
}

int MPI_T_source_get_num(int* num_sources) {
  return tool_call([&] { at(num_sources, "num_sources") = 0; });
}

int MPI_T_enum_get_info(MPI_T_enum /*enumtype*/, int* /*num*/, char* /*name*/, int* /*name_len*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_enum_get_item(MPI_T_enum /*enumtype*/, int /*index*/, int* /*value*/, char* /*name*/,
                        int* /*name_len*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_source_get_info(int /*source_index*/, char* /*name*/, int* /*name_len*/, char* /*desc*/,
                          int* /*desc_len*/, MPI_T_source_order* /*ordering*/,
                          MPI_Count* /*ticks_per_second*/, MPI_Count* /*max_ticks*/,
                          MPI_Info* /*info*/) {
  return no_such(MPI_T_ERR_INVALID_INDEX);
}

int MPI_T_source_get_timestamp(int /*source_index*/, MPI_Count* /*timestamp*/) {
  return no_such(MPI_T_ERR_INVALID_INDEX);
}

int MPI_T_event_get_info(int /*event_index*/, char* /*name*/, int* /*name_len*/, int* /*verbosity*/,
                         MPI_Datatype* /*datatypes*/, MPI_Aint* /*displacements*/,
                         int* /*num_elements*/, MPI_T_enum* /*enumtype*/, MPI_Info* /*info*/,
                         char* /*desc*/, int* /*desc_len*/, int* /*bind*/) {
  return no_such(MPI_T_ERR_INVALID_INDEX);
}

int MPI_T_event_get_index(const char* /*name*/, int* /*event_index*/) {
  return no_such(MPI_T_ERR_INVALID_NAME);
}

int MPI_T_event_handle_alloc(int /*event_index*/, void* /*obj_handle*/, MPI_Info /*info*/,
                             MPI_T_event_registration* /*registration*/) {
  return no_such(MPI_T_ERR_INVALID_INDEX);
}

int MPI_T_event_handle_set_info(MPI_T_event_registration /*registration*/, MPI_Info /*info*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_handle_get_info(MPI_T_event_registration /*registration*/,
                                MPI_Info* /*info_used*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_handle_free(MPI_T_event_registration /*registration*/, void* /*user_data*/,
                            MPI_T_event_free_cb_function* /*callback*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_register_callback(MPI_T_event_registration /*registration*/,
                                  MPI_T_cb_safety /*safety*/, MPI_Info /*info*/,
                                  void* /*user_data*/, MPI_T_event_cb_function* /*callback*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_callback_set_info(MPI_T_event_registration /*registration*/,
                                  MPI_T_cb_safety /*safety*/, MPI_Info /*info*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_callback_get_info(MPI_T_event_registration /*registration*/,
                                  MPI_T_cb_safety /*safety*/, MPI_Info* /*info_used*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_set_dropped_handler(MPI_T_event_registration /*registration*/,
                                    MPI_T_event_dropped_cb_function* /*callback*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_read(MPI_T_event_instance /*event*/, int /*element_index*/, void* /*buffer*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_copy(MPI_T_event_instance /*event*/, void* /*buffer*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_get_timestamp(MPI_T_event_instance /*event*/, MPI_Count* /*timestamp*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

int MPI_T_event_get_source(MPI_T_event_instance /*event*/, int* /*source_index*/) {
  return no_such(MPI_T_ERR_INVALID_HANDLE);
}

}  // extern "C"
}  // namespace parley::mpi
