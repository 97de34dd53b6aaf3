"""`tensorx.from_dlpack` and `from_pointer`, given every kind of producer."""

import ctypes as c
import subprocess
import sys
import weakref

import numpy as np
import pytest
import tensorx as tx
import torch
from dlpack_cases import LAYOUTS, MALFORMED, UNREADABLE, legal, malformed
from dlpack_structs import (
    CPU,
    IS_COPIED,
    PINNED,
    READ_ONLY,
    Offer,
    Source,
    capsule_name,
    capsule_of,
    new_capsule,
)
from numpy.testing import assert_array_equal


def offer(source):
    return Offer(capsule_of(source.struct), source.struct.tensor.device.values())


def test_every_legal_layout_is_held_in_place():
    for layout in LAYOUTS:
        for legacy in (False, True):
            source, expected = legal(layout, "complex128", 8, legacy=legacy)
            t = tx.from_dlpack(offer(source))
            assert (t.data_ptr(), t.is_read_only) == (expected.ctypes.data, legacy)
            assert_array_equal(np.asarray(t), expected, strict=True)
            assert_array_equal(np.from_dlpack(t.neg()), -expected)
            assert source.deleted == 0
            del t
            assert source.deleted == 1


def test_every_malformed_struct_is_a_buffer_error_that_holds_on_to_nothing():
    before = tx.live_tensor_count()
    cases = [malformed(name, legacy=legacy) for name in MALFORMED for legacy in (False, True)]
    cases.append((Source(None, (), version=(2, 0)), "version 2"))
    for source, cause in cases:
        source.on_delete = lambda: pytest.raises(ValueError, tx.zeros, (-1,))
        capsule = capsule_of(source.struct)
        with pytest.raises(BufferError, match=cause):
            tx.from_dlpack(Offer(capsule))
        assert source.deleted == 1
        assert capsule_name(capsule).startswith(b"used_")
    assert tx.live_tensor_count() == before


def test_a_bare_capsule_is_taken_once():
    a = np.arange(3.0)
    for capsule in (a.__dlpack__(), a.__dlpack__(max_version=(1, 0))):
        t = tx.from_dlpack(capsule)
        with pytest.raises(BufferError, match="already used"):
            tx.from_dlpack(capsule)
        assert t.data_ptr() == a.ctypes.data


@pytest.mark.parametrize("name", [b"other", b"dltensor_versioned2", b"", None])
def test_a_capsule_of_another_name_is_left_alone(name):
    capsule = new_capsule(UNREADABLE, name, None)
    for given in (capsule, Offer(capsule)):
        with pytest.raises(BufferError, match="capsule named"):
            tx.from_dlpack(given)
    assert capsule_name(capsule) == name


def test_a_producer_that_knows_no_max_version_gives_a_read_only_tensor():
    a = np.arange(3.0)

    class Old:
        def __dlpack__(self, stream=None):
            return a.__dlpack__()

    t = tx.from_dlpack(Old(), device="cpu", copy=False)
    assert t.data_ptr() == a.ctypes.data
    with pytest.raises(ValueError, match="read-only"):
        t.narrow(0, 1, 2).zero_()
    assert not np.from_dlpack(t).flags.writeable
    tx.from_dlpack(Old(), copy=True).zero_()
    assert a.tolist() == [0, 1, 2]


def test_a_producers_faults_come_out_as_they_are():
    class Failing:
        def __dlpack__(self, **_):
            raise AttributeError("its own")

    with pytest.raises(AttributeError, match="its own"):
        tx.from_dlpack(Failing())
    with pytest.raises(TypeError, match="capsule"):
        tx.from_dlpack(Offer(None))
    for other in (None, 3, [1.0], "text"):
        with pytest.raises(AttributeError, match="no __dlpack__"):
            tx.from_dlpack(other)
    with pytest.raises(BufferError):
        tx.from_dlpack(np.arange(3, dtype=">i4"))


def test_a_bad_argument_leaves_the_capsule_unused():
    capsule = np.ones(1).__dlpack__()
    for keywords in ({"device": "nowhere"}, {"device": 1.5}, {"copy": "yes"}):
        with pytest.raises((TypeError, ValueError)):
            tx.from_dlpack(capsule, **keywords)
    assert capsule_name(capsule) == b"dltensor"


