"""How long a file that includes the C++ header takes to compile, beside one with libtorch's."""

import os
import resource
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

import torch
from ratio import compare

BODY = "{0}::Tensor step({0}::Tensor x) {{ return (x.matmul(x) + 1).relu().sum(); }}"


def compiling(header: str, namespace: str, *folders: Path) -> Callable[[], float]:
    command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++20", "-O2", "-c"]
    command += [*(f"-I{folder}" for folder in folders), "-o", os.devnull, "-xc++", "-"]

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (usage.ru_utime + usage.ru_stime) * 1e9

    def run() -> float:
        before, source = used(), f"#include <{header}>\n{BODY.format(namespace)}"
        subprocess.run(command, input=source, text=True, check=True)
        return used() - before

    return run


def main() -> None:
    include = Path(torch.__file__).with_name("include")
    ours = compiling("tensorx/tensorx.hpp", "tx", Path(os.environ["TENSORX_PREFIX"], "include"))
    peer = compiling("torch/torch.h", "torch", include, include / "torch/csrc/api/include")
    compare("compiling with tensorx.hpp", "torch/torch.h", ours, peer, 3)


if __name__ == "__main__":
    main()
