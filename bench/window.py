"""Times the desktop program on a real X server: what watching costs, and how soon steering shows.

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
from pathlib import Path
from statistics import median

WIDTH, HEIGHT = 1280, 720
# Where things are in a new window.
NO_LIMIT, BRUSH, RADIUS, MAP = (620, 16), (459, 54), (720, 54), (768, 300)
MODEL = """
cadef { dimension 2; state (float t; char paint);
  neighbor n = vonneumann(1); parameter (int last 0); }
init { update(cell_t, uniform() + GetX * 16 / DimX % 2); }
{ update(cell_t, cell_t + 0.2f * (n[0]_t + n[1]_t + n[2]_t + n[3]_t - 4 * cell_t)); }
steering { if (step == last - 1) { FILE *done = fopen("done", "w"); fclose(done); } }
"""


def xdotool(*words: object) -> None:
    subprocess.run(["xdotool", *map(str, words)], check=True)


def seconds_until(has_happened: Callable[[], bool]) -> float:
    began = time.monotonic()
    while not has_happened():
        if time.monotonic() > began + 40:
            raise SystemExit("the window did not answer")
        time.sleep(0.002)
    return time.monotonic() - began


def cpu_seconds(process: int) -> float:
    tasks = Path(f"/proc/{process}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def window(size: str, steps: int, shown: str) -> Iterator[int]:
    """Loaded, paused and without a speed limit."""
    settings = f"size = '{size}'\nsteps = {steps}\nset.last = {steps}\nsave.{shown} = 'a.npy'"
    Path("m.toml").write_text(f"model = 'm.cpt'\nout = '.'\n{settings}")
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


def watching(size: str, steps: int) -> float:
    """The window's speed as a part of the command line's."""
    flags = ["--size", size, "--steps", str(steps), "--report", "r.json", "-q"]
    subprocess.run(["camelot", "run", "m.cpt", *flags], check=True)
    with window(size, steps, "t"):
        Path("done").unlink(missing_ok=True)
        xdotool("key", "space")
        seconds = seconds_until(Path("done").exists)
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


def main() -> None:
    Path("m.cpt").write_text(MODEL)
    command = f"Xvfb -displayfd 1 -nolisten tcp -screen 0 {WIDTH}x{HEIGHT}x24 -fbdir ."
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        try:
            with Path("Xvfb_screen0").open("rb") as file:
                screen = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            for size, steps in [("1024x1024", 40000), ("4096x4096", 5000)]:
                print(f"{size}: watching keeps {100 * watching(size, steps):.0f}% of the speed")
                print(f"{size}: a stroke shows after {steering(screen, size):.0f} ms", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_DATA_HOME"] = folder
        main()