@pytest.mark.parametrize("flags", [0, READ_ONLY, READ_ONLY | IS_COPIED])
def test_copy_true_copies_even_if_the_producer_does_not(flags):
    source, expected = legal("reversed", flags=flags)
    t = tx.from_dlpack(offer(source), copy=True)
    assert source.deleted == 1
    t.mul_scalar_(2)
    assert_array_equal(np.from_dlpack(t), 2 * expected)


def test_the_producers_own_copy_is_kept_or_refused_as_asked():
    source, _ = legal("row-major", flags=IS_COPIED)
    assert tx.from_dlpack(offer(source), copy=True).data_ptr() == source.address
    source, _ = legal("row-major", flags=IS_COPIED)
    with pytest.raises(BufferError) as caught:
        tx.from_dlpack(offer(source), copy=False)
    assert isinstance(caught.value, ValueError)
    assert source.deleted == 1


def test_pinned_memory_becomes_the_cpus_with_no_copy():
    source, _ = legal("row-major", device=(PINNED, 0))
    t = tx.from_dlpack(offer(source))
    assert t.__dlpack_device__() == (PINNED, 0)
    for given in (t, offer(legal("row-major", device=(PINNED, 0))[0])):
        assert tx.from_dlpack(given, device="cpu", copy=False).device == "cpu"
    assert tx.from_dlpack(t, device="cpu").data_ptr() == source.address


def test_a_producer_on_another_device_is_asked_to_move_its_tensor():
    asked = []

    class OnMetal:
        def __dlpack_device__(self):
            return 8, 0

        def __dlpack__(self, *, dl_device=None, **_):
            asked.append(dl_device)
            if dl_device is None:
                return capsule_of(Source(UNREADABLE, (4,), device=(8, 0)).struct)
            return capsule_of(legal("reversed", flags=IS_COPIED)[0].struct)

    assert np.from_dlpack(tx.from_dlpack(OnMetal(), device="cpu")).tolist() == [4, 3, 2, 1]
    assert asked == [(CPU, 0)]
    for given, device in ((OnMetal(), "cpu"), (np.ones(2), "cuda:0"), (tx.zeros((2,)), "cuda:0")):
        with pytest.raises(BufferError) as caught:
            tx.from_dlpack(given, device=device, copy=False)
        assert isinstance(caught.value, ValueError)
    with pytest.raises(BufferError, match="metal"):
        tx.from_dlpack(np.ones(2), device=(8, 0))


class Subclass(torch.Tensor):
    pass


class Overriding(torch.Tensor):
    def __dlpack__(self, **keywords):
        return super().__dlpack__(**keywords)


LAZY = {
    "imag of conj": (lambda: torch.tensor([1 + 2j]).conj().imag, [-2]),
    "conj": (lambda: torch.tensor([1 + 2j]).conj(), [1 - 2j]),
    "adjoint": (lambda: torch.tensor([[1j, 2j]]).mH, [[-1j], [-2j]]),
    "negated integers": (lambda: torch._neg_view(torch.tensor([3])), [-3]),
    "zeros": (lambda: torch._efficientzerotensor(2), [0, 0]),
    "zeros at an offset": (lambda: torch._efficientzerotensor(9)[7:], [0, 0]),
    "subclass": (lambda: torch.tensor([1j]).as_subclass(Subclass).conj().imag, [-1]),
    "own __dlpack__": (lambda: torch.tensor([1j]).as_subclass(Overriding).conj().imag, [-1]),
}


@pytest.mark.parametrize("name", LAZY)
def test_a_lazy_torch_tensor_is_refused_or_copied_with_its_true_values(name):
    make, expected = LAZY[name]
    for keywords in ({}, {"copy": False}, {"device": "cpu"}):
        with pytest.raises(BufferError, match="lazily"):
            tx.from_dlpack(make(), **keywords)
    assert np.from_dlpack(tx.from_dlpack(make(), copy=True)).tolist() == expected


