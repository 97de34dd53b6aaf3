"""The module in a Python process, with PyTorch or without."""

import contextlib
import os
import threading

import pytest
import tensorx as tx
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint


def test_defaults_are_read_right_under_a_decimal_comma(python, locales):
    script = """
        import locale, tensorx as tx
        locale.setlocale(locale.LC_NUMERIC, "comma")
        x = tx.tensor([-100.0, 0.25])
        print(tx.call("leaky_relu", x).tolist(), tx.call("hardshrink", x).tolist())
        print(locale.localeconv()["decimal_point"], repr(tx.tensor(0.5)))
    """
    assert python(script, **locales).startswith("[-1.0, 0.25] [-100.0, 0.0]\n, tensor(0.5")


def test_a_default_that_the_hosts_pytorch_misread_is_not_used(python, locales):
    script = """
        import locale
        locale.setlocale(locale.LC_NUMERIC, "comma")
        import torch, tensorx as tx
        x = tx.tensor([-100.0])
        print(tx.call("leaky_relu", x, 0.5).item())
        try:
            print(tx.call("leaky_relu", x).item())
        except NotImplementedError as error:
            print(error)
    """
    given, left_out = python(script, **locales).splitlines()
    assert given == "-50.0"
    assert left_out == "-1.0" or "decimal comma" in left_out


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("calls_us", [False, True])
def test_a_forked_child_keeps_pytorchs_thread_count(calls_us):
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    tx.ones([1 << 18]).sum()
    if (child := os.fork()) == 0:
        is_right = not calls_us or tx.ones([1 << 18]).sum().item() == 1 << 18
        os._exit(torch.get_num_threads() if is_right else 99)
    torch.set_num_threads(before)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3


def test_a_subinterpreter_is_refused_and_the_main_one_goes_on(python):
    script = """
        try:
            import _interpreters as interpreters
        except ImportError:
            import _xxsubinterpreters as interpreters
        inner = "try: import tensorx\\nexcept ImportError: print('refused', flush=True)"
        interpreters.run_string(interpreters.create(), inner)
        import tensorx as tx
        print(tx.from_buffer(b"a").tolist(), flush=True)
        interpreters.run_string(interpreters.create(), inner)
    """
    assert python(script) == "refused\n[97]\nrefused\n"


@pytest.mark.parametrize("mode, inside", [(tx.no_grad, False), (tx.enable_grad, True)])
def test_threads_that_share_one_mode_object_keep_their_own_modes(mode, inside):
    shared, entered, leave, seen = mode(), threading.Event(), threading.Event(), []

    def work():
        with shared:
            entered.set()
            leave.wait()
            seen.append(tx.is_grad_enabled())
        seen.append(tx.is_grad_enabled())

    worker = threading.Thread(target=work)
    worker.start()
    entered.wait()
    with tx.no_grad():
        with shared:
            leave.set()
            worker.join()
        seen.append(tx.is_grad_enabled())
    assert seen == [inside, True, False] and tx.is_grad_enabled()


class Counting(TorchDispatchMode):
    seen = 0

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.seen += 1
        return op(*args, **(kwargs or {}))


def in_a_backward_callback(action):
    seen = []
    function = tx.custom_function(lambda x: x * 1, lambda i, o, g: seen.append(action()) or g[0])
    function(tx.ones([1], requires_grad=True)).sum().backward()
    return seen[0]


def product():
    return torch.ones(2, 2) @ torch.ones(2, 2)


@pytest.mark.parametrize("outer", [contextlib.nullcontext, lambda: torch.autocast("cpu")])
def test_a_callback_runs_under_its_callers_modes(outer):
    def observe():
        with Counting() as own:
            dtype = product().dtype
        return dtype, own.seen > 0, (tx.ones([2, 2]) @ tx.ones([2, 2])).dtype

    with outer():
        assert in_a_backward_callback(observe) == observe()


def test_a_dispatch_mode_sees_a_callbacks_operators_and_none_of_ours():
    with Counting() as alone:
        product()
    with Counting() as around:
        in_a_backward_callback(product)
    assert around.seen == alone.seen > 0


def test_saved_tensor_hooks_see_a_callbacks_graph_and_none_of_ours():
    packed = []

    def square():
        return torch.ones(1, requires_grad=True).square()

    with torch.autograd.graph.saved_tensors_hooks(lambda t: packed.append(t) or t, lambda t: t):
        x, saved = tx.ones([2], requires_grad=True), tx.ones([2])
        loss = (x * saved).sum()
        assert not packed
        in_a_backward_callback(torch.enable_grad()(square))
    assert len(packed) == 1
    saved.zero_()
    with pytest.raises(ValueError, match="modified by an inplace"):
        loss.backward()


@pytest.mark.parametrize("reentrant", [False, True])
def test_our_backward_pass_runs_inside_pytorchs_checkpoint(reentrant):
    def step(x):
        with tx.enable_grad():
            w = tx.tensor([1.0, 2.0], requires_grad=True)
            (w * w).sum().backward()
        return (x * torch.from_dlpack(w.grad)).sin()

    x, slope = torch.ones(2, requires_grad=True), torch.tensor([2.0, 4.0])
    checkpoint(step, x, use_reentrant=reentrant).sum().backward()
    torch.testing.assert_close(x.grad, slope * slope.cos())


def test_torchscript_is_read_right_under_a_decimal_comma(python, locales):
    script = """
        import locale, os, tensorx as tx
        locale.setlocale(locale.LC_NUMERIC, os.environ["NUMBERS"])
        # Its batch norm's `eps` is a fraction in the model's source text.
        model = tx.Program(os.environ["TENSORX_TORCHSCRIPT_FILES"] + "/scripted.pt")
        print(model(tx.ones([1, 4])).tolist())
    """
    assert python(script, NUMBERS="comma", **locales) == python(script, NUMBERS="C")
