"""Models that scientists run, on camelot and on two styles of C with OpenMP, which must agree."""

import json
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import real_c
import real_lbmpy
from real_c import Outcome, State
from real_workloads import MODELS, RealWorkload
from settings import Settings
from timing import camelot_command
from workloads import Skipped, Workload

# Each C peer's folder. Tuned C has algebra by hand; transcribed C has the model's own formulas.
STYLES = {"tuned-c": "tuned", "c": "transcribed"}
PEERS = (*STYLES, "lbmpy")
TRANSCRIBED = ("c", "serial-c")


def assignments(flag: str, values: dict[str, Any]) -> list[str]:
    return [word for name, value in values.items() for word in (flag, f"{name}={value}")]


def command(
    work: Workload, settings: Settings, folder: Path, state: State, steps: int
) -> list[str]:
    return [
        *camelot_command(work.source, settings),
        *("--size", "x".join(map(str, work.shape[::-1])), "--cell-size", str(state.cell_size)),
        *assignments("--load", {name: folder / f"{name}.npy" for name in state.layers}),
        *assignments("--set", state.parameters),
        *("--steps", str(steps), "--report", str(folder / "report.json")),
    ]


def camelot(run: list[str], folder: Path, substates: Iterable[str]) -> tuple[Outcome, dict]:
    """The outcome with these substates, and the report. The command line stays in the folder."""
    files = {name: folder / f"{name}-saved.npy" for name in substates}
    run = [*run, *assignments("--save", files)]
    (folder / "command").write_text(shlex.join(run) + "\n")
    subprocess.run(run, check=True)
    report = json.loads((folder / "report.json").read_text())
    if report["stopped_by"] != "steps":
        raise SystemExit(f"ended early, after {report['steps']} steps: {shlex.join(run)}")
    layers = {name: np.load(file) for name, file in files.items()}
    for file in files.values():
        file.unlink()
    records = {name: series[-1][1] for name, series in report["records"].items() if series}
    return Outcome(report["seconds"]["stepping"], layers, report["parameters"] | records), report


def write(state: State, folder: Path) -> State:
    for name, layer in state.layers.items():
        np.save(folder / f"{name}.npy", layer)
    return state


def prepare(work: Workload, settings: Settings, folder: Path) -> State:
    """Leaves the inputs of the timed run in the folder."""
    model = MODELS[work.model]
    start = model.start(work.shape)
    seeds = write(State(work.shape, start.cell_size, start.layers, start.parameters), folder)
    run = command(work, settings, folder, seeds, start.lead)
    outcome, report = camelot(run, folder, model.substates.split())
    return write(State(work.shape, start.cell_size, outcome.layers, report["parameters"]), folder)


def norm(layer: np.ndarray) -> float:
    return float(np.sqrt(np.square(layer, dtype=np.float64).sum()))


def require_close(
    what: str, state: State, ours: Outcome, theirs: Outcome, tolerance: float
) -> None:
    """Differences are measured against the change since the start, so idling cannot pass."""
    for name, layer in theirs.layers.items():
        change = norm(ours.layers[name] - state.layers.get(name, 0))
        difference = norm(ours.layers[name] - layer)
        if not difference < tolerance * change:
            raise SystemExit(f"{what} differ in {name} by {difference:g}; it changed by {change:g}")
    for name, figure in theirs.figures.items():
        if not np.isclose(figure, ours.figures[name], tolerance, 0):
            raise SystemExit(f"{what} differ in {name}: {ours.figures[name]} and {figure}")


def chosen_peers(
    work: RealWorkload, settings: Settings, state: State
) -> dict[str, Callable[[], Outcome]]:
    peers: dict[str, Callable[[], Outcome]] = {}
    for name, style in STYLES.items():
        if name in settings.peers:
            c = partial(real_c.run, work.c_source(style), state, work.steps, settings.vectors)
            peers[name] = partial(c, settings.threads)
            if settings.threads > 1:  # camelot may leave a small grid to one thread, so the C may
                peers[f"serial-{name}"] = partial(c, 1)
    if work.model == "channel" and "lbmpy" in settings.peers:
        if real_lbmpy.is_installed():
            peers["lbmpy"] = real_lbmpy.prepare(state, work.steps, settings.threads)
        else:
            print("(without lbmpy, which is not installed)", end="  ", flush=True)
    return peers


def race(work: RealWorkload, settings: Settings, folder: Path) -> dict[str, float]:
    state = prepare(work, settings, folder)
    if not (peers := chosen_peers(work, settings, state)):
        raise Skipped("none of these peers can express it")
    seconds = defaultdict(list)
    for _ in range(settings.repeat):  # in turns, so that a busy spell falls on every engine
        outcomes = {name: peer() for name, peer in peers.items()}
        run = command(work, settings, folder, state, work.steps)
        compared = {substate for theirs in outcomes.values() for substate in theirs.layers}
        ours = camelot(run, folder, sorted(compared))[0]
        for name, theirs in outcomes.items():
            require_close(f"{work.name}: camelot and {name}", state, ours, theirs, work.tolerance)
            seconds[name].append(theirs.seconds)
        seconds["camelot"].append(ours.seconds)
    return {engine: work.rate(min(times)) for engine, times in seconds.items()}


def measure(work: Workload, settings: Settings) -> dict[str, float]:
    assert isinstance(work, RealWorkload)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (settings.keep or Path(scratch)) / work.name
        folder.mkdir(parents=True, exist_ok=True)
        return race(work, settings, folder)
