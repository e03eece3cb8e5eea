"""Sweeps and fits. The `camelot` program runs them, in a folder from which either can go on."""

import hashlib
import os
import signal
import subprocess
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from . import _core
from ._arrays import read_raster
from ._flags import flags, required_program
from ._inputs import Inputs
from ._progress import PATIENCE, progress_bar
from ._run import CamelotWarning
from ._tables import read_csv

MAPS = ("probability", "mean", "std", "min", "max", "percentile")


@dataclass(frozen=True)
class Sweep:
    """What `sweep` gives."""

    members: pd.DataFrame
    """A row for each member, with its values, its results and any error."""
    maps: dict[str, xr.DataArray]
    """Each under its keyword and what was asked, such as `"probability h>0.1"`."""
    folder: Path


@dataclass(frozen=True)
class Fit:
    """What `fit` gives."""

    best: dict[str, float]
    """The values of the varied parameters that match best."""
    history: pd.DataFrame
    """A row for each evaluation, with its values and its `misfit`."""
    run_file: Path
    """The run file of the best."""


def sweep(
    model: str | PathLike[str], *, problem: Mapping[str, Any] | None = None, **settings: Any
) -> Sweep:
    """Runs many members. The keywords are the flags of `camelot sweep`.

    `vary` has a list of values or a tuple `(low, high)` for each name. `members` may be a
    DataFrame, or an array of SALib's samples beside its `problem`. A map is asked for without a
    file, as in `probability="h>0.1"` or `percentile=["h:10", "h:90"]`.
    """
    if problem is not None:
        settings["members"] = pd.DataFrame(settings.get("members"), columns=list(problem["names"]))
    folder, inputs = prepare(model, "sweep", settings)
    files: dict[str, Path] = {}
    suffix = "tif" if inputs.outline[0] == 2 else "npy"
    for kind in filter(settings.get, MAPS):
        asked = settings[kind]
        if not isinstance(asked, Mapping):
            asked = [asked] if isinstance(asked, str) else asked
            asked = {it: folder / f"{kind}-{n + 1}.{suffix}" for n, it in enumerate(asked)}
        settings[kind] = asked
        files |= {f"{kind} {measure}": file for measure, file in asked.items()}
    table = folder / "members.csv"
    before = table.exists() and table.stat().st_mtime_ns
    try:
        command("sweep", inputs, folder, settings)
    except _core.RunError as error:
        # Some members may fail while the others give a result.
        if (
            not table.exists()
            or table.stat().st_mtime_ns == before
            or "ok" not in set(read_csv(table).status)
        ):
            raise
        warnings.warn(str(error), CamelotWarning, stacklevel=2)
    maps = {name: read_raster(file) for name, file in files.items() if Path(file).suffix != ".png"}
    return Sweep(read_csv(table), maps, folder)


def fit(model: str | PathLike[str], **settings: Any) -> Fit:
    """Calibrates parameters. The keywords are the flags of `camelot fit`.

    >>> fit("flood.toml", vary={"manning": (0.01, 0.1)}, observed={"h@bridge": levels}).best
    """
    ranges = settings.get("vary")
    if isinstance(ranges, Mapping) and any(isinstance(it, list) for it in ranges.values()):
        raise _core.UsageError("`vary` takes a tuple `(low, high)` for each parameter of a fit")
    folder, inputs = prepare(model, "fit", settings)
    command("fit", inputs, folder, settings)
    history, run_file = read_csv(folder / "history.csv"), folder / "best.toml"
    names = history.columns[1 : list(history.columns).index("misfit")]
    return Fit(
        {name: history[name][history.misfit.idxmin()].item() for name in names}, history, run_file
    )


def prepare(model: str | PathLike[str], kind: str, settings: dict[str, Any]) -> tuple[Path, Inputs]:
    """Takes `out` and `source` from the settings. A text becomes a file in the study's folder."""
    inputs = Inputs(model, settings.pop("source", None), settings)
    folder = Path(settings.pop("out", None) or f"{Path(model).stem}-{kind}").absolute()
    if inputs.source is not None:
        digest = hashlib.sha256(inputs.source.encode()).hexdigest()[:12]
        inputs.model = folder / "inputs" / f"{Path(model).stem}-{digest}.cpt"
        inputs.model.parent.mkdir(parents=True, exist_ok=True)
        inputs.model.write_text(inputs.source)
    return folder, inputs


def command(kind: str, inputs: Inputs, folder: Path, settings: Mapping[str, Any]) -> None:
    """Passes on the program's progress and warnings, and raises its error."""
    given = flags(settings, lambda *input: str(inputs.write(folder / "inputs", *input)))
    arguments = [required_program(), kind, *given, f"--out={folder}", "--", inputs.model]
    variables = {**os.environ, "CAMELOT_PROGRESS": "lines", "NO_COLOR": "1"}
    with subprocess.Popen(
        arguments,
        env=variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as process:
        assert process.stderr is not None
        try:
            error = follow(process.stderr, bool(settings.get("quiet")))
        except BaseException:
            # It saves its progress, so that the same call goes on from there.
            process.send_signal(signal.SIGINT)
            process.communicate()
            raise
    if process.returncode != 0:
        raise (_core.UsageError if process.returncode == 2 else _core.RunError)(error)


def follow(lines: Iterable[str], is_quiet: bool) -> str:
    """Gives the error with which the lines end, if they do."""
    error = ""
    with progress_bar(delay=PATIENCE, disable=is_quiet, unit=" run") as bar:
        for line in lines:
            label, _, rest = line.rstrip("\n").partition(": ")
            if error or label == "error":
                error += line
            elif label == "progress":
                done, bar.total = map(int, rest.split("/"))
                bar.update(done - bar.n)
            elif label == "warning":
                warnings.warn(rest, CamelotWarning, stacklevel=4)
    return error.removeprefix("error: ").strip()
