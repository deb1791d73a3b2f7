#pragma once

#include <map>
#include <string>

#include "parley/binding.hpp"

// The world model and all sessions share one runtime.
namespace parley::mpi {

/// Throws unless the call comes between `MPI_Init` and `MPI_Finalize`.
void require_world();

/// The same, but any open session will do too.
void require_running();

struct job_facts {
  [[nodiscard]] experimental::process_id own() const noexcept {
    return first + static_cast<experimental::process_id>(world.rank());
  }

  group world;
  experimental::process_id first;
};

/// Throws unless the runtime is there.
const job_facts& this_job();

/// The first starts the runtime, together with the other ranks.
void note_session_opened();
void note_session_closed();

/// What the runtime is to start with.
options start_options();

/// Returns false if the runtime has started. Throws `errc::invalid_setting`.
bool set_before_start(const std::string& parameter, const std::string& value);

}  // namespace parley::mpi
