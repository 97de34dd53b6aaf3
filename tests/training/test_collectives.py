"""Python's own collectives, between two ranks that are threads."""

from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import numpy as np
import pytest
import tensorx as tx


def on_both(work):
    inboxes = Queue(), Queue()

    def as_rank(rank):
        def collective(operation, data, root):
            own = np.asarray(data)
            inboxes[1 - rank].put(own.copy())
            other = inboxes[rank].get(timeout=120)
            if operation != "broadcast":
                {"max": np.maximum, "sum": np.add}[operation](own, other, out=own)
            elif rank != root:
                own[:] = other

        return work(rank, collective)

    with ThreadPoolExecutor(2) as pool:
        return [pool.submit(as_rank, rank) for rank in (0, 1)]


def test_ranks_share_parameters_and_a_weighted_mean_of_gradients():
    def work(rank, collective):
        params = {"a": tx.ones([2]) + rank, "b": (tx.ones([3]) * 5 + rank).double()}
        for param in params.values():
            param.requires_grad = True
            (param.sum() * (1 + 4 * rank)).backward()
        tx.broadcast_parameters(params, 1, collective=collective, bucket_bytes=8)
        tx.average_gradients(params, 1 + 2 * rank, collective=collective)
        tx.average_gradients([], collective=collective)
        return [(param.tolist(), param.grad.tolist()) for param in params.values()]

    for rank in on_both(work):
        assert rank.result() == [([2, 2], [4, 4]), ([6, 6, 6], [4, 4, 4])]


def test_a_bad_argument_on_one_rank_fails_both():
    bad, good = on_both(
        lambda rank, f: tx.broadcast_parameters([tx.ones([1]) if rank else "text"], collective=f)
    )
    assert isinstance(bad.exception(), TypeError)
    assert "another rank has failed" in str(good.exception())


def test_what_the_collective_raises_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        tx.broadcast_parameters([tx.ones([1])], collective=lambda *_: 1 / 0)
