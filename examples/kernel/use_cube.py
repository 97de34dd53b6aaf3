import ctypes

import jax
import tensorx
import torch

assert ctypes.CDLL("./libcube.so").define_cube() == 0

x = tensorx.tensor([1.0, 2.0], dtype="float64", requires_grad=True)
tensorx.call("lab::cube", x).sum().backward()
print(x.grad)  # 3, 12

cube = tensorx.torch_operator("lab::cube")  # torch.ops.lab.cube
y = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True)
cube(y).sum().backward()
print(y.grad)  # 3, 12

jax.config.update("jax_enable_x64", True)
cube = tensorx.jax_operator("lab::cube")
print(jax.jit(jax.vmap(jax.grad(cube)))(jax.numpy.array([1.0, 2.0])))  # 3, 12
