"""Times commands, camelot above all, from outside."""

import json
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from settings import Settings
from workloads import Workload


def wall(command: list) -> float:
    began = perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - began


def camelot_command(source: Path, settings: Settings) -> list[str]:
    run = [str(settings.camelot), "run", str(source), "--quiet", *settings.flags]
    run += ["--threads", str(settings.threads)]
    return [*run, "--vectors", settings.vectors] if settings.vectors else run


def camelot(
    work: Workload, settings: Settings, repeat: int = 1, source: Path | None = None
) -> tuple[float, np.ndarray]:
    """Its own stepping time, or what the clock outside says where that is clearly more."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run = [*camelot_command(source or work.source, settings), "--boundary", work.boundary]
        run += ["--report", f"{scratch}/r.json", "--save", f"{work.result}={scratch}/out.npy"]
        for substate, layer in work.inputs().items():
            np.save(scratch / f"{substate}.npy", layer)
            run += ["--load", f"{substate}={scratch}/{substate}.npy"]
        wall([*run, "--steps", str(work.steps)])  # fills the kernel cache
        overhead = wall([*run, "--steps", "0"])
        seconds = []
        for _ in range(repeat):
            outside = wall([*run, "--steps", str(work.steps)]) - overhead
            inside = json.loads((scratch / "r.json").read_text())["seconds"]["stepping"]
            seconds.append(max(inside, outside - 0.05))
        return min(seconds), np.load(scratch / "out.npy")
