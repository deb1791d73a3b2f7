// Memory from `parley::allocator`.
#include <pthread.h>

#include <map>

#include "mpi/environment/errors.hpp"
#include "mpi/handles.hpp"
#include "mpi/info/info.hpp"
#include "parley/allocator.hpp"

namespace parley::mpi {
namespace {

std::mutex blocks_mutex;

std::map<void*, std::span<std::byte>> given_blocks;  // by the address that the program has

// A forked child may free and allocate, so it must get the map whole.
[[maybe_unused]] const int blocks_held_across_forks = ::pthread_atfork(
    [] { blocks_mutex.lock(); }, [] { blocks_mutex.unlock(); }, [] { blocks_mutex.unlock(); });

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
    const std::scoped_lock held(blocks_mutex);
    given_blocks.emplace(result, block);
  });
}

int MPI_Free_mem(void* base) {
  return guarded(__func__, [&] {
    std::unique_lock held(blocks_mutex);
    const auto block = given_blocks.extract(base);
    held.unlock();
    if (!block && base != nullptr) refuse(MPI_ERR_BASE, "base is not from MPI_Alloc_mem");
    if (block) allocator<std::byte>().deallocate(block.mapped().data(), block.mapped().size());
  });
}

}  // extern "C"
}  // namespace parley::mpi
