"""Hexagons, against plane geometry and the maps that they come from."""

import numpy as np
import pytest
import rasterio
import xarray as xr
from helpers import (
    EXAMPLES,
    NORTH,
    PLACEMENTS,
    WEST,
    camelot,
    read_map,
    read_table,
    refused,
    write,
    write_map,
    write_stack,
)
from PIL import Image
from scipy import spatial

STILL = """cadef { dimension 2; lattice hexagonal; boundary fixed;
  state (double z, h, x, y; char kind); }
init { update(cell_x, MapX); update(cell_y, MapY); }
{}
steering {
  record("volume", region_sum(All, h) * CellWidth * CellHeight);
  record("marked", region_count(All, kind));
  record("area", CellWidth * CellHeight);
}"""


def centres(rows: int, columns: int) -> np.ndarray:
    y, x = np.mgrid[:rows, :columns]
    return np.stack([x + y % 2 / 2, y * np.sqrt(3) / 2], -1)


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("radius", [1, 2])
def test_neighbours_are_the_nearest_cells_and_lie_where_their_offsets_say(
    radius: int, placement: str
) -> None:
    values = np.random.default_rng(1).integers(0, 100, (13, 70))
    np.save("a.npy", values)
    write(
        "m.cpt",
        f"""cadef {{ dimension 2; lattice hexagonal; boundary fixed; region Spot (9, 4);
          state (int a, count, east; double sum, distance);
          neighbor near = hexagonal({radius}), one ([0.5,-1]NorthEast); }}
        {{
          double sum = 0; int count = 0, last = NeighborCount(near) - 1;
          for (int i = 0; i <= last; i++) {{
            assert(OffsetX(near, i) == -OffsetX(near, last - i));
            assert(OffsetY(near, i) == -OffsetY(near, last - i));
            double south = OffsetY(near, i) * CellHeight;
            sum += near[i]_a * (OffsetX(near, i) + 7 * south + NeighborDistance(near, i));
            count += InDomain(near[i]);
          }}
          update(cell_sum, sum); update(cell_count, count); update(cell_east, NorthEast_a);
          update(cell_distance, Distance(Spot));
        }}""",
    )
    saves = " ".join(f"--save {it}={it}.npy" for it in ["sum", "count", "east", "distance"])
    camelot(f"run m.cpt --load a=a.npy --steps 1 {saves} {placement}")
    places = centres(13, 70).reshape(-1, 2)
    distances, offsets = spatial.distance_matrix(places, places), places - places[:, None]
    is_near = (distances > 0) & (distances < radius + 0.01)
    weights = offsets @ [1, 7] + distances
    assert np.load("sum.npy").ravel() == pytest.approx((is_near * weights) @ values.ravel())
    assert (np.load("count.npy").ravel() == is_near.sum(1)).all()
    is_north_east = np.isclose(offsets, [0.5, -np.sqrt(3) / 2]).all(-1)
    assert (np.load("east.npy").ravel() == is_north_east @ values.ravel()).all()
    assert np.load("distance.npy").ravel() == pytest.approx(distances[3 * 70 + 8])


@pytest.mark.parametrize("boundary", ["torus", "fixed", "clamp"])
@pytest.mark.parametrize(
    "ty, start, rule",
    [("float", "uniform()", "sum / 7"), ("char", "random(1)", "sum == 2 || sum == 3 && !cell_a")],
)
def test_the_code_for_odd_and_even_rows_is_the_interpreter_s(
    boundary: str, ty: str, start: str, rule: str
) -> None:
    write(
        "m.cpt",
        f"""cadef {{ dimension 2; lattice hexagonal; boundary {boundary};
          neighbor near = hexagonal(1); state ({ty} a); }}
        init {{ update(cell_a, {start}); }}
        {{ {ty} sum = 0; for (int i = 0; i < 6; i++) sum += near[i]_a;
          update(cell_a, {rule}); }}""",
    )
    assert "yes  usual-case" in camelot("check m.cpt --explain")
    run = "run m.cpt --size 301x46 --steps 12 --without quiet-tiles --save a=a.npy"
    camelot(f"{run} --backend interpreter")
    expected = np.load("a.npy")
    for flags in [*PLACEMENTS[:3], "--backend cranelift --shares 3,5,2 --fuse 3"]:
        camelot(f"{run} {flags}")
        assert (np.load("a.npy") == expected).all(), flags


