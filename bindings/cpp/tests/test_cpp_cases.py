"""Runs the C++ cases in cases/, under AddressSanitizer, LeakSanitizer and UBSan."""

import os
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

HERE = Path(__file__).parent
NAMES = [
    name
    for source in sorted(HERE.glob("cases/*.cpp"))
    for name in re.findall(r"^CASE\((\w+)\)", source.read_text(), re.MULTILINE)
]


def named(prefix: str) -> list[str]:
    names = [name for name in NAMES if name.startswith(prefix)]
    assert names
    return names


def run(build: Path, prefix: str, env=None, cwd=None) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, **(env or {})}
    env["TENSORX_BACKEND_DIR"] = env["TENSORX_SANITIZED"]
    env["LD_LIBRARY_PATH"] = f"{env['TENSORX_SANITIZED']}:{env.get('LD_LIBRARY_PATH', '')}".rstrip(
        ":"
    )
    return subprocess.run(
        [build / "cases", prefix], env=env, cwd=cwd, capture_output=True, text=True
    )


def assert_clean(result: subprocess.CompletedProcess[str], prefix: str) -> None:
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(re.findall(r"\bok$", result.stdout, re.MULTILINE)) == len(named(prefix))


@pytest.fixture(scope="module")
def folder(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("cpp")
    tensors = {f"t{i}": np.array([i, i + 1], np.float32) for i in range(300)}
    save_file(tensors, folder / "python.safetensors", {"by": "Python"})
    (folder / "probe.pt2").symlink_to(os.environ["TENSORX_PROBE_PROGRAM"])
    (folder / "archives").symlink_to(os.environ["TENSORX_NEWEST_ARCHIVES"])
    (folder / "scripts").symlink_to(os.environ["TENSORX_TORCHSCRIPT_FILES"])
    np.savez_compressed(folder / "numpy.npz", grid=np.arange(6.0).reshape(2, 3).T)
    return folder


@pytest.fixture(scope="module")
def host(cpp_build, folder) -> subprocess.CompletedProcess[str]:
    """Most cases share one process, since libtorch is slow to load."""
    return run(cpp_build, "host_", cwd=folder)


@pytest.mark.parametrize("name", named("host_"))
def test_case(host, name):
    assert re.findall(f"^{name}: (.*)", host.stdout, re.MULTILINE) == ["ok"], host.stderr


def test_the_sanitizers_report_nothing(host):
    assert_clean(host, "host_")


def test_every_case_is_run_here():
    groups = "host_", "no_libtorch_", "no_gpu_", "simulated_", "planted_", "static_", "finalized_"
    assert [name for name in NAMES if not name.startswith(groups)] == []


@pytest.mark.usefixtures("host")
def test_python_reads_the_saved_tensors(folder):
    with safe_open(folder / "cpp.safetensors", "numpy") as file:
        assert file.metadata() == {"by": "C++"}
        np.testing.assert_array_equal(file.get_tensor("w"), np.arange(6).reshape(2, 3).T)
    assert len(list(folder.glob("sharded-*.safetensors"))) == 2


def test_without_libtorch(cpp_build):
    assert_clean(run(cpp_build, "no_libtorch_"), "no_libtorch_")


def test_without_a_gpu(cpp_build):
    assert_clean(run(cpp_build, "no_gpu_", {"CUDA_VISIBLE_DEVICES": ""}), "no_gpu_")


def test_on_simulated_gpus(cpp_build):
    simulation = runpy.run_path(str(HERE.parents[2] / "tests/cuda/simulation.py"))
    # The simulated runtime is preloaded, and so comes before the sanitizer's.
    env = simulation["environment"]() | {"ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert_clean(run(cpp_build, "simulated_", env), "simulated_")


@pytest.mark.parametrize(
    ("name", "report"),
    [("planted_leak", "LeakSanitizer: detected"), ("planted_double_free", "double-free")],
)
def test_a_planted_fault_is_caught(cpp_build, name, report):
    result = run(cpp_build, name)
    assert result.returncode != 0
    assert report in result.stderr


@pytest.mark.parametrize(
    ("prefix", "events"),
    [("static_", ["allocate", "free", "finalize"]), ("finalized_", ["allocate", "finalize"])],
)
def test_kokkos_frees_nothing_after_it_is_finalized(cpp_build, prefix, events):
    result = run(cpp_build, prefix, {"KOKKOS_PROFILE_LIBRARY": f"{cpp_build}/libkokkos_ledger.so"})
    assert_clean(result, prefix)
    assert re.findall(r"kokkos: (\w+) (?:numbered|Kokkos)$", result.stdout, re.MULTILINE) == events
