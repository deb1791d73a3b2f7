"""Objects, buffers, a user's operation and a window, through mpi4py."""
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size

status = MPI.Status()
request = world.isend({"from": rank}, right, tag=5)
assert world.recv(status=status) == {"from": left}
assert (status.source, status.tag) == (left, 5)
request.wait()

field = np.arange(300000.0).reshape(1000, 300) * (rank + 1)
column = MPI.DOUBLE.Create_vector(1000, 1, 300).Commit()
edge = np.empty(1000)
world.Sendrecv([field, 1, column], right, 0, edge, left, 0)
assert (edge == np.arange(1000) * 300 * (left + 1)).all()
world.Allreduce(MPI.IN_PLACE, field)


def keep_larger(incoming, own, datatype):
    own = np.frombuffer(own, datatype.typechar)
    np.maximum(np.frombuffer(incoming, datatype.typechar), own, out=own)


largest = np.array([rank, -rank])
world.Allreduce(MPI.IN_PLACE, largest, MPI.Op.Create(keep_larger, commute=True))

window = MPI.Win.Allocate(8, 8, comm=world)
np.frombuffer(window.tomemory(), np.int64)[0] = 0
window.Fence()
window.Accumulate(np.array([rank + 1]), 0)
window.Fence()
total = int(np.frombuffer(window.tomemory(), np.int64)[0])
window.Free()

try:
    world.Send(edge, size)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK
else:
    raise AssertionError("a send to no rank has succeeded")

names = world.gather(f"rank {rank}")
if rank == 0:
    assert total == size * (size + 1) // 2 and field[0, 1] == total
    print(names, field.sum(), largest, total, "checked", sep="\n")
