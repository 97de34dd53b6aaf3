"""The header over MPI, and the operators of a torch.distributed group."""

import os
import subprocess
import sys
from pathlib import Path

from model_builds import MPI, build, mpirun

HERE = Path(__file__).parent


def test_two_mpi_ranks_share_any_tensors_and_fail_together(tmp_path):
    program = build(MPI / "mpicxx", [HERE / "ranks.cpp"], tmp_path / "ranks", "-DOMPI_SKIP_MPICXX")
    assert mpirun(2, program).split() == ["ok", "ok"]


def test_two_mpi_ranks_train_over_a_collective_written_in_python():
    library = MPI.parent / "lib" / "libmpi.so"
    assert mpirun(2, sys.executable, HERE / "mpi_rank.py", library).count("ok") == 2


def test_a_hosts_group_serves_calls_by_name_and_exported_programs(tmp_path):
    command = [sys.executable, HERE / "distributed_rank.py"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen([*command, rank, tmp_path / "store"], env=environment) for rank in "01"
    ]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
