"""The program that opens docs/dlpack.md."""

import runpy
from pathlib import Path


def test_the_tour_writes_to_numpys_array():
    tour = runpy.run_path(str(Path(__file__).parent / "programs/tour.py"))
    assert tour["a"].tolist() == [[5, 5, 5], [5, 5, 5]]
