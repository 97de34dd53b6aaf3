"""The Python module beside PyTorch, tvm-ffi and NumPy."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable

import numpy as np
import tensorx
import torch
import tvm_ffi
from ratio import compare, statement


def importing(module: str, bytecode: str) -> Callable[[], float]:
    """The first import compiles into the folder `bytecode`, as an install would have done."""
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
    code = f"from time import perf_counter_ns as now; t = now(); import {module}; print(now() - t)"
    return lambda: float(subprocess.check_output([sys.executable, "-c", code], env=env))


def main() -> None:
    torch.set_num_threads(1)
    shapes = {"a": [4, 4], "b": [4, 4], "bias": [4]}
    ours = {name: tensorx.randn(shape) for name, shape in shapes.items()}
    theirs = {name: torch.randn(shape) for name, shape in shapes.items()}
    for name, code in {
        "add": "a + b",
        "relu": "a.relu()",
        "matmul": "a @ b",
        "linear": "linear(a, b, bias)",
        "sum": "a.sum()",
        "transpose": "a.transpose(0, 1)",
    }.items():
        own = statement(code, linear=tensorx.linear, **ours)
        compare(
            f"Python {name}",
            "PyTorch",
            own,
            statement(code, linear=torch.nn.functional.linear, **theirs),
            201,
        )

    array = np.ones((4, 4), np.float32)
    for name, source in [("ndarray", array), ("torch tensor", theirs["a"])]:
        own, peer = (
            statement("f(x)", f=module.from_dlpack, x=source) for module in (tensorx, tvm_ffi)
        )
        compare(f"from_dlpack({name})", "tvm_ffi", own, peer, 201)
    own, peer = (statement("f(x)", f=np.from_dlpack, x=source) for source in (ours["a"], array))
    compare("np.from_dlpack(ours)", "np.from_dlpack(ndarray)", own, peer, 201)
    with tempfile.TemporaryDirectory() as bytecode:
        own, peer = (importing(module, bytecode) for module in ("tensorx", "numpy"))
        compare("import tensorx", "import numpy", own, peer, 15)


if __name__ == "__main__":
    main()
