"""Build gensim into this Python, as a reference for the tests and a peer for the benchmarks.

gensim 4.4 has no wheel past Python 3.13, and the C files in its source archive are too old to
compile. Without them, its build makes new ones with Cython. It needs a C++ compiler.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "4.4.0"


def pip(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def drop_lines(path: Path, word: str) -> None:
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    path.write_text("".join(line for line in lines if word not in line), encoding="utf-8")


with tempfile.TemporaryDirectory() as folder:
    pip("download", "--no-deps", "--no-binary=gensim", "--dest", folder, f"gensim=={VERSION}")
    source = Path(folder, f"gensim-{VERSION}")
    shutil.unpack_archive(f"{source}.tar.gz", folder)
    for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
        generated.unlink()
    # The archive lacks the Cython source of the edit distance, which we do not use.
    drop_lines(source / "setup.py", "fastss")
    drop_lines(source / "gensim/similarities/__init__.py", "levenshtein")
    pip("install", source)
