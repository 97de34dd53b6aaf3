import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture(scope="session")
def locales(tmp_path_factory):
    """An environment with the locale "comma", whose numbers have a decimal comma."""
    folder = tmp_path_factory.mktemp("locales")
    codes = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (folder / "ascii").write_text(f"<code_set_name> ANSI_X3.4-1968\nCHARMAP\n{codes}END CHARMAP\n")
    numbers = 'decimal_point "<U002C>"\nthousands_sep ""\ngrouping -1\n'
    (folder / "source").write_text(f"LC_NUMERIC\n{numbers}END LC_NUMERIC\n")
    # It complains of the categories that are left out.
    command = ["localedef", "-c", "-f", "./ascii", "-i", "./source", "./comma"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (folder / "comma/LC_NUMERIC").exists(), done.stderr
    return {"LOCPATH": str(folder)}


@pytest.fixture
def python():
    """Runs a script in a new process with these variables set, and gives what it prints."""

    def run(script, **variables):
        command = [sys.executable, "-c", textwrap.dedent(script)]
        env = os.environ | variables
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
