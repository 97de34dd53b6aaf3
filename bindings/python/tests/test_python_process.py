"""Importing, threads, forks and exiting."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorx as tx
from python_checks import run_script

BACKWARD = """
import {0}
x = {0}.tensor([1.0, 2.0], requires_grad=True)
(x * x).sum().backward()
print(x.grad.tolist())
"""


@pytest.mark.parametrize("order", [("tensorx", "torch"), ("torch", "tensorx")])
def test_either_may_be_imported_first(order):
    script = "".join(BACKWARD.format(name) for name in order * 2)
    assert run_script(script) == "[2.0, 4.0]\n" * 4


def test_importing_loads_nothing_heavy_and_pythons_own_libtorch_is_used(tmp_path):
    script = """
        import sys
        before = set(sys.modules)
        import tensorx as tx
        print(*(name for name in set(sys.modules) - before if "tensorx" not in name))
        def libtorch():
            with open("/proc/self/maps") as maps:
                return {line.split()[-1] for line in maps if "libtorch_cpu" in line}
        assert tx.tensor([[1, 2]]).tolist() == [[1, 2]] and not libtorch()
        assert (tx.tensor(1) + 1).item() == 2 and "torch" not in sys.modules
        print(*libtorch())
    """
    output = run_script(script, env={**os.environ, "TENSORX_LIBTORCH": str(tmp_path)})
    modules, libtorch = output.splitlines()
    assert not set(modules.split()) & {"inspect", "numpy", "re", "torch", "typing"}
    assert Path(libtorch).samefile(
        Path(sys.modules["torch"].__file__).parent / "lib/libtorch_cpu.so"
    )


def test_the_package_is_a_prefix():
    package = Path(tx.__file__).parent
    assert Path(tx.library_path()).samefile(package / "lib/libtensorx.so.1")
    assert Path(tx.get_include(), "tensorx/tensorx.h").is_file()


def lets_another_thread_run(work, attempts):
    """Whether a waiting thread gets the GIL during `work`. It is never forced to hand it over."""
    start, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(start.wait()))
    interval = sys.getswitchinterval()
    work()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        start.set()
        for _ in range(attempts):
            work()
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_the_gil_is_released_around_long_work_only():
    small, large, column = tx.ones(4, 4), tx.ones(256, 256), tx.ones(2000, 1)
    x = tx.ones(1, requires_grad=True)
    for work in (
        lambda: large @ large,
        lambda: column + column.T,
        lambda: tx.randn(256, 256),
        lambda: tx.call("mm", large, large),
        lambda: large.sum(0),
        lambda: (x * x).backward(),
        lambda: x.grad,
    ):
        assert lets_another_thread_run(work, 10**6)
    assert not lets_another_thread_run(lambda: (small @ small + 1)[0].sum(0).item(), 5000)
    assert not lets_another_thread_run(lambda: large.transpose(0, 1), 5000)


def test_threads_share_a_leaf_and_each_gets_its_own_errors():
    weight = tx.ones(3, requires_grad=True)
    double = tx.custom_function(lambda x: x * 2, lambda inputs, outputs, grads: grads[0] * 2)

    def work(index):
        for _ in range(100):
            double(weight * tx.from_dlpack(np.ones(3, "float32"))).sum().backward()
            assert weight.grad.shape == (3,)
            with pytest.raises(ValueError, match=f"{index}"):
                tx.ones(200, 200).reshape(index)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [771, 772, 773, 774]))
    assert weight.grad.tolist() == [800] * 3


def test_a_forked_child_computes_after_parallel_work():
    script = """
        import multiprocessing
        import tensorx as tx

        def square(x):
            x.requires_grad_()
            (x * x).sum().backward()
            return x.grad.sum()

        tx.set_num_threads(2)
        square(tx.ones(1 << 18))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(square, [tx.ones(1 << 18)]).get(120).item())
    """
    assert float(run_script(script)) == 2 << 18


@pytest.mark.parametrize("method", ["forkserver", "spawn"])
def test_a_new_process_takes_and_gives_tensors(method):
    script = f"""
        import multiprocessing, operator
        import tensorx as tx

        x = tx.ones(2) * 3
        with multiprocessing.get_context("{method}").Pool(1) as pool:
            print(pool.apply_async(operator.mul, [x, x]).get(120).tolist())
    """
    assert run_script(script) == "[9.0, 9.0]\n"


def test_python_exits_cleanly_with_graphs_errors_and_threads_alive():
    script = """
        import ctypes, sys, threading
        import tensorx as tx

        double = tx.custom_function(lambda x: x * 2, lambda inputs, outputs, grads: grads[0] * 2)
        x = tx.ones(1, requires_grad=True)
        kept, forever = double(x), double(x)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(forever))

        class Late:
            def __del__(self, y=double(x), error=RuntimeError, write=sys.stdout.write):
                try:
                    y.backward()
                except error as caught:
                    assert "exiting" in str(caught)
                write("survived")

        late, started = Late(), threading.Event()
        sys.late, late = late, None

        def busy():
            while True:
                double(x).backward()
                started.set()

        threading.Thread(target=busy, daemon=True).start()
        started.wait()
    """
    assert run_script(script) in ("survived", "")


def test_the_doctor_ends_quietly_when_its_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "tensorx", "doctor"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, timeout=600)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")
