import re
import subprocess
import sys
from pathlib import Path

import numpy as np


def test_c_trains_an_exported_model_with_no_python_and_pytorch_loads_it():
    output = subprocess.check_output(
        [sys.executable, Path(__file__).with_name("demo.py")], text=True
    )
    rows = re.findall(r"^ +(-?\d) +(\S+) +\S+ +(\S+) +\S+$", output, re.MULTILINE)
    (x, untrained, _), (_, values, slopes) = np.array(rows, float).reshape(2, 5, 3).swapaxes(1, 2)
    assert np.abs(untrained - np.sin(x)).max() > 0.5
    np.testing.assert_allclose(values, np.sin(x), atol=0.05)
    np.testing.assert_allclose(slopes, np.cos(x), atol=0.05)
    in_pytorch = np.array(re.search(r"and gets: (.*)", output)[1].split(), float)
    np.testing.assert_allclose(in_pytorch, values, atol=0.0011)
    assert re.search(r"loaded [1-9]\d* libraries, 0 of them Python's", output)
