"""A run, taken a stretch at a time, so that Ctrl-C and the progress bar work between stretches."""

import io
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, MutableMapping
from datetime import date
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_bytes, as_grid, axes, coordinates, upright
from ._flags import flags, program, text
from ._inputs import Inputs, copy_beside
from ._progress import PATIENCE, progress_bar
from ._tables import read_csv

Number = float | int


class CamelotWarning(UserWarning):
    """Something doubtful about a model, an input or a node."""


class Parameters(MutableMapping[str, Number | np.ndarray]):
    """A run's parameters. To set one is an intervention, which the next step sees."""

    def __init__(self, run: "Run") -> None:
        self._run = run

    def _all(self) -> dict[str, Number | np.ndarray]:
        found: dict[str, Number | np.ndarray] = {}
        for name, is_float, texts in self._run._core.parameters():
            values = [float(it) if is_float else int(it) for it in texts]
            found[name] = array = np.array(values)
            # A change to this copy would not reach the run.
            array.flags.writeable = False
            if len(values) == 1:
                found[name] = values[0]
        return found

    def __getitem__(self, name: str) -> Number | np.ndarray:
        whole, is_element, index = name.rstrip("]").partition("[")
        found = self._all()[whole]
        return np.atleast_1d(found)[int(index)].item() if is_element else found

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self._run.intervene(f"set {name}={text(value)}")

    def __delitem__(self, name: str) -> None:
        raise TypeError("a parameter cannot be removed")

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return repr(self._all())


