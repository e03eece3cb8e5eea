"""Time camelot over MPI and under the scheduler. Each figure is the median of --repeat rounds."""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import numpy as np

import predictions
import scaling
from grid_runs import (
    DELAYED,
    NEAR,
    THROTTLED,
    Job,
    Run,
    busy_loops,
    grid,
    one_thread,
    relay_seconds,
    report_of,
    run,
)
from settings import BENCH

Figures = dict[str, float]
HEAT = Job("heat", "4096x4096", 4000, "t")
CREEP = Job("creep", "1024x1024", 5000, "z")
CHANNEL = Job("channel", "1300x900", 3000, "speed")
OFF = ["--balance", "off"]
OPTIONS = argparse.Namespace()


@cache
def heat_in_c() -> Path:
    """Built, and seen to compute what camelot does."""
    flags = ["-O3", "-march=native", "-mprefer-vector-width=512", "-ffast-math"]
    subprocess.run(["mpicc", *flags, BENCH / "heat_mpi.c", "-o", "heat_mpi"], check=True)
    y, x = np.mgrid[:256, :256]
    np.save("start.npy", ((x * 7 + y * 13) % 64 / 64).astype(np.float32))
    one_thread(Job("heat", "256x256", 9, "t", ("--load", "t=start.npy")))
    said = subprocess.check_output(["mpirun", "-np", "2", "heat_mpi", "256", "9"], text=True)
    if not np.isclose(float(said.split()[1]), np.mean(np.load("out.npy").astype(float) ** 2)):
        raise SystemExit("the C and camelot do not compute the same")
    # The hosts see these folders as their /tmp.
    subprocess.run(["cp", "heat_mpi", "hosts/h2"], check=True)
    return Path("heat_mpi").absolute()


def c_step_seconds(host: str, steps: int) -> float:
    words = ["4096", str(steps)]
    there = "/tmp/heat_mpi" if host == DELAYED else heat_in_c()
    command = [
        "mpirun",
        "--oversubscribe",
        "--bind-to",
        "none",
        "--mca",
        "orte_keep_fqdn_hostnames",
    ]
    command += [
        "1",
        "-np",
        "1",
        "--host",
        "localhost",
        "taskset",
        "-c",
        "0",
        str(heat_in_c()),
        *words,
    ]
    command += [
        ":",
        "-np",
        "1",
        "--host",
        host,
        "--wdir",
        "/",
        "taskset",
        "-c",
        "1",
        str(there),
        *words,
    ]
    return float(subprocess.check_output(command, text=True).split()[0]) / steps


def ranks() -> Figures:
    threads, spread = run(HEAT, ["--threads", "2"]), run(HEAT, grid(None, None))
    in_c = c_step_seconds("localhost", 200) * HEAT.steps
    return {
        "of two threads": threads.seconds / spread.seconds,
        "times the C": in_c / spread.seconds,
    }


def delay() -> Figures:
    """Efficiency is against one node alone, with the relays' CPU taken off the two nodes' time."""
    alone, before = run(HEAT, grid(None)), relay_seconds()
    unused = replace(HEAT, steps=0)
    run(unused, [*grid(None, DELAYED), *OFF])
    saving, before = relay_seconds() - before, relay_seconds()
    spread = run(HEAT, [*grid(None, DELAYED), *OFF])
    relays = relay_seconds() - before - saving
    return {
        "efficiency": alone.seconds / (2 * spread.seconds - relays),
        "with the relays' CPU counted": alone.seconds / (2 * spread.seconds),
        "steps between exchanges": spread.report["schedule"]["fused"],
        "times the C": c_step_seconds(DELAYED, 200) * HEAT.steps / spread.seconds,
    }


