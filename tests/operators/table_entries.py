"""The typed operators, as the install's api.json describes them."""

import json
import os
from pathlib import Path

API = json.loads(Path(os.environ["TENSORX_PREFIX"], "share/tensorx/api.json").read_text())
OPERATORS = {entry["name"]: entry for entry in API["operators"]}
ENUMS = {choices["name"]: choices for choices in API["enums"]}


def is_older_than(torch_version, since):
    """Whether this PyTorch is from before the version `since`, which may be None."""

    def minor(version):
        return [int(part) for part in version.split(".")[:2]]

    return since is not None and minor(torch_version) < minor(since)
