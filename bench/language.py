"""What the forms of the language cost, each beside another way to do the same work."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from landlab import RasterModelGrid
from landlab.components import FlowAccumulator, PriorityFloodFlowRouter, SinkFillerBarnes

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
CAMELOT = str(Path(sys.argv[1]).resolve())
REPEATS = 3
HEXAGONS = "lattice hexagonal; neighbor near = hexagonal(1);"
SIX_SQUARES = "neighbor near ([0,-1], [1,-1], [-1,0], [1,0], [-1,1], [0,1]);"
HEAT = """cadef { dimension 2; LATTICE state (float h; int label); parameter (dt 0.1); }
init { update(cell_h, uniform()); update(cell_label, GetX / 50 + GetY / 50 * 50); }
{
  float around = 0;
  for (int i = 0; i < 6; i++) around += near[i]_h;
  update(cell_h, cell_h + dt * (around - 6 * cell_h) + 1e-3f);
}
"""
LIFE = """cadef { dimension 2; LATTICE state (char alive); }
init { update(cell_alive, random(1)); }
{
  int around = 0;
  for (int i = 0; i < 6; i++) around += near[i]_alive;
  update(cell_alive, around == 2 || around == 3 && !cell_alive);
}
"""


def stepping(flags: str) -> float:
    command = [CAMELOT, "run", *shlex.split(flags), "--quiet", "--report", "r.json"]
    subprocess.run(command, check=True)
    return float(json.loads(Path("r.json").read_text())["seconds"]["stepping"])


def compare(title: str, models: list[str], flags: str) -> None:
    for number, model in enumerate(models):
        Path(f"{number}.cpt").write_text(model)
    rounds = [[stepping(f"{it}.cpt {flags} --threads 1") for it in (0, 1)] for _ in range(REPEATS)]
    own, other = map(min, zip(*rounds))
    print(f"{title}: {own:.2f} s against {other:.2f} s, {own / other:.2f} times", flush=True)


def hexagons() -> None:
    """Beside the same rule on six of a square's neighbours."""
    debris = (EXAMPLES / "debris.cpt").read_text().replace("lattice hexagonal;", "")
    debris = debris.replace("neighbor near = hexagonal(1);", "LATTICE")
    for name, model, flags in [
        ("heat", HEAT, "--size 2000x2000 --steps 1000"),
        ("a rule on bit planes", LIFE, "--size 4096x4096 --steps 3000"),
        ("debris", debris, "--size 500x500 --steps 200 --without quiet-tiles"),
    ]:
        models = [model.replace("LATTICE", it) for it in (HEXAGONS, SIX_SQUARES)]
        compare(f"hexagons, {name}", models, flags)


def reductions() -> None:
    """Beside the sum of a substate, as often."""
    heat, total = HEAT.replace("LATTICE", SIX_SQUARES), 'record("x", region_sum(All, h));'
    variance = 'double m = region_mean(All, h); record("x", region_sum(All, (h - m) * (h - m)));'
    by_label = 'static double sums[2600]; region_sum_by(All, label, h, sums); record("x", sums[9]);'
    for gate in ["", "if (step % 100 == 0)"]:
        for name, steering in [
            ("an expression", total.replace(", h", ", h * h")),
            ("a variance", variance),
            ("by label", by_label),
        ]:
            models = [f"{heat}steering {{ {gate} {{ {it} }} }}" for it in (steering, total)]
            steps = 1000 if gate else 200
            compare(f"{name}, {gate or 'always'}", models, f"--size 2000x2000 --steps {steps}")


