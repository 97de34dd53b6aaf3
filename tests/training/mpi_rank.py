"""One of two ranks, whose collective calls Open MPI through ctypes: mpi_rank.py LIBMPI"""

import ctypes
import sys

import pytest
import tensorx as tx

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
TYPES = {"q": "int64_t", "f": "float", "d": "double", "B": "byte"}
IN_PLACE = ctypes.c_void_p(1)


def constant(name):
    return ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}"))


def collective(operation, data, root):
    items = (ctypes.c_char * data.nbytes).from_buffer(data), len(data), constant(TYPES[data.format])
    world = constant("comm_world")
    if operation == "broadcast":
        assert mpi.MPI_Bcast(*items, root, world) == 0
    else:
        assert mpi.MPI_Allreduce(IN_PLACE, *items, constant(f"op_{operation}"), world) == 0


mpi.MPI_Init(None, None)
own = ctypes.c_int()
mpi.MPI_Comm_rank(constant("comm_world"), ctypes.byref(own))
rank = own.value

params = [tx.full([2], 1 + rank), tx.full([3], 5 + rank, dtype="float64")]
for param in params:
    (param.requires_grad_().sum() * (1 + 4 * rank)).backward()
tx.broadcast_parameters(params, 1, collective=collective)
tx.average_gradients(params, 1 + 2 * rank, collective=collective)
assert [param.tolist() for param in params] == [[2, 2], [6, 6, 6]]
assert [param.grad.tolist() for param in params] == [[4, 4], [4, 4, 4]]
with pytest.raises((ValueError, TypeError), match="another rank" if rank else "expected a tensor"):
    tx.average_gradients(params if rank else ["text"], collective=collective)
mpi.MPI_Finalize()
print("ok")
