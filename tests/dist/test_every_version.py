"""One build of each program, and the one wheel, on every PyTorch."""

import sys

import pytest
from dist_files import C_TESTS, accuracy_in
from user_machine import ALL_TORCH_VERSIONS, CHECKOUT, Environment, libtorch, run, run_bare

sys.path.append(str(CHECKOUT / "tests/cuda"))
import simulation  # noqa: E402

pytestmark = pytest.mark.parametrize("version", ALL_TORCH_VERSIONS, scope="module")


@pytest.fixture(scope="module")
def environment(wheel, version, tmp_path_factory):
    made = Environment(tmp_path_factory.mktemp("venv")).add_torch(version)
    made.pip("install", "--no-index", wheel)
    return made


def test_libtorch_is_as_the_backend_assumes(environment, version):
    report = environment.tensorx("doctor")
    assert f"PyTorch {version}\n" in report
    assert "assumptions about libtorch hold\n" in report
    assert " operators named, 0 unresolved\n" in report


def test_the_c_tests_pass(c_tests, version):
    for name in C_TESTS:
        assert run_bare(c_tests / name, TENSORX_LIBTORCH=libtorch(version)) == ""


def test_the_cpp_example_learns_the_digits(digits_command, environment):
    assert accuracy_in(run_bare(*digits_command, VIRTUAL_ENV=environment.folder)) >= 0.95


def test_the_typed_operators_and_a_compiled_package_give_pytorchs_values(environment):
    suites = ["tests/operators/test_typed.py", "tests/versions"]
    run(environment.python, "-m", "pytest", *suites, cwd=CHECKOUT)


def test_the_gpu_checks_pass_on_the_simulated_driver(environment, version):
    major = 12 if (libtorch(version).parent / "nvidia/cuda_runtime").exists() else 13
    simulated = simulation.environment(runtime_major=major)
    kept = {name: simulated[name] for name in ["LD_LIBRARY_PATH", "LD_PRELOAD"]}
    checks = ["-m", "unittest", "check_figures", "check_streams"]
    run_bare(environment.python, "-B", *checks, cwd=CHECKOUT / "tests/cuda/gpu", **kept)
