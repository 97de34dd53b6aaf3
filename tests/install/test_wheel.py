"""The wheel, built each way that pip offers, in new environments."""

import email
import sys
import sysconfig
import zipfile

import pytest
from packaging.requirements import Requirement
from user_machine import (
    CACHE,
    CHECKOUT,
    GRADIENT,
    NEWEST,
    TARGET,
    TORCH_VERSIONS,
    Environment,
    attempt,
    backend_name,
    build_paths_in,
    build_with_cmake,
    build_with_pkg_config,
    compile_c,
    files_below,
    minor,
    run,
    run_bare,
)

OPERATOR = """
import tensorx
x = tensorx.arange(1, 4, 1).set_requires_grad(True)
x.mul(x).sum().backward()
print(*(int(x.grad.select(0, index).item()) for index in range(3)))
"""


@pytest.fixture
def environment(environments):
    return environments[NEWEST]


@pytest.fixture(scope="module")
def without_torch(wheel, tmp_path_factory):
    """It has the oldest Python that the wheel claims."""
    made = Environment(tmp_path_factory.mktemp("bare"), CACHE / "python-3.10/bin/python")
    made.pip("install", "--no-compile", wheel, "numpy")
    return made


def test_it_is_abi3_and_holds_the_whole_install_but_no_pytorch(wheel, tmp_path):
    assert "-cp310-abi3-linux_" in wheel.name
    zipfile.ZipFile(wheel).extractall(tmp_path)
    names = files_below(tmp_path / "tensorx")
    assert names >= {
        "py.typed",
        "_native/__init__.pyi",
        "include/tensorx/tensorx.h",
        "include/tensorx/tensorx.hpp",
        "lib/cmake/tensorx/tensorxConfig.cmake",
        "lib/cmake/tensorx/tensorxConfigVersion.cmake",
        "lib/pkgconfig/tensorx.pc",
        "share/tensorx/api.json",
        "share/tensorx/conformance.json",
        "share/tensorx/tensorx.f90",
        "share/tensorx/tensorx_mpi.f90",
    }
    binaries = {name for name in names if (tmp_path / "tensorx" / name).read_bytes()[1:4] == b"ELF"}
    backends = {f"lib/{backend_name(version)}" for version in TORCH_VERSIONS}
    builder = {"bin/tensorx-backend", "lib/tensorx/backend/bridge.o"}
    assert binaries == {"_native.abi3.so", "lib/libtensorx.so.1", *builder, *backends}
    assert build_paths_in(tmp_path) == []


def test_only_the_extra_requires_pytorch_and_only_one_with_a_backend(environment):
    (file,) = environment.packages.glob("libtensorx-*.dist-info/METADATA")
    (torch,) = map(
        Requirement, email.message_from_string(file.read_text()).get_all("Requires-Dist")
    )
    assert (torch.name, str(torch.marker)) == ("torch", 'extra == "torch"')
    candidates = [f"{major}.{n}.1" for major in (1, 2, 3) for n in range(40)]
    assert set(map(minor, torch.specifier.filter(candidates))) == set(map(minor, TORCH_VERSIONS))


@pytest.mark.parametrize("version", TORCH_VERSIONS)
def test_one_wheel_runs_on_each_pytorch_which_can_still_be_imported(environments, version):
    code = (
        OPERATOR + "import torch; print(torch.__version__, torch.from_dlpack(x.grad).sum().item())"
    )
    gradient, line = environments[version].evaluate(code).splitlines(keepends=True)
    assert gradient == GRADIENT
    assert line.startswith(version) and line.endswith(" 12.0\n")


@pytest.mark.parametrize("version", TORCH_VERSIONS)
def test_the_doctor_names_the_environments_pytorch(environments, version):
    environment = environments[version]
    report = environment.tensorx("doctor")
    assert f"library: {environment.packages}/tensorx/lib/libtensorx.so.1\n" in report
    assert f"PyTorch {version}\n" in report
    assert "in the folder that the program gave: found\n" in report
    assert f"backend: {environment.packages}/tensorx/lib/{backend_name(version)}\n" in report


