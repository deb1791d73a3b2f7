#pragma once

// UCX gives each segment of shared memory a name, and removes that a moment later. A rank that is
// killed in between leaves the segment behind, and no setting of UCX's changes that.
namespace parley::detail::ucx {

/// Has the `posix` transport make its segments without a name, so that they end with their last
/// user. Only the first call does anything. False if the segments keep their names.
bool make_posix_segments_nameless();

/// A System V segment cannot be made nameless, so `sysv` is best left out. But `posix` reaches a
/// peer through /proc, which a container around each rank may prevent.
bool can_posix_replace_sysv();

}  // namespace parley::detail::ucx
