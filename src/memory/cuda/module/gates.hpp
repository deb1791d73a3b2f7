#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "memory/cuda/module/driver.hpp"
#include "memory/cuda/module/releaser.hpp"

namespace parley::detail::cuda_module {

/// Words in pinned memory, for whose next value the program's streams wait. A word only counts up,
/// so it serves again as soon as it has let one stream go. Any thread may use it.
class gate_set : public std::enable_shared_from_this<gate_set> {
 public:
  /// With the context current, as for `close`. The words stay pinned for as long as that lives,
  /// since a stream may come to one at any time.
  explicit gate_set(std::shared_ptr<releaser> releases);

  /// Destroying the result opens it.
  std::unique_ptr<attachment> close(handle stream);

  void open_all() noexcept;

 private:
  class gate;

  void open(std::size_t index) noexcept;

  std::shared_ptr<releaser> releases_;  // paused by each gate
  std::uint32_t* words_;
  std::uint32_t* words_on_device_ = nullptr;
  std::mutex mutex_;                    // guards the rest
  std::vector<std::uint32_t> awaited_;  // by the latest stream at each word that has been used
  std::vector<std::size_t> free_;
};

}  // namespace parley::detail::cuda_module
