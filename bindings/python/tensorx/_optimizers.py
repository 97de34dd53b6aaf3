"""Optimizers, clipping and loss scaling. `tensorx` exports the names in `__all__`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping

from ._models import state_items
from ._native import Tensor, training

__all__ = [
    "LBFGS",
    "SGD",
    "Adam",
    "AdamW",
    "GradScaler",
    "Optimizer",
    "clip_grad_norm_",
    "clip_grad_value_",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    _Tensors: TypeAlias = Tensor | Iterable[Tensor] | Mapping[str, Tensor]
    _Params: TypeAlias = _Tensors | Iterable[Mapping[str, Any]]

_FLAGS = {"amsgrad", "capturable", "decoupled_weight_decay", "maximize", "nesterov"}
_COUNTS = {"history_size", "max_eval", "max_iter"}


def listed(params: Any) -> list[Any]:
    """`params` as a list. A mapping is sorted by name, as it is in every language."""
    if isinstance(params, Mapping):
        return [params[name] for name in sorted(params)]
    if isinstance(params, set | frozenset):
        raise TypeError("parameters must be in a fixed order, which a set lacks; use a list")
    return [params] if isinstance(params, Tensor) else list(params)


def _options(keywords: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """`torch.optim`'s keywords as the library's options."""
    options: list[tuple[str, Any]] = []
    for name, value in keywords.items():
        if name == "betas":
            if len(value) != 2:
                raise ValueError(f"`betas` must be two numbers, not {value!r}")
            options += zip(("beta1", "beta2"), value, strict=True)
        elif name == "line_search_fn":
            if value not in (None, "strong_wolfe"):
                raise ValueError(f"`line_search_fn` must be None or 'strong_wolfe', not {value!r}")
            options.append(("strong_wolfe", float(value is not None)))
        elif name in _FLAGS:
            options.append((name, float(bool(value))))
        elif name != "max_eval" or value is not None:
            options.append((name, value))
    return options


class _Group(MutableMapping[str, "Any"]):
    """One of `param_groups`. Options are read from and written to the optimizer itself."""

    def __init__(
        self, stepper: training.Stepper, index: int, names: Iterable[str], rest: dict[str, Any]
    ) -> None:
        self._stepper, self._index, self._names, self._rest = stepper, index, list(names), rest

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            return self._rest[name]
        if name == "betas":
            return tuple(self._stepper.option(self._index, each) for each in ("beta1", "beta2"))
        if name == "line_search_fn":
            return "strong_wolfe" if self._stepper.option(self._index, "strong_wolfe") else None
        value = self._stepper.option(self._index, name)
        return bool(value) if name in _FLAGS else int(value) if name in _COUNTS else value

    def __setitem__(self, name: str, value: Any) -> None:
        if name == "params":
            raise ValueError("a group's parameters are fixed; use add_param_group")
        if name in self._names:
            self._stepper.set_options(self._index, _options({name: value}))
        else:
            self._rest[name] = value

    def __delitem__(self, name: str) -> None:
        if name == "params" or name in self._names:
            raise ValueError(f"a group must have {name!r}")
        del self._rest[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._rest, *self._names])

    def __len__(self) -> int:
        return len(self._rest) + len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))


class Optimizer:
    """What `SGD`, `Adam`, `AdamW` and `LBFGS` share. They follow `torch.optim` step for step.

    `params` is a list of tensors, a mapping of them such as `Program.parameters()`, or a list of
    groups. A group is a dict with "params" and any options. The optimizer keeps the tensors alive,
    and updates them in place.

    To change a learning rate, set `param_groups[i]["lr"]`. The keywords `foreach` and `fused` are
    accepted but change nothing, since every step is fused.
    """

    # The library's `TX_OPTIMIZER_` value.
    _kind: int

    def __init__(self, params: _Params, *, differentiable: bool = False, **defaults: Any) -> None:
        if not hasattr(self, "_kind"):
            raise TypeError("Optimizer is only a base class; use SGD, Adam, AdamW or LBFGS")
        if differentiable:
            raise NotImplementedError("autograd cannot record an optimizer's step")
        self.defaults = defaults
        self._option_names = list(defaults)
        self.param_groups: list[MutableMapping[str, Any]] = []
        self._stepper = training.Stepper(self._kind, _options(defaults))
        if isinstance(params, Mapping) and not isinstance(
            params.get("params", None), Tensor | None
        ):
            raise TypeError("optimizer: `params` is one group; put it in a list")
        items = listed(params)
        if not items:
            raise ValueError("an optimizer needs parameters, but `params` is empty")
        for group in items if isinstance(items[0], Mapping) else [{"params": items}]:
            self.add_param_group(group)

    def __repr__(self) -> str:
        return f"<tensorx.{type(self).__name__} of {len(self.param_groups)} groups>"

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds a group: a dict with "params", and any options that differ from `defaults`."""
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError("a group must be a dict with 'params'")
        rest = {**param_group, "params": tuple(listed(param_group["params"]))}
        own = {name: rest.pop(name, self.defaults[name]) for name in self._option_names}
        self._stepper.add_group(rest["params"], _options(own))
        index = len(self.param_groups)
        self.param_groups.append(_Group(self._stepper, index, self._option_names, rest))

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops every parameter's gradient. With `set_to_none=False`, zeroes it in place."""
        self._stepper.zero_grad(bool(set_to_none))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates each parameter that has a gradient.

        `closure()` must clear the gradients, compute them again and return the loss. `step` then
        returns the first such loss. If `closure` raises, parameters and state do not change.
        """
        if closure is None:
            return self._stepper.step(None)
        first: list[Any] = []

        def evaluate() -> float:
            loss = closure()
            first[:] = first or [loss]
            return self._number(loss)

        self._stepper.step(evaluate)
        return first[0]

    def _number(self, loss: Any) -> float:
        """The loss for the library. Only L-BFGS needs it, and reading it would wait for a GPU."""
        return 0.0

    def state_dict(self) -> dict[str, Tensor]:
        """The optimizer's state and options, as a flat dict that `save_safetensors` takes.

        The moments and step counts are not copies, so the next step changes them.
        """
        return self._stepper.state_dict()

    def load_state_dict(self, mapping: Mapping[str, object]) -> None:
        """Copies in a `state_dict()`, options included. If it does not fit, nothing changes."""
        self._stepper.load_state_dict(state_items(mapping))


class SGD(Optimizer):
    """`torch.optim.SGD`. With `capturable`, a replayed CUDA graph sees a new `lr`."""

    _kind = 1

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            differentiable=differentiable,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            capturable=capturable,
        )


class Adam(Optimizer):
    """`torch.optim.Adam`. With `capturable`, a replayed CUDA graph sees a new `lr`."""

    _kind = 2

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(
            params,
            differentiable=differentiable,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            capturable=capturable,
            decoupled_weight_decay=decoupled_weight_decay,
        )


class AdamW(Optimizer):
    """`torch.optim.AdamW`. With `capturable`, a replayed CUDA graph sees a new `lr`."""

    _kind = 3

    def __init__(
        self,
        params: _Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            differentiable=differentiable,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            capturable=capturable,
        )


class LBFGS(Optimizer):
    """`torch.optim.LBFGS`. It has one group, and its `step` needs a closure."""

    _kind = 4

    def __init__(
        self,
        params: _Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            max_iter=max_iter,
            max_eval=max_eval,
            tolerance_grad=tolerance_grad,
            tolerance_change=tolerance_change,
            history_size=history_size,
            line_search_fn=line_search_fn,
            maximize=maximize,
        )

    def _number(self, loss: Any) -> float:
        if loss is None:
            raise TypeError("LBFGS: the closure must return the loss, not None")
        return float(loss)


def clip_grad_norm_(
    parameters: _Tensors, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Tensor:
    """Scales the gradients so that their joint norm is at most `max_norm`; gives the old norm."""
    params = listed(parameters)
    return training.clip_norm(params, max_norm, float(norm_type), bool(error_if_nonfinite))


def clip_grad_value_(parameters: _Tensors, clip_value: float) -> None:
    """Clamps each element of the gradients to between `-clip_value` and `clip_value`."""
    training.clip_value(listed(parameters), clip_value)


class GradScaler:
    """Scales the loss so that small float16 gradients survive, like `torch.amp.GradScaler`.

    `device` is ignored: the scaler works on whichever device the loss is on.
    """

    def __init__(
        self,
        device: object = None,
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if isinstance(device, int | float):
            raise TypeError("GradScaler: the first argument is the device; pass `init_scale=`")
        self._scaler = training.Scaler(init_scale, growth_factor, backoff_factor, growth_interval)
        self._enabled = bool(enabled)

    def scale(self, outputs: Tensor) -> Tensor:
        """The loss times the scale, to start the backward pass from."""
        return self._scaler.scale(outputs) if self._enabled else outputs

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the optimizer's gradients by the scale now, so that they can be clipped."""
        if self._enabled:
            self._scaler.unscale(_stepper_of(optimizer))

    def step(self, optimizer: Optimizer) -> None:
        """Unscales the gradients, if you have not, and steps unless one is NaN or infinite."""
        if not self._enabled:
            optimizer.step()
            return
        stepper = _stepper_of(optimizer)
        # The library takes the step itself, so an override would silently be left out.
        if getattr(optimizer.step, "__func__", None) is not Optimizer.step:
            raise TypeError(
                f"GradScaler.step: it cannot call this {type(optimizer).__name__}'s own `step`; "
                "do that method's extra work before or after `scaler.step` instead"
            )
        self._scaler.step(stepper)

    def update(self) -> None:
        """Ends the iteration, and sets the scale for the next one."""
        if self._enabled:
            self._scaler.update()

    def get_scale(self) -> float:
        """The scale, or 1 if the scaler is not enabled."""
        return self._scaler.get_scale() if self._enabled else 1.0

    def state_dict(self) -> dict[str, Tensor]:
        """Its settings and its progress, as a flat dict for `save_safetensors`."""
        return self._scaler.state_dict()

    def load_state_dict(self, mapping: Mapping[str, object]) -> None:
        """Restores a `state_dict()`. If it does not fit, nothing changes."""
        self._scaler.load_state_dict(state_items(mapping))


def _stepper_of(optimizer: object) -> training.Stepper:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"GradScaler: expected an optimizer of tensorx's, not {type(optimizer)}")
    return optimizer._stepper
