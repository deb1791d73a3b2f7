"""What Python users rely on, one mode each."""
import ctypes
import sys
import time


def opening():
    text = ctypes.create_string_buffer(8192)
    ctypes.CDLL(sys.argv[2]).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    print(text.value.decode())


def computing():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    data = bytearray([world.rank == 0]) * (16 << 20)
    request = world.Isend(data, 1) if world.rank == 0 else world.Irecv(data, 0)
    if world.rank == 1:
        # It makes no MPI call, and never lets go of the interpreter's lock.
        sys.setswitchinterval(1000)
        deadline = time.monotonic() + 100
        while data.count(1) < len(data):
            assert time.monotonic() < deadline
        print("arrived")
    request.Wait()


def square(number):
    return number * number


def executor():
    from mpi4py.futures import MPIPoolExecutor

    with MPIPoolExecutor(max_workers=2) as pool:
        print(sum(pool.map(square, range(100))))


def waiting():
    from mpi4py import MPI

    print("waiting", flush=True)
    MPI.COMM_WORLD.recv(source=1 - MPI.COMM_WORLD.rank)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
