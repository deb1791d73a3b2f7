"""Ranks write interleaved columns of one HDF5 file, alone and together, and with compression."""
import h5py
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
whole = np.arange(240000.0).reshape(400, 600)

with h5py.File("fields.h5", "w", driver="mpio", comm=world) as file:
    file.attrs["step"] = 7
    file.create_dataset("alone", whole.shape, "f8")[rank::size] = whole[rank::size]
    for name, options in (("together", {}), ("packed", {"compression": "gzip", "chunks": (50, 60)})):
        data = file.create_dataset(name, whole.shape, "f8", **options)
        with data.collective:
            data[:, rank::size] = whole[:, rank::size]

if rank == 0:
    with h5py.File("fields.h5") as file:
        for name, data in file.items():
            assert (data[:] == whole).all(), name
            print(name, data[:].sum(), file.attrs["step"])
    print("checked")
