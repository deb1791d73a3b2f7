#pragma once

// A launcher tells a rank who it is through the environment, which the rank's children inherit. So
// the process that joins also takes the rank's seat, which is no child's.
namespace parley::detail {

/// For the rest of this process's life.
void claim_rank();

/// Throws `failure` if another process has it.
void require_unclaimed_rank();

}  // namespace parley::detail
