"""A defined operator in JAX. XLA calls the library's handler, which runs the kernel."""

import importlib
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

from ._kernels import described
from ._native import kernels

TARGET = "tensorx_defined_operator"
LOCK = threading.Lock()
# The XLA platforms that do not have our handler yet, each with our name for one of its devices.
UNREGISTERED = {"cpu": "cpu", "CUDA": "cuda:0"}
# What an argument of each type must be turned into.
CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "int": operator.index,
    "SymInt": operator.index,
    "float": lambda number: number.__float__(),
    "complex": lambda number: complex(+number),
    "Scalar": lambda number: number if isinstance(number, bool) else +number,
    "bool": lambda flag: {False: False, True: True}[flag],
    "str": str.__str__,
}
# The types of number that may be traced, and what each is cast to.
TRACED_AS = {"int": int, "SymInt": int, "float": float, "bool": bool}


def prepared_jax() -> Any:
    """The module `jax`, with our handler registered."""
    jax: Any = importlib.import_module("jax")
    with LOCK:
        while UNREGISTERED:
            platform, device = UNREGISTERED.popitem()
            jax.ffi.register_ffi_target(TARGET, kernels.xla_handler(device), platform=platform)
    return jax


class Call:
    """One call of an operator, as a differentiable JAX function.

    `known` holds the numbers and strings that are constant while JAX traces, by position. The other
    arguments are the *operands*: the tensors, and any numbers that are being traced.
    """

    def __init__(self, definition: dict[str, Any], known: dict[int, Any]) -> None:
        self.jax: Any = importlib.import_module("jax")
        self.definition, self.known, self.name = definition, known, definition["name"]
        parameters = enumerate(definition["parameters"])
        self.parameters = [parameter for at, parameter in parameters if at not in known]
        self.function = self.jax.custom_vjp(self.results)
        self.function.defvjp(self.recorded, self.gradients, symbolic_zeros=True)

    def is_floating(self, array: Any) -> bool:
        return bool(self.jax.numpy.issubdtype(array.dtype, self.jax.numpy.inexact))

    def run(self, operands: Sequence[Any], results: Sequence[Any], backward: bool) -> list[Any]:
        """Has XLA call the kernel or the backward. `results` describes what it will give."""
        numpy = importlib.import_module("numpy")

        def layout(array: Any) -> list[int]:
            # XLA's compiler divides by zero when it transposes an empty array.
            by_columns = self.definition["column_major"] and 0 not in array.shape
            return sorted(range(array.ndim), reverse=by_columns)

        def attribute(value: Any) -> Any:
            if isinstance(value, complex):
                return numpy.array([value.real, value.imag])
            return {int: numpy.int64, float: numpy.float64}.get(type(value), type(value))(value)

        attributes = {f"value{at}": attribute(value) for at, value in self.known.items()}
        # JAX reuses a call whose attributes compare equal, as 1 and 1.0 do, or 0.0 and -0.0. Their
        # spelling tells them apart.
        attributes["spelling"] = ascii(self.known)
        function = self.jax.ffi.ffi_call(
            TARGET,
            [self.jax.ShapeDtypeStruct(result.shape, result.dtype) for result in results],
            vmap_method="sequential",
            input_layouts=list(map(layout, operands)),
            output_layouts=list(map(layout, results)),
        )
        return list(function(*operands, operator=self.name, backward=backward, **attributes))

    def outline(self, operands: Sequence[Any]) -> list[Any]:
        """The shape and dtype of each result."""
        arguments, others = [], iter(operands)
        for at, parameter in enumerate(self.definition["parameters"]):
            given = self.known[at] if at in self.known else next(others)
            if parameter["type"] == "Tensor":
                given = (given.shape, given.dtype.name)
            elif at not in self.known:
                given = 0  # A signature of shapes never reads a number.
            arguments.append(given)
        results = []
        for index in range(self.definition["results"]):
            shape, dtype = kernels.result(self.name, arguments, index)
            if self.jax.dtypes.canonicalize_dtype(dtype).name != dtype:
                raise TypeError(f"{self.name}: a result is {dtype}; turn jax_enable_x64 on")
            results.append(self.jax.ShapeDtypeStruct(tuple(shape), dtype))
        return results

    def results(self, *operands: Any) -> list[Any]:
        return self.run(operands, self.outline(operands), False)

    def recorded(self, *primals: Any) -> tuple[list[Any], list[Any]]:
        """The forward rule of `custom_vjp`: the results, and the operands for `gradients`."""
        for parameter, primal in zip(self.parameters, primals, strict=True):
            if primal.perturbed and parameter["type"] != "Tensor":
                raise TypeError(
                    f"{self.name} has no derivative by `{parameter['name']}`, which is a number; "
                    "make it a Tensor in the schema"
                )
        operands = [primal.value for primal in primals]
        return self.function(*operands), operands

    def gradients(self, operands: list[Any], cotangents: list[Any]) -> tuple[Any, ...]:
        """The backward rule of `custom_vjp`: a gradient, or None, for each operand."""
        jnp, backward = self.jax.numpy, self.definition["backward"]
        if backward is None:
            raise NotImplementedError(
                f"{self.name} has no derivative: it was defined with no backward"
            )
        # A backward follows PyTorch, whose complex gradients are the conjugates of JAX's.
        given = [
            jnp.conj(cotangent)
            if self.is_floating(result)
            and not isinstance(cotangent, self.jax.custom_derivatives.SymbolicZero)
            else jnp.zeros(result.shape, result.dtype)
            for cotangent, result in zip(cotangents, self.outline(operands), strict=True)
        ]
        tensors = [at for at, each in enumerate(self.parameters) if each["type"] == "Tensor"]
        wanted = [at for at in tensors if self.is_floating(operands[at])]
        if self.definition["backward_is_kernel"]:
            found = self.backward_kernel([*operands, *given], wanted)
        else:
            found = Call(described(backward), self.known).function(*operands, *given)
        if len(found) not in (len(tensors), len(wanted)):
            raise ValueError(
                f"{backward} gives {len(found)} gradients, "
                f"but {self.name} had {len(wanted)} floating tensors"
            )
        placed = dict(zip(wanted if len(found) == len(wanted) else tensors, found, strict=True))
        for at in wanted:
            gradient, operand = placed[at], operands[at]
            if not self.is_floating(gradient) or gradient.shape != operand.shape:
                raise ValueError(
                    f"{backward} gives a gradient that is {gradient.dtype} {gradient.shape} for an "
                    f"argument of {self.name} that is {operand.dtype} {operand.shape}; "
                    "correct its shapes or dtypes"
                )
        return tuple(
            jnp.conj(placed[at]).astype(operand.dtype) if at in wanted else None
            for at, operand in enumerate(operands)
        )

    def backward_kernel(self, operands: list[Any], wanted: list[int]) -> Any:
        """Runs the backward kernel, as a step that JAX refuses to differentiate again."""

        def refuse(*_: object) -> None:
            raise NotImplementedError(
                f"{self.name} has no second derivative: its backward is a kernel; to get one, "
                "give the name of another defined operator as its backward"
            )

        run = self.jax.custom_jvp(lambda *all: self.run(all, [all[at] for at in wanted], True))
        run.defjvp(refuse)
        return run(*operands)


