"""`live_bytes` and `register_memory_hook`."""

import gc
import sys

import numpy as np
import pytest
import tensorx as tx

MIB = 2**20


def test_live_bytes_counts_an_import_once_with_its_views():
    gc.collect()
    before = tx.live_bytes()
    t = tx.from_dlpack(np.zeros(MIB, np.uint8))
    half = t[::2]
    del t
    assert tx.live_bytes("cpu") - before == MIB
    del half
    assert (tx.live_bytes(), tx.live_bytes("cuda:1")) == (before, 0)


def test_a_hook_hears_of_pressure_until_it_is_removed():
    heard, garbage = [], []
    with tx.register_memory_hook(lambda *cause: (heard.append(cause), garbage.clear())):
        for _ in range(100):
            garbage.append(tx.empty(4 * MIB))
        assert ("cpu", "mild") in heard and len(garbage) < 50
        with pytest.raises(MemoryError):
            tx.empty(2**58)
        assert heard[-1] == ("cpu", "exhausted")
    heard.clear()
    with pytest.raises(MemoryError):
        tx.empty(2**58)
    assert heard == []


def test_what_a_hook_raises_is_reported_and_does_not_replace_the_error(monkeypatch):
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_type))
    with tx.register_memory_hook(lambda *_: 1 / 0), pytest.raises(MemoryError):
        tx.zeros(2**58)
    assert reported == [ZeroDivisionError]
    with pytest.raises(TypeError, match="a function"):
        tx.register_memory_hook(3)
