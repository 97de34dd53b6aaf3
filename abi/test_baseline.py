"""Edits copies of the real header and stubs: a removal or a change fails, an addition passes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import baseline
import c_abi
import pytest

PREFIX = Path(os.environ["TENSORX_PREFIX"])
PACKAGE = Path(__file__).parents[1] / "bindings/python/tensorx"
RELEASE = r"void tx_release\(tx_tensor \*t\);"


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text(), count=1)
    assert count == 1, f"{pattern} is not in {file}"
    file.write_text(text)


@pytest.fixture
def header(tmp_path):
    """The header of a copy of the install, in `tmp_path`."""
    shutil.copytree(PREFIX / "include", tmp_path / "include")
    (tmp_path / "lib").mkdir()
    shutil.copy(PREFIX / "lib/libtensorx.so.1", tmp_path / "lib")
    return tmp_path / "include/tensorx/tensorx.h"


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "tensorx")


def relink(prefix, added=(), removed=(), soname="libtensorx.so.1"):
    """Replaces the library by one with the same exports, but for these."""
    library = prefix / "lib/libtensorx.so.1"
    names = c_abi.output("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    source = "".join(f"void {name}(void) {{}}\n" for name in {*names, *added} - {*removed})
    command = ["cc", "-shared", f"-Wl,-soname,{soname}", "-o", library, "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize(
    ("pattern", "replacement", "subject"),
    [
        (RELEASE, "", "function tx_release"),
        (RELEASE, "void tx_release(tx_tensor *t, bool now);", "function tx_release"),
        (RELEASE, "tx_status tx_release(tx_tensor *t);", "function tx_release"),
        (r"(tx_transpose\([^)]*)int64_t dim1", r"\1int32_t dim1", "function tx_transpose"),
        (r"#define TX_ERR_IO 9", "", "constant TX_ERR_IO"),
        (r"#define TX_ERR_IO 9", "#define TX_ERR_IO 99", "constant TX_ERR_IO"),
        (r"(define TX_BOOL .*), 8,", r"\1, 1,", "macro TX_BOOL"),
        (r"typedef int32_t tx_status", "typedef int64_t tx_status", "type tx_status"),
        (r"\(\*tx_deleter\)\(", "(*tx_deleter)(int why, ", "type tx_deleter"),
        (r"uint16_t lanes;", "int16_t lanes;", "field tx_dtype.lanes"),
        (r"(?s)(uint8_t code;)(.*?)(uint8_t bits;)", r"\3\2\1", "field tx_dtype.code"),
        (r"} tx_device;", "int32_t more; } tx_device;", "struct tx_device"),
        (r"(int64_t integer;[^}]*} tx_scalar;)", r"int32_t padding; \1", "struct tx_scalar"),
    ],
)
def test_a_removal_or_change_in_the_header_fails(
    header, tmp_path, capsys, pattern, replacement, subject
):
    edit(header, pattern, replacement)
    assert baseline.main(["--prefix", str(tmp_path)]) == 1
    assert f"was: {subject}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "subject"),
    [({"removed": ["tx_add"]}, "function tx_add:"), ({"soname": "libtensorx.so.2"}, "soname")],
)
def test_a_removal_or_change_in_the_library_fails(header, tmp_path, capsys, change, subject):
    relink(tmp_path, **change)
    assert baseline.main(["--prefix", str(tmp_path)]) == 1
    assert f"was: {subject}" in capsys.readouterr().out


def test_additions_to_c_pass_and_once_recorded_must_stay(header, tmp_path):
    original = header.read_text()
    additions = "#define TX_NEW 7\ntypedef struct { int32_t a; } tx_new;\nvoid tx_use(tx_new n);"
    edit(header, RELEASE, f"void tx_release(tx_tensor *renamed);\n{additions}")
    edit(header, r"} tx_export_options;", "int64_t more; } tx_export_options;")
    edit(header, r"define TX_ABI_VERSION \d+", "define TX_ABI_VERSION 1000")
    relink(tmp_path, added=["tx_use"])
    copy = Path(shutil.copy(Path(__file__).with_name("c.txt"), tmp_path))
    arguments = ["--prefix", str(tmp_path), "--baselines", str(tmp_path)]
    assert baseline.main(arguments) == 0

    assert baseline.main([*arguments, "--renew"]) == 0
    renewed = copy.read_text()
    assert {
        "constant TX_NEW = 7",
        "field tx_new.a: int32_t at 0",
        "function tx_use: void (tx_new)",
    } <= set(renewed.splitlines())
    header.write_text(original)
    assert baseline.main([*arguments, "--renew"]) == 1
    assert copy.read_text() == renewed


STUB = "_native/__init__.pyi"
SOFTMAX = r"def softmax\(self, (?:/, )?dim: [^)]*\)"


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "subject"),
    [
        (STUB, r"def library_path", "def _library_path", "def tensorx.library_path"),
        (STUB, r"class Generator", "class Random", "class tensorx.Generator"),
        (STUB, r"def strides", "def stride", "value tensorx.Tensor.strides"),
        (STUB, r"@property\s+def ndim", "def ndim", "value tensorx.Tensor.ndim"),
        (STUB, SOFTMAX, "def softmax(self, axis)", "def tensorx.Tensor.softmax"),
        (STUB, SOFTMAX, "def softmax(self, *, dim)", "def tensorx.Tensor.softmax"),
        (STUB, SOFTMAX, "def softmax(self, dim, /)", "def tensorx.Tensor.softmax"),
        (STUB, SOFTMAX, "def softmax(self, dim, dtype)", "def tensorx.Tensor.softmax"),
        (STUB, r"(cls, seed: [^)]*) = None", r"\1 = 'cuda'", "def tensorx.Generator.__new__"),
        (STUB, r"(def call\(name: str), /", r"\1, mode=0, /", "def tensorx.call"),
        ("__init__.py", r"import get_include as get_include", "import os", "def tensorx.get_inc"),
    ],
)
def test_a_removal_or_change_in_python_fails(package, capsys, file, pattern, replacement, subject):
    edit(package / file, pattern, replacement)
    assert baseline.main(["--package", str(package)]) == 1
    assert f"was: {subject}" in capsys.readouterr().out


def test_additions_to_python_pass(package, tmp_path):
    edit(package / STUB, SOFTMAX, "def softmax(self, dim=-1, dtype=None, *, out=None)")
    edit(package / STUB, r"def library_path", "def new(x): ...\ndef library_path")
    edit(package / STUB, r"__all__ = \[", '__all__ = ["new",')
    (package / "extra.py").write_text("def solve(a, b): ...\ndef _private(): ...")
    copy = Path(shutil.copy(Path(__file__).with_name("python.txt"), tmp_path))
    assert baseline.main(["--package", str(package), "--baselines", str(tmp_path), "--renew"]) == 0
    assert "def tensorx.new(x)\n" in copy.read_text()
    assert "def tensorx.extra.solve(a, b)\n" in copy.read_text()
    assert "_private" not in copy.read_text()
