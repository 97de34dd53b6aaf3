"""`python -m tensorx`: how to build against this package, and what is wrong if it does not work."""

import argparse
import os
import shlex
import signal
import sys
from typing import NoReturn

from ._install import get_include, own_torch
from ._native import __version__, ones
from ._native.doctor import doctor


def examine() -> int:
    """Prints the doctor's report, and gives the exit status."""
    report = doctor()
    print(report)
    try:
        ones([1]).neg()
    except RuntimeError:
        return 1
    return int("\nconformance: failed" in report)


def build_backend(lib: str, libtorch: str | None) -> NoReturn:
    """Becomes the install's `tensorx-backend`, for this Python's PyTorch unless one is named."""
    command = os.path.join(os.path.dirname(os.path.realpath(lib)), "bin", "tensorx-backend")
    folder = own_torch() if libtorch is None else libtorch
    os.execv(command, [command] if folder is None else [command, folder])


def main() -> int:
    lib = os.path.join(os.path.dirname(get_include()), "lib")
    answers = {
        "--cflags": ("the compiler's flags", shlex.quote(f"-I{get_include()}")),
        "--libs": (
            "the linker's flags",
            shlex.join([f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltensorx"]),
        ),
        "--cmake-dir": ("the value for CMake's tensorx_DIR", os.path.join(lib, "cmake", "tensorx")),
        "--pkgconfig-dir": ("the folder for PKG_CONFIG_PATH", os.path.join(lib, "pkgconfig")),
    }
    parser = argparse.ArgumentParser(prog="python -m tensorx")
    parser.add_argument(
        "command",
        nargs="?",
        choices=["doctor", "backend"],
        help="doctor reports what was found and where, and its status is 1 if operators cannot run "
        "or libtorch fails a check; backend builds the backend for a libtorch, with a C++ compiler",
    )
    parser.add_argument(
        "libtorch",
        nargs="?",
        help="for backend, the folder that holds lib/libtorch_cpu.so; the default is this Python's",
    )
    parser.add_argument("--version", action="version", version=__version__)
    for option, (meaning, answer) in answers.items():
        parser.add_argument(
            option, action="append_const", dest="answers", const=answer, help=f"print {meaning}"
        )
    options = parser.parse_args()
    if bool(options.command) == bool(options.answers):
        parser.error("give either a command or some of the options")
    if options.command == "backend":
        build_backend(lib, options.libtorch)
    if options.libtorch is not None:
        parser.error("only `backend` takes a folder")
    if options.command:
        return examine()
    print(*options.answers)
    return 0


if __name__ == "__main__":
    # End quietly, as other commands do, when a reader such as `head` has had enough.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
