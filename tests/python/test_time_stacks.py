"""Results that carry their time and place, as xarray, GDAL and Pillow read them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray  # noqa: F401 (it adds `.rio`)
import xarray as xr
from helpers import UTM, camelot, read_map, refused, start, wait_for, write, write_map
from PIL import Image, ImageSequence

MODEL = """
cadef {
  dimension 2; boundary clamp; clock t seconds;
  state (float z, h; unsigned char k; long flow[2]);
  parameter (double t 0; float dt 0.7);
}
{ update(cell_h, cell_z * (t + dt)); update(cell_k, 255); update(cell_flow[1], step + 1); }
steering { t += dt; dt = min(0.7, NextTime - t); }"""
RUN = "run m.cpt --load z=dem.tif --start 2024-02-29T23:59 --save h=a.nc --save k=a.nc"


@pytest.fixture(name="heights", autouse=True)
def terrain() -> np.ndarray:
    write("m.cpt", MODEL)
    heights = np.arange(15, dtype=np.float32).reshape(3, 5)
    heights[0, 4] = np.nan
    write_map("dem.tif", heights)
    return heights


def test_a_stack_has_dates_coordinates_and_their_system(heights: np.ndarray) -> None:
    camelot(f"{RUN} --save flow=a.nc --every 30 --until 100")
    stack, times = xr.load_dataset("a.nc", decode_coords="all"), np.array([0, 30, 60, 90, 100])
    assert list(stack.time) == list(pd.Timestamp("2024-02-29 23:59") + pd.to_timedelta(times, "s"))
    np.testing.assert_allclose(stack.h, times[:, None, None] * heights, rtol=1e-6)
    np.testing.assert_array_equal(stack.k[-1], 255 + 0 * heights)
    np.testing.assert_array_equal(stack.flow_1[:, 0, 0], stack.step)
    with rasterio.open("dem.tif") as dem, rasterio.open("NETCDF:a.nc:h") as variable:
        assert (variable.transform, variable.crs, variable.count) == (dem.transform, UTM, 5)
        assert (stack.rio.transform(), stack.rio.crs) == (dem.transform, UTM)
    camelot("run m.cpt --load h=a.nc:h:2 --steps 0 --save h=back.tif")
    np.testing.assert_array_equal(read_map("back.tif"), stack.h[1])
    refused(f"{RUN} --save h=a.nc --until 1", "twice")


@pytest.mark.parametrize("size", ["5", "5x3", "5x3x2"])
def test_a_grid_without_a_map(size: str) -> None:
    axes = size.count("x") + 1
    cells = "GetX + 10 * GetY + 100 * GetZ + step"
    write("m.cpt", f"cadef {{ dimension {axes}; state (short x); }} {{ update(cell_x, {cells}); }}")
    camelot(f"run m.cpt --size {size} --steps 4 --every 2 --save x=a.nc --save x=a.npy")
    stack = xr.load_dataset("a.nc")
    assert list(stack.time) == [0, 2, 4]
    np.testing.assert_array_equal(stack.x_[-1], np.load("a.npy"))


def test_a_stack_is_whole_after_a_kill_and_the_same_after_a_resume() -> None:
    flags = "--every 2000 --until 600000 --checkpoint-every 100000 --checkpoint c.ckpt"
    process = start(f"{RUN} {flags}")
    wait_for(Path("c.ckpt.previous").exists)
    process.kill()
    assert process.wait() < 0
    killed = xr.load_dataset("a.nc")
    refused("resume c.ckpt --save h=a.nc", "a.nc", "would be lost")
    camelot("resume c.ckpt --nodes 2 --save k=a.nc --save h=a.nc")
    os.rename("a.nc", "resumed.nc")
    camelot(f"{RUN} {flags}")
    assert Path("resumed.nc").read_bytes() == Path("a.nc").read_bytes()
    assert len(killed.time) > 30
    assert killed.equals(xr.load_dataset("a.nc").sel(time=killed.time))


def test_an_animation_has_one_scale() -> None:
    run = "run m.cpt --load z=dem.tif --every 10 --until 30"
    camelot(f"{run} --save h=own.gif")
    camelot(f"{run} --save h=fixed.gif --range h=0:420")
    frames = [
        np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(name))])
        for name in ["own.gif", "fixed.gif"]
    ]
    assert len(frames[0]) == 3
    np.testing.assert_array_equal(*frames)
    assert not list(Path().glob("*.frames"))


def test_geotiffs_are_compressed() -> None:
    write_map("dem.tif", np.tile(np.arange(700, dtype=np.float32), (1100, 1)))
    camelot("run m.cpt --load z=dem.tif --steps 0 --save z=small.tif")
    camelot("run m.cpt --load z=small.tif --steps 0 --save z=large.tif --compress none")
    assert 10 * os.path.getsize("small.tif") < os.path.getsize("large.tif")
    for name in ["small.tif", "large.tif"]:
        np.testing.assert_array_equal(read_map(name), read_map("dem.tif"))