def bound(definition: dict[str, Any], args: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
    """The arguments in the schema's order."""
    name, parameters = definition["name"], definition["parameters"]
    positional = [each["name"] for each in parameters if not each["keyword_only"]]
    if len(args) > len(positional):
        raise TypeError(f"{name}: it takes {len(positional)} arguments, but got {len(args)}")
    given = dict(zip(positional, args, strict=False))
    for keyword in keywords:
        if keyword in given or all(each["name"] != keyword for each in parameters):
            raise TypeError(f"{name}: argument `{keyword}` is unknown, or given twice")
    values = [(given | keywords).get(each["name"], each["default"]) for each in parameters]
    for parameter, value in zip(parameters, values, strict=True):
        if value is None:
            raise TypeError(f"{name}: argument `{parameter['name']}` is missing")
    return values


def operator_named(name: str) -> Callable[..., Any]:
    definition, jax = described(name), prepared_jax()

    def function(*args: Any, **keywords: Any) -> Any:
        operands, known = [], {}
        for at, value in enumerate(bound(definition, args, keywords)):
            label, kind = (definition["parameters"][at][key] for key in ("name", "type"))
            if kind == "Tensor":
                operands.append(jax.numpy.asarray(value))
            elif isinstance(value, jax.core.Tracer):
                is_number = kind in TRACED_AS and value.shape == ()
                if not is_number or definition["shapes"] is None:
                    raise TypeError(f"{name}: argument `{label}` is traced; make it static")
                if not jax.numpy.can_cast(value.dtype, TRACED_AS[kind], "same_kind"):
                    raise TypeError(f"{name}: argument `{label}` must be {kind}")
                operands.append(value.astype(TRACED_AS[kind]))
            else:
                try:
                    plain = value.item() if getattr(value, "shape", None) == () else value
                    known[at] = CONVERSIONS[kind](plain)
                except (AttributeError, KeyError, TypeError):
                    raise TypeError(f"{name}: argument `{label}` must be {kind}") from None
        results = Call(definition, known).function(*operands)
        return results[0] if len(results) == 1 else tuple(results)

    function.__name__ = function.__qualname__ = name.replace("::", "_").replace(".", "_")
    return function
