"""Builds and runs the test programs, each of which prints what fails and then "done"."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from model_builds import MPI, mpirun

SHARE = Path(os.environ["TENSORX_PREFIX"], "share/tensorx")


def run(*command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


def check(done):
    assert (done.stdout.strip(), done.returncode) == ("done", 0), done.stdout + done.stderr


@pytest.mark.parametrize("name", ["tensors", "programs", "training"])
def test_every_check_holds(name, build, folder):
    check(run(build(f"{name}.f90", options=["-O2", "-fopenmp"]), folder=folder))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_no_way_to_copy_a_tensor_leaks_or_frees_twice(level, build, folder):
    valgrind = Path(os.environ["TENSORX_VALGRIND"], "bin/valgrind")
    options = ["-q", "--error-exitcode=1", "--leak-check=full", "--errors-for-leak-kinds=definite"]
    check(run(valgrind, *options, build("lifetimes.f90", options=[level]), folder=folder))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_threads_may_have_private_tensors_and_free_each_others(level, build, folder):
    check(run(build("threads.f90", options=[level, "-fopenmp"]), folder=folder))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("spare(4)", "spare(3)"),
        ("hash = 0", "hash(3) = 0"),
        ("copy = c_null_funptr, finalize = c_null_funptr, free", "free = c_null_funptr, copy"),
    ],
)
def test_a_simulated_change_of_gfortrans_layout_is_refused(old, new, tmp_path):
    folder = Path(__file__).parents[1] / "src"
    names = ["libc", "cells", "copying", "claims"]
    source = "".join((folder / f"{name}.f90").read_text() for name in names)
    assert source.count(old) == 1
    program = "use tensorx_claims\ntype(sleeve) :: held\ncall make_owner(held)\nend\n"
    (tmp_path / "main.f90").write_text(source.replace(old, new) + program)
    subprocess.check_call([os.environ["FC"], "-pthread", "main.f90"], cwd=tmp_path)
    assert "does not copy objects as this" in run(tmp_path / "a.out", folder=tmp_path).stderr


def test_the_module_builds_with_a_hosts_wider_default_kinds(folder, tmp_path):
    flags = ["-frecursive", "-fdefault-integer-8", "-fdefault-real-8"]
    here = Path(__file__).parent
    sources = [SHARE / "tensorx.f90", here / "checks.f90", here / "training.f90"]
    libraries = shlex.split(subprocess.check_output(["pkg-config", "--libs", "tensorx"], text=True))
    subprocess.check_call([os.environ["FC"], *flags, *sources, *libraries], cwd=tmp_path)
    check(run(tmp_path / "a.out", folder=folder))


def test_two_mpi_ranks_train_together(build, folder, monkeypatch):
    lib = MPI.parent / "lib"
    options = [f"-I{MPI.parent}/include", f"-L{lib}", f"-Wl,-rpath,{lib}", "-lmpi_usempif08"]
    options += ["-lmpi_mpifh", "-lmpi", "-Wl,--allow-shlib-undefined"]
    program = build(SHARE / "tensorx_mpi.f90", "ranks.f90", options=options)
    monkeypatch.chdir(folder)
    assert mpirun(2, program).split() == ["done", "done"]


def main_program(folder, statements):
    (folder / "main.f90").write_text(f"use tensorx\n{statements}\nend\n")
    return folder / "main.f90"


def test_a_failure_without_stat_stops_with_its_message(build, folder):
    statements = 'type(tx_program) :: model\ncall model%load("missing.pt2")\nprint *, "went on"'
    done = run(build(main_program(folder, statements)), folder=folder)
    assert done.returncode != 0
    assert "ERROR STOP tensorx: " in done.stderr and "missing.pt2" in done.stderr
    assert done.stdout == ""


def test_after_merge_values_are_right_and_the_second_free_is_an_error(build, folder):
    # gfortran frees what `merge` chose, as if it were a function's result.
    statements = """block
        type(tx_tensor) :: a, b, chosen, later
        integer :: values(2)
        a = tx_tensor(1)
        b = tx_tensor(2)
        chosen = merge(a, b, command_argument_count() == 0)
        later = tx_tensor(3)
        call a%get(values(1))
        call chosen%get(values(2))
        print *, values
    end block"""
    done = run(build(main_program(folder, statements)), folder=folder)
    assert done.stdout.split() == ["1", "1"]
    assert "ERROR STOP tensorx: " in done.stderr and "`merge`" in done.stderr


@pytest.mark.parametrize("count", [4, 5])
def test_a_copy_of_a_freed_constructor_is_an_error(count, build, folder):
    # gfortran frees the constructor's elements, and then copies them.
    statements = f"""type(tx_tensor) :: a, column({count}, 1)
        a = tx_tensor(1)
        column = reshape([{", ".join("a" * count)}], shape(column))"""
    done = run(build(main_program(folder, statements)), folder=folder)
    assert "ERROR STOP tensorx: " in done.stderr and "`reshape`" in done.stderr


def test_a_copy_that_owns_nothing_is_refused_once_its_tensor_is_gone(build, folder):
    statements = """type(tx_tensor) :: t, other
        t = tx_tensor(1)
        !$omp parallel firstprivate(t) num_threads(1)
        call replace()
        print *, t%rank()
        !$omp end parallel
    contains
        subroutine replace()
            t = tx_tensor([2])
            other = tx_tensor([3])
        end"""
    done = run(build(main_program(folder, statements), options=["-fopenmp"]), folder=folder)
    assert "rank: the tensor is a copy that has outlived its original" in done.stderr


@pytest.mark.parametrize("name", ["tx_list", "tx_weights"])
def test_what_has_no_c_handle_offers_none(name, build, folder, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        build(
            main_program(folder, f"type({name}) :: x\nassociate (h => x%handle())\nend associate")
        )
    assert "handle" in capfd.readouterr().err


@pytest.mark.parametrize("array", ["x", "x + 1"])
def test_only_a_target_can_be_wrapped(array, build, folder, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        build(main_program(folder, f"real :: x(2)\ncall tx_zero_(tx_wrap({array}))"))
    assert "tx_wrap" in capfd.readouterr().err
