"""What steering costs beside the same run without it, and heavy `pow` beside `gcc -O2`."""

import ctypes
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

import gcc
from settings import BENCH, Settings
from timing import camelot
from workloads import Layers, Workload, require_same


@dataclass(frozen=True)
class Steered(Workload):
    """Heat conduction, with the steering of steering/heat_STEERING.cpt."""

    steering: str = ""
    fused: bool = False

    @property
    def name(self) -> str:
        return f"{self.steering}-{self.shape[-1]}-{'fused' if self.fused else 'unfused'}"


class Soil(Workload):
    def inputs(self) -> Layers:
        return {"wet": np.random.default_rng(1).uniform(0.3, 0.9, self.shape)}


WORKLOADS: list[Workload] = [
    *(
        Steered("heat", shape, steps, "t", 0, steering=steering, fused=fused)
        for shape, steps in [((500, 500), 4000), ((3000, 3000), 200)]
        for steering, fused in [("min", False), ("sum", False), ("sum", True), ("seldom", True)]
    ),
    Soil("soil", (80, 130, 160), 8, "wet", 1e-12, "torus"),
]


def measure(work: Workload, settings: Settings) -> dict[str, float]:
    if not isinstance(work, Steered):
        return beside_gcc(work, settings)
    if not work.fused:
        settings = replace(settings, flags=(*settings.flags, "--without", "fusion"))
    sources = {"plain": work.source, "camelot": BENCH / f"steering/heat_{work.steering}.cpt"}
    return {
        name: work.rate(camelot(work, settings, settings.repeat, source)[0])
        for name, source in sources.items()
    }


def beside_gcc(work: Workload, settings: Settings) -> dict[str, float]:
    step = gcc.load(BENCH / "steering/soil.c", "-O2", settings.vectors).soil
    step.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_long] * 3
    now = work.inputs()["wet"]
    spare = now.copy()
    began = perf_counter()
    for _ in range(work.steps):
        step(now.ctypes.data, spare.ctypes.data, *work.shape[::-1])
        now, spare = spare, now
    plain = perf_counter() - began
    seconds, got = camelot(work, settings, settings.repeat, BENCH / "steering/soil.cpt")
    require_same(f"{work.name}: camelot and the C", got, now, work.tolerance)
    return {"c": work.rate(plain), "camelot": work.rate(seconds)}
