"""The real models: their sizes, their settings, and starts at which they are already busy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from settings import BENCH, REPOSITORY
from workloads import TERRAIN, Layers, Workload

ETNA = TERRAIN / "etna2006/morphology.asc"
ETNA_METRES = 3780  # the side of the map's western square
DENSE_ADAPTIVE = ("flood", "adaptive_heat", "soil", "dam_break", "glacier", "plume")
SQUARES = ((100, 100), (500, 500), (2000, 2000))
CUBES = ((22, 22, 22), (63, 63, 63), (160, 160, 160))
D2Q9 = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Start:
    """The engines go on from where camelot is after these layers, `init` and `lead` steps."""

    layers: Layers = field(default_factory=dict)
    parameters: dict[str, float] = field(default_factory=dict)
    cell_size: float = 1
    lead: int = 0


def resampled(layer: np.ndarray, shape: Shape) -> np.ndarray:
    """By linear interpolation along each axis."""
    for axis, extent in enumerate(shape):
        layer = np.moveaxis(layer, axis, -1)
        at = np.linspace(0, layer.shape[-1] - 1, extent)
        before = np.minimum(at.astype(int), layer.shape[-1] - 2)
        layer = layer[..., before] + (at - before) * (layer[..., before + 1] - layer[..., before])
        layer = np.moveaxis(layer, -1, axis)
    return np.ascontiguousarray(layer, np.float32)


def patches(shape: Shape, low: float, high: float, seed: int = 1) -> np.ndarray:
    """A field that varies everywhere, over some ten cells, so that no cell is at rest."""
    coarse = [extent // 10 + 2 for extent in shape]
    return resampled(np.random.default_rng(seed).uniform(low, high, coarse), shape)


def scattered(shape: Shape, count: int) -> np.ndarray:
    """Ones at seeded places away from the edges."""
    layer = np.zeros(shape, np.int8)
    places = np.random.default_rng(1).uniform(0.2, 0.8, (count, len(shape))) * shape
    layer[tuple(places.astype(int).T)] = 1
    return layer


def flood(shape: Shape) -> Start:
    heights = np.loadtxt(ETNA, skiprows=6)
    layers = {"z": resampled(heights[:, : len(heights)], shape), "h": patches(shape, 0.01, 0.05)}
    return Start(layers, cell_size=ETNA_METRES / shape[0])


def adaptive_heat(shape: Shape) -> Start:
    return Start()


def lava(shape: Shape) -> Start:
    return Start({"vent": scattered(shape, shape[0] // 50)}, cell_size=10, lead=1200)


def catchment(shape: Shape) -> Start:
    cell_size = 2000 / shape[0]
    parameters = {"dt": cell_size / 10, "storm_minutes": 1e6}
    return Start({"water": patches(shape, 0.002, 0.01).astype(np.float64)}, parameters, cell_size)


def soil(shape: Shape) -> Start:
    return Start({"wet": patches(shape, 0.35, 0.6)}, {"until": 1e6})


def wildfire(shape: Shape) -> Start:
    # Shorter steps keep a small map from burning out.
    dt = {100: 0.01, 500: 0.2, 2000: 1}[shape[0]]
    sparks = scattered(shape, 1 + shape[0] // 500).astype(np.float32)
    return Start({"arrival": sparks}, {"dt": dt}, cell_size=50, lead=round(60 / dt))


def channel(shape: Shape) -> Start:
    """Poiseuille's parabola with eddies, at equilibrium."""
    y = (np.arange(shape[0], dtype=np.float32)[:, None] + 0.5) / shape[0]
    ux, uy = (
        4 * y * (1 - y) * u for u in (patches(shape, 0.04, 0.05), patches(shape, -0.005, 0.005, 2))
    )
    f = [
        4 / 9 / 4 ** (i * i + j * j) * (3 * u + 4.5 * u * u - 1.5 * (ux * ux + uy * uy))
        for i, j in D2Q9
        for u in [i * ux + j * uy]
    ]
    return Start({"f": np.stack(f, -1)}, {"radius": shape[0] / 12})


def dam_break(shape: Shape) -> Start:
    levels = np.where(np.arange(shape[1]) < 0.4 * shape[1], 10, 2).astype(np.float32)
    return Start({"h": levels * patches(shape, 0.9, 1.1)}, cell_size=2000 / shape[0])


def glacier(shape: Shape) -> Start:
    return Start(cell_size=100_000 / shape[0])


def plume(shape: Shape) -> Start:
    ranges = {"no": (1, 10), "no2": (5, 20), "ozone": (25, 50)}
    return Start({gas: patches(shape, *ranges[gas], seed) for seed, gas in enumerate(ranges)})


@dataclass(frozen=True)
class Model:
    start: Callable[[Shape], Start]
    substates: str  # those that a run loads
    steps: tuple[int, int, int]  # at each size: about 0.2 s of tuned C on one Zen 3 core
    tolerance: float  # as a part of a substate's change; thresholds and eddies amplify rounding
    shapes: tuple[Shape, ...] = SQUARES


LAVA = "ground lava temperature yield fluidity thickness vent"
MODELS = {
    model.start.__name__: model
    for model in [
        Model(flood, "z h", (6000, 240, 16), 5e-3),
        Model(adaptive_heat, "t", (90_000, 4400, 200), 5e-5),
        Model(lava, LAVA, (8400, 1440, 480), 2e-2),
        Model(catchment, "ground water", (7500, 330, 30), 1e-5),
        Model(soil, "wet saturated", (7500, 340, 16), 1e-4, CUBES),
        Model(wildfire, "ground arrival fuel", (40_000, 6000, 1200), 2e-3),
        Model(channel, "f solid", (13_000, 600, 30), 1e-2),
        Model(dam_break, "h", (11_000, 450, 24), 3e-3),
        Model(glacier, "bed ice", (3000, 120, 10), 1e-9),
        Model(plume, "no no2 ozone wind", (11_000, 550, 28), 1e-3, CUBES),
    ]
}


def source_of(model: str) -> Path:
    own = BENCH / f"real/{model}.cpt"
    return own if own.exists() else REPOSITORY / f"examples/{model}.cpt"


class RealWorkload(Workload):
    @property
    def source(self) -> Path:
        return source_of(self.model)

    def c_source(self, style: str) -> Path:
        return BENCH / f"real/{style}/{self.model}.c"

    @property
    def data(self) -> Path | None:
        return ETNA if self.model == "flood" else None


# The C names the substates that are compared, and the model its own boundary.
WORKLOADS = [
    RealWorkload(name, shape, steps, result="", tolerance=model.tolerance, boundary="")
    for name, model in MODELS.items()
    for shape, steps in zip(model.shapes, model.steps)
]
