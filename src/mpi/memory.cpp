// Memory from `parley::allocator`.
#include <map>

#include "mpi/errors.hpp"
#include "mpi/handles.hpp"
#include "mpi/info.hpp"
#include "parley/allocator.hpp"

namespace parley::mpi {
namespace {

std::mutex blocks_mutex;

// By the address that the program has. Never destroyed: its own destructors may still free them.
auto& given_blocks = *new std::map<void*, std::span<std::byte>>;

}  // namespace

extern "C" {

int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void* baseptr) {
  return guarded(__func__, [&] {
    void*& result = at(static_cast<void**>(baseptr), "baseptr");
    const std::size_t alignment = alignment_asked_by(info);
    const std::size_t bytes =
        static_cast<std::size_t>(not_negative(size, "size", MPI_ERR_SIZE)) + alignment;
    const std::span block(allocator<std::byte>().allocate(bytes), bytes);
    result = block.data() + (alignment - bits_of(block.data()) % alignment) % alignment;
    const thread_lock held(blocks_mutex);
    given_blocks.emplace(result, block);
  });
}

int MPI_Free_mem(void* base) {
  return guarded(__func__, [&] {
    const thread_lock held(blocks_mutex);
    const auto block = given_blocks.extract(base);
    if (!block && base != nullptr) refuse(MPI_ERR_BASE, "base is not from MPI_Alloc_mem");
    if (block) allocator<std::byte>().deallocate(block.mapped().data(), block.mapped().size());
  });
}

}  // extern "C"
}  // namespace parley::mpi
