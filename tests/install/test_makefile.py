"""The Makefile with the folders and compilers that users give it. Nothing here builds."""

import shutil

import pytest
from user_machine import CHECKOUT, attempt, make


def printed(target, variable, *settings, **variables):
    """The variable as the commands of `target` get it."""
    hook = f'--eval={target}: shown\nshown: ; @printf %s "$${variable}"; false'
    return attempt("make", hook, target, *settings, cwd=CHECKOUT, **variables).stdout


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], "/usr/local"),
        (["PREFIX=~/two  spaces"], "/users/a$b/two  spaces"),
        (["PREFIX=$(PYTHON)/${PYTHON}", "PYTHON=p"], "p/p"),
        (["DESTDIR=/a$b", "PREFIX=/c$d"], "/a$b/c$d"),
    ],
)
def test_the_destination_is_what_was_typed(settings, expected):
    assert printed("uninstall", "DESTINATION", *settings, HOME="/users/a$b") == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("/a b", "/a b"),
        ("~/a b", "/users/me/a b"),
        ("a b", f"{CHECKOUT.resolve()}/a b"),
        ("", "/users/me/.cache/tensorx"),
    ],
)
def test_the_cache_is_an_absolute_folder(given, expected):
    home = {"HOME": "/users/me", "XDG_CACHE_HOME": ""}
    assert printed("tools", "TENSORX_CACHE", f"TENSORX_CACHE={given}", **home) == expected


@pytest.mark.parametrize("sign", '$"`')
def test_a_cache_that_the_shell_would_misread_is_refused(sign):
    done = attempt("make", "tools", cwd=CHECKOUT, TENSORX_CACHE=f"/a{sign}b")
    assert done.returncode != 0
    assert f"may not contain {sign};" in done.stderr


def test_the_checkout_may_have_a_space_and_a_colon_in_its_path(tmp_path):
    copy = shutil.copytree(CHECKOUT / "make", tmp_path / "my code: new/make").parent
    for name in "Makefile", "torch-versions.txt":
        shutil.copy(CHECKOUT / name, copy)
    done = attempt("make", cwd=copy, CARGO_TARGET_DIR="")
    assert (done.stdout, done.stderr) == (make(), "")


def test_a_compiler_may_be_a_command_with_arguments():
    assert attempt("make", "tools", cwd=CHECKOUT, CC="env cc", CXX="env 'c++'").returncode == 0
    done = attempt("make", "tools", cwd=CHECKOUT, CXX="env no-such-compiler")
    assert "tensorx needs a C++20 compiler" in done.stderr
