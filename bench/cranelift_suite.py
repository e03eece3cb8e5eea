"""The built-in compiler's kernels beside those of rustc, and the time that it takes."""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import real_suite
import real_workloads
import workloads
from real_c import State
from real_workloads import MODELS, RealWorkload
from settings import Settings
from workloads import Workload

WORKLOADS = [
    *workloads.WORKLOADS,
    *(it for it in real_workloads.WORKLOADS if it.shape in ((500, 500), (63, 63, 63))),
]


def measure(work: Workload, settings: Settings) -> dict[str, float]:
    seconds, compiling = defaultdict(list), []
    with tempfile.TemporaryDirectory() as scratch:
        folder, flags = Path(scratch), settings.flags
        if isinstance(work, RealWorkload):
            state = real_suite.prepare(work, settings, folder)
            result = MODELS[work.model].substates.split()[0]
        else:
            state = real_suite.write(State(work.shape, 1, work.inputs(), {}), folder)
            result, flags = work.result, (*flags, "--boundary", work.boundary)
        for _ in range(settings.repeat):
            layers = []
            for backend in ("native", "cranelift"):
                chosen = replace(settings, flags=(*flags, "--backend", backend))
                run = real_suite.command(work, chosen, folder, state, work.steps)
                outcome, report = real_suite.camelot(run, folder, [result])
                assert report["backend"] == backend, f"{backend} is not at hand"
                seconds[backend].append(outcome.seconds)
                layers.append(outcome.layers[result])
            np.testing.assert_array_equal(layers[0], layers[1])
            compiling.append(report["seconds"]["compile"])
    rates = {backend: work.rate(min(times)) for backend, times in seconds.items()}
    return rates | {"ms to compile": 1000 * min(compiling)}


def ratio(rates: dict[str, float]) -> float:
    return rates["cranelift"] / rates["native"]