def test_a_flow_on_a_cone_is_round() -> None:
    cone = "--size 300x346 --steps 200 --set gullies=0"
    camelot(f"run {EXAMPLES}/debris.cpt {cone} --save h=h.npy --records r.csv")
    h, places = np.load("h.npy").ravel(), centres(346, 300).reshape(-1, 2)
    x, y = (places - np.average(places, 0, h)).T
    sectors = (np.degrees(np.arctan2(y, x)) % 360 // 10).astype(int)
    reach = [np.hypot(x, y)[(sectors == it) & (h > 0.005)].max() for it in range(36)]
    assert min(reach) > 60 and max(reach) / min(reach) < 1.02
    volumes = read_table("r.csv")["volume"]
    assert volumes.iloc[-1] == pytest.approx(np.pi / 2 * 24**2 * 6, 1e-3)


def test_maps_keep_their_grid_their_volume_and_their_planes() -> None:
    rng, (y, x) = np.random.default_rng(2), np.mgrid[:400, :700]
    z, h = 0.3 * x - 0.7 * y, np.zeros((400, 700))
    h[20:-20, 20:300] = rng.exponential(1, (360, 280)) * (rng.random((360, 280)) < 0.3)
    z[100:130, 500:550] = np.nan
    write_map("z.tif", z, nodata=np.nan)
    write_map("h.tif", np.where(h > 0, h, -9999), nodata=-9999)
    write("m.cpt", STILL)
    saves = "--save z=z2.tif --save h=h2.nc --save x=x.asc --save y=y.npy"
    said = camelot(
        f"run m.cpt --load z=z.tif --load h=h.tif --domain z --steps 1 {saves} --records r.csv"
    )
    assert "700x400 cells become 651x430 hexagons" in said
    records, back = read_table("r.csv"), xr.load_dataset("h2.nc")["h"][-1].to_numpy()
    assert records["area"][0] == pytest.approx(100, 1e-12)
    assert [records["volume"][0], 100 * np.nansum(back)] == pytest.approx(
        [100 * h.sum()] * 2, 1e-12
    )
    assert np.nanmin(back) == 0 and np.nanmax(back) <= h.max()
    with rasterio.open("z.tif") as before, rasterio.open("z2.tif") as after:
        assert (before.transform, before.crs) == (after.transform, after.crs)
    assert (np.isnan(read_map("z2.tif")) != np.isnan(z)).sum() < 80
    inner = np.s_[4:-4, 4:490]
    assert read_map("z2.tif")[inner] == pytest.approx(z[inner], abs=1e-9)
    assert read_map("x.asc")[inner] == pytest.approx(WEST + 5 + 10 * x[inner], abs=1e-6)
    assert np.load("y.npy")[inner] == pytest.approx(NORTH - 5 - 10 * y[inner], abs=1e-6)


def test_no_marked_cell_falls_between_the_hexagons() -> None:
    kinds = np.zeros((120, 120), np.uint8)
    kinds[::7, ::7] = 3
    write_map("k.tif", kinds)
    write("m.cpt", STILL)
    camelot("run m.cpt --load kind=k.tif --steps 1 --save kind=k2.tif")
    back = read_map("k2.tif")
    assert set(np.unique(back)) == {0, 3}
    assert spatial.KDTree(np.argwhere(back)).query(np.argwhere(kinds))[0].max() < 1.5


def test_a_vent_is_one_hexagon_and_no_wall_leaks() -> None:
    kinds = np.zeros((120, 120), np.uint8)
    kinds[2::4, 2::4] = 1
    write_map("k.tif", kinds)
    write("m.cpt", STILL)
    camelot("run m.cpt --load kind=k.tif --steps 1 --records r.csv")
    assert read_table("r.csv")["marked"][0] == kinds.sum()

    write(
        "m.cpt",
        """cadef { dimension 2; lattice hexagonal; boundary fixed;
          neighbor near = hexagonal(1); state (char wall; int low, high); }
        process spread until stable {
          int low = cell_low, high = cell_high;
          for (int i = 0; i < 6; i++)
            if (InDomain(near[i]) && !near[i]_wall && near[i]_low && low) {
              low = min(low, near[i]_low);
              high = max(high, near[i]_high);
            }
          update(cell_low, low);
          update(cell_high, high);
        }
        steering { record("mixed", region_count(All, !wall && low != high)); }""",
    )
    y, x = np.mgrid[:120, :120]
    for across in [x, y, x + y, x - y + 120, x + y // 3, y + x // 2]:
        write_map("w.tif", (across % 5 == 4).astype(np.uint8))
        write_map("s.tif", (across // 5 + 1).astype(np.int32))
        strips = "--load low=s.tif --load high=s.tif"
        camelot(f"run m.cpt --load wall=w.tif {strips} --steps 1 --records r.csv")
        assert read_table("r.csv")["mixed"][0] == 0


def test_an_angle_is_saved_without_averaging() -> None:
    write_map("z.tif", np.zeros((30, 30)))
    write("m.cpt", STILL.replace("MapX", "random(1) ? 0.1 : 6.2"))
    camelot("run m.cpt --load z=z.tif --steps 1 --resample x=nearest --save x=x.tif")
    assert set(np.unique(read_map("x.tif"))) == {0.1, 6.2}


def test_series_loads_gauges_and_checkpoints_use_the_map() -> None:
    frames = np.zeros((2, 30, 40))
    frames[0, 10:20, 10:20], frames[1, 5:10, 20:30] = 1, 4
    write_map("z.tif", np.zeros((30, 40)))
    write_map("late.tif", np.full((30, 40), 2.5))
    write_stack("h.nc", frames, [0, 2], "h")
    write("g.csv", f"name,x,y\na,{WEST + 153},{NORTH - 147}\n")
    write("m.cpt", STILL)
    inputs = "--load z=z.tif --series h=h.nc --hold h --at '3 load z=late.tif'"
    gauges = "--gauges g.csv --gauge x,y"
    camelot(f"run m.cpt {inputs} {gauges} --steps 1 --checkpoint c.ckpt")
    camelot("resume c.ckpt --steps 4 --records r.csv --save z=z2.tif")
    records = read_table("r.csv")
    assert records["volume"].tolist() == pytest.approx([1e4, 1e4, 2e4, 2e4])
    assert np.hypot(records["x@a"][0] - WEST - 153, records["y@a"][0] - NORTH + 147) < 6.21
    assert (read_map("z2.tif") == np.full((30, 40), 2.5)).all()


def test_a_study_maps_on_the_squares_and_fits_to_them() -> None:
    y, x = np.mgrid[:50, :60]
    write_map("z.tif", np.hypot(x - 30, y - 25))
    write_map("seen.tif", (np.hypot(x - 30, y - 25) < 15).astype(np.uint8))
    write(
        "m.cpt",
        "cadef { dimension 2; lattice hexagonal; boundary fixed; state (float z, h);"
        "parameter (r 1); } { update(cell_h, cell_z < r); }",
    )
    run = "m.cpt --load z=z.tif --steps 1"
    camelot(f"sweep {run} --vary r=10,20 --probability 'h>0=p.tif' --out s")
    chance = read_map("p.tif")
    assert (chance.shape, chance[25, 30], chance[25, 45], chance[0, 0]) == ((50, 60), 1, 0.5, 0)
    camelot(f"fit {run} --vary r=5:25 --match 'h>0=seen.tif' --evaluations 30 --out f")
    table = read_table("f/history.csv")
    assert table.loc[table["misfit"].idxmin(), "r"] == pytest.approx(15, abs=0.5)


def test_a_picture_has_hexagons() -> None:
    marked = np.zeros((6, 6), np.int8)
    marked[3, 2] = 1
    np.save("k.npy", marked)
    write("m.cpt", STILL)
    camelot("run m.cpt --load kind=k.npy --steps 1 --save kind=k.png")
    pixels = np.asarray(Image.open("k.png").convert("RGB")).astype(int)[:, :700]
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 2] > 150)
    width, height = np.ptp(columns) + 1, np.ptp(rows) + 1
    assert [height / width, len(rows) / width**2] == pytest.approx([2 / 3**0.5, 3**0.5 / 2], 0.02)


def test_an_odd_number_of_rows_cannot_wrap_round() -> None:
    write("m.cpt", STILL)
    refused("run m.cpt --size 8x7 --boundary torus --steps 1", "even number of rows")
