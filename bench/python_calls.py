"""What Python adds to a run. Run it where `camelot-ca` is installed."""

import json
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import camelot_ca as ca
import numpy as np

from settings import REPOSITORY

EXAMPLES = REPOSITORY / "examples"


def seconds(work: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(work, number=number, repeat=5)) / number


def beside_the_command(model: str, side: int, steps: int) -> None:
    own, command = [], []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as folder:
            flags = f"-q --size {side}x{side} --steps {steps} --report {folder}/r.json".split()
            subprocess.run(["camelot", "run", EXAMPLES / model, *flags], check=True)
            command.append(json.loads(Path(folder, "r.json").read_text())["seconds"]["stepping"])
        run = ca.Run(EXAMPLES / model, size=(side, side), quiet=True)
        run.run_to(1)
        own.append(timeit.timeit(lambda: run.run_to(steps + 1), number=1))  # noqa: B023
    print(f"{model}, {side}²: {min(own) / min(command):.3f} times the command's time")


def single_steps(model: str) -> None:
    run = ca.Run(EXAMPLES / model, size=(16, 16), threads=1, quiet=True)
    each = seconds(lambda: run.run_to(run.step + 1), 5000)
    within = seconds(lambda: run.run_to(run.step + 5000)) / 5000
    print(f"{model}: a call for each step adds {1e6 * (each - within):.1f} µs")


def copies(model: str, name: str, side: int) -> None:
    run = ca.Run(EXAMPLES / model, size=(side, side), quiet=True)
    run.run_to(2)
    cells = [run[name], run[name][::-1].copy()]
    spare, number = np.empty_like(cells[0]), max(2, 20_000_000 // side**2)
    getting = seconds(cells[0].copy, number) / seconds(lambda: run[name], number)

    def set_both() -> None:
        run[name] = cells[0]
        run[name] = cells[1]

    setting = 2 * seconds(lambda: np.copyto(spare, cells[0]), number) / seconds(set_both, number)
    print(f"{model}, {side}²: getting at {getting:.2f} of NumPy's copy, setting at {setting:.2f}")


beside_the_command("heat.cpt", 1000, 8000)
beside_the_command("landslide.cpt", 400, 4000)
for example in ("heat.cpt", "flood.cpt"):
    single_steps(example)
for length in (500, 2000, 4000):
    copies("heat.cpt", "t", length)
    copies("flood.cpt", "z", length)
