"""Gauges give what reductions over single cells give."""

import numpy as np
import pytest
import rasterio.warp
from helpers import (
    NORTH,
    PLACEMENTS,
    UTM,
    WEST,
    camelot,
    read_table,
    refused,
    shell,
    write,
    write_map,
)

CELLS = [(1, 1), (300, 40), (257, 20), (258, 20), (64, 21), (70, 22)]
RULES = {
    "dense": ("float", "uniform()", "(W_v + E_v + N_v + S_v) / 4.1f"),
    "sleeping": ("float", "GetX == 66 && GetY == 20", "max(cell_v, max(W_v, E_v) / 2 + N_v / 4)"),
    "bit planes": ("char", "uniform() < 0.5", "W_v ^ E_v ^ N_v ^ S_v"),
}


def write_model(rule: str, boundary: str, by_hand: bool) -> None:
    ty, first, step = RULES[rule]
    regions = "".join(f"region R{n} ({x}, {y});" for n, (x, y) in enumerate(CELLS))
    records = "".join(f'record("v@{n}", region_max(R{n}, v));' for n in range(len(CELLS)))
    write(
        "m.cpt",
        f"""cadef {{ dimension 2; boundary {boundary}; state ({ty} v; float z); {regions}
          neighbor cross[4] ([0,-1]N, [-1,0]W, [1,0]E, [0,1]S); }}
        init {{ update(cell_v, {first}); update(cell_z, GetX); }}
        {{ update(cell_v, {step}); }}
        steering {{ {records * by_hand} }}""",
    )


@pytest.mark.parametrize("boundary", ["fixed", "torus"])
@pytest.mark.parametrize("rule", RULES)
def test_on_every_placement(rule: str, boundary: str) -> None:
    write("g.csv", "name,x,y\n" + "".join(f"{n},{x},{y}\n" for n, (x, y) in enumerate(CELLS)))
    run = "run m.cpt --size 300x40 --records r.csv --steps"
    write_model(rule, boundary, by_hand=True)
    camelot(f"{run} 70 --backend interpreter")
    expected = read_table("r.csv")
    assert expected["v@5"].nunique() > 1
    write_model(rule, boundary, by_hand=False)
    for placement in PLACEMENTS:
        camelot(f"{run} 70 --gauges g.csv --gauge v --gauge z {placement}")
        records = read_table("r.csv")
        assert records[expected.columns].equals(expected), placement
        assert set(records["z@2"]) == {257}
    camelot(f"{run} 25 --gauges g.csv --gauge v --gauge-every 10 --checkpoint c.ckpt")
    camelot("resume c.ckpt --steps 70")
    np.testing.assert_array_equal(read_table("r.csv"), expected[9::10])


def test_points_as_users_have_them() -> None:
    write("m.cpt", "cadef { dimension 2; boundary clamp; state (float z); } { }")
    heights = np.arange(12, dtype=np.float32).reshape(3, 4)
    write_map("dem.tif", heights, nodata=11)
    x, y = WEST + 25, NORTH - 15
    [longitude], [latitude] = rasterio.warp.transform(UTM, "EPSG:4326", [x], [y])
    write("map.csv", f"Gauges of 2024\n\nStation;Easting;Northing\nOld mill;{x},0;{y},0\n")
    write("degrees.csv", f"name,lat,lon\nOld mill,{latitude},{longitude}\n")
    columns = "-oo X_POSSIBLE_NAMES=lon -oo Y_POSSIBLE_NAMES=lat"
    shell(f"ogr2ogr -a_srs EPSG:4326 {columns} points.gpkg degrees.csv")
    run = "run m.cpt --load z=dem.tif --steps 1 --records r.csv --gauge z --gauges"
    for name in ["map.csv", "degrees.csv", "points.gpkg"]:
        camelot(f"{run} {name}")
        assert list(read_table("r.csv")["z@Old mill"]) == [6]
    for rows, words in [
        (f"weir,{WEST + 40},{y}", "off the map"),
        (f"weir,{WEST + 35},{NORTH - 25}", "NODATA"),
        (f"weir,{x},{y}\nweir,{x},{y}", "twice"),
    ]:
        write("g.csv", f"name,x,y\n{rows}\n")
        refused(f"{run} g.csv", "g.csv", "weir", words)


def test_points_on_the_command_line() -> None:
    write("m.cpt", "cadef { dimension 2; boundary clamp; state (float z); } { }")
    write_map("dem.tif", np.arange(12, dtype=np.float32).reshape(3, 4))
    write("g.csv", f"name,x,y\nmill,{WEST + 5},{NORTH - 5}\n")
    run = "run m.cpt --load z=dem.tif --steps 1 --records r.csv"
    weir = f"--gauge-at weir={WEST + 25},{NORTH - 15}"
    camelot(f"{run} --gauge z --gauges g.csv {weir} --checkpoint c.ckpt")
    camelot("resume c.ckpt --steps 2")
    assert read_table("r.csv")[["z@mill", "z@weir"]].to_numpy().tolist() == [[0, 6], [0, 6]]
    refused(f"{run} --gauge z --gauge-at weir=0,0", "--gauge-at", "weir", "off the map")
    refused(f"{run} --gauge z --gauge-at weir=5", "x and y", status=2)
    refused(f"{run} {weir}", "--gauge h", status=2)
