"""Models of other kinds, each against a plain C baseline that must give the same result."""

import ctypes
from pathlib import Path
from time import perf_counter

import numpy as np

import gcc
import wider_inputs
from settings import BENCH, Settings
from timing import camelot
from workloads import Layers, Workload, require_same

# The last two change no result; they let gcc turn branches into selects and inline sqrt.
EXACT_ARITHMETIC = "-ffp-contract=off -fno-trapping-math -fno-math-errno"

# The compared substate, and the steps for each side of the grid: about 0.25 s of C on one Zen 5
# core. The largest side puts the model's state past a 32 MB cache.
MODELS = {
    "wireworld": ("kind", {100: 75_000, 1000: 2800, 6000: 56}),
    "larger_than_life": ("alive", {100: 11_000, 1000: 280, 6000: 8}),
    "wave": ("u", {100: 50_000, 1000: 360, 3000: 24}),
    "sandpile": ("grains", {100: 70_000, 1000: 1000, 3000: 48}),
    "boltzmann": ("f", {100: 7500, 1000: 64, 1500: 26}),
    "flame": ("u", {100: 120_000, 1000: 750, 3000: 54}),
    "front": ("arrival", {100: 64_000, 1000: 950, 3000: 36}),
    "critters": ("on", {100: 140_000, 1000: 2300, 6000: 58}),
    "soil_water": ("wet", {100: 650, 1000: 7, 1500: 3}),
}
ONE_DIMENSIONAL = {"flame"}  # as many cells as the square, in a line
TOLERANCES = {"soil_water": 1e-10}  # camelot's math.h is not glibc's


class WiderWorkload(Workload):
    @property
    def name(self) -> str:
        return f"{super().name}-{self.boundary}"

    @property
    def source(self) -> Path:
        return BENCH / f"models/{self.model}.cpt"

    def inputs(self) -> Layers:
        return wider_inputs.inputs(self.model, self.shape, self.steps)


WORKLOADS = [
    WiderWorkload(
        model,
        (side * side,) if model in ONE_DIMENSIONAL else (side, side),
        steps,
        result,
        TOLERANCES.get(model, 0),
        boundary,
    )
    for model, (result, sizes) in MODELS.items()
    for side, steps in sizes.items()
    for boundary in ("fixed", "torus")
]


def baseline(work: Workload, settings: Settings) -> tuple[float, np.ndarray]:
    """The best time of the model's C, and its result; models/grid.h describes the layout."""
    library = gcc.load(work.source.with_suffix(".c"), EXACT_ARITHMETIC, settings.vectors)
    library.run.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_long] * 4
    radius = ctypes.c_int.in_dll(library, "radius").value
    nx, ny = (*work.shape[::-1], 1)[:2]

    def padded_planes(layer: np.ndarray) -> np.ndarray:
        planes = np.moveaxis(layer.reshape(*work.shape, -1), -1, 0)
        return np.pad(planes, [(0, 0)] + [(radius, radius)] * len(work.shape))

    layers = work.inputs()
    start, *others = map(padded_planes, layers.values())
    seconds = []
    for _ in range(settings.repeat):
        buffers = [grid.copy() for grid in (start, start, *others)]
        now, following, own = (*(buffer.ctypes.data for buffer in buffers), None)[:3]
        began = perf_counter()
        library.run(now, following, own, nx, ny, work.steps, work.boundary == "torus")
        seconds.append(perf_counter() - began)
    cells = np.moveaxis(buffers[work.steps % 2], 0, -1)[(slice(radius, -radius),) * len(work.shape)]
    return min(seconds), cells.reshape(layers[work.result].shape)


def measure(work: Workload, settings: Settings) -> dict[str, float]:
    c_seconds, expected = baseline(work, settings)
    seconds, got = camelot(work, settings, settings.repeat)
    require_same(f"{work.name}: camelot and the C", got, expected, work.tolerance)
    return {"c": work.rate(c_seconds), "camelot": work.rate(seconds)}
