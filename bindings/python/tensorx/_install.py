"""Where the package's own files are, and where this Python's PyTorch is."""

import os
import sys

from ._native import _set_libtorch_dir


def get_include() -> str:
    """The folder to compile against, which holds `tensorx/tensorx.h`."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")


def own_torch() -> str | None:
    """The folder of the libtorch that `import torch` would load."""
    # What `importlib.util.find_spec` does, without the milliseconds that importing it takes.
    for finder in sys.meta_path:
        try:
            spec = finder.find_spec("torch", None)
        except (AttributeError, ImportError):
            continue
        if spec is not None:
            for folder in spec.submodule_search_locations or ():
                if os.path.isfile(os.path.join(folder, "lib", "libtorch_cpu.so")):
                    return folder
            break
    return None


def offer_torch() -> None:
    """Has the library use that libtorch: any other breaks `import torch`."""
    if folder := own_torch():
        _set_libtorch_dir(folder)
