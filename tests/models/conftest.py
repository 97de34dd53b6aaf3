import gc
import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def no_handle_is_left():
    import tensorx

    before = tensorx.live_tensor_count()
    yield
    if tensorx.live_tensor_count() > before:
        gc.collect()
    assert tensorx.live_tensor_count() <= before


@pytest.fixture(scope="session")
def probe_folder():
    return Path(os.environ["TENSORX_PROBE_FOLDER"])


@pytest.fixture(scope="session")
def newest_archives():
    return Path(os.environ["TENSORX_NEWEST_ARCHIVES"])


@pytest.fixture(scope="session", params=["OLDEST", "NEWEST"])
def archives(request):
    """The folder of `feature_models.py`'s archives, as each PyTorch exported them."""
    return Path(os.environ[f"TENSORX_{request.param}_ARCHIVES"])


@pytest.fixture(scope="session")
def scripts():
    return Path(os.environ["TENSORX_TORCHSCRIPT_FILES"])


@pytest.fixture(scope="session")
def feature_operators():
    import feature_models

    feature_models.define_operators()
