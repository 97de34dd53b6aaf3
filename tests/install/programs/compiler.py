"""usage: compiler.py FOLDER ARGUMENT...

`c++`, but it compiles each of the backend's units only once, and keeps the object in FOLDER.
FAULT names what goes wrong: `hang` stops half way through the link, and `phrase` changes what the
backend expects an error to say.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

folder, arguments = Path(sys.argv[1]), sys.argv[2:]
fault = os.environ.get("FAULT")
output = Path(arguments[-1])
if "-c" in arguments:
    kept = folder / output.name
    if not kept.exists():
        subprocess.run(["c++", *arguments, "-O0"], check=True)
        shutil.copy(output, kept)
    contents = kept.read_bytes()
    if fault == "phrase":
        contents = contents.replace(b"that is not resizable", b"that is not stretched")
    output.write_bytes(contents)
elif fault == "hang" and "--version-script" in arguments:
    output.write_bytes(b"\x7fELF and no more")
    (folder / "hanging").touch()
    time.sleep(600)
else:
    os.execvp("c++", ["c++", *arguments])
