"""Round trips through mpi4py. Usage: python.py HARNESS_LIBRARY SECONDS NAME..."""
import ctypes
import sys
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
peer = 1 - world.rank


def pass_buffers(steps: int) -> bool:
    count = array("q", [0])
    message = [count, MPI.INT64_T]
    for _ in range(steps):
        if peer == 1:
            world.Send(message, peer)
        world.Recv(message, peer)
        count[0] += 1
        if peer == 0:
            world.Send(message, peer)
    return bool(count[0] == 2 * steps - 1 + peer)


def pass_objects(steps: int) -> bool:
    state = {"count": 0}
    for _ in range(steps):
        if peer == 1:
            world.send(state, peer)
        state = world.recv(None, peer)
        state["count"] += 1
        if peer == 0:
            world.send(state, peer)
    return bool(state["count"] == 2 * steps - 1 + peer)


def run(name: bytes, steps: int) -> bool:
    return {b"python-buffer": pass_buffers, b"python-object": pass_objects}[name](steps)


words = [word.encode() for word in sys.argv[2:]]
callback = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_long)(run)
ctypes.CDLL(sys.argv[1]).serve_steps(len(words), (ctypes.c_char_p * len(words))(*words), callback)
