"""Processes that repeat until stable, against SciPy and Landlab."""

import numpy as np
import pytest
from helpers import EXAMPLES, PLACEMENTS, camelot, read_map, read_table, refused, write, write_map
from landlab import RasterModelGrid
from landlab.components import FastscapeEroder, FlowAccumulator, SinkFillerBarnes
from scipy import ndimage

LANDSCAPE = f"run {EXAMPLES}/landscape.cpt --load z=z.tif"
PATCHES = """
cadef { dimension 2; boundary fixed; state (char open; int patch); neighbor near = vonneumann(1); }
process number { update(cell_patch, cell_open ? (GetY - 1) * DimX + GetX : 0); }
process join until stable LIMIT {
  int patch = cell_patch;
  for (int i = 0; i < 4; i++) patch = max(patch, near[i]_patch);
  update(cell_patch, cell_open ? patch : 0);
}
steering { record("patches", region_count(All, patch == (GetY - 1) * DimX + GetX)); }
"""


def rough_terrain(shape: tuple[int, int]) -> np.ndarray:
    noise = np.random.default_rng(5).normal(size=shape)
    return 100 + 40 * ndimage.gaussian_filter(noise, 3) + noise / 4


def landlab_grid(heights: np.ndarray) -> RasterModelGrid:
    grid = RasterModelGrid(heights.shape, 10)
    grid.add_field("topographic__elevation", heights.flatten())
    return grid


@pytest.mark.parametrize("placement", [*PLACEMENTS, "--blocks 2x2", "--backend cranelift"])
def test_connected_patches_are_those_of_scipy(placement: str) -> None:
    is_open = np.random.default_rng(1).random((40, 300)) < 0.55
    np.save("open.npy", is_open.astype(np.int8))
    write("m.cpt", PATCHES.replace("LIMIT", ""))
    outputs = "--save patch=p.npy --records r.csv"
    camelot(f"run m.cpt --load open=open.npy --steps 3 {outputs} {placement}")
    labels, count = ndimage.label(is_open)
    numbers = np.arange(1, is_open.size + 1).reshape(is_open.shape)
    greatest = np.array([0, *ndimage.maximum(numbers, labels, range(1, count + 1))])
    assert (np.load("p.npy") == greatest[labels]).all()
    assert read_table("r.csv")["patches"].tolist() == [count] * 3


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_the_limit_counts_the_repetition_that_changes_nothing(placement: str) -> None:
    np.save("open.npy", np.ones((12, 1), np.int8))
    run = f"run m.cpt --load open=open.npy --steps 2 {placement}"
    write("m.cpt", PATCHES.replace("LIMIT", "(12)"))
    camelot(run)
    write("m.cpt", PATCHES.replace("LIMIT", "(9)"))
    refused(run, "m.cpt:4: 3 cells still changed in repetition 9", "step 0 in `join`, cell (1, 1)")


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_text_and_faults_come_in_the_order_of_the_repetitions(placement: str) -> None:
    write(
        "m.cpt",
        """cadef { dimension 2; state (int n; float lost); }
        process reset { update(cell_n, 0); if (GetY == 6) printf("reset "); }
        process count until stable {
          if (GetY % 4 == 1) printf("%d:%d ", GetY, cell_n);
          assert(step == 0 || cell_n + GetY != 7 || GetY == 6 && cell_n == 1);
          update(cell_n, min(cell_n + 1, 2));
          update(cell_lost, NAN);
        }
        steering { printf("steered "); }""",
    )
    said = camelot(f"run m.cpt --size 1x6 --steps 3 {placement}", 1)
    rounds = "reset 1:0 5:0 1:1 5:1 1:2 5:2 "
    assert f"{rounds}steered {rounds}" in said
    assert "assertion failed at step 1 in `count`, cell (1, 5)" in said


def test_a_process_that_never_settles_stops_the_run() -> None:
    write(
        "m.cpt",
        "cadef { dimension 1; state (char a); }\n"
        "process p until stable { update(cell_a, !cell_a); }",
    )
    refused("run m.cpt --size 5 --steps 1", "m.cpt:2: 5 cells still changed in repetition 10000")


def test_pits_fill_and_flow_accumulates_as_in_landlab() -> None:
    heights = rough_terrain((90, 120))
    write_map("z.tif", heights)
    outputs = "--save z=filled.tif --save drained=drained.tif"
    camelot(f"{LANDSCAPE} --steps 1 --set erodibility=0 --set uplift=0 {outputs}")
    filled, grid = read_map("filled.tif"), landlab_grid(heights)
    SinkFillerBarnes(grid, method="D8", fill_flat=True).run_one_step()
    assert (filled > heights).mean() > 0.1
    assert filled.ravel() == pytest.approx(grid.at_node["topographic__elevation"], abs=1e-6)

    grid = landlab_grid(filled)
    FlowAccumulator(grid, flow_director="D8").run_one_step()
    assert (100 * read_map("drained.tif").ravel() == grid.at_node["drainage_area"]).all()


def test_a_landscape_evolves_as_in_landlab() -> None:
    write_map("z.tif", rough_terrain((60, 80)))
    camelot(f"{LANDSCAPE} --steps 1 --save z=z.tif")
    start = read_map("z.tif")
    camelot(f"{LANDSCAPE} --steps 25 --save z=end.tif")

    grid = landlab_grid(start)
    router = FlowAccumulator(grid, flow_director="D8")
    eroder, heights = FastscapeEroder(grid, K_sp=1e-5), grid.at_node["topographic__elevation"]
    for _ in range(25):
        router.run_one_step()
        eroder.run_one_step(20000)
        heights[grid.core_nodes] += 20
    assert np.abs(heights - start.ravel()).max() > 50
    assert read_map("end.tif").ravel() == pytest.approx(heights, abs=1e-6)


def test_a_resumed_run_with_gauges_and_frames_is_the_unbroken_one() -> None:
    write_map("z.tif", rough_terrain((40, 50)))
    write("g.csv", "name,x,y\na,500205,4179805\n")
    run = f"{LANDSCAPE} --gauges g.csv --gauge z"
    camelot(f"{run} --steps 6 --save z=whole.tif --records whole.csv")
    camelot(f"{run} --steps 2 --checkpoint c.ckpt --nodes 2")
    camelot("resume c.ckpt --steps 6 --save z=parts.tif --records parts.csv --nodes 3")
    assert (read_map("whole.tif") == read_map("parts.tif")).all()
    assert read_table("whole.csv").equals(read_table("parts.csv"))
    assert read_table("whole.csv")["z@a"].iloc[-1] == pytest.approx(read_map("whole.tif")[19, 20])
