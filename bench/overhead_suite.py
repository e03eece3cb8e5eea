"""What a step with a reduction and steering costs besides its cells, in microseconds."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from settings import BENCH, Settings
from timing import camelot_command
from workloads import Skipped, Workload

TINY = 16
SIDES = (TINY, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
MOST_UPDATES = 400_000_000  # in a run, so that a larger grid takes no longer
# What camelot or mpirun says, and what follows from it.
NO_RANKS = {
    "built without MPI": "this camelot was built without MPI",
    "attempt to run as root": "mpirun refuses root, unless it is allowed as in bench/cluster",
}


@dataclass(frozen=True)
class Team(Workload):
    threads: int = 1
    ranks: int = 1

    @property
    def name(self) -> str:
        return f"ranks-{self.ranks}" if self.ranks > 1 else f"threads-{self.threads}"

    @property
    def source(self) -> Path:
        return BENCH / f"real/{self.model}.cpt"

    def report(self, settings: Settings, side: int, steps: int) -> dict[str, Any]:
        run = camelot_command(self.source, replace(settings, threads=self.threads))
        run += ["--size", f"{side}x{side}", "--steps", str(steps)]
        if self.ranks > 1:
            run += ["--nodes", str(self.ranks), "--transport", "mpi", "--balance", "off"]
        with tempfile.TemporaryDirectory() as scratch:  # a run over MPI keeps a checkpoint there
            run += ["--report", f"{scratch}/report.json"]
            done = subprocess.run(run, cwd=scratch, stderr=subprocess.PIPE, text=True)
            if not done.returncode:
                return json.loads(Path(scratch, "report.json").read_text())
        for sign, reason in NO_RANKS.items():
            if sign in done.stderr:
                raise Skipped(reason)
        raise SystemExit(done.stderr)

    def microseconds(self, settings: Settings, side: int) -> float:
        steps = min(self.steps, MOST_UPDATES // side**2)
        return 1e6 * self.report(settings, side, steps)["seconds"]["stepping"] / steps

    def least_side(self, settings: Settings) -> int:
        """camelot gives a small grid to one thread, however many it is offered."""
        for side in SIDES:
            report = self.report(settings, side, 100)
            nodes = sum(node["rows"] > 0 for node in report["nodes"])
            if (report["schedule"]["threads"], nodes) == (self.threads, self.ranks):
                return side
        raise Skipped(f"no grid up to {SIDES[-1]} cells a side keeps them all at work")


ALONE = Team("adaptive_heat", (TINY, TINY), 50_000, "t", 0)
WORKLOADS = [ALONE, replace(ALONE, threads=2), replace(ALONE, ranks=2, steps=20_000)]


def measure(work: Workload, settings: Settings) -> dict[str, float]:
    """The cells' time comes from the difference between two grids on one thread."""
    assert isinstance(work, Team)
    side = work.least_side(settings)
    larger = max(side, 4 * TINY)
    runs = [(work, side), (ALONE, TINY), (ALONE, larger)]
    laps = [
        {run: run[0].microseconds(settings, run[1]) for run in dict.fromkeys(runs)}
        for _ in range(settings.repeat)
    ]
    step, few, many = (min(lap[run] for lap in laps) for run in runs)
    cells = max(many - few, 0) / (larger**2 - TINY**2) * side**2 / (work.threads * work.ranks)
    return {"overhead": step - cells, "step": step, "cells": cells, "side": side}


def row(figures: dict[str, float]) -> str:
    text = (
        "{overhead:7.2f} µs   a step of {side}x{side} takes {step:.2f}, and its cells {cells:.2f}"
    )
    return text.format_map(figures)
