"""Judges the predicted time on cases that a seed draws: a model, a size, nodes and a load."""

import math
import random
from pathlib import Path
from statistics import mean, median

import numpy as np

from grid_runs import NEAR, busy_loops, grid, report_of
from real_workloads import MODELS, source_of
from settings import REPOSITORY
from workloads import Skipped

CASES = 30
SECONDS = 3.0
EXAMPLES = [
    "catchment",
    "channel",
    "creep",
    "epidemic",
    "forest_fire",
    "gas",
    "gray_scott",
    "heat",
    "heat3d",
    "life",
    "smoulder",
]
TERMS = [
    "(n[0]_a + n[3]_a) / 2",
    "fmaxf(n[1]_a, n[2]_b)",
    "sinf(9 * cell_b)",
    "uniform()",
    "sqrtf(fabsf(cell_a - n[2]_a))",
    "(cell_a > n[1]_b ? cell_b : n[3]_a)",
    "expf(-cell_a * cell_a)",
]


def random_program(rng: random.Random) -> str:
    """Half have a loop whose length depends on the cell, and a third an adaptive step."""

    def mixture() -> str:
        terms = rng.sample(TERMS, rng.randint(1, 4))
        return f"({' + '.join(terms)}) / {len(terms)}"

    turns = rng.choice([0, 0, 0, 20, 100, 400])
    steering = "steering { cpt_set_param(&dt, 0.5f / (1 + region_max(All, a))); }"
    return f"""
        cadef {{ dimension 2; state (float a, b); neighbor n = vonneumann(1); parameter (dt 0.3); }}
        init {{ update(cell_a, uniform()); update(cell_b, uniform()); }}
        {{
          float x = {mixture()};
          for (int i = 0; i < (int)({turns} * cell_b); i++) x = 3.9f * x * (1 - fminf(fabsf(x), 1));
          update(cell_a, cell_a + dt * (fminf(fabsf(x), 1) - cell_a));
          update(cell_b, (fminf(fabsf({mixture()}), 1) + uniform()) / 2);
        }}
        {steering if rng.random() < 1 / 3 else ""}"""


def draw_model(rng: random.Random, kind: int) -> tuple[str, list[str]]:
    """A name, and the words that run the model at some size."""
    cells = 10 ** rng.uniform(5, 6.5)
    name = rng.choice([EXAMPLES, sorted(MODELS), ["random"]][kind])
    dimension = 3 if name in ("heat3d", "soil", "plume") else 2
    shape = tuple(
        round(cells ** (1 / dimension) * rng.uniform(0.8, 1.25)) for _ in range(dimension)
    )
    if name == "wildfire":  # its start has a time step for each of the suite's sizes
        shape = (500, 500) if cells < 1e6 else (2000, 2000)
    size = "x".join(map(str, shape[::-1]))
    words = ["--size", size]
    if kind == 0:
        source = REPOSITORY / "examples" / f"{name}.cpt"
    elif kind == 1:
        source, start = source_of(name), MODELS[name].start(shape)
        words += ["--cell-size", str(start.cell_size)]
        for layer, values in start.layers.items():
            np.save(f"{layer}.npy", values)
            words += ["--load", f"{layer}={layer}.npy"]
        words += [f"--set={key}={value}" for key, value in start.parameters.items()]
    else:
        source = Path("random.cpt")
        source.write_text(random_program(rng))
    return f"{name} {size}", ["run", str(source), "-q", *words]


def steps_for(command: list[str]) -> int | None:
    """About as many as take SECONDS. There are none if the model ends or falls asleep sooner."""
    steps = 20
    while (report := report_of(*command, "--steps", str(steps)))["stopped_by"] == "steps":
        if steps >= 10**7:
            break
        seconds = report["seconds"]["stepping"]
        if seconds > SECONDS / 8:
            return math.ceil(steps * SECONDS / seconds)
        steps = math.ceil(steps * min(20, SECONDS / 6 / seconds))
    return None


def judge(seed: int) -> dict[str, float]:
    rng, rows = random.Random(seed), list[tuple[float, ...]]()
    placements = {
        "one thread": ["--threads", "1"],
        "two threads": ["--threads", "2"],
        "two nodes": grid(None, None, transport="threads"),
        "two ranks": grid(None, None),
        "two hosts": grid(None, NEAR),
    }
    while len(rows) < CASES:
        try:
            name, command = draw_model(rng, len(rows) % 3)
        except Skipped:
            continue
        place = rng.choice(list(placements))
        rivals = rng.choice([0, 0, 1, 3]) if "thread" not in place else 0
        if (steps := steps_for([*command, "--threads", "1" if "one" in place else "2"])) is None:
            continue
        words = [*command, *placements[place], "--steps", str(steps)]
        with busy_loops(rivals) as switch:
            switch(True)
            report = report_of(*words)
            again = report_of(*words)["seconds"]["stepping"]
        if report["stopped_by"] != "steps":
            continue
        seconds, forecasts = report["seconds"]["stepping"], report["forecasts"]
        halfway = min(forecasts, key=lambda it: abs(it["seconds"] - seconds / 2))
        later = [it for it in forecasts if it["step"] >= report["predicted"]["step"]][:-1]
        rows.append(
            (
                abs(report["predicted"]["stepping"] / seconds - 1),
                abs((halfway["seconds"] + halfway["left"]) / seconds - 1),
                mean(
                    it["low"] <= seconds - it["seconds"] <= it["high"] for it in later or forecasts
                ),
                abs(again / seconds - 1),
                report["seconds"]["probes"] / seconds,
                later[0]["seconds"] / seconds if later else 1.0,
            )
        )
        print(
            f"  {name}, {place}, {rivals} rivals: {report['predicted']['stepping']:.2f}"
            f" at {report['predicted']['step'] / steps:.0%} of the steps, for {seconds:.2f} s;"
            f" again {again:.2f} s",
            flush=True,
        )
    early, halfway_errors, within, drifts, probes, parts = zip(*rows)
    return {
        "mean error in %": 100 * mean(early),
        "median": 100 * median(early),
        "at worst": 100 * max(early),
        "% of a run that it rests on": 100 * mean(parts),
        "mean error halfway": 100 * mean(halfway_errors),
        "% of ranges that hold the truth": 100 * mean(within),
        "% by which one run misses the next": 100 * mean(drifts),
        "probes in % of a run": 100 * mean(probes),
    }