def test_with_no_pytorch_exchange_works(without_torch):
    code = """
import importlib.util, numpy, sys, tensorx
array = numpy.arange(3.0)
numpy.from_dlpack(tensorx.from_dlpack(array))[0] = 7
print(sys.version_info[:2], importlib.util.find_spec("torch"), array.tolist())
"""
    assert without_torch.evaluate(code) == "(3, 10) None [7.0, 1.0, 2.0]\n"


def test_with_no_pytorch_an_operator_and_the_doctor_say_what_to_install(without_torch):
    operator = attempt(without_torch.python, "-c", OPERATOR, base={})
    doctor = attempt(without_torch.python, "-m", "tensorx", "doctor", base={})
    assert (operator.returncode, doctor.returncode) == (1, 1)
    assert "pip install 'libtensorx[torch]'" in operator.stderr
    assert "libtorch: not found" in doctor.stdout
    assert "pip install 'libtensorx[torch]'" in doctor.stdout


def test_with_no_pytorch_the_oldest_python_runs_on_a_named_libtorch(without_torch, environment):
    torch = environment.packages / "torch"
    assert run_bare(without_torch.python, "-c", OPERATOR, TENSORX_LIBTORCH=torch) == GRADIENT


def test_a_program_builds_with_its_flags_and_finds_the_pytorch_beside_it(environment, tmp_path):
    flags = environment.tensorx("--cflags", "--libs")
    assert run_bare(compile_c(flags, tmp_path / "gradient")) == GRADIENT


def test_a_program_builds_with_its_package_files(environment, tmp_path):
    setting = f"-Dtensorx_DIR={environment.tensorx('--cmake-dir')}"
    assert run_bare(build_with_cmake(setting, tmp_path / "cmake")) == GRADIENT
    prefix = environment.packages / "tensorx"
    assert environment.tensorx("--pkgconfig-dir") == f"{prefix}/lib/pkgconfig"
    assert run_bare(build_with_pkg_config(prefix, tmp_path / "gradient")) == GRADIENT


@pytest.mark.parametrize("imports", ["extension, tensorx", "tensorx, extension"])
def test_an_extension_and_the_module_share_one_library(environment, tmp_path, imports):
    flags = f"-shared -fPIC -isystem '{sysconfig.get_path('include')}' "
    flags += f"{environment.tensorx('--cflags')} {environment.tensorx('--libs')}"
    compile_c(flags, tmp_path / "extension.abi3.so", "extension.c")
    code = f"""
import {imports}
extension.hold()
files = {{line.split(maxsplit=5)[5] for line in open("/proc/self/maps") if "libtensorx.so" in line}}
print(tensorx.live_tensor_count(), len(files))
"""
    assert run_bare(environment.python, "-c", code, PYTHONPATH=tmp_path) == "1 1\n"


@pytest.mark.parametrize("arguments", [[], ["nurse"], ["doctor", "--libs"], ["doctor", "folder"]])
def test_the_command_explains_its_use(environment, arguments):
    done = attempt(environment.python, "-m", "tensorx", *arguments)
    assert done.returncode == 2
    assert "usage: python -m tensorx" in done.stderr


def test_the_sdist_builds_the_same_package(environment, tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", tmp_path, CHECKOUT)
    (sdist,) = tmp_path.glob("libtensorx-*.tar.gz")
    assert_installs(sdist, Environment(tmp_path / "venv"), like=environment)


def test_pip_installs_from_a_git_url(environment, repository, tmp_path):
    # A clone's files are new to cargo, and optimizing them all again would take many minutes.
    quick = {"OPT_LEVEL": "0", "LTO": "false", "CODEGEN_UNITS": "256"}
    variables = {f"CARGO_PROFILE_RELEASE_{name}": value for name, value in quick.items()}
    variables["CARGO_TARGET_DIR"] = TARGET / "install-tests/unoptimized"
    assert_installs(f"git+{repository}", Environment(tmp_path / "venv"), environment, **variables)


def assert_installs(source, new, like, **variables):
    new.pip("install", "--no-cache-dir", source, **variables)
    assert new.add_torch(NEWEST).evaluate(OPERATOR) == GRADIENT
    assert files_below(new.packages / "tensorx") == files_below(like.packages / "tensorx")
