"""The flood example, against an analytic wave and against Landlab."""

import numpy as np
import pytest
from helpers import EXAMPLES, camelot, read_map, read_table, shared_data, write, write_map
from landlab import RasterModelGrid
from landlab.components import OverlandFlow

FLOOD = f"run {EXAMPLES}/flood.cpt --records r.csv"


@pytest.mark.parametrize(("manning", "speed"), [(0.01, 0.4), (0.03, 0.635)])
def test_a_wave_on_a_plane(manning: float, speed: float) -> None:
    """Hunter and others (2005): water of constant speed advances over level ground."""

    def depth(x: np.ndarray | float, time: np.ndarray | float) -> np.ndarray:
        return np.maximum(7 / 3 * manning**2 * speed**2 * (speed * time - x), 0) ** (3 / 7)

    cell, end, times = 25, 9000, np.arange(0, 9001, 10)
    write_map("z.tif", np.zeros((1, 280), np.float32), cell, (0, cell), crs=None)
    write("inlet.csv", "x,y\n1,1\n")
    rows = zip(times, speed * cell * depth(0, times))
    write("q.csv", "t,inflow\n" + "".join(f"{time},{inflow}\n" for time, inflow in rows))
    inlet = "--load source=inlet.csv --series inflow=q.csv --interpolate inflow"
    settings = f"--set open=0 --set manning={manning} --until {end}"
    camelot(f"{FLOOD} --load z=z.tif {inlet} {settings} --save h=h.tif")
    found, exact = read_map("h.tif")[0], depth((np.arange(280) + 0.5) * cell, end)
    error, front = np.sqrt(np.mean((found - exact)[exact > 0] ** 2)), cell * (found > 0.01).sum()
    print(f"error {error:.4f} m of {exact[0]:.3f}, front {front} m of {speed * end}")
    assert error < 0.03 * exact[0]
    assert front == pytest.approx(speed * end, 0.03)


def test_a_storm_on_a_real_terrain_beside_landlab() -> None:
    terrain = shared_data("terrain/etna2006/morphology.asc")
    heights = np.loadtxt(terrain, skiprows=6)[170:330, 330:510].astype(np.float32)
    write_map("z.tif", heights)
    storm = "--set rain=60 --at 't=1200 set rain=0' --until 2400 --set manning=0.05"
    camelot(f"{FLOOD} --load z=z.tif {storm} --set longest=1 --save h=h.tif")
    records, found = read_table("r.csv"), read_map("h.tif")

    grid = RasterModelGrid(heights.shape, 10)
    grid.add_field("topographic__elevation", heights.astype(float).ravel())
    depths = grid.add_zeros("surface_water__depth")
    flow = OverlandFlow(
        grid, mannings_n=0.05, steep_slopes=True, h_init=1e-6, rainfall_intensity=60 / 3.6e6
    )
    stored = []
    for second in range(1, 2401):
        flow.run_one_step(1.0)
        if second == 1200:
            flow.rainfall_intensity = 0
        if second % 60 == 0:
            stored.append(100 * depths[grid.core_nodes].sum())
    expected = depths.reshape(heights.shape)[1:-1, 1:-1]
    error = np.abs(records.stored - stored).max() / max(stored)
    likeness = np.corrcoef(found[1:-1, 1:-1].ravel(), expected.ravel())[0, 1]
    balance = records.imbalance.abs().max() / records.supplied.max()
    print(f"stored water within {error:.4f}, correlation {likeness:.4f}, imbalance {balance:.1e}")
    assert error < 0.02
    assert likeness > 0.99
    assert balance < 1e-6
    assert records.supplied.max() == pytest.approx(0.02 * 100 * heights.size, 1e-6)


def test_land_cover_sets_the_roughness_within_a_ragged_domain() -> None:
    terrain = shared_data("terrain/landlab/hugo_site.asc")
    write_map("cover.tif", np.array([[10, 50]], np.uint8), 600, (-200, 560), crs=None)
    layers = f"--like {terrain} --load z={terrain} --load cover=cover.tif"
    camelot(f"{FLOOD} {layers} --set rain=50 --until 3600 --save n=n.tif")
    roughness, last = read_map("n.tif"), read_table("r.csv").iloc[-1]
    assert np.nanmax(abs(roughness - np.where(np.arange(76) < 40, 0.12, 0.08))) < 1e-7
    # By now it has settled, and all the rain leaves.
    assert last.outflow == pytest.approx(50 / 3.6e6 * 100 * np.isfinite(roughness).sum(), 0.02)
    assert abs(last.imbalance) < 1e-6 * last.supplied
