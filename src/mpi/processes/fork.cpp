#include "mpi/processes/fork.hpp"

#include "mpi/processes/session.hpp"

namespace parley::mpi {
namespace {

decltype(predefined_communicators) hidden_predefined{};

}  // namespace

void hide_handles() noexcept {
  is_forked_child = true;
  has_threads = false;  // a thread that the child lacks may hold any lock
  hidden_predefined = std::exchange(predefined_communicators, {});
  communicators.hide();
  windows.hide();
  files.hide();
  sessions.hide();
  request_table.hide();
}

communicator* find_handler_owner(MPI_Comm comm) noexcept {
  if (!is_forked_child) return find_communicator(comm);
  const std::uintptr_t index = bits_of(comm) - bits_of(MPI_COMM_WORLD);
  return index < hidden_predefined.size() ? hidden_predefined[index]
                                          : communicators.find_hidden(comm);
}

window* find_handler_owner(MPI_Win win) noexcept {
  return is_forked_child ? windows.find_hidden(win) : windows.find(win);
}

file* find_handler_owner(MPI_File fh) noexcept {
  return is_forked_child ? files.find_hidden(fh) : files.find(fh);
}

}  // namespace parley::mpi
