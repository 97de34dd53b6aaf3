"""Does what a user would do outside the checkout: runs, builds, and makes Python environments."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")
CACHE = Path(os.environ["TENSORX_CACHE"])
TARGET = Path(os.environ["CARGO_TARGET_DIR"])
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
# What programs/gradient.* print: the derivative of x * x is 2x.
GRADIENT = "2 4 6\n"

_LINES = (CHECKOUT / "torch-versions.txt").read_text().splitlines()
ALL_TORCH_VERSIONS = [line.split()[0] for line in _LINES if line[:1].isdigit()]
NEWEST, OLDEST = TORCH_VERSIONS = [ALL_TORCH_VERSIONS[0], ALL_TORCH_VERSIONS[-1]]

# Nothing that would tell a build or the loader where something is, or that an outer make passes on.
_HINTS = ("LD_", "MAKE", "MFLAGS", "PKG_CONFIG_PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX")
_OUR_HINTS = ("TENSORX_LIB", "TENSORX_BACKEND", "TENSORX_PREFIX", "TENSORX_TORCH", "DESTDIR")
BUILD_ENV = {k: v for k, v in os.environ.items() if not k.startswith(_HINTS + _OUR_HINTS)}
BUILD_ENV["TENSORX_TORCH_VERSIONS"] = " ".join(TORCH_VERSIONS)


def attempt(*command, cwd="/", base=BUILD_ENV, **variables):
    """Runs a command to its end, whatever its status."""
    environment = base | {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=3000
    )


def run(*command, **options):
    """The output of a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_bare(*command, **variables):
    """The same with no variable set but those given."""
    return run(*command, base={}, **variables)


def make(*arguments, **variables):
    return run("make", *arguments, cwd=CHECKOUT, **variables)


def minor(version):
    return version.rpartition(".")[0]


def backend_name(version):
    return f"libtensorx_torch_{minor(version).replace('.', '_')}.so"


def libtorch(version):
    (folder,) = CACHE.glob(f"venv-{version}/lib/python3*/site-packages/torch")
    return folder


def bare_path(folder):
    """A PATH with the C and C++ compilers and what they run, and no Rust."""
    folder.mkdir(exist_ok=True)
    for tool in ["cc", "c++", "as", "ld"]:
        (folder / tool).symlink_to(shutil.which(tool))
    return folder


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def compile_c(flags, program, source="gradient.c"):
    """`flags` is what a tool printed, quoted for a shell."""
    run("cc", "-std=c99", *STRICT, PROGRAMS / source, "-o", program, *shlex.split(flags))
    return program


def build_with_pkg_config(prefix, program):
    folder = prefix / "lib/pkgconfig"
    flags = run("pkg-config", "--cflags", "--libs", "tensorx", PKG_CONFIG_PATH=folder)
    return compile_c(flags, program)


def build_with_cmake(setting, folder):
    run("cmake", "-S", PROGRAMS, "-B", folder, "-GNinja", setting, CXXFLAGS=" ".join(STRICT))
    run("cmake", "--build", folder)
    return folder / "gradient"


def build_paths_in(folder):
    """Each file below `folder` that names a folder of this machine, with that folder."""
    homes = [os.environ.get("CARGO_HOME", Path.home() / ".cargo"), sysconfig.get_path("stdlib")]
    paths = [f"{path}/".encode() for path in [CHECKOUT, TARGET, CACHE, *homes]]
    files = {name: (folder / name).read_bytes() for name in files_below(folder)}
    return [(name, path) for name, contents in files.items() for path in paths if path in contents]


class Environment:
    """A new virtual environment."""

    def __init__(self, folder, python=sys.executable):
        run(python, "-m", "venv", "--without-pip", folder)
        self.folder = folder
        self.python = folder / "bin/python"
        (self.packages,) = folder.glob("lib/python3*/site-packages")

    def pip(self, *arguments, **variables):
        return run(sys.executable, "-m", "pip", "--python", self.python, *arguments, **variables)

    def add_torch(self, version):
        """Links to the cache's PyTorch and what it depends on, in place of copying gigabytes."""
        folder = libtorch(version)
        (self.packages / "torch").symlink_to(folder)
        (self.packages / "torch-dependencies.pth").write_text(f"{folder.parent}\n")
        return self

    def evaluate(self, code):
        return run_bare(self.python, "-c", code)

    def tensorx(self, *arguments):
        return run_bare(self.python, "-m", "tensorx", *arguments).removesuffix("\n")