def checkpoints() -> Figures:
    """A default interval is seconds long, so the cost is found from many more checkpoints."""
    flags = [*grid(None, None), *OFF]
    often = run(HEAT, [*flags, "--checkpoint", "c.ckpt", "--checkpoint-every", "256"])
    cost = (often.seconds - run(HEAT, flags).seconds) / (HEAT.steps // 256)
    times = [
        each["seconds"] for each in run(replace(HEAT, steps=40000), flags).events("checkpoint")
    ]
    interval = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else times[0]
    return {
        "seconds for one": cost,
        "seconds between": interval,
        "% of the run": 100 * cost / interval,
    }


def loaded(job: Job, flags: list[str], *switches: float) -> Run:
    """Three rivals start, stop and start again at these seconds after the launch."""
    with busy_loops(3) as switch:

        def meanwhile() -> None:
            for index, (earlier, seconds) in enumerate(zip((0, *switches), switches)):
                time.sleep(seconds - earlier)
                switch(index % 2 == 0)

        return run(job, flags, meanwhile)


def load_on(job: Job, transport: str) -> Figures:
    flags = grid(None, None, transport=transport)
    free = run(job, [*flags, *OFF])
    launch, early = free.report["checks"][0]["seconds"] - 0.2, 0.16 * free.seconds
    managed, fixed = (loaded(job, each, launch + early) for each in (flags, [*flags, *OFF]))
    allowed = 2 * early + 1.25 * (managed.seconds - early)
    return {
        "of what the CPU allows": 2 * free.seconds / allowed,
        "times off": fixed.seconds / managed.seconds,
    }


def unload() -> Figures:
    checks = loaded(CREEP, grid(None, None), 1.0, 3.0).report["checks"]
    shares = [check["nodes"][1]["rows"] / 1024 for check in checks if check["seconds"] > 3.0]
    back = next((index for index, share in enumerate(shares) if share > 0.42), len(shares))
    return {
        "share under load": shares[0],
        "checks until it is back": back,
        "share at the end": shares[-1],
    }


def half() -> Figures:
    job = Job("half", "2048x2048", 5000, "h")
    return {
        "times off": run(job, [*grid(None, None), *OFF]).seconds
        / run(job, grid(None, None)).seconds
    }


def useless() -> Figures:
    job = replace(HEAT, steps=3000)
    far, alone = run(job, grid(None, THROTTLED)), run(job, grid(None))
    with busy_loops(40) as switch:
        switch(True)
        slow, beside = run(job, grid(None, None)), run(job, grid(None))
    return {
        "rows of a far node": far.report["nodes"][1]["rows"],
        "time with it": far.seconds / alone.seconds,
        "rows of a slow node": slow.report["nodes"][1]["rows"],
        "time with that": slow.seconds / beside.seconds,
    }


def quiet() -> Figures:
    managed, fixed = run(CREEP, grid(None, None)), run(CREEP, [*grid(None, None), *OFF])
    settled = managed.report["checks"][5]["seconds"]
    moves = sum(move["seconds"] > settled for move in managed.moves)
    return {"time against off": managed.seconds / fixed.seconds, "moves after settling": moves}


def failures() -> Figures:
    """The steps that are taken again are counted in seconds of the unbroken run."""
    figures, job, flags = {}, replace(HEAT, steps=8000), [*grid(None, NEAR), *OFF]
    pace = run(job, flags).seconds / job.steps
    for how, rank, seconds in (("KILL", 1, 4.0), ("KILL", 0, 4.7), ("STOP", 1, 4.0)):

        def strike(how: str = how, rank: int = rank, seconds: float = seconds) -> None:
            time.sleep(seconds)
            subprocess.run(
                ["pkill", f"-{how}", "-f", f"^[^ ]*camelot[^ ]* node {rank}"], check=True
            )

        recovery = run(job, flags, strike).events("recovery")[0]
        repeated = recovery["step"] - int(recovery["reason"].split("from step ")[1].split()[0])
        figures[f"{how} rank {rank}: seconds to restart"] = recovery["seconds"] - seconds
        figures[f"{how} rank {rank}: seconds repeated"] = repeated * pace
    return figures


def backups() -> Figures:
    figures, flags = {}, [*grid(None, NEAR), *OFF]
    for job in (replace(HEAT, steps=8000), CHANNEL):
        kept = run(job, flags)
        with patch.dict(os.environ, CAMELOT_BACKUPS="0"):
            figures[f"{job.model}: time against none"] = kept.seconds / run(job, flags).seconds
        figures[f"{job.model}: % of the run"] = (
            100 * kept.report["seconds"]["backups"] / kept.seconds
        )
    return figures


def simulated() -> Figures:
    def simulate(text: str) -> dict[str, float]:
        Path("scenario.toml").write_text(text)
        return dict(report_of("simulate", "scenario.toml")["seconds"])

    campus = (BENCH / "campus.toml").read_text()
    times = [simulate(campus.replace("seed = 1", f"seed = {seed}")) for seed in range(1, 6)]
    ratios = [each["stepping"] / each["foresight"] for each in times]
    larger = campus.replace("0\nspeed", "00\nspeed").replace("steps = 20000", "steps = 100")
    return {
        "time against foresight": mean(ratios),
        "at worst": max(ratios),
        "with equal shares": mean(each["equal"] / each["foresight"] for each in times),
        "seconds to plan for 10,000": simulate(larger)["planning"],
    }


CASES: dict[str, Callable[[], Figures]] = {
    "ranks": ranks,
    "delay": delay,
    "load": lambda: load_on(CREEP, "mpi"),
    "load-boltzmann": lambda: load_on(CHANNEL, "mpi"),
    "load-threads": lambda: load_on(CREEP, "threads"),
    "unload": unload,
    "half": half,
    "useless": useless,
    "quiet": quiet,
    "checkpoints": checkpoints,
    "backups": backups,
    "prediction": lambda: predictions.judge(OPTIONS.seed),
    "traffic": scaling.traffic,
    "scaling": scaling.scaling,
    "failures": failures,
    "simulated": simulated,
}
LONG = ["checkpoints", "prediction", "traffic", "scaling", "failures", "simulated"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/cluster", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=1, help="of the cases of `prediction`")
    parser.add_argument("--repeat", type=int, default=3, help=f"not for {', '.join(LONG)}")
    options = parser.parse_args(namespace=OPTIONS)
    if unknown := {*options.only} - {*CASES}:
        parser.error(f"no such case: {', '.join(unknown)}")
    os.environ["CAMELOT_CACHE"] = str(Path("cache").absolute())
    for name in options.only or CASES:
        rounds = [CASES[name]() for _ in range(1 if name in LONG else options.repeat)]
        for key in rounds[0]:
            values = [each[key] for each in rounds]
            spread = f"  ({min(values):.3g} to {max(values):.3g})" if len(values) > 1 else ""
            print(f"{name:13} {key:36} {median(values):7.3g}{spread}", flush=True)


if __name__ == "__main__":
    main()
