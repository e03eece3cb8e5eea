"""Maturin's backend, with the `camelot` program added to the wheel."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin
from maturin import (  # noqa: F401
    get_requires_for_build_editable,
    get_requires_for_build_wheel,
)

SCRIPTS = Path(__file__).parent / "data/scripts"


def add_program() -> None:
    """`CAMELOT_FEATURES=mpi` builds one that runs across machines."""
    command = [
        "cargo",
        "build",
        "--locked",
        "--release",
        "--message-format=json-render-diagnostics",
    ]
    command += ["--bin", "camelot", "--features", os.environ.get("CAMELOT_FEATURES", "")]
    said = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    built = [json.loads(line).get("executable") for line in said.splitlines()]
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    shutil.copy(next(filter(None, built)), SCRIPTS)


def build_wheel(*arguments: Any, **settings: Any) -> str:  # noqa: ANN401
    add_program()
    return str(maturin.build_wheel(*arguments, **settings))


def build_editable(*arguments: Any, **settings: Any) -> str:  # noqa: ANN401
    add_program()
    return str(maturin.build_editable(*arguments, **settings))
