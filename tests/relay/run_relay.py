"""Passes one buffer through every language in this process: run_relay.py LIBRARY-FOLDER

Each leg takes over a DLPack tensor, writes one element and exports it again. Prints what it saw.
"""

import ctypes
import gc
import json
import os
import sys
import weakref
from pathlib import Path

import numpy as np
import torch

# A capsule keeps the address of its name, so these must outlive it.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
POINTER, OBJECT, TEXT = ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p


def declared(library, name, result, *arguments):
    """The function, called with the GIL held."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


def start_julia():
    """Returns a function that evaluates Julia source and gives its `Int` result."""
    library = Path(os.environ["JULIA"]).resolve().parents[1] / "lib" / "libjulia.so"
    julia = ctypes.PyDLL(str(library), ctypes.RTLD_GLOBAL)
    options = [b"julia", b"-O0", b"--compile=min", b"--handle-signals=no", b"--threads=1,0"]
    count, vector = ctypes.c_int(len(options)), ctypes.pointer((TEXT * len(options))(*options))
    julia.jl_parse_opts(ctypes.byref(count), ctypes.byref(vector))
    julia.jl_init()

    def evaluate(source):
        guarded = f"try Int(begin {source} end) catch e; showerror(stderr, e); exit(1) end"
        result = declared(julia, "jl_eval_string", POINTER, TEXT)(guarded.encode())
        return declared(julia, "jl_unbox_int64", ctypes.c_int64, POINTER)(result)

    evaluate(f'Base.include(Main, raw"{Path(__file__).with_name("leg.jl")}"); 0')
    return evaluate


def main(folder):
    compiled = ["c", "cpp", "rust", "fortran"]
    legs = {name: ctypes.CDLL(f"{folder}/lib{name}_leg.so") for name in compiled}
    julia = start_julia()

    buffer, frees = np.zeros(7), []
    weakref.finalize(buffer, frees.append, 1)
    buffer[0] = 10
    addresses = {"numpy": buffer.ctypes.data}
    capsule = buffer.__dlpack__(max_version=(1, 0))
    baton = declared(ctypes.pythonapi, "PyCapsule_GetPointer", POINTER, OBJECT, TEXT)(
        capsule, FRESH
    )
    declared(ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, OBJECT, TEXT)(capsule, USED)
    del buffer

    for name, library in legs.items():
        seen = POINTER()
        baton = declared(library, f"{name}_leg", POINTER, POINTER, POINTER)(
            baton, ctypes.addressof(seen)
        )
        assert baton, f"the {name} leg failed"
        addresses[name] = seen.value

    new_capsule = declared(ctypes.pythonapi, "PyCapsule_New", OBJECT, POINTER, TEXT, POINTER)
    capsule, seen = new_capsule(baton, FRESH, None), POINTER()
    made = julia(
        f"julia_leg(Ptr{{Cvoid}}({id(capsule)}), Ptr{{Ptr{{Cvoid}}}}({ctypes.addressof(seen)}))"
    )
    addresses["julia"] = seen.value
    capsule = ctypes.cast(made, OBJECT).value
    declared(ctypes.pythonapi, "Py_DecRef", None, POINTER)(made)

    tensor = torch.from_dlpack(capsule)
    tensor[5] = tensor[4] + 10
    addresses["torch"] = tensor.data_ptr()

    legacy = np.zeros(1).__dlpack__()
    legacy_is_read_only = julia(f"is_read_only_capsule(Ptr{{Cvoid}}({id(legacy)}))")
    julia("foreach(_ -> GC.gc(), 1:3); 0")
    gc.collect()
    report = {
        "addresses": addresses,
        "values": tensor.tolist(),
        "handles": [legs["c"].tx_live_tensor_count(), legs["rust"].rust_live_tensor_count()],
        "frees_while_held": len(frees),
        "legacy_is_read_only": bool(legacy_is_read_only),
    }
    del tensor
    print(json.dumps(report | {"frees": len(frees)}))


if __name__ == "__main__":
    main(sys.argv[1])