def landlab() -> None:
    """Fills the pits of a fractal terrain and accumulates the flow."""
    side = 2000
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(side), np.fft.fftfreq(side))) + 1 / side
    noise = np.fft.rfft2(np.random.default_rng(1).normal(size=(side, side)))
    terrain = np.fft.irfft2(noise / frequency**2)
    terrain = 1000 * (terrain - terrain.min()) / np.ptp(terrain) + np.arange(side) / 2
    np.save("z.npy", terrain)
    flags = f"{EXAMPLES}/landscape.cpt --load z=z.npy --cell-size 10 --steps 1 --set uplift=0"
    flags += " --set erodibility=0 --save z=filled.npy --save drained=drained.npy"
    for threads in (1, 2):
        seconds = min(stepping(f"{flags} --threads {threads}") for _ in range(2))
        print(f"camelot on {threads} thread(s): {seconds:.1f} s", flush=True)
    filled = np.load("filled.npy").ravel()
    print(f"{(filled > terrain.ravel()).mean():.0%} of the cells lie in pits")

    def timed(
        name: str, heights: np.ndarray, component: type, **options: object
    ) -> RasterModelGrid:
        grid = RasterModelGrid(terrain.shape, 10)
        grid.add_field("topographic__elevation", heights.flatten())
        made, began = component(grid, **options), time.perf_counter()
        made.run_one_step()
        print(f"Landlab's {name}: {time.perf_counter() - began:.1f} s", flush=True)
        return grid

    both = {"suppress_out": True, "depression_handler": "fill"}
    timed("PriorityFloodFlowRouter, for both", terrain, PriorityFloodFlowRouter, **both)
    areas = timed("FlowAccumulator", filled, FlowAccumulator, flow_director="D8").at_node
    differing = (areas["drainage_area"] != 100 * np.load("drained.npy").ravel()).sum()
    print(f"the areas differ in {differing} cells")
    theirs = timed("SinkFillerBarnes", terrain, SinkFillerBarnes, method="D8", fill_flat=True)
    difference = np.abs(theirs.at_node["topographic__elevation"] - filled).max()
    print(f"the fills differ by {difference:.1g} m")


def server() -> None:
    """Each answer follows an edit that leaves a statement unfinished, in a model of 2,000 lines."""
    function = (
        "// The flow over face {0}.\nfloat flow{0}(float drop, int i)\n{{\n"
        "  float depth = max(cell_h, near[i]_h) - {0} * 1e-3f;\n  if (depth <= 0)\n    return 0;\n"
        "  return dt * depth * drop / (1 + sqrtf(fabsf(drop)));\n}}\n\n"
    )
    calls = "".join(
        f"  gain += flow{it}(near[{it % 6}]_h - cell_h, {it % 6});\n" for it in range(200)
    )
    head = HEAT.replace("LATTICE", SIX_SQUARES).split("\n{\n")[0] + "\n"
    head += "".join(map(function.format, range(200))) + "{\n  float gain = 0;\n" + calls
    process = subprocess.Popen([CAMELOT, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    into, out_of = process.stdin, process.stdout
    assert into and out_of

    def send(method: str, params: object, **more: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        into.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        into.flush()

    def receive() -> dict[str, object]:
        length = int(out_of.readline().split()[1])
        return dict(json.loads(out_of.read(length + 2)))

    send("initialize", {"capabilities": {}}, id=0)
    receive()
    send("initialized", {})
    name, line = {"uri": Path("m.cpt").absolute().as_uri(), "version": 1}, head.count("\n")
    where = {"textDocument": name, "position": {"line": line, "character": 15}, "newName": "water"}
    for method, last in [
        *((it, "  update(cell_h, near_") for it in ["completion", "hover", "definition"]),
        ("rename", "  update(cell_h, gain);"),
    ]:
        answers: list[float] = []
        errors: list[float] = []
        for _ in range(20):
            began = time.perf_counter()
            change = {"textDocument": name, "contentChanges": [{"text": head + last + "\n}\n"}]}
            send("textDocument/didChange", change)
            send(f"textDocument/{method}", where, id=1)
            for _ in range(2):
                message = receive()
                assert message.get("result") or "method" in message, message
                (answers if "id" in message else errors).append(1e3 * (time.perf_counter() - began))
        print(f"{method} on {line} lines: {median(answers):.0f} ms, errors {median(errors):.0f} ms")
    process.kill()


def main() -> None:
    cases = {it.__name__: it for it in [hexagons, reductions, landlab, server]}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[2:] or cases:
            cases[name]()


if __name__ == "__main__":
    main()
