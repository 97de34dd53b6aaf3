"""`tensorx-backend` and `python -m tensorx backend`, with no Rust and no checkout in reach."""

import ctypes
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from user_machine import (
    GRADIENT,
    NEWEST,
    OLDEST,
    PROGRAMS,
    Environment,
    attempt,
    backend_name,
    bare_path,
    build_with_pkg_config,
    libtorch,
    minor,
    run,
    run_bare,
)

TX_ERR_NO_BACKEND = 7


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return tmp_path_factory.mktemp("objects")


@pytest.fixture(scope="module")
def tools(objects, tmp_path_factory):
    """All the variables that a build gets."""
    compiler = [sys.executable, str(PROGRAMS / "compiler.py"), str(objects)]
    return {"PATH": str(bare_path(tmp_path_factory.mktemp("bin"))), "CXX": shlex.join(compiler)}


@pytest.fixture(scope="module")
def program(moved, tmp_path_factory):
    return build_with_pkg_config(moved, tmp_path_factory.mktemp("c") / "gradient")


class Install:
    """A copy of the install that lacks the oldest PyTorch's backend."""

    def __init__(self, original, folder, program):
        self.prefix = shutil.copytree(original, folder / 'it\'s a "prefix", $x', symlinks=True)
        self.lib, self.command = self.prefix / "lib", self.prefix / "bin/tensorx-backend"
        (self.lib / backend_name(OLDEST)).unlink()
        self.program = program

    def gradient(self, **variables):
        variables |= {"LD_LIBRARY_PATH": self.lib, "TENSORX_LIBTORCH": libtorch(OLDEST)}
        return attempt(self.program, base={}, **variables)

    def built(self):
        return list(self.lib.glob(backend_name(OLDEST).replace(".so", "*")))


@pytest.fixture
def install(moved, program, tmp_path):
    return Install(moved, tmp_path, program)


def test_the_error_for_a_missing_backend_names_a_command_that_mends_it(install, tools):
    failed = install.gradient()
    assert failed.returncode == TX_ERR_NO_BACKEND
    assert f"no backend for PyTorch {minor(OLDEST)} " in failed.stderr
    assert f"there are backends for {minor(NEWEST)}" in failed.stderr
    advised = re.search("with `(.*)`, or in Python with `python -m tensorx backend`", failed.stderr)

    done = attempt("/bin/sh", "-c", advised[1], base=tools)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"\[(\d)/4\]", done.stderr) == list("1234")
    assert re.search(r"all \d\d+ assumptions hold", done.stderr)
    assert install.built() == [Path(done.stdout.removesuffix("\n"))]
    assert install.gradient().stdout == GRADIENT


def test_python_builds_for_its_own_pytorch(wheel, tools, tmp_path):
    environment = Environment(tmp_path / "a venv").add_torch(OLDEST)
    environment.pip("install", "--no-index", wheel)
    (environment.packages / "tensorx/lib" / backend_name(OLDEST)).unlink()
    command = [environment.python, "-m", "tensorx"]
    assert attempt(*command, "doctor", base={}).returncode == 1
    built = run(*command, "backend", base=tools)
    assert f"backend: {built}" in run_bare(*command, "doctor")


def test_two_builds_at_once_leave_one_good_backend(install, tools):
    def build(_):
        return run(install.command, base=tools, TENSORX_LIBTORCH=libtorch(OLDEST))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(build, range(2))
    assert first == second and len(install.built()) == 1
    assert list(install.lib.glob(".*")) == []
    assert install.gradient().stdout == GRADIENT


def test_a_killed_build_leaves_no_backend_and_the_next_one_works(install, tools, objects, tmp_path):
    command = [install.command, libtorch(OLDEST)]
    variables = tools | {"FAULT": "hang", "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=variables, start_new_session=True) as build:
        while not (objects / "hanging").exists():
            assert build.poll() is None
            time.sleep(0.1)
        os.killpg(build.pid, signal.SIGKILL)
    assert install.built() == []
    assert "there is no backend" in install.gradient().stderr
    run(*command, base=tools)
    assert install.gradient().stdout == GRADIENT


def test_a_false_assumption_is_named_and_nothing_is_installed(install, tools):
    done = attempt(install.command, libtorch(OLDEST), base=tools, FAULT="phrase")
    assert done.returncode == 1
    assert 'not true: an error says "that is not stretched": it says: ' in done.stderr
    assert install.built() == []


def obey_permissions():
    """Takes away root's right to write anywhere. For any other user it changes nothing."""
    drop_from_bounding_set, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)


def test_a_read_only_install_sends_it_to_a_folder_of_the_users(install, tools, tmp_path):
    install.lib.chmod(0o555)
    command = [install.command, libtorch(OLDEST)]
    variables = tools | {"HOME": str(tmp_path)}
    built = subprocess.check_output(command, env=variables, preexec_fn=obey_permissions, text=True)
    install.lib.chmod(0o755)
    assert Path(built).parent == tmp_path / ".local/lib"
    assert install.gradient(HOME=tmp_path).stdout == GRADIENT


def refusal(install, folder, tools, **variables):
    done = attempt(install.command, folder, base=tools, **variables)
    assert (done.returncode, done.stdout, install.built()) == (1, "", [])
    return done.stderr


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CXX": "absent++"}, "there is no C.. compiler `absent..`; install g.. 11"),
        ({"CXXFLAGS": "-std=c++14"}, "too old for C..20.*install g.. 11"),
        ({"CXXFLAGS": "-D_GLIBCXX_USE_CXX11_ABI=0"}, "another C.. ABI"),
        ({"CXXFLAGS": "-I'open"}, "CXXFLAGS has a quote that is not closed"),
    ],
)
def test_a_compiler_that_will_not_do_is_refused(install, tools, variables, cause):
    assert re.search(cause, refusal(install, libtorch(OLDEST), tools, **variables))


def test_a_libtorch_with_no_headers_or_the_wrong_ones_is_refused(install, tools, tmp_path):
    """The library is a stand-in that only tells its version."""
    folder = tmp_path / "lib torch"
    (folder / "lib").mkdir(parents=True)
    assert "lib/libtorch_cpu.so does not exist" in refusal(install, folder, tools)
    number = bytes(map(int, OLDEST.split("."))).hex()
    source = tmp_path / "version.c"
    source.write_text(f"long aoti_torch_abi_version(void) {{ return 0x{number}L << 40; }}")
    run("cc", "-shared", "-fPIC", source, "-o", folder / "lib/libtorch_cpu.so")
    assert "has no headers; install its development package" in refusal(install, folder, tools)

    (folder / "include").symlink_to(libtorch(NEWEST) / "include")
    assert f"are PyTorch {NEWEST}'s, but the library" in refusal(install, folder, tools)

    (folder / "include").unlink()
    kept = "include/torch/csrc/api/include/torch"
    shutil.copytree(libtorch(OLDEST) / kept, folder / kept)
    said = refusal(install, folder, tools, CXX="c++")
    assert "a header is missing" in said and "install that libtorch again" in said


@pytest.mark.parametrize("arguments", [["--now"], [""], ["one", "two"]])
def test_the_command_explains_its_use(moved, arguments):
    done = attempt(moved / "bin/tensorx-backend", *arguments)
    assert done.returncode == 2
    assert "usage: tensorx-backend [LIBTORCH]" in done.stderr
