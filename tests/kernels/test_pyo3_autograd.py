"""`AutogradTensor` in a PyO3 extension, which has a core of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_one_backward_pass_runs_through_python_and_the_extension(built, in_new_process):
    # The folder of the other PyO3 example, which has the same settings.
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "pyo3-extension"
    command = ["cargo", "build", "--target-dir", target, "--package=tensorx"]
    command += ["--example=autograd_extension", "--features=pyo3,pyo3/abi3-py310"]
    settings = {"PYO3_PYTHON": sys.executable, "PYO3_BUILD_EXTENSION_MODULE": "1"}
    subprocess.run(command, cwd=ROOT, env=os.environ | settings, check=True)
    shutil.copy(target / "debug/examples/libautograd_extension.so", built / "autograd_extension.so")
    output = in_new_process("""
        import os, torch
        os.environ["TENSORX_BACKEND_DIR"] = os.environ["TENSORX_PREFIX"] + "/lib"
        from autograd_extension import squared
        x = torch.tensor([1.0, 2.0], requires_grad=True)
        squared(3 * x).sum().backward()
        print(x.grad.tolist())
        try:
            squared(x.as_subclass(type("Own", (torch.Tensor,), {})))
        except TypeError as error:
            print("no subclass" in str(error))
    """)
    assert output == "[18.0, 36.0]\nTrue\n"
