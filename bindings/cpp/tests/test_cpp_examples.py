"""The examples, and the manual that quotes them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
KOKKOS_EXAMPLE = ROOT / "examples/kokkos/diffuse.cpp"


def output_of(*command, **variables) -> str:
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_digits_network_learns(cpp_build, tmp_path):
    digits = load_digits()
    np.savetxt(tmp_path / "digits.txt", np.column_stack([digits.data, digits.target]), fmt="%d")
    output = output_of(cpp_build / "examples/digits", tmp_path / "digits.txt")
    assert float(output.split("held-out accuracy")[1]) >= 0.95


def test_the_tour_prints_the_right_values(cpp_build):
    lines = output_of(cpp_build / "examples/tour").splitlines()
    assert lines.pop(4).startswith("bad dim: ")
    assert lines == [
        "31",
        "tensor([[3.5, 5.5],",
        "        [4.5, 6.5]], dtype=float32)",
        "tensor([0.0, 0.0, 7.0], dtype=float64)",
        "0 9",
        "12",
    ]


def test_the_manual_quotes_the_examples():
    def lines_of(text: str) -> str:
        return "\n".join(line.strip() for line in text.splitlines())

    files = [path for name in ("cpp", "kokkos") for path in (ROOT / "examples" / name).glob("*.*")]
    sources = [lines_of(path.read_text()) for path in files]
    blocks = re.findall(
        r"```(?:cpp|cmake)\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL
    )
    assert blocks
    assert [block for block in blocks if not any(lines_of(block) in s for s in sources)] == []


def test_the_kokkos_glue_is_at_most_fifteen_lines():
    kernel, glue = KOKKOS_EXAMPLE.read_text().split("// The glue.")
    assert "tx::" not in kernel
    assert len([line for line in glue.splitlines() if line.strip()]) <= 15


def test_the_kokkos_extension_does_not_link_libtorch(cpp_build):
    [extension] = cpp_build.glob("kokkos/heat.*.so")
    needed = output_of("ldd", extension)
    assert "libtensorx.so" in needed
    assert not re.search("libtorch|libc10", needed)


@pytest.mark.parametrize(
    ("python", "frameworks"),
    [
        (sys.executable, ["eager", "compiled", "jax"]),
        (os.environ["TENSORX_OLDEST_TORCH_PYTHON"], ["eager", "compiled"]),
    ],
    ids=["newest", "oldest"],
)
def test_one_kokkos_extension_recovers_the_coefficient_everywhere(cpp_build, python, frameworks):
    path = os.pathsep.join([str(cpp_build / "kokkos"), os.environ["PYTHONPATH"]])
    output = output_of(python, ROOT / "examples/kokkos/recover.py", *frameworks, PYTHONPATH=path)
    rows = re.findall(r"^(\w+): k = (\S+), gradient (\S+), by differences (\S+)$", output, re.M)
    assert [row[0] for row in rows] == frameworks
    for _, found, gradient, difference in rows:
        assert float(found) == pytest.approx(0.7, rel=1e-4)
        assert float(gradient) == pytest.approx(float(difference), rel=1e-6)


@pytest.fixture(scope="module")
def ledger(cpp_build) -> list[str]:
    """What Kokkos itself reports about the example's results, among the script's own marks."""
    output = output_of(
        sys.executable,
        HERE / "extension_lifetimes.py",
        PYTHONPATH=os.pathsep.join([str(cpp_build), str(cpp_build / "kokkos")]),
        KOKKOS_PROFILE_LIBRARY=str(cpp_build / "libkokkos_ledger.so"),
    )
    return re.findall(r"^(?:kokkos|mark): (\w+)(?: diffused| Kokkos)?$", output, re.MULTILINE)


def test_pytorch_frees_the_result_once_when_its_last_view_goes(ledger):
    assert ledger[:4] == ["allocate", "viewed", "free", "dropped"]


def test_results_that_live_until_exit_are_freed_once_before_kokkos_ends(ledger):
    assert ledger[4:] == ["allocate", "allocate", "read_at_exit", "free", "free", "finalize"]
