"""Kill and stop ranks, mpirun and the launcher at random. No run's files may change for it."""

import argparse
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

CAMELOT = os.environ["CAMELOT"]
HOSTS = 8
# The seconds before a strike. Half are spread evenly over the orders of magnitude between these,
# and hit a start or a recovery. The others are spread evenly, and mostly hit a run as it steps.
PAUSES = (0.001, 8.0)
# Once it is left in peace, a run must end within so many seconds.
PATIENCE = 300
# The failures at one step after which camelot gives up, as the manual says.
LEAST_TO_GIVE_UP = 11
MODEL = """
cadef { dimension 2; state (float h); neighbor near = vonneumann(1); parameter (gain 0.1); }
init { update(cell_h, uniform()); }
{
  float mean = (near_h[0] + near_h[1] + near_h[2] + near_h[3]) / 4;
  update(cell_h, cell_h + gain * (mean - cell_h) + 0.01f * sinf(40 * mean + uniform()));
}
steering {
  if (step % 64 == 63) {
    cpt_set_param(&gain, 0.5f / (1 + region_max(All, h)));
    record("sum", region_sum(All, h));
    FILE *log = fopen("log.txt", "a");
    fprintf(log, "%d %.9g\\n", step, gain);
    fclose(log);
  }
}
"""
RUN = [
    "run",
    "../m.cpt",
    "--size",
    "520x240",
    "--steps",
    "20000",
    "--every",
    "4000",
    "--save",
    "h=h.npy",
    "--save",
    "h=h.gif",
    "--records",
    "records.csv",
    "--restart-file",
    "restart.ckpt",
]
PLACEMENTS = ["--balance off", "--balance off --blocks 2x4", "--balance auto"]


def processes(words: str) -> list[int]:
    """Those whose command line matches, on any host."""
    found = subprocess.run(["pgrep", "-f", words], capture_output=True, text=True, check=False)
    return [int(line) for line in found.stdout.split()]


def files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Trial:
    """One run. It is started again if its launcher is killed, or gives up on repeated failures."""

    def __init__(self, placement: str, tally: Counter[str]) -> None:
        self.command = [CAMELOT, *RUN, "--grid", "../grid.toml", *placement.split()]
        self.folder, self.tally, self.given_up = Path("broken"), tally, 0
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        Path("said").write_text("")
        self.start()

    def start(self) -> None:
        self.strikes_at_start = self.tally.total()
        with Path("said").open("a") as said:
            self.launcher = subprocess.Popen(
                self.command, cwd=self.folder, stdout=said, stderr=said
            )

    def note(self, text: str) -> None:
        with Path("said").open("a") as said:
            print(f"--- {text}", file=said)

    def has_ended_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.launcher.wait(seconds)
        if self.launcher.returncode not in (None, 0):
            if self.tally.total() - self.strikes_at_start < LEAST_TO_GIVE_UP:
                raise SystemExit(f"a run gave up:\n{Path('said').read_text()}")
            self.given_up += 1
            self.start()
            return self.has_ended_within(seconds)
        return self.launcher.returncode == 0

    def strike(self, rng: random.Random) -> None:
        victims = {
            "rank": processes(r"^\S*camelot\S* node "),
            "mpirun": processes("^mpirun "),
            "launcher": [self.launcher.pid],
        }
        kinds = [kind for kind in ["rank"] * 4 + ["mpirun", "launcher"] if victims[kind]]
        # Just after a start there is only the launcher, which would get most strikes.
        kind, how = rng.choice(kinds), rng.choice(["KILL"] * 3 + ["STOP"])
        if len(kinds) == 1 and rng.random() < 0.7:
            return
        victim = rng.choice(victims[kind])
        with suppress(ProcessLookupError):
            os.kill(victim, signal.Signals[f"SIG{how}"])
            self.tally[f"{how} {kind}"] += 1
            self.note(f"{how} {kind} {victim}")
        if kind == "launcher" and how == "STOP":
            time.sleep(rng.uniform(0, 7))
            self.launcher.send_signal(signal.SIGCONT)
        elif kind == "launcher" and self.launcher.wait() != 0:
            self.start()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/soak", description=__doc__)
    parser.add_argument("--strikes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ["CAMELOT_CACHE"] = str(Path("cache").absolute())
    Path("m.cpt").write_text(MODEL)
    nodes = (
        f"[[node]]\nname = 'n{n}'\nhost = 'h{n}.test'\nthreads = 1\n" for n in range(1, HOSTS + 1)
    )
    Path("grid.toml").write_text("".join(nodes))
    Path("whole").mkdir()
    subprocess.run([CAMELOT, *RUN, "--threads", "1", "-q"], cwd="whole", check=True)
    expected, rng = files(Path("whole")), random.Random(options.seed)
    tally: Counter[str] = Counter()
    runs = recoveries = from_memory = given_up = 0
    while tally.total() < options.strikes:
        trial, goal = Trial(rng.choice(PLACEMENTS), tally), tally.total() + rng.randint(1, 30)
        while tally.total() < min(goal, options.strikes):
            short = PAUSES[0] * (PAUSES[1] / PAUSES[0]) ** rng.random()
            if trial.has_ended_within(rng.choice([short, rng.uniform(*PAUSES)])):
                break
            trial.strike(rng)
        said = Path("said")
        if not trial.has_ended_within(PATIENCE):
            raise SystemExit(f"a run hangs:\n{said.read_text()}")
        found = files(trial.folder)
        if wrong := [name for name in found | expected if found.get(name) != expected.get(name)]:
            raise SystemExit(f"{sorted(wrong)} differ from an unbroken run's:\n{said.read_text()}")
        runs, given_up = runs + 1, given_up + trial.given_up
        recoveries += said.read_text().count("recovery at")
        from_memory += said.read_text().count("kept in memory")
        print(
            f"{runs} runs are right after {tally.total()} strikes and {recoveries} recoveries,"
            f" {from_memory} of them from memory; camelot gave up {given_up} times",
            flush=True,
        )
    print(", ".join(f"{kind}: {count}" for kind, count in sorted(tally.items())))


if __name__ == "__main__":
    main()
