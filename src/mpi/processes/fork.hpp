#pragma once

#include "mpi/files/file.hpp"
#include "mpi/one_sided/window.hpp"

// A child that is forked while MPI runs finds no communicator, window, file or request, so each
// call on one fails without a check of its own. Only their error handlers remain.
namespace parley::mpi {

/// Written only in the child, before that has a second thread.
inline bool is_forked_child = false;

/// In the child, before its `fork` returns.
void hide_handles() noexcept;

/// These find the hidden ones too.
communicator* find_handler_owner(MPI_Comm comm) noexcept;
window* find_handler_owner(MPI_Win win) noexcept;
file* find_handler_owner(MPI_File fh) noexcept;

}  // namespace parley::mpi
