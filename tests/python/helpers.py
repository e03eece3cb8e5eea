"""Runs the program, and makes and reads its files with other tools."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr

REPOSITORY = Path(__file__).resolve().parents[2]
EXAMPLES = REPOSITORY / "examples"
UTM = "EPSG:32633"
WEST, NORTH = 500_000, 4_180_000
HAS_MPI = bool(os.environ.get("CAMELOT_HAS_MPI"))
PLACEMENTS = [
    "--threads 1",
    "--threads 3 --tile 64x4 --fuse 5",
    "--fuse 1 --nodes 3 --balance random --check-every 3",
    "--shares 2,0,1 --backend interpreter",
    *(["--transport mpi --nodes 3 --balance random --check-every 7"] if HAS_MPI else []),
]


def start(arguments: str) -> subprocess.Popen[str]:
    command = [os.environ["CAMELOT"], *shlex.split(arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def camelot(arguments: str, status: int = 0) -> str:
    """Gives all that it printed."""
    process = start(arguments)
    said = process.communicate(timeout=300)[0]
    assert process.returncode == status, f"camelot {arguments}\n{said}"
    return said


def refused(arguments: str, *words: str, status: int = 1) -> None:
    said = camelot(arguments, status)
    assert all(word in said for word in words), said


def wait_for(has_happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not has_happened():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def shell(command: str) -> None:
    subprocess.run(shlex.split(command), check=True, capture_output=True)


def write(name: str, text: str) -> None:
    Path(name).write_text(text)


def write_map(
    name: str,
    values: np.ndarray,
    cell: float = 10,
    corner: tuple[float, float] = (WEST, NORTH),
    crs: str | None = UTM,
    nodata: float | None = None,
) -> None:
    bands = values.reshape(-1, *values.shape[-2:])
    transform = rasterio.Affine(cell, 0, corner[0], 0, -cell, corner[1])
    count, height, width = bands.shape
    with rasterio.open(
        name, "w", "GTiff", width, height, count, crs, transform, values.dtype, nodata
    ) as file:
        file.write(bands)


def read_map(name: str) -> np.ndarray:
    """With NaN for NODATA."""
    with rasterio.open(name) as file:
        return file.read(1, masked=True).astype(float).filled(np.nan)


def write_stack(name: str, frames: np.ndarray, times: object, variable: str = "rain") -> None:
    """On the grid of `write_map`."""
    y, x = [(np.arange(length) + 0.5) * 10 for length in frames.shape[1:]]
    coordinates = {
        "time": times,
        "y": ("y", NORTH - y, {"axis": "Y"}),
        "x": ("x", WEST + x, {"axis": "X"}),
    }
    xr.Dataset({variable: (("time", "y", "x"), frames)}, coordinates).to_netcdf(name)


def read_table(name: str) -> pd.DataFrame:
    return pd.read_csv(name)


def shared_data(name: str) -> Path:
    path = REPOSITORY.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path
