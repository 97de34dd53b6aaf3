"""One of two ranks of a torch.distributed group: distributed_rank.py RANK STORE"""

import io
import sys

import tensorx as tx
import torch
import torch.distributed as dist

rank = int(sys.argv[1])
dist.init_process_group("gloo", store=dist.FileStore(sys.argv[2], 2), rank=rank, world_size=2)
group, collectives = dist.group.WORLD.group_name, torch.ops._c10d_functional


def finished(name, *args):
    return tx.call(
        "_c10d_functional::wait_tensor", tx.call(f"_c10d_functional::{name}", *args, group)
    )


own = tx.tensor([1.0, 2.0]) * (rank + 1)
assert finished("all_reduce", own.to_read_only(), "sum").tolist() == [3, 6]
assert finished("all_gather_into_tensor", own, 2).tolist() == [1, 2, 2, 4]
assert finished("broadcast", own, 1).tolist() == [2, 4]
written = own.clone()
finished("all_reduce_", written, "max")
assert written.tolist() == [2, 4]


class Total(torch.nn.Module):
    def forward(self, x):
        return collectives.wait_tensor(collectives.all_reduce(x * 2, "sum", group)) + 1


archive = io.BytesIO()
torch.export.save(torch.export.export(Total(), (torch.ones(2),)), archive)
assert tx.Program(archive.getvalue())(own).tolist() == [7, 13]
dist.destroy_process_group()
