#pragma once

#include <barrier>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace parley::bench {

/// Threads that are bound, in turn, to the cores that their maker may use.
class thread_team {
 public:
  explicit thread_team(int size);
  thread_team(const thread_team&) = delete;
  thread_team& operator=(const thread_team&) = delete;
  ~thread_team();

  /// Has each run `work` with its number, and throws what one of them threw.
  void run(const std::function<void(std::size_t thread)>& work);

 private:
  void serve(std::size_t number, int cpu);

  std::barrier<> meeting_;  // orders all access to the next two
  const std::function<void(std::size_t)>* work_ = nullptr;
  std::vector<std::exception_ptr> failures_;
  std::vector<std::jthread> threads_;
};

}  // namespace parley::bench
