"""Times the desktop program on a real X server: what watching costs, and how soon input shows.

usage: python3 window.py FOLDER_OF_THE_PROGRAMS. It needs Xvfb and xdotool.
"""

import json
import mmap
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

WIDTH, HEIGHT = 1280, 720
ROUNDS = 3
# Where things are in a new window.
NO_LIMIT, BRUSH, RADIUS, MAP = (668, 16), (455, 50), (847, 53), (768, 280)
COORDINATES = 492
MODEL = """
cadef { dimension 2; state (float t; char paint);
  neighbor n = vonneumann(1); parameter (int last 0); }
init { update(cell_t, uniform() + GetX * 16 / DimX % 2); }
{ update(cell_t, cell_t + 0.2f * (n[0]_t + n[1]_t + n[2]_t + n[3]_t - 4 * cell_t)); }
steering { if (step == last - 1) { FILE *done = fopen("done", "w"); fclose(done); } }
"""


# An observed extent, a raster, a profile and two gauges, as parts of the map's side.
OUTLINE = [(0.2, 0.3), (0.7, 0.15), (0.85, 0.6), (0.4, 0.8), (0.2, 0.3)]
LINE = [(0.1, 0.2), (0.9, 0.7)]
GAUGES = {"west": (0.3, 0.5), "east": (0.7, 0.4)}


