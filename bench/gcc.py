"""Builds and loads the C that camelot is compared with."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

TARGETS = {None: "-march=native -mprefer-vector-width=512", "avx2": "-march=x86-64-v3"}


@cache
def load(source: Path, arithmetic: str, vectors: str | None, *further: str) -> ctypes.CDLL:
    flags = f"-O3 {TARGETS[vectors]} {arithmetic} -fopenmp -shared -fPIC"
    with tempfile.TemporaryDirectory() as scratch:
        library = f"{scratch}/{source.stem}.so"
        subprocess.run(["gcc", *flags.split(), *further, source, "-o", library, "-lm"], check=True)
        return ctypes.CDLL(library)
