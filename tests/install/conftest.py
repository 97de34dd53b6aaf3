"""The slow builds, each made once. All share cargo's target folder and the cache of backends."""

import shutil
import sys

import pytest
from user_machine import CHECKOUT, NEWEST, TARGET, TORCH_VERSIONS, Environment, make, run


@pytest.fixture(scope="session")
def staged(tmp_path_factory):
    """The DESTDIR of an install to /opt/tensorx."""
    destdir = tmp_path_factory.mktemp("destdir")
    make("install", f"DESTDIR={destdir}", "PREFIX=/opt/tensorx")
    return destdir


@pytest.fixture(scope="session")
def moved(tmp_path_factory):
    """An install that was made in one place and then moved to a path with a space."""
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}/first")
    return (folder / "first").rename(folder / "with a space")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", folder, ".", cwd=CHECKOUT)
    (file,) = folder.iterdir()
    return file


@pytest.fixture(scope="session")
def environments(wheel, tmp_path_factory):
    """For each PyTorch, an environment with it and the one wheel, at a path with a space."""
    made = {}
    for version in TORCH_VERSIONS:
        made[version] = Environment(tmp_path_factory.mktemp("venv") / f"torch {version}")
        # Only the newest has all that PyTorch asks for: see requirements/excluded.in.
        extra = "[torch]" if version == NEWEST else ""
        made[version].add_torch(version).pip("install", "--no-index", f"{wheel}{extra}")
    return made


@pytest.fixture(scope="session")
def repository():
    """The URL of a git repository that holds the working tree, uncommitted changes included.

    Its place and dates are fixed, since cargo keeps a clone of each URL and commit that it meets.
    """
    folder = TARGET / "install-tests/repository"
    shutil.rmtree(folder, ignore_errors=True)
    run("git", "init", "--quiet", "--initial-branch=main", folder)
    files = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT)
    for name in files.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name, follow_symlinks=False)
    signature = {"NAME": "tests", "EMAIL": "tests@example.invalid", "DATE": "2020-01-01T00:00:00Z"}
    identity = {
        f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in signature.items()
    }
    run("git", "add", "--force", ".", cwd=folder)
    run("git", "commit", "--no-gpg-sign", "--message=Snapshot", cwd=folder, **identity)
    return folder.as_uri()
