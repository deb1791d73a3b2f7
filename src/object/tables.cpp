#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "parley/detail/keyed_table.hpp"

namespace parley::detail {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;

constexpr std::size_t least_mapped = 2 * huge_page;

}  // namespace

void* allocate_table(std::size_t bytes, std::size_t alignment) {
  void* memory = nullptr;
  if (bytes < least_mapped) {
    if (::posix_memalign(&memory, std::max(alignment, sizeof memory), bytes) != 0)
      throw std::bad_alloc();
    return std::memset(memory, 0, bytes);
  }
  memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  ::madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void free_table(void* memory, std::size_t bytes) noexcept {
  bytes < least_mapped ? std::free(memory) : void(::munmap(memory, bytes));
}

}  // namespace parley::detail
