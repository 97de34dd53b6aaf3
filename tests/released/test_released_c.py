"""A release's C tests and examples, built with its own header, on today's library."""

import math
import os
import re
import sys
from pathlib import Path

import pytest
import torch
from export_probe import Probe
from huggingface_hub import hf_hub_download
from model_builds import MPI, build, mpirun
from PIL import Image, ImageOps
from releases import extract, output
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_sample_image


def test_a_missing_commit_says_how_to_fetch_it(tmp_path):
    with pytest.raises(LookupError, match="git fetch --unshallow"):
        extract("1" * 40, tmp_path)


def test_the_header_is_the_releases_and_the_library_is_todays(release, tmp_path):
    uses = tmp_path / "uses"
    program = build("cc", [release / "examples/c/first.c"], tmp_path / "first", "-MD", "-MF", uses)
    headers = re.findall(r"\S+/tensorx\.h", uses.read_text())
    assert [Path(header) for header in headers] == [release / "include/tensorx/tensorx.h"]
    library = re.search(r"libtensorx\.so\.1 => (\S+)", output("ldd", program, env={}))[1]
    assert Path(library).samefile(Path(os.environ["TENSORX_PREFIX"], "lib/libtensorx.so.1"))


def test_its_c_tests_pass(release, tmp_path):
    tests = sorted(release.glob("c-tests/*.c"))
    assert tests
    for source in tests:
        program = build("cc", [source], tmp_path / source.stem)
        # `core` is the test of the library alone, so it must find no libtorch.
        alone = {"TENSORX_LIBTORCH": str(tmp_path)} if source.stem == "core" else {}
        assert output(program, env=alone) == ""


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("first", "-4 4 -6 6"),  # x + x @ x
        ("by_name", "tensor([1.0, 3.0], dtype=float32)"),  # the eigenvalues of [[2, 1], [1, 2]]
        ("custom_function", f"{2 / math.sqrt(math.pi) / math.e:.4f}"),  # the slope of erf at 1
    ],
)
def test_a_small_example_prints_the_right_value(release, tmp_path, name, expected):
    program = build("cc", [release / f"examples/c/{name}.c"], tmp_path / name)
    assert output(program, env={}) == expected + "\n"


def test_its_demo_learns_the_digits_without_a_copy(release):
    printed = output(sys.executable, release / "examples/digits/demo.py")
    assert float(re.search(r"held-out images: ([\d.]+)%", printed)[1]) >= 95
    assert len(re.findall(r"(0x\w+) +C \1 ", printed)) == 6


def test_it_runs_a_compiled_package_as_pytorch_does(release, tmp_path):
    inputs = [torch.rand(3, 4), torch.arange(3), torch.rand(6, 2).double(), torch.zeros(2)]
    save_file(dict(zip("abcd", inputs, strict=True)), tmp_path / "in")
    program = build("cc", [release / "examples/program/run.c"], tmp_path / "run")
    output(program, os.environ["TENSORX_PROBE_PROGRAM"], "in", "out", cwd=tmp_path, env={})
    y, rest = Probe()(inputs[0], tuple(inputs[1:3]), counter=inputs[3])
    expected = {"0": y, "1": rest["total"], "2": inputs[0]}
    torch.testing.assert_close(load_file(tmp_path / "out"), expected)


def test_its_resnet_has_a_daisy_among_its_five_guesses(release, tmp_path):
    program = build("cc", release.glob("examples/resnet/*.c"), tmp_path / "classify")
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    photo = Image.fromarray(load_sample_image("flower.jpg"))
    ImageOps.fit(photo, (224, 224)).save(tmp_path / "flower.ppm")
    labels = ["daisy" if index == 985 else "other" for index in range(1000)]  # ImageNet's number
    (tmp_path / "labels").write_text("\n".join(labels) + "\n")
    printed = output(program, weights, "flower.ppm", "labels", cwd=tmp_path, env={})
    assert printed.split()[1::2].count("daisy") == 1


def test_its_two_mpi_ranks_learn_the_digits(release, digits, tmp_path):
    program = build(MPI / "mpicc", release.glob("examples/mpi/*.c"), tmp_path / "train")
    mpirun(2, program, digits / "digits.safetensors", tmp_path / "weights")
    data, net = load_file(digits / "digits.safetensors"), load_file(tmp_path / "weights")
    logits = (data["images"] @ net["w1"].T + net["b1"]).relu() @ net["w2"].T + net["b2"]
    assert (logits.argmax(1) == data["labels"]).float().mean() >= 0.95
