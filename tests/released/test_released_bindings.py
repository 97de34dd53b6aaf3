"""A release's C++ examples with its own headers, and its others on today's packages and crates."""

import json
import os
import shlex
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pybind11
import pytest
from model_builds import build
from releases import ROOT, output

JULIA = [os.environ["JULIA"], "--startup-file=no", "-O0"]


def accuracy_in(printed):
    assert "accuracy" in printed.splitlines()[-1]
    return float(printed.split()[-1])


def test_the_cpp_tour_prints_the_right_values(release, tmp_path):
    program = build("c++", [release / "examples/cpp/tour.cpp"], tmp_path / "tour")
    value, *gradient, columns, error, extremes, slope = output(program, env={}).splitlines()
    assert (value, extremes, slope) == ("31", "0 9", "12")
    assert gradient == ["tensor([[3.5, 5.5],", "        [4.5, 6.5]], dtype=float32)"]
    assert columns == "tensor([0.0, 0.0, 7.0], dtype=float64)"
    assert error.startswith("bad dim: ")


def test_cpp_learns_the_digits(release, digits, tmp_path):
    program = build("c++", [release / "examples/cpp/digits.cpp"], tmp_path / "digits")
    assert accuracy_in(output(program, digits / "digits.txt", env={})) >= 0.95


def test_cpp_finds_the_sentence_that_means_the_same(release, tmp_path):
    program = build("c++", [release / "examples/embeddings/embed.cpp"], tmp_path / "embed")
    text = "A cat sleeps on the sofa.\nThe kitten is napping on a couch!\nEarnings rose 3.5%.\n"
    printed = output(program, os.environ["TENSORX_MINILM_FOLDER"], input=text, env={})
    itself, alike, unlike = (float(line.split()[0]) for line in printed.splitlines())
    assert itself == 1 > alike > 0.5 > unlike


def test_the_kokkos_extension_spreads_heat(release, tmp_path):
    options = shlex.split(os.environ["KOKKOS_CXXFLAGS"]) + ["-shared", "-fPIC"]
    options += ["-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")]
    options += ["-Wl,--no-as-needed", *shlex.split(os.environ["KOKKOS_LIBS"])]
    build("c++", [release / "examples/kokkos/diffuse.cpp"], tmp_path / "heat.so", *options)
    script = "import heat, torch; print(heat.diffuse(torch.eye(3).double(), 0.125).tolist())"
    # Each hot cell gives an eighth to four neighbours, and each cold one has two hot neighbours.
    expected = np.where(np.eye(3), 0.5, 0.25).tolist()
    assert json.loads(output(sys.executable, "-c", script, cwd=tmp_path)) == expected


def test_the_python_tour_prints_the_right_values(release):
    assert output(sys.executable, release / "examples/python/tour.py").splitlines() == [
        "[[-4.0, 4.0], [-6.0, 6.0]]",
        "[[0.0, 0.0], [4.0, 6.0]]",
        str(2**62 + 1),
        "[[3]]",
        "[0, 11, 22]",
        "tensor([ 3.0, 12.0], dtype=float32)",
        "[6.0, 12.0]",
        f"{np.cosh(1):.4f}",
    ]


def test_the_julia_tours_assertions_hold(release):
    assert output(*JULIA, "--compile=min", release / "examples/julia/tour.jl") == ""


def test_julia_learns_the_digits(release, digits):
    printed = output(*JULIA, release / "examples/julia/digits.jl", digits / "digits.csv")
    assert accuracy_in(printed) >= 0.95


@pytest.fixture(scope="module")
def rustc():
    """The command that compiles a program on today's crate, as cargo has already built it."""
    messages = output("cargo", "build", "--package=tensorx", "--message-format=json", cwd=ROOT)
    artifacts = [each for each in map(json.loads, messages.splitlines()) if "filenames" in each]
    files = {each["target"]["name"]: Path(each["filenames"][0]) for each in artifacts}
    crates = [f"--extern={name}={files[name]}" for name in ("tensorx", "libloading")]
    return ["rustc", "--edition=2024", f"-Ldependency={files['libloading'].parent}", *crates]


def test_the_rust_tour_prints_the_gradient(release, rustc, tmp_path):
    output(*rustc, release / "crates/tensorx/examples/tour.rs", "--out-dir", tmp_path)
    assert output(tmp_path / "tour") == "[3.0, -4.0]\n"


def test_rust_learns_the_digits(release, rustc, digits, tmp_path):
    output(*rustc, release / "crates/tensorx/examples/digits.rs", "--out-dir", tmp_path)
    assert accuracy_in(output(tmp_path / "digits", digits / "digits.safetensors")) >= 0.95


def test_the_rust_benchmark_still_compiles(release, rustc, tmp_path):
    source = release / "crates/tensorx/examples/time_calls.rs"
    output(*rustc, "--emit=metadata", source, "--out-dir", tmp_path)
    assert list(tmp_path.glob("*.rmeta"))


def test_the_rust_extension_computes_softplus(commit, release, tmp_path):
    # It shares the build folder of today's extension, so it takes a name of its own there.
    name, manifest = f"released_{commit[:7]}", release / "examples/pyo3-extension/Cargo.toml"
    text = manifest.read_text().replace('"tensor-example"', f'"{name}"')
    crate = json.dumps(str(ROOT / "crates/dlpack"), ensure_ascii=False)
    manifest.write_text(text.replace('"../../crates/dlpack"', crate))
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "pyo3-extension").resolve()
    settings = os.environ | {"PYO3_PYTHON": sys.executable, "PYO3_BUILD_EXTENSION_MODULE": "1"}
    output("cargo", "build", "--manifest-path", manifest, "--target-dir", target, env=settings)
    (tmp_path / "tensor_example.so").symlink_to(target / f"debug/lib{name}.so")
    script = """if True:
        import numpy as np, tensor_example
        print(np.from_dlpack(tensor_example.softplus(np.float32([-1, 0, 2]))).tolist())"""
    printed = output(sys.executable, "-c", script, cwd=tmp_path)
    np.testing.assert_allclose(json.loads(printed), np.logaddexp(0, [-1, 0, 2]), rtol=1e-6)
