#pragma once

#include <mpi.h>

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "parley/binding.hpp"

namespace parley::mpi {

/// What the program has attached for buffered sends: to the process, a session or a communicator.
/// Only its size is used, since each message gets a copy of its own.
class attached_buffer {
 public:
  struct memory {
    void* start = nullptr;
    MPI_Count size = 0;
  };

  attached_buffer() = default;
  attached_buffer(const attached_buffer&) = delete;
  attached_buffer& operator=(const attached_buffer&) = delete;

  /// Leaves its messages to `await_buffered_sends`.
  ~attached_buffer();

  void attach(memory given);

  /// Waits for its messages.
  memory detach();

  /// Calls `start` if there is room for so many bytes, and throws otherwise. Returns false, and
  /// does nothing, unless a buffer is attached.
  bool send(std::size_t bytes, const std::function<experimental::pending()>& start);

  /// Those that are on their way. Their room is free from now on.
  std::vector<experimental::pending> take_messages();

 private:
  struct message {
    experimental::pending sent;
    std::size_t size;
  };

  std::mutex mutex_;
  std::optional<memory> attached_;
  std::size_t used_ = 0;
  std::list<message> messages_;
};

using shared_buffer = std::shared_ptr<attached_buffer>;

attached_buffer& process_buffer();

/// Those of the process, and of the buffers that have ended.
void await_buffered_sends();

}  // namespace parley::mpi
