"""What a workload is (a model, a size, a step count, seeded inputs), and those of the peers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from settings import REPOSITORY

TERRAIN = REPOSITORY.parent / "shared/data/terrain"
TESSINA = TERRAIN / "tessina"
Layers = dict[str, np.ndarray]


class Skipped(Exception):
    """Says why a workload cannot be timed here."""


@dataclass(frozen=True)
class Workload:
    model: str
    shape: tuple[int, ...]  # as NumPy has it: (z,) y, x
    steps: int
    result: str  # the substate that is compared
    tolerance: float  # relative: on that substate's mean square, or on each cell in `wider`
    boundary: str = "fixed"

    @property
    def name(self) -> str:
        return f"{self.model}-{self.shape[-1]}"

    @property
    def source(self) -> Path:
        return REPOSITORY / f"examples/{self.model}.cpt"

    @property
    def data(self) -> Path | None:
        """What it needs from outside the repository."""
        return TESSINA if self.model == "landslide" else None

    def rate(self, seconds: float) -> float:
        """Million cell updates a second."""
        return int(np.prod(self.shape)) * self.steps / seconds / 1e6

    def inputs(self) -> Layers:
        if self.model == "landslide":
            files = {"dem": "dem.asc", "h": "source.asc"}
            return {k: np.loadtxt(TESSINA / f, np.float32, skiprows=6) for k, f in files.items()}
        noise = np.random.default_rng(1).random((2, *self.shape), np.float32)
        if self.model == "gray_scott":
            seeded = (noise[0, ::8, ::8] < 0.2).repeat(8, 0).repeat(8, 1).astype(np.float32)
            return {"u": 1 - 0.5 * seeded, "v": 0.25 * seeded + 0.01 * noise[1]}
        if self.model in ("life", "forest_fire"):
            return {self.result: (noise[0] < 0.35).astype(np.uint8)}
        return {self.result: noise[0]}


def require_same(what: str, got: np.ndarray, expected: np.ndarray, tolerance: float = 0) -> None:
    """Stops the comparison unless every cell agrees; a NaN agrees with nothing."""
    if got.shape != expected.shape:
        raise SystemExit(f"{what} differ in shape: {got.shape} and {expected.shape}")
    same = np.isclose(got, expected, tolerance, 0) if tolerance else got == expected
    if not same.all():
        first = tuple(int(index) for index in np.unravel_index(same.argmin(), same.shape))
        count = same.size - np.count_nonzero(same)
        raise SystemExit(
            f"{what} differ in {count} values, first at {first}: {got[first]} and {expected[first]}"
        )


SMALL, LARGE = (512, 512), (4096, 4096)
WORKLOADS = [
    Workload("life", SMALL, 8000, "alive", 0),
    Workload("life", LARGE, 400, "alive", 0),
    Workload("heat", SMALL, 8000, "t", 1e-3),
    Workload("heat", LARGE, 160, "t", 1e-4),
    Workload("gray_scott", SMALL, 4000, "v", 5e-2),
    Workload("gray_scott", LARGE, 80, "v", 1e-4),
    Workload("forest_fire", SMALL, 4000, "ground", 2e-1),
    Workload("forest_fire", LARGE, 120, "ground", 2e-2),
    Workload("creep", (1024, 1024), 80, "z", 1e-4),
    Workload("heat3d", (256, 256, 256), 96, "t", 1e-4),
    Workload("landslide", (610, 496), 4000, "h", 1e-2),
]
