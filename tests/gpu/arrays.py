"""PyTorch's and CuPy's arrays through mpi4py, which must have been built with Parley's mpicc."""

import os
import sys

try:
    import cupy
    import torch
    from mpi4py import MPI
except (ImportError, RuntimeError) as missing:
    print(f"skipped: {missing}\n")
    sys.exit(77)

world = MPI.COMM_WORLD
rank, size = world.Get_rank(), world.Get_size()
following, previous = (rank + 1) % size, (rank - 1) % size


def check(arange, synchronize):
    for count in (1, 1000, 30_000_000):
        out, got = arange(count) + rank, arange(count) * 0
        synchronize()
        world.Sendrecv(out, following, recvbuf=got, source=previous)
        assert bool((got == arange(count) + previous).all())
        world.Allreduce(out, got)
        assert bool((got == arange(count) * size + sum(range(size))).all())
        world.Bcast(out, root=0)
        assert bool((out == arange(count)).all())

    part, out = arange(1000) * 0, arange(1000) + rank
    synchronize()
    window = MPI.Win.Create(part, comm=world)
    window.Fence()
    window.Put(out, following)
    window.Fence()
    window.Free()
    assert bool((part == arange(1000) + previous).all())


assert "Parley" in MPI.Get_library_version(), MPI.Get_library_version()
check(lambda count: torch.arange(count, device="cuda"), torch.cuda.synchronize)
torch.cuda.empty_cache()
for pool in (cupy.cuda.MemoryPool(), cupy.cuda.MemoryAsyncPool(), cupy.cuda.MemoryPool(cupy.cuda.malloc_managed)):
    cupy.cuda.set_allocator(pool.malloc)
    check(cupy.arange, cupy.cuda.runtime.deviceSynchronize)
print("passed with", os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "PyTorch's default allocator"))
