"""Writes the arrays and tables that stand for input files."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from . import _core
from ._arrays import as_grid, upright


@dataclass
class Inputs:
    """Those of one model under some settings."""

    model: str | PathLike[str]
    source: str | None
    settings: Mapping[str, Any]

    def __post_init__(self) -> None:
        if "\n" in str(self.model):
            raise _core.UsageError("the first argument is a file; give a model's text as `source`")

    @cached_property
    def outline(self) -> tuple[int, str, str | None]:
        """The model's dimension, and its clock's name and unit."""
        clock = self.settings.get("clock")
        return _core.outline(self.model, self.source, [f"--clock={clock}"] if clock else [])

    def write(self, folder: Path, flag: str, name: str, value: Any) -> Path:
        """Gives a file of a fitting kind, which is named by its contents, so it replaces none."""
        is_timed = flag in ("series", "observed")
        if is_timed and not isinstance(value, pd.Series) and np.ndim(value) == 1:
            value = value.to_series() if isinstance(value, xr.DataArray) else pd.Series(value)
        if isinstance(value, pd.Series):
            value = value.to_frame(name.split("@")[-1])
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(value, pd.DataFrame):
            table = self.with_times(value) if is_timed else value
            table.to_csv(path := folder / "new.csv", index=table.index.name is not None)
        elif flag in ("gauges", "members", "observed"):
            raise _core.UsageError(f"`{flag}` takes a file or a DataFrame")
        elif isinstance(value, xr.DataArray) and value.sizes.get("time", 1) > 1:
            stack = upright(name, value)[0].transpose("time", ...).rename(name).copy(deep=False)
            for coordinate in stack.coords.values():
                # The coordinates say it too, and are right if the array has been cut or turned.
                coordinate.attrs.pop("GeoTransform", None)
            stack.to_netcdf(path := folder / "new.nc")
        else:
            path = folder / ("new.tif" if np.squeeze(value).ndim == 2 else "new.npy")
            as_grid(name, value).save(path)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        return path.replace(path.with_stem(f"{flag}-{digest}"))

    def with_times(self, table: pd.DataFrame) -> pd.DataFrame:
        """Names an index of dates or times as a table's heading would."""
        index = table.index
        if isinstance(index, pd.PeriodIndex):
            index = index.to_timestamp()
        if isinstance(index, pd.DatetimeIndex):
            return table.set_axis(index.rename("date"))
        _, clock, unit = self.outline
        if isinstance(index, pd.TimedeltaIndex):
            if unit is None:
                raise _core.UsageError("spans of time need a clock with a unit; give `clock`")
            index = (index / pd.Timedelta(**{unit: 1})).rename(clock)
        # Rows that are only numbered go with `series_every`, and one column may hold the times.
        is_plain = index.name is None and index.equals(pd.RangeIndex(len(index)))
        if index.name in (None, "time") and not is_plain and len(table.columns) == 1:
            index = index.rename(clock)
        return table.set_axis(index)


def copy_beside(file: Path, checkpoint: str | PathLike[str]) -> Path:
    """Gives a copy of an input in a folder that goes with the checkpoint."""
    copy = Path(f"{Path(checkpoint).absolute()}-inputs", file.name)
    copy.parent.mkdir(exist_ok=True)
    if not copy.exists():
        Path(shutil.copy(file, copy.with_suffix(".part"))).replace(copy)
    return copy