def test_a_torch_tensor_that_requires_grad_must_be_detached():
    leaf = torch.ones(2, requires_grad=True)
    for given in (leaf, leaf * 2, torch.nn.Parameter(leaf), leaf.as_subclass(Overriding)):
        for copy in (None, True, False):
            with pytest.raises(BufferError, match="detach"):
                tx.from_dlpack(given, copy=copy)
        assert tx.from_dlpack(given.detach()).data_ptr() == given.data_ptr()


@pytest.mark.parametrize("libtorch_is_loaded", [False, True])
def test_the_refusals_hold_before_and_after_the_first_operator(libtorch_is_loaded):
    program = f"""
import pytest, tensorx as tx, torch
if {libtorch_is_loaded}:
    tx.ones([1]).relu()
x = torch.tensor([[1 + 2j], [3 + 4j]])
leaf = torch.ones(2, 1, requires_grad=True)
lazy = [x.conj(), x.conj().imag, x.conj().imag.detach(), torch._efficientzerotensor(2)]
for odd in [*lazy, leaf, leaf[0]]:
    with torch.no_grad(), pytest.raises(BufferError, match="lazily|detach"):
        tx.from_dlpack(odd)
assert tx.from_dlpack(x.imag).tolist() == [[2], [4]]
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_torch_tensor_with_no_strided_memory_is_refused():
    for given in (torch.eye(2).to_sparse(), torch.eye(2).to_mkldnn()):
        with pytest.raises(BufferError):
            tx.from_dlpack(given)
    with pytest.raises(BufferError, match="meta"):
        tx.from_dlpack(torch.ones(2, device="meta"))


def test_an_import_keeps_its_layout_when_torch_changes_the_source():
    source = torch.arange(6).reshape(2, 3)
    t = tx.from_dlpack(source)
    source.t_().unsqueeze_(0)
    assert np.from_dlpack(t).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_from_pointer_calls_its_deleter_once_after_the_last_user():
    a, deleted = np.arange(6, dtype="int32"), []
    t = tx.from_pointer(a.ctypes.data, (3, 2), "int32", strides=(1, 3), deleter=deleted.append)
    taken = torch.from_dlpack(t.narrow(0, 1, 2))
    del t
    assert (taken.tolist(), deleted) == ([[1, 4], [2, 5]], [])
    del taken
    assert deleted == [a.ctypes.data]


def test_from_pointer_keeps_its_owner_and_the_read_only_flag():
    a = np.arange(4.0)
    owner = weakref.ref(a)
    t = tx.from_pointer(a.ctypes.data, [4], np.float64, owner=a, read_only=True)
    del a
    with pytest.raises(ValueError, match="read-only"):
        t.zero_()
    assert owner().tolist() == np.asarray(t).tolist()
    del t
    assert owner() is None


def test_from_pointer_gives_a_c_function_the_whole_address():
    libc = c.CDLL(None)
    libc.strdup.restype = c.c_void_p
    text = c.create_string_buffer(b"BHI")
    # With no argtypes, as here, ctypes would pass an integer's low 32 bits.
    tx.from_pointer(c.addressof(text), (3,), "uint8", deleter=libc.strlen)
    t = tx.from_pointer(libc.strdup(text), (3,), "uint8", deleter=libc.free)
    assert bytes(t) == b"BHI"


def test_from_pointer_takes_over_even_when_it_fails():
    sound = {"address": UNREADABLE, "shape": (2,), "dtype": "float32"}
    faults = [{"address": 0}, {"address": -8}, {"address": 2**64}, {"shape": (-1,)}]
    faults += [{"shape": "2"}, {"dtype": "real"}, {"strides": (1, 1)}, {"device": "nowhere"}]
    for fault in faults:
        deleted, arguments = [], sound | fault
        with pytest.raises((TypeError, ValueError, OverflowError)):
            tx.from_pointer(**arguments, deleter=deleted.append)
        assert deleted == [arguments["address"]]
    with pytest.raises(TypeError, match="deleter"):
        tx.from_pointer(**sound, deleter=5)


def test_a_deleters_exception_is_reported_and_goes_no_further():
    reported = []
    sys.unraisablehook = lambda event: reported.append(event.exc_type)
    tx.from_pointer(UNREADABLE, (1,), "int8", deleter=lambda _: 1 / 0)
    assert reported == [ZeroDivisionError]
