"""`make install`, and the C and C++ programs that use it."""

import os
import re
import shutil

import pytest
from user_machine import (
    CACHE,
    CHECKOUT,
    GRADIENT,
    NEWEST,
    OLDEST,
    TORCH_VERSIONS,
    Environment,
    attempt,
    backend_name,
    build_paths_in,
    build_with_cmake,
    build_with_pkg_config,
    files_below,
    libtorch,
    make,
    run,
    run_bare,
)

RECORD = "lib/tensorx/libtorch-path"
(RELEASE,) = re.findall(r'(?m)^version = "(.*)"', (CHECKOUT / "Cargo.toml").read_text())
TX_ERR_NO_BACKEND = 7


@pytest.fixture(scope="module")
def program(moved, tmp_path_factory):
    return build_with_pkg_config(moved, tmp_path_factory.mktemp("c") / "gradient")


def test_a_c_program_builds_with_pkg_config_against_a_moved_install(program, moved):
    assert run_bare(program) == GRADIENT
    report = run_bare(program, "doctor")
    assert f"library: {moved}/lib/libtensorx.so.{RELEASE}\n" in report
    assert "in the place recorded at install: found\n" in report


def test_a_cpp_program_builds_with_cmake_against_a_moved_install(moved, tmp_path):
    assert run_bare(build_with_cmake(f"-DCMAKE_PREFIX_PATH={moved}", tmp_path)) == GRADIENT


@pytest.mark.parametrize("version", TORCH_VERSIONS)
def test_one_binary_runs_on_each_pytorch(program, moved, version):
    assert run_bare(program, TENSORX_LIBTORCH=libtorch(version)) == GRADIENT
    report = run_bare(program, "doctor", TENSORX_LIBTORCH=libtorch(version))
    assert f"libtorch: {libtorch(version).resolve()}/lib/libtorch_cpu.so\n" in report
    assert f"PyTorch {version}\n" in report
    assert "in TENSORX_LIBTORCH: found\n" in report
    assert f"backend: {moved}/lib/{backend_name(version)}\n" in report
    assert re.search(r"conformance: all \d\d+ assumptions about libtorch hold\n", report)
    assert "operators: available\n" in report


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("", True),
        ("1", True),
        (f"{RELEASE} EXACT", True),
        ("1...<2", True),
        ("1.999", False),
        ("2", False),
        ("0.1 EXACT", False),
        ("0.1...<1", False),
    ],
)
def test_cmake_checks_the_version(moved, tmp_path, asked, found):
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.19)\nproject(p NONE)\n"
        f'find_package(tensorx {asked} REQUIRED PATHS "{moved}" NO_DEFAULT_PATH)\n'
    )
    done = attempt("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-GNinja")
    assert (done.returncode == 0) == found, done.stderr
    assert found or f"version: {RELEASE}" in done.stderr


def test_destdir_holds_the_whole_install_with_its_soname_links(staged):
    assert all(name.startswith("opt/tensorx/") for name in files_below(staged))
    lib = staged / "opt/tensorx/lib"
    assert os.readlink(lib / "libtensorx.so") == "libtensorx.so.1"
    assert os.readlink(lib / "libtensorx.so.1") == f"libtensorx.so.{RELEASE}"
    assert {backend_name(version) for version in TORCH_VERSIONS} <= files_below(lib)
    assert run("pkg-config", "--modversion", lib / "pkgconfig/tensorx.pc") == f"{RELEASE}\n"


def test_no_staged_file_names_a_folder_of_the_build_machine(staged):
    assert not (staged / "opt/tensorx" / RECORD).exists()
    assert build_paths_in(staged) == []
    for library in staged.glob("opt/tensorx/lib/*.so"):
        assert not re.search("RPATH|RUNPATH", run("readelf", "--dynamic", library))


