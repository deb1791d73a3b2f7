#pragma once

namespace parley::detail {

/// Whether the process has one thread beside Parley's own. False if that cannot be told. It reads
/// `/proc`, so it is slow.
bool has_one_application_thread();

}  // namespace parley::detail
