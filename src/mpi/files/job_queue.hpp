#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "parley/binding.hpp"
#include "parley/promise.hpp"

namespace parley::mpi {

/// Runs jobs that block, one after the other, on a thread that ends whenever none is left. Any of
/// the program's threads may use it.
class job_queue {
 public:
  job_queue() = default;
  job_queue(const job_queue&) = delete;
  job_queue& operator=(const job_queue&) = delete;
  ~job_queue() { drain(); }

  /// The result has the job's exception.
  experimental::pending post(std::function<void()> work);

  /// Waits for all that has been posted.
  void drain() noexcept;

 private:
  struct job {
    std::function<void()> work;
    promise<void> done{detail::unreported};
  };

  void serve();

  std::mutex mutex_;  // guards all fields
  std::deque<job> waiting_;
  bool is_serving_ = false;
  std::thread thread_;
};

}  // namespace parley::mpi
