#include "memory/cuda/module/gates.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <atomic>

namespace parley::detail::cuda_module {
namespace {

constexpr std::size_t most_gates = 16384;
constexpr std::size_t size_of_gates = most_gates * sizeof(std::uint32_t);

// Shared, so that a fork cannot part the CPU's page from the one that is pinned.
std::uint32_t* map_words() {
  void* const start =
      ::mmap(nullptr, size_of_gates, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return static_cast<std::uint32_t*>(start);
}

}  // namespace

class gate_set::gate final : public attachment {
 public:
  gate(std::shared_ptr<gate_set> owner, std::size_t index)
      : owner_(std::move(owner)), index_(index) {
    owner_->releases_->pause();
  }
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  ~gate() override {
    const std::scoped_lock lock(owner_->mutex_);
    owner_->open(index_);
    owner_->free_.push_back(index_);
    owner_->releases_->resume();
  }

 private:
  std::shared_ptr<gate_set> owner_;
  std::size_t index_;
};

gate_set::gate_set(std::shared_ptr<releaser> releases)
    : releases_(std::move(releases)), words_(map_words()) {
  driver().pin(words_, size_of_gates, mapped_on_device);
  driver().device_address_of(reinterpret_cast<void**>(&words_on_device_), words_, 0);
}

std::unique_ptr<attachment> gate_set::close(handle stream) {
  std::unique_lock lock(mutex_);
  if (free_.empty()) {
    if (awaited_.size() == most_gates) {
      throw error(errc::device_failed,
                  fmt::format("streams wait for {} futures already", most_gates));
    }
    free_.push_back(awaited_.size());
    awaited_.push_back(0);
  }
  const std::size_t index = free_.back();
  const std::uint32_t value = ++awaited_[index];
  free_.pop_back();
  lock.unlock();
  auto made = std::make_unique<gate>(shared_from_this(), index);
  constexpr unsigned at_least = 0;  // which allows for wrapping around
  driver().wait_for_value(stream, words_on_device_ + index, value, at_least);
  return made;
}

// Releases the buffers of the operation to the work that follows on the stream.
void gate_set::open(std::size_t index) noexcept {
  std::atomic_ref(words_[index]).store(awaited_[index], std::memory_order_release);
}

void gate_set::open_all() noexcept {
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < awaited_.size(); ++index) open(index);
}

}  // namespace parley::detail::cuda_module
