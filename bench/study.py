"""Times sweeps of 1,000 members of 256 by 256 cells against the single runs that they hold."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
CASES = [
    ("heat", "t", 4000),
    ("heat", "t", 400),
    ("gray_scott", "v", 1000),
    ("forest_fire", "ground", 2000),
]


def stepping_seconds(run: list[str], report: str) -> float:
    subprocess.run([*run, "--threads", "1", "--report", report], check=True)
    return float(json.loads(Path(report).read_text())["seconds"]["stepping"])


def sweep(command: list[str], members: int) -> tuple[float, float]:
    """The seconds from start to exit, and the most megabytes."""
    began = time.monotonic()
    process = subprocess.Popen([*command, "--replicates", str(members), "--overwrite"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.monotonic() - began, usage.ru_maxrss / 1024


def main(camelot: str) -> None:
    cores = len(os.sched_getaffinity(0))
    for model, substate, steps in CASES:
        flags = [str(EXAMPLES / f"{model}.cpt"), "-q", "--size", "256x256", "--steps", str(steps)]
        run = [camelot, "run", *flags]
        stepping_seconds(run, "warm.json")
        with ThreadPoolExecutor(cores) as pool:
            reports = [f"{index}.json" for index in range(20 * cores)]
            single = mean(pool.map(stepping_seconds, [run] * len(reports), reports))
        command = [camelot, "sweep", *flags, "--probability", f"{substate}>0.3=p.npy"]
        (_, few), (seconds, many) = sweep(command, 100), sweep(command, 1000)
        print(
            f"{model}, {1000 * single:.1f} ms a member:"
            f" {100 * 1000 * single / cores / seconds:.0f}% of the cores' rate of stepping;"
            f" {few:.0f} MB for 100 members, {many:.0f} MB for 1,000"
        )


if __name__ == "__main__":
    program = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(program)
