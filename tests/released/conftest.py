import os
import sys
from pathlib import Path

import numpy as np
import pytest
from releases import COMMITS, ROOT, extract
from safetensors.numpy import save_file
from sklearn.datasets import load_digits

sys.path.append(str(ROOT / "tests/models"))

PACKAGE = """\
Name: tensorx
Description: A release's headers, and today's library
Version: 1
Cflags: -I${pcfiledir}/include -I${pcfiledir}/bindings/cpp/include
Libs: -L${pcfiledir}/lib -Wl,-rpath,${pcfiledir}/lib -ltensorx -lm -pthread
"""


@pytest.fixture(scope="session", params=COMMITS, ids=lambda commit: commit[:7])
def commit(request):
    return request.param


@pytest.fixture(scope="session")
def sources(commit, tmp_path_factory):
    folder = tmp_path_factory.mktemp(commit[:7])
    extract(commit, folder)
    (folder / "lib").symlink_to(Path(os.environ["TENSORX_PREFIX"], "lib"))
    (folder / "tensorx.pc").write_text(PACKAGE)
    return folder


@pytest.fixture
def release(sources, monkeypatch):
    """The folder of a release's sources. pkg-config gives its headers and today's library."""
    monkeypatch.setenv("PKG_CONFIG_PATH", str(sources))
    return sources


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """A folder with the handwritten digits, shuffled, in each form that an example reads."""
    folder = tmp_path_factory.mktemp("digits")
    table = np.random.default_rng(0).permutation(np.column_stack(load_digits(return_X_y=True)))
    np.savetxt(folder / "digits.txt", table, fmt="%d")
    np.savetxt(folder / "digits.csv", table, fmt="%d", delimiter=",")
    images, labels = (table[:, :64] / 16).astype(np.float32), table[:, 64].astype(np.int64)
    save_file({"images": images, "labels": labels}, folder / "digits.safetensors")
    return folder
