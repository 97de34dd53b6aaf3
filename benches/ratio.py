"""Times two pieces of work in turn and prints the ratio of ours to the peer's."""

import statistics
import timeit
from collections.abc import Callable


def compare(
    work: str, peer_name: str, ours: Callable[[], float], peer: Callable[[], float], rounds: int
) -> None:
    """Prints the median ratio and its quartiles. Both functions give nanoseconds."""
    ours(), peer()
    pairs = [(ours(), peer()) if n % 2 else (peer(), ours())[::-1] for n in range(rounds)]
    low, middle, high = statistics.quantiles(own / other for own, other in pairs)
    own, other = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"{work:36} {middle:5.2f} ({low:.2f} to {high:.2f})"
        f"  {own:10.0f} ns against {other:10.0f}  {peer_name}",
        flush=True,
    )


def statement(code: str, repeats: int = 500, /, **names: object) -> Callable[[], float]:
    timer = timeit.Timer(code, globals=names)
    return lambda: timer.timeit(repeats) / repeats * 1e9
