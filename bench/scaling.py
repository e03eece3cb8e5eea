"""How a run's messages grow with real ranks, and how its speed does with simulated nodes."""

import random
from pathlib import Path

from grid_runs import report_of

RANKS = (2, 4, 8, 16, 32, 64)
NODES = (10, 100, 1000, 10_000)
MODEL = """
cadef { dimension 2; state (float h); neighbor n = vonneumann(1); parameter (dt 0.1); }
init { update(cell_h, uniform()); }
{ update(cell_h, cell_h + dt * (n[0]_h + n[1]_h + n[2]_h + n[3]_h - 4 * cell_h)); }
steering { cpt_set_param(&dt, 0.2f / (1 + region_max(All, h))); }
"""


def traffic() -> dict[str, float]:
    """An adaptive step on unequal slabs of about 256 by 64 cells. The busiest rank counts."""
    Path("adaptive.cpt").write_text(MODEL)
    figures: dict[str, float] = {}
    for ranks in RANKS:
        run = ["run", "adaptive.cpt", "--size", f"256x{64 * ranks}", "--transport", "mpi"]
        shares = ",".join(str(random.Random(rank).uniform(1, 2)) for rank in range(ranks))
        checkpoints = ["--checkpoint", "c.ckpt", "--checkpoint-every", "2000"]
        counted = report_of(*run, "--steps", "8000", "--shares", shares, *checkpoints)["traffic"]
        # So high an efficiency leaves nodes idle, and only those are sensed.
        idle = report_of(*run, "--steps", "40000", "--nodes", str(ranks), "--efficiency", "0.99")
        for purpose, counts in (idle["traffic"] | counted).items():
            figures |= {f"{purpose}, {ranks} ranks: {key}": it for key, it in counts.items()}
    return dict(sorted(figures.items(), key=lambda it: it[0].split(",")[0]))


def efficiency(side: int, nodes: int, keys: str) -> float:
    """Of the nodes together, whether or not the planner takes them all."""
    Path("scenario.toml").write_text(
        f"size = [{side}, {side}, {side}]\nsteps = 1\nefficiency = 0.01\n{keys}\n"
        f"[[site]]\nname = 'a'\nnodes = {nodes}\nspeed = [1000, 1000]\ninside = [0.01, 5000]\n"
    )
    seconds = report_of("simulate", "scenario.toml")["predicted"]["step_seconds"]
    return float(side**3 / (nodes * 1e9) / seconds)


def scaling() -> dict[str, float]:
    """Nodes of a billion updates a second, with links of 10 µs and 5 GB/s."""
    cuts = {"blocks": "", "slabs": "slabs = true", "blocks, adaptive": "adaptive = true"}
    sides = {"weak": lambda nodes: round(256 * nodes ** (1 / 3)), "strong": lambda _: 2048}
    return {
        f"{kind}, {cut}, {nodes}": efficiency(side(nodes), nodes, keys)
        for kind, side in sides.items()
        for cut, keys in cuts.items()
        for nodes in NODES
    }
