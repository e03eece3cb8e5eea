"""Substates that follow rasters, against a plain loop over the frames."""

import contextlib
import os
import signal
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import (
    HAS_MPI,
    PLACEMENTS,
    camelot,
    read_map,
    refused,
    start,
    wait_for,
    write,
    write_map,
    write_stack,
)

MODEL = """
cadef {
  dimension 2; boundary fixed; clock step minutes;
  state (float z, rain, h);
  neighbor west[1] ([-1,0]W);
}
{ update(cell_h, W_h / 2 + cell_rain); }"""
RUN = "run m.cpt --load z=dem.tif --save h=h.tif"
DATES = pd.date_range("2024-12-31 23:30", periods=12, freq="10min")


@pytest.fixture(name="frames")
def storm() -> np.ndarray:
    """A small storm, so that most cells sleep."""
    write("m.cpt", MODEL)
    write_map("dem.tif", np.ones((48, 300), np.float32))
    frames = np.zeros((12, 48, 300), np.float32)
    for index, frame in enumerate(frames):
        frame[4 * index : 4 * index + 3, 20 * index : 20 * index + 9] = 0.3 + index
    write_stack("rain.nc", frames, DATES)
    return frames


def plain_loop(frames: np.ndarray, steps: int, is_linear: bool = False) -> np.ndarray:
    h = np.zeros_like(frames[0])
    for step in range(steps):
        rain, later = [frames[min(step // 10 + ahead, len(frames) - 1)] for ahead in (0, 1)]
        if is_linear:
            rain = rain + np.float32(step % 10 / 10) * (later - rain)
        h = np.pad(h, [(0, 0), (1, 0)])[:, :-1] / 2 + rain
    return h


@pytest.mark.parametrize("is_linear", [False, True])
def test_every_placement_and_a_resumed_run(frames: np.ndarray, is_linear: bool) -> None:
    run = f"{RUN} --series rain=rain.nc" + " --interpolate rain" * is_linear
    expected = plain_loop(frames, 114, is_linear)
    for placement in PLACEMENTS:
        assert "warning" not in camelot(f"{run} --until '2025-01-01 01:24' {placement}")
        np.testing.assert_array_equal(read_map("h.tif"), expected)
    for step in (33, 40):
        camelot(f"{run} --steps {step} --checkpoint c.ckpt")
        camelot("resume c.ckpt --until 114 --nodes 2")
        np.testing.assert_array_equal(read_map("h.tif"), expected)


def test_every_kind_of_source(frames: np.ndarray) -> None:
    os.mkdir("a [1]")
    for index, (date, frame) in enumerate(zip(DATES, frames)):
        write_map(f"a [1]/r{12 - index}_{date:%Y-%m-%d_%H%M}.tif", frame)
        write_map(f"n{index}.tif", frame)
    write_map("bands.tif", frames)
    np.save("rain.npy", frames)
    write_stack("hours.nc", frames, ("time", np.arange(12) * 600, {"units": "s"}), "precip")
    # Totals that are stamped with the end of their period.
    totals = xr.load_dataset("rain.nc")
    totals["time_bnds"] = (("time", "ends"), np.column_stack([DATES, DATES.shift(1)]))
    totals["time"] = ("time", DATES.shift(1), {"bounds": "time_bnds"})
    totals.to_netcdf(
        "totals.nc", encoding={"time": {"units": "minutes since 1990-01-01", "dtype": float}}
    )
    for part in (0, 1):
        write_stack(f"day{1 - part}.nc", frames[6 * part :][:6], DATES[6 * part :][:6])
    for name, calendar in [("ncep", "standard"), ("first", "proleptic_gregorian")]:
        units = "minutes since 1-1-1 00:00:0.0"
        minutes = netCDF4.date2num(DATES.to_pydatetime(), units, calendar).astype(float)
        write_stack(f"{name}.nc", frames, ("time", minutes, {"units": units, "calendar": calendar}))
    for source in [
        "'day*.nc'",
        "ncep.nc --start '2024-12-31 23:30'",
        "first.nc --start '2024-12-31 23:30'",
        "'a [1]/*.tif'",
        "'n*.tif' --series-every 10",
        "bands.tif --series-every 10",
        "rain.npy --series-every 10",
        "hours.nc:precip",
        "totals.nc --start '2024-12-31 23:30'",
    ]:
        camelot(f"{RUN} --steps 115 --series rain={source}")
        np.testing.assert_array_equal(read_map("h.tif"), plain_loop(frames, 115), source)


def test_gaps_and_the_domain(frames: np.ndarray) -> None:
    write_map("dem.tif", np.where(np.arange(48)[:, None] > 45, np.nan, 1 + 0 * frames[0]))
    write_stack("rain.nc", np.where(frames > 0, frames, np.nan), DATES)
    run = f"{RUN} --series rain=rain.nc --steps 120"
    assert "frame 1 has no value in 13773 cells" in camelot(run)
    np.testing.assert_array_equal(read_map("h.tif")[:46], plain_loop(frames, 120)[:46])
    assert "warning" not in camelot(f"{run} --nodata rain=2")
    filled = np.where(frames > 0, frames, np.float32(2))
    np.testing.assert_array_equal(read_map("h.tif")[:46], plain_loop(filled, 120)[:46])


def test_missing_frames_and_the_unit_are_told(frames: np.ndarray) -> None:
    kept = [0, 1, 2, 3, 6, 7, 8]
    write_stack("gap.nc", frames[kept], DATES[kept])
    with netCDF4.Dataset("gap.nc", "a") as file:
        file["rain"].units = "m s-1"
    run = f"{RUN} --series rain=gap.nc --steps"
    said = camelot(f"{run} 90")
    assert "from 2025-01-01 00:10:00 to 2025-01-01 00:30:00" in said and "in m s-1" in said
    assert "warning" not in camelot(f"{run} 40") + camelot(f"{run} 90 --hold rain")
    assert "HDF5" not in camelot(f"{run} 40 --replicates 3".replace("run", "sweep"))


def test_what_is_wrong_is_named_before_the_first_step(frames: np.ndarray) -> None:
    run = f"{RUN} --steps 121 --series rain="
    refused(f"{run}rain.nc", "rain.nc", "ends at 2025-01-01 01:30:00", "--hold rain")
    refused(f"{run}rain.nc:precip", "no variable `precip`; it has rain")
    refused(f"{run}'none-*.tif'", "no file")
    refused(f"{run}'rai*.nc' --save z=rain2.nc --hold rain", "rain2.nc", "a frame of `rain`")
    refused(f"{run}rain.nc --load rain=dem.tif", "both")
    write_map("f1.tif", frames[0])
    write_map("f2.tif", frames[0], cell=20)
    refused(f"{run}'f*.tif' --series-every 100", "f2.tif")
    refused(f"{run}f2.tif --series-every 100", "--like")
    assert not Path("h.tif").exists()
    camelot(f"{run}rain.nc --hold rain")
    np.testing.assert_array_equal(read_map("h.tif"), plain_loop(frames, 121))


def test_a_changed_file_is_noticed(frames: np.ndarray) -> None:
    camelot(f"{RUN} --series rain=rain.nc --steps 25 --checkpoint c.ckpt")
    os.utime("rain.nc", (0, 0))
    camelot("resume c.ckpt --steps 25")
    frames[5, 0, 0] = 1
    write_stack("rain.nc", frames, DATES)
    refused("resume c.ckpt --steps 55", "rain.nc", "has changed")
    camelot("resume c.ckpt --steps 55 --series rain=rain.nc")
    np.testing.assert_array_equal(read_map("h.tif"), plain_loop(frames, 55))
    write_stack("late.nc", frames, DATES.shift(9))
    camelot("resume c.ckpt --steps 57 --series rain=late.nc --save rain=rain.tif")
    assert not read_map("rain.tif").any()


def rank_in_this_folder(rank: int) -> int:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (process / "cmdline").read_text().split("\0")
            if words[1:3] == ["node", str(rank)] and (process / "cwd").resolve() == Path.cwd():
                return int(process.name)
    raise AssertionError(f"there is no rank {rank}")


@pytest.mark.skipif(not HAS_MPI, reason="the build has no MPI")
def test_a_lost_rank_gets_its_frames_again(frames: np.ndarray) -> None:
    write("m.cpt", MODEL.replace("W_h / 2", "W_h * 0.999f + uniform()"))
    np.save("rain.npy", frames)
    run = f"{RUN} --series rain=rain.npy --series-every 3000 --interpolate rain --steps 36000"
    camelot(run)
    os.rename("h.tif", "whole.tif")
    process = start(
        f"{run} --transport mpi --nodes 2 --balance off --every 5000 --save h={{step}}.npy"
    )
    wait_for(Path("10000.npy").exists)
    os.kill(rank_in_this_folder(1), signal.SIGKILL)
    assert "recovery at" in process.communicate(timeout=300)[0]
    assert Path("h.tif").read_bytes() == Path("whole.tif").read_bytes()
