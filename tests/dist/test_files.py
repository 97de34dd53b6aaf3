"""What the wheel and the tarball hold, and the oldest system that they claim."""

import re
import zipfile

import pytest
from dist_files import C_TESTS
from user_machine import (
    ALL_TORCH_VERSIONS,
    CACHE,
    CHECKOUT,
    OLDEST,
    Environment,
    backend_name,
    bare_path,
    build_paths_in,
    files_below,
    libtorch,
    run,
    run_bare,
)


@pytest.fixture(params=["wheel", "tarball"])
def unpacked(request, wheel, prefix, tmp_path):
    if request.param == "tarball":
        return prefix
    zipfile.ZipFile(wheel).extractall(tmp_path)
    return tmp_path / "tensorx"


def test_each_has_every_backend_and_nothing_of_pytorch_or_this_machine(unpacked):
    libraries = {name for name in files_below(unpacked / "lib") if ".so" in name}
    backends = {name for name in libraries if not name.startswith("libtensorx.so")}
    assert backends == set(map(backend_name, ALL_TORCH_VERSIONS))
    assert not any(re.search("ATen|c10", name) for name in files_below(unpacked))
    assert build_paths_in(unpacked) == []
    for file in [unpacked / "bin/tensorx-backend", *unpacked.glob("lib/libtensorx[_.]*[0-9]*")]:
        assert not re.search("RPATH|RUNPATH", run("readelf", "--dynamic", file))


def test_auditwheel_agrees_with_the_tag(wheel, tmp_path):
    outside = ["--exclude=libtorch_cpu.so", "--exclude=libc10.so"]
    run("auditwheel", "repair", "--plat=manylinux_2_28_x86_64", *outside, "-w", tmp_path, wheel)
    (audited,) = tmp_path.glob("*manylinux_2_28_x86_64*.whl")
    assert not any(".libs/" in name for name in zipfile.ZipFile(audited).namelist())


def test_the_c_tests_pass_on_glibc_2_28_with_gcc_7s_libstdcxx(prefix, tmp_path):
    toolchain = CACHE / "toolchain-x86_64"
    libc = toolchain / "x86_64-conda-linux-gnu/sysroot/lib64"
    folders = f"{libc}:{CACHE}/old-libstdcxx/lib:{prefix}/lib"
    for name in C_TESTS:
        source, program = CHECKOUT / f"c-tests/{name}.c", tmp_path / name
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-ltensorx", "-lm", "-pthread"]
        run(toolchain / "bin/x86_64-conda-linux-gnu-gcc", source, "-o", program, *flags)
        loader = [libc / "ld-linux-x86-64.so.2", "--library-path", folders]
        assert run_bare(*loader, program, TENSORX_LIBTORCH=libtorch(OLDEST)) == ""


def test_the_wheel_trains_the_digits_in_a_new_environment_with_no_rust(wheel, tmp_path):
    environment = Environment(tmp_path / "venv").add_torch(ALL_TORCH_VERSIONS[0])
    environment.pip("install", "--no-index", f"{wheel}[torch]")
    path = bare_path(tmp_path / "bin")
    (path / "pkg-config").symlink_to(libtorch(ALL_TORCH_VERSIONS[0]).parents[3] / "bin/pkg-config")
    output = run_bare(
        environment.python,
        CHECKOUT / "examples/digits/demo.py",
        PATH=path,
        PKG_CONFIG_PATH=environment.tensorx("--pkgconfig-dir"),
    )
    assert float(re.search(r"held-out images: ([\d.]+)%", output)[1]) >= 95