def test_the_recorded_libtorch_is_the_variables_else_pythons_else_the_caches(tmp_path):
    def recorded(**variables):
        run("cargo", "xtask", "install", tmp_path / "prefix", cwd=CHECKOUT, **variables)
        return (tmp_path / "prefix" / RECORD).read_text()

    environment = Environment(tmp_path / "venv", CACHE / "python-3.10/bin/python")
    assert recorded(PYTHON=environment.python) == str(libtorch(NEWEST))
    environment.add_torch(OLDEST)
    assert recorded(PYTHON=environment.python) == str(environment.packages / "torch")
    named = libtorch(OLDEST)
    assert recorded(PYTHON=environment.python, TENSORX_LIBTORCH=named) == str(named)


def test_a_wrong_libtorch_folder_stops_the_install(tmp_path):
    done = attempt("make", "install", f"PREFIX={tmp_path}", cwd=CHECKOUT, TENSORX_LIBTORCH="/")
    assert done.returncode != 0
    assert "TENSORX_LIBTORCH is /, which does not hold lib/libtorch_cpu.so" in done.stderr
    assert files_below(tmp_path) == set()


def test_a_reinstall_leaves_nothing_stale_and_uninstall_nothing_but_others_files(moved, tmp_path):
    prefix = shutil.copytree(moved, tmp_path / "a prefix", symlinks=True)
    others = {"include/other.h", "lib/pkgconfig/other.pc"}
    for name in others:
        (prefix / name).touch()
    place = [f"DESTDIR={tmp_path}", "PREFIX=/a prefix"]
    before = files_below(prefix)
    make("install", *place, TENSORX_TORCH_VERSIONS=NEWEST)
    dropped = {f"lib/{backend_name(version)}" for version in TORCH_VERSIONS[1:]}
    assert before - files_below(prefix) == {RECORD, *dropped}

    make("uninstall", *place)
    assert files_below(prefix) == others
    assert list(prefix.rglob("*tensorx*")) == []
    again = attempt("make", "uninstall", *place, cwd=CHECKOUT)
    assert again.returncode != 0
    assert f"there is no install in {prefix}" in again.stderr


def test_a_prefix_may_hold_any_character(program, tmp_path):
    prefix = tmp_path / 'a "b" `c` $d \'e\nf'
    make("install", f"PREFIX={prefix}")
    report = run_bare(program, "doctor", LD_LIBRARY_PATH=prefix / "lib")
    assert f"backend: {prefix}/lib/{backend_name(NEWEST)}\n" in report
    make("uninstall", f"PREFIX={prefix}")
    assert files_below(tmp_path) == set()


def test_a_checkout_builds_the_backend_for_a_version(moved, tmp_path):
    prefix = shutil.copytree(moved, tmp_path / "prefix", symlinks=True)
    backend = prefix / "lib" / backend_name(OLDEST)
    backend.unlink()
    program = build_with_pkg_config(prefix, tmp_path / "gradient")
    command = ["cargo", "xtask", "backend", OLDEST, "--into", prefix / "lib"]
    assert run(*command, cwd=CHECKOUT) == f"{backend}\n"
    assert run_bare(program, TENSORX_LIBTORCH=libtorch(OLDEST)) == GRADIENT


def test_a_program_finds_the_pytorch_of_the_active_environment(staged, tmp_path):
    program = build_with_pkg_config(staged / "opt/tensorx", tmp_path / "gradient")
    environment = Environment(tmp_path / "venv").add_torch(OLDEST)
    assert attempt(program, base={}).returncode == TX_ERR_NO_BACKEND
    for variable in ["VIRTUAL_ENV", "CONDA_PREFIX"]:
        assert run_bare(program, **{variable: environment.folder}) == GRADIENT


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        ("latest", "neither a folder nor a PyTorch version"),
        ("2.6.0", "PyTorch 2.6.0 is too old"),
        ("/", "does not hold PyTorch's headers"),
    ],
)
def test_a_backend_for_what_is_not_a_pytorch_is_refused(subject, message):
    done = attempt("cargo", "xtask", "backend", subject, cwd=CHECKOUT)
    assert done.returncode != 0
    assert message in done.stderr
