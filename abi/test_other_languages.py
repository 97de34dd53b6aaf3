"""The baselines of C++, Julia, Rust and Fortran on small libraries: only a break fails."""

import os
import subprocess

import baseline
import pytest

CPP = """
namespace tx {
namespace detail { int hidden(int); }
enum class Side { left = 0, right = 1 };
class Tensor {
 public:
  Tensor add(const Tensor& other, int alpha = 1) const;
  Tensor neg(bool exact) const;
  int rank;
 private:
  int secret(int);
};
inline Tensor Tensor::neg(bool) const { return *this; }
}
"""
RUST = """
pub use inner::Tensor;
pub struct Options { pub rank: i64 }
pub enum Side { Left }
#[non_exhaustive] pub enum Kind { Float }
pub const MOST: usize = 1;
mod inner {
    #[derive(Clone)] pub struct Tensor(usize);
    impl Tensor { pub fn add(&self, alpha: i64) -> i64 { alpha } fn secret(&self) {} }
    pub fn hidden() {}
}
"""
JULIA = """
module TensorX
export Tensor, add
struct Tensor end
add(t::Tensor, alpha::Int; exact=true) = t
hidden(t::Tensor) = t
Base.sort(t::Tensor) = t
end
"""
FORTRAN = """
module inner
  private
  public :: TX_MOST, hidden, tx_add, tx_tensor
  integer, parameter :: TX_MOST = 1
  type :: tx_tensor
    integer :: rank
    integer, private :: secret
  contains
    procedure :: size => counted
  end type tx_tensor
contains
  subroutine tx_add(t, &
      alpha, stat, errmsg)
    type(tx_tensor), intent(in) :: t
    real, intent(in) :: alpha(..)
    logical, intent(in), optional :: exact
  end subroutine tx_add
  integer function counted(self)
    class(tx_tensor), intent(in) :: self
  end function counted
  subroutine hidden()
  end subroutine hidden
end module inner
module tensorx
  use inner, only: TX_MOST, tx_add, tx_tensor
end module tensorx
"""


def lay_out_fortran(folder, source):
    (folder / "share/tensorx").mkdir(parents=True)
    (folder / "share/tensorx/tensorx.f90").write_text(source)
    return folder


def lay_out_cpp(folder, source):
    (folder / "include/tensorx").mkdir(parents=True)
    (folder / "include/tensorx/tensorx.hpp").write_text("#pragma once" + source)
    return folder


def lay_out_rust(folder, source):
    command = ["rustc", "-Awarnings", "--edition=2024", "--crate-type=rlib", "--crate-name=tensorx"]
    subprocess.run([*command, "--out-dir", folder, "-"], input=source, text=True, check=True)
    return folder / "libtensorx.rlib"


def lay_out_julia(folder, source):
    (folder / "TensorX/src").mkdir(parents=True)
    (folder / "TensorX/src/TensorX.jl").write_text("__precompile__(false)" + source)
    return folder


# For each: the source, then edits that users cannot notice, then breaks with what they break.
LANGUAGES = {
    "cpp": (
        CPP,
        lay_out_cpp,
        {"hidden": "gone", "secret": "gone", "other": "t", "bool exact": "bool exact = true"}
        | {"int rank;": "int rank; Tensor add(int) const;", "right = 1": "right = 1, both"},
        [
            ("int alpha = 1", "int alpha = 2", "function tx.Tensor.add"),
            ("right = 1", "right = 2", "constant tx.Side.right"),
            ("int rank", "long rank", "value tx.Tensor.rank"),
            ("neg", "negative", "function tx.Tensor.neg"),
        ],
    ),
    "rust": (
        RUST,
        lay_out_rust,
        {"hidden": "gone", "secret": "gone", "alpha": "x", "Float": "Float, Int"}
        | {"impl Tensor {": "impl Tensor { pub fn neg(&self) {}"},
        [
            ("(&self, alpha", "(self, alpha", "member tensorx.Tensor.add"),
            ("Left", "Left, Right", "enum tensorx.Side"),
            ("rank: i64", "rank: i64, pub more: i64", "struct tensorx.Options"),
            ("#[derive(Clone)]", "", "impl tensorx.Tensor: impl Clone"),
            ("Tensor(usize)", "Tensor(*mut u8)", "impl tensorx.Tensor: impl Send"),
            ("MOST: usize", "MOST: u64", "constant tensorx.MOST"),
        ],
    ),
    "fortran": (
        FORTRAN,
        lay_out_fortran,
        {
            "hidden": "gone",
            "secret": "gone",
            "counted": "sized",
            "alpha, stat": "alpha, exact, stat",
        },
        [
            ("alpha(..)", "alpha(:)", "procedure tx_add"),
            ("TX_MOST = 1", "TX_MOST = 2", "constant TX_MOST"),
            ("integer :: rank", "integer, private :: rank", "field tx_tensor%rank"),
            ("integer function", "real function", "procedure tx_tensor%size"),
        ],
    ),
    "julia": (
        JULIA,
        lay_out_julia,
        {"hidden": "gone", "::Int;": "::Real; more=0,", "sort(t::Tensor)": "sort(t::Tensor; k...)"},
        [
            ("exact", "precise", "method TensorX.add"),
            ("Base.sort", "Base.reverse", "method Base.sort"),
            ("Tensor, add", "Tensor; public add", "exported TensorX.add"),
        ],
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_what_users_cannot_notice_passes_and_each_break_is_named(
    language, tmp_path, capsys, monkeypatch
):
    source, lay_out, harmless, breaks = LANGUAGES[language]
    monkeypatch.setenv("JULIA_DEPOT_PATH", f"{tmp_path / 'depot'}{os.pathsep}")

    def check(name, edits, *options):
        edited = source
        for old, new, *_ in edits:
            assert old in edited
            edited = edited.replace(old, new)
        path = lay_out(tmp_path / name, edited)
        return baseline.main([f"--{language}", str(path), "--baselines", str(tmp_path), *options])

    assert check("first", [], "--renew") == 0
    assert check("harmless", harmless.items()) == 0
    assert check("broken", breaks) == 1
    printed = capsys.readouterr().out
    assert [subject for *_, subject in breaks if f"was: {subject}" not in printed] == []
