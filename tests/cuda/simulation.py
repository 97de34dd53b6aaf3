"""Builds the simulated CUDA libraries, runs programs on them and reads their log.

Run as a script, it builds them and prints their folder.
"""

from __future__ import annotations

import ctypes
import fcntl
import functools
import hashlib
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = HERE / "simulator"
OUTPUT = HERE.parents[1] / "target" / "cuda-simulator"
LIBRARIES = {"driver": "libcuda.so.1", "nvml": "libnvidia-ml.so.1"}
# The wheels of PyTorch before 2.11 use CUDA 12.
RUNTIMES = {12: "libcudart.so.12", 13: "libcudart.so.13"}
FLAGS = "-std=c11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -Wpedantic -Werror -fPIC -shared -pthread"

# The log's names for the default streams.
LEGACY_STREAM = 1
PER_THREAD_STREAM = 2

# Values for `init_error`.
STUB_LIBRARY = 34
SYSTEM_DRIVER_MISMATCH = 803
# A value for `break_context`.
ILLEGAL_ADDRESS = 700


def _compile(part: str, name: str, folder: Path) -> None:
    library = folder / part / name
    library.parent.mkdir(parents=True, exist_ok=True)
    command = [*shlex.split(os.environ.get("CC", "cc")), *FLAGS.split(), "-o", str(library)]
    command += map(str, sorted((SOURCES / part).glob("*.c")))
    command += [f"-Wl,-soname,{library.name},-z,defs,-z,nodelete"]
    if part == "runtime":
        command += [str(folder / "driver" / LIBRARIES["driver"]), "-ldl"]
        # libtorch asks for each symbol at a version that is the library's name.
        exports = folder / "exports.map"
        exports.write_text(f"{name} {{ global: cuda*; __cuda*; local: *; }};")
        command += [f"-Wl,--version-script={exports}", f"-DRUNTIME_MAJOR={name.split('.')[-1]}"]
        command += ["-Wl,-rpath,$ORIGIN/../driver"]
    subprocess.run(command, check=True)


@functools.cache
def build() -> Path:
    """Returns the folder of `driver/`, `runtime/` and `nvml/`, compiling if a source changed."""
    inputs = [Path(__file__), *sorted(path for path in SOURCES.rglob("*") if path.is_file())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    folder = OUTPUT / digest[:12]
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with open(OUTPUT / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            for part, name in LIBRARIES.items():
                _compile(part, name, folder)
            for name in RUNTIMES.values():
                _compile("runtime", name, folder)
            (folder / "complete").touch()
    return folder


def environment(
    log: Path | None = None,
    *,
    runtime: bool = True,
    runtime_major: int = 13,
    nvml: bool = True,
    driver_version: int | None = None,
    init_error: int | None = None,
    no_devices: bool = False,
    no_kernels_for: int | None = None,
) -> dict[str, str]:
    """Returns the environment of a subprocess that runs on the simulator and can import this file.

    `runtime` is what libtorch needs; without it nothing is preloaded. A `driver_version` below
    13000 is too old for that runtime. `init_error` is a CUresult for `cuInit` to fail with.
    `no_kernels_for` is the index of a device on which every launch fails.
    """
    folder = build()
    prefixes = ("SIMULATED_CUDA_", "CUDA_VISIBLE_DEVICES", "PYTORCH_CUDA_", "PYTORCH_ALLOC_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}

    def prepend(name: str, path: Path) -> None:
        variables[name] = os.pathsep.join(filter(None, [str(path), variables.get(name)]))

    prepend("PYTHONPATH", HERE)
    prepend("LD_LIBRARY_PATH", folder / "driver")
    if nvml:
        prepend("LD_LIBRARY_PATH", folder / "nvml")
    if runtime:
        # libtorch's RPATH names NVIDIA's runtime and outranks LD_LIBRARY_PATH.
        prepend("LD_PRELOAD", folder / "runtime" / RUNTIMES[runtime_major])
    settings = {
        "LOG": log,
        "DRIVER_VERSION": driver_version,
        "INIT_ERROR": init_error,
        "NO_DEVICES": int(no_devices),
        "NO_KERNELS_FOR": no_kernels_for,
    }
    return variables | {f"SIMULATED_CUDA_{k}": str(v) for k, v in settings.items() if v is not None}


def without_gpu() -> dict[str, str]:
    """Returns an environment in which this machine's own driver, if it has one, sees no GPU."""
    return os.environ | {"CUDA_VISIBLE_DEVICES": ""}


@dataclass(frozen=True)
class Call:
    """One line of the log: `call.name` is "wait", say, and `call["stream"]` a number."""

    name: str
    fields: dict[str, int]

    def __getitem__(self, key: str) -> int:
        return self.fields[key]


def read_log(log: Path | None = None, *, after: str | None = None) -> list[Call]:
    """Returns the calls in `log` (by default this process's), or those after the last such mark."""
    path = log or Path(os.environ["SIMULATED_CUDA_LOG"])
    lines = path.read_text().splitlines() if path.exists() else []
    if after is not None:
        lines = lines[len(lines) - lines[::-1].index(after) :]
    calls = []
    for name, *pairs in map(str.split, lines):
        calls.append(Call(name, {k: int(v) for k, v in (pair.split("=") for pair in pairs)}))
    return calls


class Controls:
    """The functions of `simulator/simulator.h`, for a process that runs on the simulator."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL(LIBRARIES["driver"])
        self.driver.simulator_live_events.restype = ctypes.c_size_t

    def mark(self, name: str) -> None:
        """Appends `name`, one word, to the log."""
        self.driver.simulator_mark(name.encode())

    def hold(self, device: int, stream: int, *, strict: bool = False) -> None:
        """Keeps `stream`'s work pending until `release` or, unless `strict`, a host wait."""
        status = self.driver.simulator_hold(device, ctypes.c_void_p(stream), strict)
        if status:
            raise RuntimeError(f"cannot hold stream {stream} of device {device}: CUresult {status}")

    def release(self) -> None:
        """Finishes all pending work."""
        self.driver.simulator_release()

    def await_blocked_host(self) -> None:
        """Returns once another thread sleeps on a strict hold."""
        self.driver.simulator_await_blocked_host()

    def break_context(self, error: int) -> None:
        """Fails as a kernel does, so that all later work gives the CUresult `error`."""
        self.driver.simulator_break(error)

    def occupy(self, device: int, size: int) -> None:
        """Sets how many bytes of `device` other processes use."""
        self.driver.simulator_occupy(device, ctypes.c_size_t(size))

    def shut_down(self) -> None:
        """Tears the driver down as process exit does."""
        self.driver.simulator_shut_down()

    def live_events(self) -> int:
        """Returns how many events exist."""
        return int(self.driver.simulator_live_events())


if __name__ == "__main__":
    print(build())
