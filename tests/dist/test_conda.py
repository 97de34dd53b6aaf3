"""The prebuilt files beside conda-forge's libtorch, with no Rust in reach."""

import shutil
from pathlib import Path

from dist_files import C_TESTS, accuracy_in
from user_machine import CACHE, GRADIENT, attempt, bare_path, build_with_pkg_config, run, run_bare

CONDA = CACHE / "conda-pytorch"


def test_the_c_tests_find_it_with_only_the_environment_active(c_tests):
    for name in C_TESTS:
        assert run_bare(c_tests / name, CONDA_PREFIX=CONDA) == ""


def test_a_cpp_host_learns_the_digits_or_is_told_how_to(digits_command):
    done = attempt(*digits_command, base={}, CONDA_PREFIX=CONDA)
    # Whether the system's libstdc++ is new enough depends on the system.
    if done.returncode != 0:
        assert "needs a newer libstdc++" in done.stderr
        assert f"LD_LIBRARY_PATH set to {CONDA}/lib" in done.stderr
        done = attempt(*digits_command, base={}, CONDA_PREFIX=CONDA, LD_LIBRARY_PATH=CONDA / "lib")
    assert accuracy_in(done.stdout) >= 0.95


def test_the_wheel_uses_condas_pytorch_which_can_still_be_imported(wheel, tmp_path):
    run(CONDA / "bin/python", "-m", "zipfile", "-e", wheel, tmp_path)
    code = """
import tensorx
x = tensorx.arange(1, 4, 1).neg()
import torch
print(torch.from_dlpack(x).sum().item())
"""
    assert run_bare(CONDA / "bin/python", "-c", code, PYTHONPATH=tmp_path) == "-6.0\n"
    report = run_bare(CONDA / "bin/python", "-m", "tensorx", "doctor", PYTHONPATH=tmp_path)
    assert "assumptions about libtorch hold" in report


def test_the_systems_compiler_builds_a_backend_for_it(prefix, tmp_path):
    own = shutil.copytree(prefix, tmp_path / "prefix", symlinks=True)
    command = own / "bin/tensorx-backend"
    built = run_bare(command, CONDA_PREFIX=CONDA, PATH=bare_path(tmp_path / "bin"))
    assert Path(built).parent == own / "lib"
    program = build_with_pkg_config(own, tmp_path / "gradient")
    assert run_bare(program, CONDA_PREFIX=CONDA) == GRADIENT
    assert f"backend: {built}" in run_bare(program, "doctor", CONDA_PREFIX=CONDA)
