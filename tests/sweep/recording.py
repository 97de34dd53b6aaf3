"""usage: recording.py FILE

Writes down valid calls, taken from PyTorch's own samples, for the sweep to mutate. One recording
serves every version of PyTorch.
"""

import contextlib
import ctypes
import itertools
import os
import pickle
import re
import sys
import warnings
from collections import defaultdict
from pathlib import Path

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES, KEPT, LARGEST = 40, 6, 700
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
PLAIN = (bool, int, float, complex, str, type(None), torch.dtype, torch.layout, torch.memory_format)


def is_storable(value):
    if not torch.is_tensor(value):
        return isinstance(value, (*PLAIN, torch.device))
    is_ordinary = value.layout == torch.strided and value.is_cpu and not value.is_quantized
    return is_ordinary and value.numel() <= LARGEST and value.dtype != torch.complex32


def stored(value):
    if not torch.is_tensor(value):
        return value
    return value.detach().resolve_conj().resolve_neg().numpy().copy()


def form_of(value):
    """What two calls share if they are of one kind."""
    if torch.is_tensor(value):
        return "tensor"
    if isinstance(value, list | tuple):
        return tuple(map(form_of, value))
    return value if isinstance(value, bool | str) else type(value)


class Calls:
    """For each name, the calls that have the most elements of their kind, up to a few dozen."""

    def __init__(self):
        self.kinds = defaultdict(dict)

    def add(self, name, arguments, results=()):
        leaves = tree_leaves((arguments, results))
        if not all(map(is_storable, leaves)):
            return
        sizes = [leaf.numel() for leaf in tree_leaves(arguments) if torch.is_tensor(leaf)]
        worth = (min(sizes, default=1) > 0, min(sum(sizes), 24), -sum(sizes))
        kind = (*arguments, *map(form_of, arguments.values()))
        if kind not in self.kinds[name] or worth > self.kinds[name][kind][0]:
            with contextlib.suppress(TypeError):  # NumPy lacks a few dtypes.
                self.kinds[name][kind] = (worth, tree_map(stored, (arguments, list(results))))

    def best(self):
        def ranked(kinds):
            return sorted(kinds.values(), key=lambda entry: entry[0][:2], reverse=True)

        return {name: [c for _, c in ranked(k)[:KEPT]] for name, k in self.kinds.items() if k}


class Recorder(TorchDispatchMode):
    """In inference mode it sees a composite operator whole, and then its parts."""

    def __init__(self):
        super().__init__()
        self.calls = Calls()

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        names = (argument.name for argument in func._schema.arguments)
        given = dict(zip(names, args, strict=False)) | kwargs
        if func._schema.is_mutable:
            given = tree_map(lambda v: v.clone() if torch.is_tensor(v) else v, given)
        if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), COMPOSITE):
            with self:
                results = func._op_dk(COMPOSITE, *args, **kwargs)
        else:
            results = func(*args, **kwargs)
        self.calls.add(func.name(), given, tree_leaves(results))
        return results


def record():
    recorder, functions = Recorder(), Calls()
    for info in op_db:
        supported = info.supported_dtypes("cpu")
        dtypes = [torch.float32, torch.float64, torch.complex64, torch.int64, torch.bool]
        dtype = next((dtype for dtype in dtypes if dtype in supported), None)
        if dtype is None or "masked." in info.name:
            continue
        torch.manual_seed(0)
        own = Calls()
        for sample in itertools.islice(info.sample_inputs("cpu", dtype), SAMPLES):
            own.add("", dict(enumerate([sample.input, *sample.args])) | sample.kwargs)
        for arguments, _ in own.best().get("", []):
            arguments = tree_map(lambda v: torch.tensor(v) if hasattr(v, "flags") else v, arguments)
            functions.add(re.sub(r"^nn\.functional\.", "", info.name).replace(".", "_"), arguments)
            args = [value for key, value in arguments.items() if isinstance(key, int)]
            keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
            with contextlib.suppress(Exception), torch.inference_mode(), recorder:
                info.op(*args, **keywords)
    return {"operators": recorder.calls.best(), "functions": functions.best()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # New memory holds zeros, so that a tensor which is never written is the same in each run.
    ctypes.CDLL(None).mallopt(-6, 0xFF)
    draft = Path(f"{sys.argv[1]}.{os.getpid()}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(pickle.dumps(record()))
    draft.rename(sys.argv[1])
