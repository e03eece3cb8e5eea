"""The standard library, against gdaldem, NumPy and a search by bisection."""

import numpy as np
import pytest
from helpers import camelot, read_map, refused, shell, write, write_map
from scipy import ndimage, optimize

TERRAIN = """cadef { dimension 2; LATTICE boundary fixed; state (TYPE z, slope, aspect, x, y); }
{
  update(cell_slope, atan(Slope(z)) * 180 / M_PI); update(cell_aspect, Aspect(cell_z) * 180 / M_PI);
  update(cell_x, SlopeX(z)); update(cell_y, SlopeY(z));
}"""


@pytest.mark.parametrize("number", ["float", "double"])
def test_slope_and_aspect_are_those_of_gdaldem(number: str) -> None:
    noise = np.random.default_rng(2).normal(size=(30, 40))
    write_map("z.tif", (90 * ndimage.gaussian_filter(noise, 2)).astype(np.float32))
    write("m.cpt", TERRAIN.replace("LATTICE", "").replace("TYPE", number))
    camelot("run m.cpt --load z=z.tif --steps 1 --save slope=slope.tif --save aspect=aspect.tif")
    for name in ["slope", "aspect"]:
        shell(f"gdaldem {name} z.tif expected.tif")
        found, expected = (read_map(it)[1:-1, 1:-1] for it in [f"{name}.tif", "expected.tif"])
        assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("lattice", ["", "lattice hexagonal;"])
def test_a_plane_has_its_slope_on_the_rim_and_beside_holes(lattice: str) -> None:
    holes = np.zeros((12, 14))
    holes[4:7, 5:9] = np.nan
    write_map("holes.tif", holes, nodata=np.nan)
    model = TERRAIN.replace("LATTICE", lattice).replace("TYPE", "double")
    write("m.cpt", model + "init { update(cell_z, 0.3 * (MapX - 5e5) + 0.4 * (MapY - 418e4)); }")
    saves = " ".join(f"--save {it}={it}.tif" for it in ["x", "y", "aspect"])
    camelot(f"run m.cpt --load slope=holes.tif --steps 1 {saves}")
    for name, expected in [("x", 0.3), ("y", -0.4), ("aspect", 180 + np.degrees(np.arctan(0.75)))]:
        found = read_map(f"{name}.tif")
        assert np.isnan(found).any() and found[~np.isnan(found)] == pytest.approx(expected, 1e-9)


@pytest.mark.parametrize("length", [1, 2, 7, 300])
@pytest.mark.parametrize("order", [1, -1])
def test_a_lookup_is_numpy_s_interpolation(length: int, order: int) -> None:
    rng = np.random.default_rng(length)
    xs, ys = np.sort(rng.uniform(0, 10, length)), rng.normal(size=length)
    np.save("x.npy", np.concatenate([rng.uniform(-2, 12, 200), xs]))
    write("t.csv", "xs,ys\n" + "".join(f"{x},{y}\n" for x, y in zip(xs[::order], ys[::order])))
    write(
        "m.cpt",
        "cadef { dimension 1; state (double x, y); parameter (double xs[], ys[]); }"
        "{ update(cell_y, Lookup(cell_x, xs, ys)); }",
    )
    refused("run m.cpt --load x=x.npy --steps 1", "`xs[]` has no values")
    refused("run m.cpt --size 3 --steps 1 --define xs=2", "write `--set xs=2`")
    camelot("run m.cpt --load x=x.npy --set xs=@t.csv --set ys=@t.csv --steps 1 --save y=y.npy")
    assert np.load("y.npy") == pytest.approx(np.interp(np.load("x.npy"), xs, ys), abs=1e-12)


def test_minimising_differences_fills_up_to_one_level() -> None:
    rng = np.random.default_rng(4)
    levels, amounts = rng.integers(0, 6, (300, 5)) / 2, rng.choice([0, 0.1, 1, 20], 300)
    np.save("l.npy", levels)
    np.save("a.npy", amounts)
    write(
        "m.cpt",
        """cadef { dimension 1; state (double amount, level[5], flow[5]); }
        { double flows[5]; MinimiseDifferences(cell_amount, 1, cell_level, flows);
          for (int i = 0; i < 5; i++) update(cell_flow[i], flows[i]); }""",
    )
    camelot("run m.cpt --load level=l.npy --load amount=a.npy --steps 1 --save flow=f.npy")

    def surplus(level: float, around: np.ndarray, amount: float) -> float:
        return np.maximum(level - np.append(around, 1), 0).sum() - amount

    for around, amount, found in zip(levels, amounts, np.load("f.npy")):
        level = optimize.brentq(surplus, -1, 30, (around, amount))
        assert found == pytest.approx(np.maximum(level - around, 0), abs=1e-9)
