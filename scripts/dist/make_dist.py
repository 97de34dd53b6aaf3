"""usage: make_dist.py PROCESSOR TOOLCHAIN

What `make dist` runs: builds the tarball and the wheel with the conda-forge compilers in TOOLCHAIN,
whose C library is glibc 2.28.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

import old_libstdcxx

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "dist"
GLIBC_MINOR = 28
# The user's PyTorch brings these, and the library loads them before a backend.
LIBTORCH = ["libtorch_cpu.so", "libc10.so"]
# conda's gcc otherwise writes its own folder into each file, as a place to look for libraries.
NO_RPATH = "-specs=builtin.specs"


def settings(processor: str, toolchain: Path) -> dict[str, str]:
    """The variables that make `cargo xtask install` build with the toolchain."""
    triple = f"{processor}-unknown-linux-gnu"
    tools = f"{toolchain}/bin/{processor}-conda-linux-gnu-"
    folder = toolchain / "tensorx"
    folder.mkdir(exist_ok=True)

    text = json.dumps
    config = folder / "cargo.toml"
    config.write_text(
        f"build.rustc = {text(f'{toolchain}/bin/rustc')}\n"
        f"target.{triple}.linker = {text(tools + 'gcc')}\n"
        f"target.{triple}.rustflags = [{text('-Clink-arg=' + NO_RPATH)}]\n"
    )
    return {
        "TENSORX_DIST_TARGET": triple,
        "TENSORX_DIST_CARGO_CONFIG": str(config),
        "TENSORX_DIST_PLATFORM": f"manylinux_2_{GLIBC_MINOR}_{processor}",
        "CXX": tools + "g++",
        "AR": tools + "ar",
        "CXXFLAGS": "",
        "LDFLAGS": shlex.join([NO_RPATH, *old_libstdcxx.link_flags(tools, folder)]),
    }


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def build_tarball(processor: str, scratch: Path) -> Path:
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())
    name = f"tensorx-{manifest['workspace']['package']['version']}-linux-{processor}"
    prefix = scratch / name
    subprocess.run(["cargo", "xtask", "install", prefix, "--no-libtorch"], cwd=ROOT, check=True)
    licences = prefix / "share/doc/tensorx"
    licences.mkdir(parents=True)
    for licence in ROOT.glob("LICENSE-*"):
        shutil.copy(licence, licences)
    tarball = scratch / f"{name}.tar.gz"
    with tarfile.open(tarball, "w:gz") as archive:
        archive.add(prefix, name, filter=anonymous)
    return tarball


def build_wheel(scratch: Path) -> Path:
    python = [sys.executable, "-m"]
    subprocess.run([*python, "build", "--wheel", "--no-isolation", "-o", scratch, ROOT], check=True)
    (wheel,) = scratch.glob("*.whl")
    # auditwheel writes a copy whose name has the oldest glibc that the wheel can claim.
    audit = ["repair", *(f"--exclude={library}" for library in LIBTORCH)]
    subprocess.run([*python, "auditwheel", *audit, "-w", scratch / "audited", wheel], check=True)
    (audited,) = scratch.glob("audited/*.whl")
    if min(map(int, re.findall(r"manylinux_2_(\d+)", audited.name))) > GLIBC_MINOR:
        sys.exit(f"{wheel.name} needs a newer system than it says; auditwheel makes it {audited.name}")
    return wheel


def main(processor: str, toolchain: Path) -> None:
    os.environ.update(settings(processor, toolchain))
    DIST.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for file in [build_tarball(processor, Path(folder)), build_wheel(Path(folder))]:
            print(shutil.move(file, DIST / file.name))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
