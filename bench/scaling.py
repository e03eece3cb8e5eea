"""How a run's messages grow with real ranks, and how its speed does with simulated nodes."""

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
    """An adaptive step on 256 by 64 cells for each rank. The busiest rank counts."""
    Path("adaptive.cpt").write_text(MODEL)
    figures: dict[str, float] = {}
    for ranks in RANKS:
        report = report_of(
            *("run", "adaptive.cpt", "--size", f"256x{64 * ranks}", "--steps", "2000"),
            *("--nodes", str(ranks), "--transport", "mpi", "--balance", "off"),
            *("--checkpoint", "c.ckpt", "--checkpoint-every", "500"),
        )
        for purpose, counts in report["traffic"].items():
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
