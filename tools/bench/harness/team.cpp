#include "harness/team.hpp"

#include "harness/machine.hpp"

namespace parley::bench {

thread_team::thread_team(int size) : meeting_(size + 1), failures_(static_cast<std::size_t>(size)) {
  const std::vector<int> cores = allowed_cores();
  for (std::size_t number = 0; number < failures_.size(); ++number) {
    threads_.emplace_back(
        [this, number, cpu = cores[number % cores.size()]] { serve(number, cpu); });
  }
}

thread_team::~thread_team() {
  work_ = nullptr;
  meeting_.arrive_and_wait();
}

void thread_team::run(const std::function<void(std::size_t)>& work) {
  work_ = &work;
  meeting_.arrive_and_wait();
  meeting_.arrive_and_wait();
  for (const std::exception_ptr& each : failures_) {
    if (each) std::rethrow_exception(each);
  }
}

void thread_team::serve(std::size_t number, int cpu) {
  confine_to({cpu});
  for (meeting_.arrive_and_wait(); work_ != nullptr; meeting_.arrive_and_wait()) {
    try {
      (*work_)(number);
    } catch (...) {
      failures_[number] = std::current_exception();
    }
    meeting_.arrive_and_wait();
  }
}

}  // namespace parley::bench