class Run:
    """A model with its cells, after `init`.

    `model` is a `.cpt` file, a run file or a checkpoint; with `source`, it only names that text.
    The other keywords are the flags of `camelot run`. Those of the form `NAME=VALUE` take a dict,
    and an array or a table can stand for an input file. The usual ones are `size`, `cell_size`,
    `load`, `like`, `set`, `series`, `gauges`, `gauge`, `steps`, `until`, `save`, `every`,
    `seed` and `threads`; `camelot run --help` lists them all.

    >>> run = Run("flood.cpt", load={"z": dem}, set={"rain": 50})
    >>> run.run_to(100)
    >>> run["h"].max()
    """

    def __init__(
        self, model: str | PathLike[str], *, source: str | None = None, **settings: Any
    ) -> None:
        self._is_quiet = bool(settings.get("quiet"))
        # The arrays and the folders of files that stand for inputs live as long as the run.
        self._inputs: list[object] = []
        # Those of the files that a checkpoint would still have to read.
        self._needed: list[Path] = []
        inputs = Inputs(model, source, settings)
        is_aligned = settings.get("like") is not None or settings.get("crs") is not None

        def store(flag: str, name: str, value: Any) -> str:
            if flag == "load" and not is_aligned and not isinstance(value, pd.DataFrame):
                self._inputs.append(grid := as_grid(name, value))
                return grid.name
            self._inputs.append(folder := tempfile.TemporaryDirectory(prefix="camelot-"))
            file = inputs.write(Path(folder.name), flag, name, value)
            if flag in ("series", "like") and file.suffix != ".csv":
                self._needed.append(file)
            return str(file)

        self._core = _core.Run(model, source, list(flags(settings, store)), program())
        if checkpoint := self._core.own_checkpoint():
            self._keep_inputs(checkpoint)
        self.shape: tuple[int, ...] = tuple(self._core.shape())
        """The cells along each axis, slowest first."""
        try:
            self._core.start()
        finally:
            self._pass_on()

    def run_to(self, step: int) -> None:
        """Steps until so many steps are done in all, or the model aborts."""
        self._take(self._core.advance, step, by_step=True)

    def run_until(self, time: float | str | date) -> None:
        """Steps until the clock has reached or passed a reading or a date, or the model aborts."""
        self._take(self._core.advance_until, self._core.reading(text(time)), by_step=False)

    def run_to_end(self) -> str:
        """Steps to the end that `steps`, `until` or the model gives, and then calls `finish`."""
        steps, until = self._core.end()
        self._take(
            lambda _: self._core.advance_to_end(),
            until if steps is None else steps,
            until is None or steps is not None,
        )
        return self.finish()

    def _take(self, advance: Callable[[Any], bool], goal: float | None, by_step: bool) -> None:
        began, bar = monotonic(), None
        try:
            while advance(goal):
                self._pass_on()
                if bar is not None:
                    bar.update((self.step if by_step else self.time) - bar.n)
                elif monotonic() - began > PATIENCE and not self._is_quiet:
                    unit = "step" if by_step else self._core.clock()[1] or self._core.clock()[0]
                    done = self.step if by_step else self.time
                    bar = progress_bar(total=goal, initial=done, unit=f" {unit}", unit_scale=True)
        finally:
            self._pass_on()
            if bar is not None:
                bar.close()

    def _pass_on(self) -> None:
        printed, doubts = self._core.take_said()
        if printed:
            sys.stdout.write(printed)
        for doubt in doubts:
            warnings.warn(doubt, CamelotWarning, stacklevel=3)

    @property
    def step(self) -> int:
        """The steps that are done."""
        return self._core.progress()[0]

    @property
    def time(self) -> float:
        """What the clock reads. Without a clock, that is the steps."""
        return self._core.progress()[1]

    @property
    def is_over(self) -> bool:
        """Whether it has reached `steps` or `until`, or the model has aborted."""
        return self._core.progress()[2]

    @property
    def substates(self) -> list[str]:
        """Their names, in the model's order."""
        return [name for name, _ in self._core.substates()]

    @property
    def parameters(self) -> Parameters:
        """The parameters by name, to read and to set."""
        return Parameters(self)

    @property
    def domain(self) -> np.ndarray:
        """True for each cell that takes part."""
        outside = np.frombuffer(self._core.outside_domain(), bool)
        return ~outside.reshape(self.shape) if outside.size else np.ones(self.shape, bool)

    @property
    def records(self) -> pd.DataFrame:
        """What steering and the gauges have recorded, with the columns that `records=` writes."""
        table = read_csv(io.BytesIO(self._core.records()))
        if self._core.clock()[2] and "date" in table and table["date"].dtype.kind not in "if":
            table["date"] = pd.to_datetime(table["date"])
        return table

    def __getitem__(self, name: str) -> np.ndarray:
        """A copy of a substate, in its own type, with 0 outside the domain.

        An array substate has a last axis for its elements, unless one is named, as in `"f[2]"`.
        """
        dtype, elements = self._core.layer(name)
        if elements is not None:
            return np.stack([self[f"{name}[{it}]"] for it in range(elements)], -1)
        cells = np.empty(self.shape, dtype)
        self._core.read(name, as_bytes(cells))
        return cells

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        """Sets a substate within the domain. Floats are rounded; integers must fit exactly."""
        dtype, elements = self._core.layer(name)
        if isinstance(value, xr.DataArray):
            value, place = upright(name, value)
            own = self._core.place()
            if place and own and not np.allclose(place[:4], own[:4], 0, own[2] / 100):
                raise _core.UsageError(
                    f"`{name}`: the array lies elsewhere on the map than the run"
                )
        if np.ma.getmask(value).any() or "_FillValue" in getattr(value, "attrs", ()):
            fill = getattr(value, "attrs", {}).get("_FillValue", np.nan)
            missing = np.ma.getmaskarray(np.ma.asarray(value)) | (np.asarray(value) == fill)
            if missing.shape[: len(self.shape)] == self.shape and missing[self.domain].any():
                raise _core.UsageError(f"`{name}`: the array has no value in part of the domain")
        given = np.asarray(value)
        if given.dtype.kind not in "biuf":
            raise _core.UsageError(f"`{name}` takes numbers, not {value!r:.40}")
        shape = self.shape if elements is None else (*self.shape, elements)
        if given.ndim > 0 and given.shape != shape:
            raise _core.UsageError(f"`{name}` has shape {shape}, not {given.shape}")
        cells = given
        if given.dtype != dtype or given.ndim == 0 or not given.flags.c_contiguous:
            with np.errstate(invalid="ignore"):
                cells = np.ascontiguousarray(np.broadcast_to(given, shape), dtype)
            if cells.dtype.kind != "f" and (cells != given)[self.domain].any():
                raise _core.UsageError(f"`{name}` holds {dtype}, which cannot hold these values")
        if elements is None:
            self._core.write(name, as_bytes(cells))
        for element in range(elements or 0):
            self[f"{name}[{element}]"] = cells[..., element]

    def __iter__(self) -> Iterator[str]:
        return iter(self.substates)

    def intervene(self, action: str) -> None:
        """Makes and logs an intervention now, such as `"load z=levee.geojson:crest"`."""
        self._core.intervene(action)
        self._pass_on()

    def to_xarray(self, *names: str) -> xr.Dataset:
        """These substates, or else all, with coordinates and their system.

        Outside the domain, floats are NaN and integers 0. The coordinate `domain` then says where.
        """
        (_, unit, day), domain, dims = self._core.clock(), self.domain, axes(self.shape)
        places: dict[str, Any] = {**coordinates(self.shape, self._core.place()), "step": self.step}
        if day or unit:
            places["time"] = (
                pd.Timestamp(day) if day else xr.Variable((), self.time, {"units": unit})
            )
        if has_gaps := not domain.all():
            places["domain"] = (dims, domain)
        variables = {}
        for name in names or self.substates:
            cells = self[name]
            encoding: dict[str, object] = {}
            if has_gaps and cells.dtype.kind == "f":
                cells[~domain] = encoding["_FillValue"] = np.nan
            encoding.update({"grid_mapping": "spatial_ref"} if "spatial_ref" in places else {})
            variables[name] = xr.Variable(
                (*dims, f"{name}_element")[: cells.ndim], cells, encoding=encoding
            )
        # A model may have a substate called `z` or `time`.
        return xr.Dataset(variables, {k: v for k, v in places.items() if k not in variables})

    def save(self, name: str, path: str | PathLike[str]) -> None:
        """Saves a substate now, as a raster or a picture. The extension picks the format."""
        self._core.save(name, path)

    def checkpoint(self, path: str | PathLike[str]) -> None:
        """Writes a checkpoint, from which `Run(path)` or `camelot resume` goes on."""
        self._keep_inputs(path)
        self._core.checkpoint(path)

    def _keep_inputs(self, checkpoint: str | PathLike[str]) -> None:
        for index, file in enumerate(self._needed):
            self._needed[index] = copy_beside(file, checkpoint)
            self._core.name_copy(file, self._needed[index])

    def __reduce__(self) -> NoReturn:
        raise TypeError("a run cannot be pickled or copied; write a `checkpoint`, and open that")

    def finish(self) -> str:
        """Writes the outputs that the settings name, and gives the summary. No steps can follow."""
        try:
            return self._core.finish(False)
        finally:
            self._pass_on()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._core.finish(kind is not None)
        self._pass_on()

    def picture(self, name: str | None = None) -> "Picture":
        """A map of a substate for a notebook; by default of the first that the rule updates."""
        substates = self._core.substates()
        name = name or next((name for name, changes in substates if changes), substates[0][0])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "map.png")
            self.save(name if self._core.layer(name)[1] is None else f"{name}[0]", path)
            return Picture(path.read_bytes())

    def _repr_png_(self) -> bytes:
        return self.picture().png

    def __repr__(self) -> str:
        size = "x".join(map(str, self.shape[::-1]))
        return f"<Run of {size} cells at step {self.step}: {', '.join(self.substates)}>"


class Picture:
    """The bytes of a PNG, which a notebook shows."""

    def __init__(self, png: bytes) -> None:
        self.png = png

    def _repr_png_(self) -> bytes:
        return self.png
