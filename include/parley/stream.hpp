#pragma once

#include <cstdlib>
#include <memory>
#include <utility>

#include "parley/future.hpp"

/// \cond
struct CUevent_st;
struct CUstream_st;
/// \endcond

/// Orders Parley's operations with the work on CUDA's streams. It needs none of CUDA's headers.
namespace parley::cuda {

using stream = CUstream_st*;  ///< A `cudaStream_t` or a `CUstream`.
using event = CUevent_st*;    ///< A `cudaEvent_t` or a `CUevent`.

/// Becomes ready when the work that has been queued on `work` so far has ended. The futures of one
/// stream become ready in order. Dropping it cancels it. Any thread may call this.
///
/// Fails with `errc::device_failed` if that work has failed, or the stream is being captured.
future<void> completion_of(stream work);

/// The same for the work that `recorded` has captured. It borrows the event, which must not be
/// recorded again until the future is ready or destroyed. The calling thread must have a context.
future<void> completion_of(event recorded);

}  // namespace parley::cuda

namespace parley::detail {

/// Later work on the stream waits until the result is destroyed, on any thread.
std::unique_ptr<attachment> block_stream(cuda::stream later);

/// CUDA loads a kernel at its first launch, and meanwhile waits for all streams and blocks all
/// threads. So a program whose streams wait for Parley has them loaded at its start.
template <class>
inline const bool loads_kernels_eagerly = ::setenv("CUDA_MODULE_LOADING", "EAGER", 0) == 0;

}  // namespace parley::detail

namespace parley::cuda {

/// Makes the work that is queued on `later` from now on wait until `awaited` is ready, with its
/// value or its failure. No thread and no kernel waits meanwhile.
///
/// Returns a future for the same result. Dropping that drops `awaited`, and lets the stream go on.
/// Throws `errc::device_failed` if the stream cannot wait, as while it is being captured.
///
/// Until then the program must not call `cudaFree`, which would wait for the stream and block
/// Parley's copies. The job then ends with an error.
template <class T>
future<T> make_wait(stream later, future<T> awaited) {
  static_cast<void>(detail::loads_kernels_eagerly<T>);
  return awaited.then(on(background),
                      [block = detail::block_stream(later)](future<T> ended) mutable {
                        block.reset();
                        return ended;
                      });
}

/// Puts operations into a stream, as a kernel would be put there. `start` runs `on(background)`
/// after the work that has been queued so far, and returns a future. Later work waits for that.
///
/// Keep the result until it is ready: dropping it withdraws a `start` that has not run.
template <class Start>
auto enqueue(stream order, Start start) {
  return make_wait(order, completion_of(order).then(on(background), std::move(start)));
}

}  // namespace parley::cuda
