"""PyTorch's operators and autograd on any library's memory, through one stable C ABI."""

# ruff: noqa: F403

import sys as _sys

from . import _fft, _install, _linalg, _methods, _special
from . import cuda as cuda
from ._autograd import custom_function as custom_function
from ._autograd import enable_grad as enable_grad
from ._autograd import no_grad as no_grad
from ._conversions import as_tensor as as_tensor
from ._conversions import from_numpy as from_numpy
from ._conversions import from_torch as from_torch
from ._conversions import is_tensor as is_tensor
from ._dtypes import *
from ._install import get_include as get_include
from ._kernels import *
from ._models import *
from ._native import *
from ._native import __version__ as __version__
from ._optimizers import *
from ._ranks import *
from ._training import *

fft = _fft
linalg = _linalg
special = _special
_sys.modules.update({"tensorx.fft": fft, "tensorx.linalg": linalg, "tensorx.special": special})

_methods.add_to_tensor()
_install.offer_torch()
