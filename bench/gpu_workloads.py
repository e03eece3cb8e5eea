"""The workloads for a GPU, each with its target in billion cell updates a second on an H100."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from settings import REPOSITORY
from workloads import Layers, Workload

CELL_SIZE = 10


@dataclass(frozen=True)
class GpuWorkload(Workload):
    folder: str = "examples"
    target: float | None = None

    @property
    def source(self) -> Path:
        return REPOSITORY / self.folder / f"{self.model}.cpt"

    def inputs(self) -> Layers:
        random = np.random.default_rng(1)
        if self.model in ("flood", "landslide"):
            y, x = np.ogrid[: self.shape[0], : self.shape[1]]
            ground = (2000 + 40 * np.sin(x / 30) * np.cos(y / 45) - 0.1 * y).astype(np.float32)
            if self.model == "flood":
                return {"z": ground}
            # One cell in a thousand has debris at first.
            middle = [length // 2 for length in self.shape]
            is_loose = np.hypot(y - middle[0], x - middle[1]) < max(self.shape[0] / 56, 3)
            return {"dem": ground, "h": is_loose.astype(np.float32) * 8}
        if self.model == "boltzmann":
            return {
                "solid": (random.integers(100, size=self.shape, dtype=np.uint8) == 0).view("u1")
            }
        states = {"wireworld": 4, "brians_brain": 3, "critters": 2, "gas": 2}.get(self.model)
        if states:
            return {self.result: random.integers(states, size=self.shape, dtype=np.uint8)}
        return super().inputs()


SQUARE, MAP, MODELS = (16384, 16384), (8192, 8192), "bench/models"
WORKLOADS = [
    GpuWorkload("life", SQUARE, 4000, "alive", 0, target=13_000),
    GpuWorkload("wireworld", SQUARE, 2000, "kind", 0, folder=MODELS, target=4153),
    GpuWorkload("brians_brain", SQUARE, 2000, "kind", 0, folder=MODELS, target=4273),
    GpuWorkload("critters", SQUARE, 2000, "on", 0, folder=MODELS, target=4680),
    GpuWorkload("gas", SQUARE, 2000, "particle", 0, target=9197),
    GpuWorkload("heat", SQUARE, 1000, "t", 1e-4, target=1000),
    GpuWorkload("gray_scott", SQUARE, 500, "v", 1e-3),
    GpuWorkload("heat3d", (640, 640, 640), 500, "t", 1e-4),
    GpuWorkload("boltzmann", SQUARE, 100, "f[1]", 0, folder=MODELS, target=35),
    GpuWorkload("flood", MAP, 300, "h", 1e-2, "clamp", folder="bench/real"),
    GpuWorkload("landslide", MAP, 1000, "h", 1e-2),
]
