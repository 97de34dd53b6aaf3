"""What `pip install .` runs: builds the module and lays an install out inside its package."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class TorchExtra(MetadataHookInterface):
    """Makes `libtensorx[torch]` ask for a PyTorch that tensorx supports."""

    def update(self, metadata: dict[str, Any]) -> None:
        versions = os.environ.get("TENSORX_TORCH_VERSIONS")
        if versions is None:
            lines = Path(self.root, "torch-versions.txt").read_text().splitlines()
            versions = " ".join(line.split()[0] for line in lines if line[:1].isdigit())
        metadata["optional-dependencies"] = {"torch": [torch_requirement(versions.split())]}


def torch_requirement(versions: list[str]) -> str:
    """Admits every patch release of `versions`. A requirement has no "or", so gaps are named."""
    minors = sorted({(int(v.split(".")[0]), int(v.split(".")[1])) for v in versions})
    if not minors:
        return "torch"
    (major, oldest), (last_major, newest) = minors[0], minors[-1]
    gaps = [f"!={major}.{n}.*" for n in range(oldest, newest) if (major, n) not in minors]
    return "torch" + ",".join([f">={major}.{oldest}", *gaps, f"<{last_major}.{newest + 1}"])


class NativePackage(BuildHookInterface[Any]):
    """Assembles the package in a scratch folder, so that the source tree is left as it was."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit(
                "tensorx has no editable install: run `make python-stage`, and put "
                "target/python on PYTHONPATH"
            )
        if sys.platform != "linux":
            sys.exit(f"tensorx builds on Linux only, and this is {sys.platform}")
        self.scratch = tempfile.TemporaryDirectory()
        package = Path(self.scratch.name, "tensorx")
        shutil.copytree(
            Path(self.root, "bindings/python/tensorx"),
            package,
            ignore=shutil.ignore_patterns("__pycache__", ".*"),
        )
        if shutil.which("cargo") is None:
            sys.exit("building tensorx needs Rust 1.88 or later: install it with rustup")
        command = ["cargo", "xtask", "install", str(package), "--wheel"]
        environment = os.environ | {"PYTHON": sys.executable}
        if subprocess.run(command, cwd=self.root, env=environment).returncode != 0:
            sys.exit(f"`{' '.join(command)}` failed")

        build_data["force_include"][str(package)] = "tensorx"
        build_data["pure_python"] = False
        platform = os.environ.get("TENSORX_DIST_PLATFORM") or sysconfig.get_platform()
        build_data["tag"] = "cp310-abi3-" + platform.replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
