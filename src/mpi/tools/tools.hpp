#pragma once

#include <functional>
#include <string>
#include <vector>

#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"
#include "parley/binding.hpp"

// The tools interface. Its calls only return their errors, and any thread may make them at any
// time.
namespace parley::mpi {

/// Runs `body` with the interface's lock, if the interface has been initialised.
int tool_call(const std::function<void()>& body) noexcept;

/// As the first initialisation found them. Their values are not kept up.
const std::vector<experimental::parameter_facts>& control_variables();

/// Whether the runtime was yet to start then.
bool may_write_controls();

int count_performance_variables();

/// Before the runtime ends, so that a tool can read the variables afterwards.
void keep_last_counts();

/// With the last finalisation.
void free_control_handles();
void free_performance_sessions();

template <class List>
auto& entry_at(List& all, int index) {
  if (index < 0 || index >= std::ssize(all)) throw fault(MPI_T_ERR_INVALID_INDEX, {});
  return all[static_cast<std::size_t>(index)];
}

template <class List, class Wanted>
int index_where(const List& all, Wanted is_wanted) {
  for (int index = 0; index < std::ssize(all); ++index) {
    if (is_wanted(entry_at(all, index))) return index;
  }
  throw fault(MPI_T_ERR_INVALID_NAME, {});
}

/// A caller gives null for what it does not want.
template <class T, class Value>
void give_if_wanted(T* to, Value value) {
  if (to != nullptr) *to = value;
}

inline void give_if_wanted(char* to, int* length, std::string_view text) {
  if (length == nullptr) return;
  const bool has_room = to != nullptr && *length > 0;
  *length = 1 + (has_room ? write_text(text, to, static_cast<std::size_t>(*length))
                          : static_cast<int>(text.size()));
}

}  // namespace parley::mpi
