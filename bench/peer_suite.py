"""The examples on camelot and on every peer that can express them."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np

from peers import PEERS, c
from settings import Settings
from timing import camelot
from workloads import Workload

ENGINES: dict[str, Callable] = {**PEERS, "camelot": camelot}


def figure(grid: np.ndarray) -> float:
    """One number that tells whether two engines did the same work."""
    return float(np.mean(np.square(grid, dtype=np.float64)))


def agrees_with_c(work: Workload, settings: Settings) -> bool:
    """Cell by cell after a few steps, before rounding or chance can lead the two apart."""
    short = replace(work, steps=13)
    ours, theirs = camelot(short, settings)[1], c(short, settings)[1]
    if work.model == "forest_fire":
        return abs(figure(ours) / figure(theirs) - 1) < 0.02
    return np.allclose(ours, theirs, atol=1e-3 if work.model == "landslide" else 1e-5)


def attempt(engine: str, work: Workload, settings: Settings) -> tuple | None:
    runs = [ENGINES[engine](work, settings) for _ in range(settings.repeat)]
    if runs[0] is None:
        return None
    if engine == "camelot" and not agrees_with_c(work, settings):
        raise SystemExit(f"{work.name}: camelot and the C differ after a few steps")
    seconds, grid = min(runs, key=lambda run: run[0])
    return work.rate(seconds), None if grid is None else figure(grid)


def measure(work: Workload, settings: Settings) -> dict[str, float]:
    """Each engine gets a process of its own, so that no idle thread pool takes a core."""
    engines = [*settings.peers, "camelot"]
    rates, expected = {}, None
    for engine in engines:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            outcome = process.submit(attempt, engine, work, settings).result()
        if outcome:
            rates[engine], got = outcome
            expected = got if expected is None else expected
            if got is not None and abs(got - expected) > work.tolerance * expected:
                raise SystemExit(f"{work.name}: {engine} gives {got}, {engines[0]} {expected}")
    return rates