def layers(side: int) -> str:
    """Writes the files, and gives the lines of the run file that lay them over a square map."""
    ring = [[x * side, y * side] for x, y in OUTLINE]
    Path("seen.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    rows = "\n".join(" ".join(str(1 + x * y) for x in range(64)) for y in range(32))
    head = f"ncols 64\nnrows 32\nxllcorner 0\nyllcorner 0\ncellsize {side / 128}"
    Path("other.asc").write_text(f"{head}\n{rows}\n")
    line = " ".join(f"{x * side},{y * side}" for x, y in LINE)
    gauges = "".join(f"gauge-at.{k} = [{x * side}, {y * side}]\n" for k, (x, y) in GAUGES.items())
    return (
        f"cell-size = 1\nshade = 't'\nmatch = 't>1=seen.geojson'\noverlay = ['other.asc']\n"
        f"profile = '{line}'\ngauge = 't'\n{gauges}"
    )


def xdotool(*words: object) -> None:
    subprocess.run(["xdotool", *map(str, words)], check=True)


def seconds_until(has_happened: Callable[[], bool]) -> float:
    began = time.monotonic()
    while not has_happened():
        if time.monotonic() > began + 120:
            raise SystemExit("the window did not answer")
        time.sleep(0.001)
    return time.monotonic() - began


def cpu_seconds(process: int) -> float:
    tasks = Path(f"/proc/{process}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def window(size: str, steps: int, shown: str, more: str = "") -> Iterator[int]:
    """Loaded, paused and without a speed limit."""
    settings = f"size = '{size}'\nsteps = {steps}\nset.last = {steps}\nsave.{shown} = 'a.npy'"
    Path("m.toml").write_text(f"model = 'm.cpt'\nout = '.'\n{settings}\n{more}")
    with subprocess.Popen(["camelot-gui", "m.toml"]) as process:

        def is_still() -> bool:
            before = cpu_seconds(process.pid)
            time.sleep(1)
            return cpu_seconds(process.pid) == before

        seconds_until(is_still)
        xdotool("search", "--onlyvisible", "--class", "camelot", "windowfocus", "--sync")
        xdotool("mousemove", *NO_LIMIT, "sleep", 0.2, "mousedown", 1, "sleep", 0.2, "mouseup", 1)
        xdotool("key", "period")
        seconds_until(is_still)
        try:
            yield process.pid
        finally:
            process.kill()


def watching(side: int, steps: int, more: str = "") -> float:
    """The window's speed as a part of the command line's."""
    with window(f"{side}x{side}", steps, "t", more):
        Path("done").unlink(missing_ok=True)
        xdotool("key", "space")
        seconds = seconds_until(Path("done").exists)
    subprocess.run(["camelot", "run", "m.toml", "--report", "r.json", "-q"], check=True)
    return float(json.loads(Path("r.json").read_text())["seconds"]["stepping"]) / seconds


def answer(screen: mmap.mmap, place: tuple[int, int], *words: object) -> float:
    """The milliseconds from an event until the pixel at a place is painted."""
    start = len(screen) - 4 * WIDTH * HEIGHT + 4 * (place[1] * WIDTH + place[0])
    began = time.monotonic()
    xdotool(*words)
    seconds_until(lambda: screen[start + 1] > 200)
    return 1000 * (time.monotonic() - began)


def steering(screen: mmap.mmap, size: str) -> float:
    with window(size, 10**9, "paint"):
        xdotool("mousemove", *BRUSH, "sleep", 0.2, "click", 1, "sleep", 0.2)
        xdotool("mousemove", *RADIUS, "sleep", 0.2, "click", 1, "sleep", 0.2)
        xdotool("type", max(map(int, size.split("x"))) // 25)
        xdotool("key", "Return", "sleep", 0.3, "key", "space")
        times = []
        for x in range(MAP[0] - 150, MAP[0] + 150, 60):
            xdotool("sleep", 1.5, "mousemove", x, MAP[1], "sleep", 0.5)
            times.append(answer(screen, (x - 3, MAP[1] - 3), "mousedown", 1))
            xdotool("mouseup", 1)
        return median(times)


def panning(screen: mmap.mmap, side: int, is_running: bool) -> list[float]:
    """For each move of a drag, the milliseconds until the window has drawn the moved map."""
    # The coordinates move with the map, and neither the steps nor the pointer change their pixels.
    start = len(screen) - 4 * WIDTH * HEIGHT + 4 * (COORDINATES * WIDTH + MAP[0] - 200)

    def row() -> bytes:
        return screen[start : start + 4 * 400]

    with window(f"{side}x{side}", 10**9, "t", layers(side)):
        xdotool("mousemove", *MAP, "click", "--repeat", 12, "--delay", 100, 4, "sleep", 3)
        xdotool(*(["key", "space"] if is_running else []), "mousedown", 1, "sleep", 1)
        xdotool("mousemove_relative", 10, 0, "sleep", 1)
        # One process takes all the moves, so that its start is not timed.
        with subprocess.Popen(["xdotool", "-"], stdin=subprocess.PIPE, text=True) as hand:
            assert hand.stdin
            times = []
            for move in range(60):
                time.sleep(0.03 + 0.01 * (move % 7))
                before = row()
                print(f"mousemove_relative -- {7 if move < 30 else -7} 0", file=hand.stdin)
                hand.stdin.flush()
                times.append(1000 * seconds_until(partial(differs, row, before)))
        xdotool("mouseup", 1)
        return sorted(times)


def differs(read: Callable[[], bytes], before: bytes) -> bool:
    return read() != before


def main() -> None:
    Path("m.cpt").write_text(MODEL)
    command = f"Xvfb -displayfd 1 -nolisten tcp -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir ."
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        try:
            with Path("Xvfb_screen0").open("rb") as file:
                screen = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            for side, steps in [(1024, 100_000), (4096, 6000)]:
                size = f"{side}x{side}"
                for name, more in [("plain", ""), ("with layers", layers(side))]:
                    speed = median(watching(side, steps, more) for _ in range(ROUNDS))
                    print(f"{size}, {name}: watching keeps {100 * speed:.0f}% of the speed")
                print(f"{size}: a stroke shows after {steering(screen, size):.0f} ms", flush=True)
            for state in ["paused", "running"]:
                times = panning(screen, 16384, state == "running")
                usual, slow = median(times), times[len(times) * 9 // 10]
                print(f"16384x16384, {state}: a pan shows after {usual:.0f} ms", end="")
                print(f", and nine in ten within {slow:.0f} ms", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_DATA_HOME"] = folder
        main()
