"""usage: conda_environment.py FOLDER PACKAGE...

Installs conda-forge's packages into FOLDER. It needs no conda on the machine, and no root.
CONDA_SUBDIR names another platform than this machine's, as it does for conda.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def create(folder: Path, packages: list[str], downloads: Path) -> None:
    named = os.environ.get("CONDA_SUBDIR")
    platform = rattler.Platform(named) if named else rattler.Platform.current()
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        platforms=[platform, "noarch"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, folder, cache_dir=downloads, platform=platform, show_progress=False
    )


if __name__ == "__main__":
    cache = Path(os.environ["TENSORX_CACHE"], "conda-packages")
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2:], cache))
    # The library's threads may still call into Python, which aborts if it is shutting down.
    os._exit(0)
