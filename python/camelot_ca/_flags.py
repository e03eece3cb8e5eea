"""Turns keywords into the flags of the command line."""

import os
import shutil
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from . import _core

# The flags whose lists are one value, each with what goes between the parts.
JOINED = {"size": "x", "tile": "x", "blocks": "x", "boundary": ",", "shares": ","}
# The flags that can have several values for one name.
REPEATED = {"save", "at"}
# The flags whose values are files, which arrays and tables may stand for.
FILES = {"load", "like", "series", "gauges", "members", "match", "observed"}

# Gives the name of a file that has this array or table, for this flag and name.
Store = Callable[[str, str, Any], str]


def text(value: object, separator: str = ",") -> str:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date | np.datetime64):
        return pd.Timestamp(value).isoformat()
    if isinstance(value, np.ndarray | xr.DataArray | pd.Series):
        return text(np.ravel(value).tolist(), separator)
    if isinstance(value, list | tuple | range):
        return separator.join(map(text, value))
    if isinstance(value, float) and value.is_integer() and 0 < abs(value) < 2**53:
        return str(int(value))
    return str(int(value) if isinstance(value, bool | np.bool_) else value)


def flags(keywords: Mapping[str, Any], store: Store) -> Iterator[str]:
    for keyword, given in keywords.items():
        flag = keyword.replace("_", "-")
        if given is None or given is False:
            continue
        if given is True:
            yield f"--{flag}"
            continue
        if isinstance(given, Mapping):
            entries = [
                (str(name), each)
                for name, value in given.items()
                for each in (value if flag in REPEATED and isinstance(value, list) else [value])
            ]
        elif flag in ("load", "series") and not isinstance(given, str | list | tuple):
            raise _core.UsageError(f"`{keyword}` takes a dict, with a substate's name for each")
        else:
            is_repeated = isinstance(given, list | tuple) and flag not in JOINED
            entries = [("", value) for value in (given if is_repeated else [given])]
        for name, value in entries:
            if flag in FILES and not isinstance(value, str | os.PathLike):
                value = store(flag, name, value)
            # A tuple is a range, and a list has the values themselves.
            is_range = flag == "range" or flag == "vary" and isinstance(value, tuple)
            value = text(value, ":" if is_range else JOINED.get(flag, ","))
            # Interventions are keyed by their time.
            yield (
                f"--{flag}={name}{' ' if flag == 'at' else '='}{value}"
                if name
                else f"--{flag}={value}"
            )


def program() -> Path | None:
    """The `camelot` that was installed with this package, or else the one on the path."""
    schemes = [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
    folders = [*(sysconfig.get_path("scripts", it) for it in schemes), os.environ.get("PATH", "")]
    found = shutil.which("camelot", path=os.pathsep.join(folders))
    return Path(found) if found else None


def required_program() -> Path:
    if found := program():
        return found
    raise _core.UsageError("the `camelot` program is not found; install the package again")
